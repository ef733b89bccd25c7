package run

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/eval"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Alloc returns a tensor of zeros on a device.
func Alloc(d *device.Device, t prim.Type) (Value, error) {
	view, err := d.NewView(t.Elem.Typed(), Int64s(t.Shape))
	return Value{prim.Array{Type: t}, view}, err
}

// Int64s converts sizes or strides for package device.
func Int64s(list []int) []int64 {
	converted := make([]int64, len(list))
	for i, n := range list {
		converted[i] = int64(n)
	}
	return converted
}

// Upload returns a copy of an array on a device.
func Upload(d *device.Device, a *prim.Array) (Value, error) {
	v, err := Alloc(d, a.Type)
	if err != nil {
		return v, err
	}
	return v, Write(v.View.Buffer, 0, a)
}

// Write copies an array into a buffer. One that is in a file passes through the host's memory in parts, on all cores.
func Write(b *device.Buffer, offset int64, a *prim.Array) error {
	if a.Source == nil {
		return b.Write(offset, a.Data)
	}
	errs := make([]error, min(runtime.GOMAXPROCS(0), a.Bytes()/partBytes+1))
	var readers sync.WaitGroup
	for i := range errs {
		readers.Go(func() {
			room := parts.Get().(*[partBytes]byte)
			defer parts.Put(room)
			for start, end := a.Bytes()*i/len(errs), a.Bytes()*(i+1)/len(errs); start < end && errs[i] == nil; start += partBytes {
				part := room[:min(partBytes, end-start)]
				errs[i] = cmp.Or(a.ReadAt(part, start), b.Write(offset+int64(start), part))
			}
		})
	}
	readers.Wait()
	return cmp.Or(errs...)
}

const partBytes = 512 << 10

var parts = sync.Pool{New: func() any { return new([partBytes]byte) }}

// Download returns v in the host's memory, once the work that is queued on it is done.
func Download(ctx context.Context, v Value) (*prim.Array, error) {
	if !v.OnDevice() {
		return v.Loaded()
	}
	a := prim.NewArray(v.Type)
	return a, v.View.Buffer.Device().Stream().Read(ctx, v.View, a.Data)
}

// Evaluator is the back end that runs package eval, and copies tensors from and to a device.
type Evaluator struct{ Device *device.Device }

type evaluation struct {
	Evaluator
	f      *prim.Func
	places []Place
}

// Plan has nothing to prepare.
func (e Evaluator) Plan(_ context.Context, f *prim.Func, places []Place) (Plan, error) {
	return &evaluation{e, f, places}, nil
}

// Release frees v.
func (Evaluator) Release(v Value) error { return v.View.Buffer.Close() }

// Close has nothing to free.
func (Evaluator) Close() error { return nil }

// call runs a user's kernel on the device.
func (e Evaluator) call(ctx context.Context, kernel *prim.Node, args []*prim.Array) (results []*prim.Array, err error) {
	for _, t := range kernel.Attr.Launch.Results {
		results = append(results, prim.NewArray(t))
	}
	var views []any
	for _, a := range slices.Concat(results, args) {
		v, err := Upload(e.Device, a)
		if err != nil {
			return nil, err
		}
		defer v.View.Buffer.Close()
		views = append(views, v.View)
	}
	call, err := kernel.Attr.Launch.Bind(views)
	if err != nil {
		return nil, err
	}
	s := e.Device.Stream()
	err = cmp.Or(call.(Launcher).Launch(s), s.Wait(ctx))
	for i, a := range results {
		err = cmp.Or(err, s.Read(ctx, views[i].(device.View), a.Data))
	}
	return results, err
}

func (e *evaluation) Run(ctx context.Context, args, into []Value) (results []Value, err error) {
	arrays := make([]*prim.Array, len(args))
	for i, arg := range args {
		arrays[i], err = Download(ctx, arg)
		if err != nil {
			return nil, err
		}
	}
	arrays, err = eval.Func(ctx, e.f, arrays, func(kernel *prim.Node, args []*prim.Array) ([]*prim.Array, error) { return e.call(ctx, kernel, args) })
	if err != nil {
		return nil, err
	}
	results = make([]Value, len(arrays))
	for i, a := range arrays {
		switch place := e.places[i]; {
		case i < len(into) && place == Host:
			results[i] = into[i]
			copy(into[i].Data, a.Data)
		case i < len(into):
			results[i], err = into[i], e.Device.Stream().Write(ctx, into[i].View, a.Data)
		case place == Host:
			results[i].Array = prim.Array{Type: a.Type, Data: slices.Clone(a.Data)}
		case place == Device:
			results[i], err = Upload(e.Device, a)
		default:
			results[i], err = args[place], e.Device.Stream().Write(ctx, args[place].View, a.Data)
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}
