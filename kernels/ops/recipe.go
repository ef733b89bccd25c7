package ops

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/lru"
	"github.com/tilego/tilego/internal/tiling"
)

// recipe is the steps of an operation, for any tensors that lie as those do for which it was made. Checking and planning take
// several times as long as a launch, so recipes are remembered.
//
// A recipe knows buffers by their slots: those of the arguments, and then those that it has borrowed.
type recipe []step

// step is a launch; or else it borrows so many bytes, or gives back all but so many slots.
type step struct {
	kernel *tilego.Kernel
	grid   tilego.Grid
	args   []any // with a place for each tensor

	borrow, keep int
}

// place is a view with no buffer, whose offset counts from the base of a slot.
type place struct {
	device.View
	slot int
}

// slot is a buffer. Its base is where the first argument in it starts.
type slot struct {
	buffer *device.Buffer
	base   int64
}

var recipes = lru.Cache[string, rivals]{Limit: 4096}

// list is all the arguments of an operation, but for its stream and its options.
type list = []any

// run queues an operation. plan checks it and says what to launch, unless that is known from an earlier call.
func run[Options any](op string, s *tilego.Stream, args list, options []Options, plan func(*call, Options)) error {
	var o Options
	switch {
	case s == nil:
		return fmt.Errorf("ops.%s: %w", op, device.ErrNoStream)
	case len(options) > 1:
		return fmt.Errorf("ops.%s: got %d options, want at most one", op, len(options))
	case len(options) == 1:
		o = options[0]
	}
	k := keys.Get().(*key)
	defer k.recycle()
	machine := tiling.MachineOf(device.Info(s.Device().Info()))
	k.bytes = append(k.bytes, op...)
	k.add(reflect.ValueOf(machine))
	for _, arg := range args {
		k.add(reflect.ValueOf(arg))
	}
	k.add(reflect.ValueOf(options))

	if k.foreign != nil {
		return fmt.Errorf("ops.%s: an option is a %v, want a *tilego.Tensor", op, k.foreign)
	}
	var tuning *tilego.Tuning
	if len(options) == 1 {
		if t, ok := any(&options[0]).(tunable); ok {
			tuning = t.tuning()
		}
	}

	ranked := func(rank int, trial bool) *call {
		c := &call{Machine: machine, op: op, device: (*device.Device)(s.Device()), slots: slices.Clone(k.slots)}
		c.Rank = rank
		if trial {
			c.standIns = map[string]standIn{}
		}
		plan(c, o)
		return c
	}
	create := func() (*rivals, error) {
		if tuning == nil {
			c := ranked(0, false)
			return &rivals{recipes: []recipe{c.recipe}}, c.err
		}
		all := &rivals{problem: problemOf(op, args, o)}
		return all, all.addAll(ranked)
	}
	get := recipes.Get
	if k.aliases((*device.Device)(s.Device())) {
		get = func(string, func() (*rivals, error)) (*rivals, error) { return create() }
	}
	all, err := get(string(k.bytes), create)
	if err != nil {
		return err
	}
	r, err := all.choose(tuning, s, k.slots)
	if err == nil {
		err = r.follow(s, k.slots)
	}
	if err != nil {
		return fmt.Errorf("ops.%s: %w", op, err)
	}
	return nil
}

// plain is run for an operation with no options.
func plain(op string, s *tilego.Stream, args list, plan func(*call)) error {
	return run(op, s, args, nil, func(c *call, _ struct{}) { plan(c) })
}

// follow queues r's work on the buffers of some arguments.
func (r recipe) follow(s *tilego.Stream, slots []slot) error {
	stream, own := (*device.Stream)(s), len(slots)
	giveBack := func(keep int) {
		for _, borrowed := range slots[keep:] {
			stream.GiveBack(borrowed.buffer)
		}
		slots = slots[:keep]
	}
	defer func() { giveBack(own) }()
	for _, step := range r {
		switch {
		case step.kernel != nil:
			if err := step.launch(s, slots); err != nil {
				return err
			}
		case step.keep > 0:
			giveBack(step.keep)
		default:
			buffer, err := stream.Borrow(int64(step.borrow))
			if err != nil {
				return err
			}
			slots = append(slots, slot{buffer: buffer})
		}
	}
	return nil
}

// Bounds on the parameters of the library's kernels.
const (
	mostArgs    = 64
	mostTensors = 24
)

func (s step) launch(stream *tilego.Stream, slots []slot) error {
	// Arrays stay on the stack, where slices that point to each other would not.
	var args [mostArgs]any
	var tensors [mostTensors]device.Tensor
	count := 0
	for i, arg := range s.args {
		args[i] = arg
		p, ok := arg.(place)
		if !ok {
			continue
		}
		p.Buffer, p.Offset = slots[p.slot].buffer, p.Offset+slots[p.slot].base
		if p.Len() == 0 { // any aligned place will do
			p.Offset = int64(-p.Buffer.Address() % uint64(p.Elem.Kind.Bytes()))
		}
		tensors[count] = *p.Tensor()
		args[i] = (*tilego.Tensor[uint8])(&tensors[count]) // a launch takes the element type from the view
		count++
	}
	return s.kernel.Launch(stream, s.grid, args[:len(s.args)]...)
}

// key says all that a recipe depends on.
type key struct {
	bytes []byte
	slots []slot

	foreign reflect.Type // of what was given as a [Tensor], and is none
}

var keys = sync.Pool{New: func() any { return new(key) }}

func (k *key) recycle() {
	clear(k.slots[:cap(k.slots)])
	k.bytes, k.slots, k.foreign = k.bytes[:0], k.slots[:0], nil
	keys.Put(k)
}

func (k *key) number(numbers ...int64) {
	for _, n := range numbers {
		k.bytes = binary.AppendVarint(k.bytes, n)
	}
}

// add takes in numbers, tensors, and slices and structs of them.
func (k *key) add(v reflect.Value) {
	k.bytes = append(k.bytes, byte(v.Kind()))
	switch v.Kind() {
	case reflect.Bool:
		if v.Bool() {
			k.bytes[len(k.bytes)-1] |= 0x80
		}
	case reflect.Int:
		k.number(v.Int())
	case reflect.Float32, reflect.Float64:
		k.number(int64(math.Float64bits(v.Float())))
	case reflect.Interface:
		if v.Type() == reflect.TypeFor[Tensor]() && !v.IsNil() && !isTensor(v.Elem().Type()) {
			k.foreign = v.Elem().Type()
			return
		}
		k.add(v.Elem())
	case reflect.Slice:
		k.number(int64(v.Len()))
		for i := range v.Len() {
			k.add(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			k.add(v.Field(i))
		}
	case reflect.Pointer:
		k.add(reflect.ValueOf(v.IsNil()))
		k.addView(viewOf(v))
	}
}

func (k *key) addView(v device.View) {
	if v.Buffer == nil {
		k.number(-1)
		return
	}
	i := slices.IndexFunc(k.slots, func(s slot) bool { return s.buffer == v.Buffer })
	if i < 0 {
		i, k.slots = len(k.slots), append(k.slots, slot{v.Buffer, v.Offset})
	}
	k.number(int64(i), v.Offset-k.slots[i].base, (int64(v.Buffer.Address())+v.Offset)%tiling.Alignment, int64(v.Elem.Kind), int64(len(v.Sizes)))
	k.number(v.Sizes...)
	k.number(v.Strides...)
	k.add(reflect.ValueOf(v.Elem.Unsigned))
}

// aliases reports whether the key misses something that the checks must see: a buffer on another device, or two that
// wrap the same memory.
func (k *key) aliases(d *device.Device) bool {
	span := func(b *device.Buffer) compile.Span {
		return compile.Span{Start: b.Address(), End: b.Address() + uint64(b.Size())}
	}
	for i, s := range k.slots {
		a := span(s.buffer)
		meets := func(other slot) bool { return a.Start < span(other.buffer).End && span(other.buffer).Start < a.End }
		if s.buffer.Device() != d || slices.ContainsFunc(k.slots[:i], meets) {
			return true
		}
	}
	return false
}
