package bench

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/tune"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/ir"
)

// rig makes a workload's tensors and launches kernels on them. After a failure, which err keeps, its methods do nothing.
type rig struct {
	ctx     context.Context
	device  *device.Device
	kernels []*device.Kernel
	source  *rand.Rand
	tensors []device.View
	err     error
}

const (
	fixtureBlock = 1024

	// patience is how long a GPU may take over any wait before it counts as hung.
	patience = 5 * time.Second
)

var errHung = errors.New("the GPU hangs")

func (r *rig) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *rig) tensor(elem front.Elem, shape ...int) device.View {
	sizes := make([]int64, len(shape))
	for axis, size := range shape {
		sizes[axis] = int64(size)
	}
	v, err := r.device.NewView(elem, sizes)
	r.fail(err)
	if err == nil {
		r.tensors = append(r.tensors, v)
	}
	return v
}

func (r *rig) random(elem front.Elem, shape ...int) device.View {
	v := r.tensor(elem, shape...)
	r.randomise(v)
	return v
}

func (r *rig) randomise(v device.View) {
	r.run(r.overAll("Randomise", v, r.source.Int()))
	r.wait()
}

// overAll binds a kernel of package fixture to all of v's elements.
func (r *rig) overAll(kernel string, v device.View, arg any) *device.Call {
	if r.err != nil {
		return nil
	}
	flat := v.Buffer.RowMajor(v.Elem, []int64{v.Len()})
	call, err := r.bind(launch{kernel, [3]int{cdiv(int(v.Len()), fixtureBlock), 1, 1}, []any{flat, arg, fixtureBlock}}, nil)
	r.fail(err)
	return call
}

// pick returns count numbers below n, the first and the last among them, or all if there are no more.
func (r *rig) pick(count, n int) []int {
	if n <= count {
		return r.source.Perm(n)
	}
	picked := []int{0, n - 1}
	for len(picked) < count {
		picked = append(picked, r.source.IntN(n))
	}
	return picked
}

// read returns some elements of a row-major tensor.
func (r *rig) read(v device.View, start, count int) []float64 {
	width := v.Elem.Kind.Bytes()
	data, values := make([]byte, count*width+8), make([]float64, count)
	if r.err == nil {
		r.fail(v.Buffer.Read(int64(start*width), data[:count*width]))
	}
	for i := range values {
		values[i] = compile.Number(v.Elem, v.Elem.Kind.Wrap(binary.LittleEndian.Uint64(data[i*width:])))
	}
	return values
}

func (l launch) arguments() []device.Arg {
	args := make([]device.Arg, len(l.args))
	for i, arg := range l.args {
		switch x := arg.(type) {
		case device.View:
			args[i] = x.Arg()
		case int:
			args[i] = device.Scalar(front.Elem{Kind: ir.I64}, uint64(x))
		case float64:
			args[i] = device.Scalar(front.Elem{Kind: ir.F64}, math.Float64bits(x))
		case bool:
			args[i] = device.Bool(x)
		}
	}
	return args
}

func optionsOf(c tune.Config) compile.Options {
	return compile.Options{Warps: c[tune.Warps], Stages: c[tune.Stages]}
}

func (r *rig) bind(l launch, c tune.Config) (*device.Call, error) {
	k, err := source.Find(r.kernels, l.kernel)
	if err != nil {
		return nil, err
	}
	return k.Bind(r.device, l.grid, l.arguments(), device.Options{Options: optionsOf(c)})
}

func (r *rig) run(call *device.Call) {
	if r.err == nil {
		r.fail(call.Launch(r.device.Stream()))
	}
}

func (r *rig) wait() {
	ctx := r.ctx
	if !r.device.OnHost() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, errHung)
		defer cancel()
	}
	if r.err == nil {
		r.fail(r.device.Stream().Wait(ctx))
	}
}

// tolerances are relative to the larger of an element and the typical element, by the kind of the output.
var tolerances = map[ir.Kind]float64{ir.F32: 1e-4, ir.F16: 4e-3, ir.BF16: 3e-2}

// check runs a call on an output full of NaN, and returns what is wrong with the result.
func (r *rig) check(call *device.Call, in instance, found device.View) error {
	if r.err == nil {
		r.fail(found.Write(make([]byte, 4)))
	}
	r.run(r.overAll("Fill", in.out, math.NaN()))
	r.run(call)
	r.run(r.overAll("FindNonFinite", in.out, found))
	r.wait()
	if place := r.read(found, 0, 1)[0]; place > 0 {
		return fmt.Errorf("wrong result: element %.0f is not finite, or was not written", place-1)
	}
	squares, count := 0.0, 0
	for _, s := range in.want {
		for _, want := range s.want {
			squares, count = squares+want*want, count+1
		}
	}
	typical := math.Sqrt(squares / float64(count))
	for _, s := range in.want {
		for i, got := range r.read(in.out, s.start, len(s.want)) {
			if want := s.want[i]; r.err == nil && math.Abs(got-want) > tolerances[in.out.Elem.Kind]*max(math.Abs(want), typical) {
				return fmt.Errorf("wrong result: element %d is %g, want %g", s.start+i, got, want)
			}
		}
	}
	return r.err
}

// release frees the tensors.
func (r *rig) release() {
	for _, v := range r.tensors {
		r.fail(v.Buffer.Close())
	}
	r.tensors = nil
}
