package safety_test

import (
	"regexp"
	"testing"

	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/safety"
)

// kernel has two arguments, in neighbouring buffers of 8 i32s. The pointer y is at the third element of its buffer.
var i32 = ir.Scalar(ir.I32)

type kernel struct {
	*ir.Builder
	x, y *ir.Value
}

// at returns pointers to the four elements from p[start].
func (k kernel) at(p *ir.Value, start int64) *ir.Value {
	index := k.count(start)
	return k.Arith(ir.OpAddPtr, k.Broadcast(p, index.Type.Shape), index)
}

func (k kernel) count(start int64) *ir.Value {
	index := k.Iota(ir.ShapeOf(4), 0)
	return k.Arith(ir.OpAdd, index, k.Int(index.Type, start))
}

// moved returns p plus some bytes, by way of an integer.
func (k kernel) moved(p *ir.Value, bytes int64) *ir.Value {
	address := k.Convert(ir.OpBitcast, p, ir.I64)
	return k.Value(ir.OpBitcast, p.Type, nil, k.Arith(ir.OpAdd, address, k.Int(address.Type, bytes)))
}

// walk loads through a pointer that starts at x and is changed by next on each of three iterations.
func (k kernel) walk(next func(p *ir.Value) *ir.Value) {
	k.For(k.Int(i32, 0), k.Int(i32, 3), k.Int(i32, 1), []*ir.Value{k.x}, func(_ *ir.Value, p []*ir.Value) []*ir.Value {
		k.Load(k.at(p[0], 0), nil, nil)
		return []*ir.Value{next(p[0])}
	})
}

func (k kernel) storeView(size, offset int64) {
	long := func(n int64) []*ir.Value { return []*ir.Value{k.Int(ir.Scalar(ir.I64), n)} }
	k.ViewStore(k.View(k.x, long(size), long(1), ir.ShapeOf(4)), k.count(0), long(offset), 0)
}

var checkCases = []struct {
	name string
	body func(k kernel)
	want string // a pattern for the message, or empty if the kernel is sound
}{
	{"last elements", func(k kernel) { k.Load(k.at(k.x, 4), nil, nil) }, ""},
	{"before the pointer", func(k kernel) { k.Load(k.at(k.y, -2), nil, nil) }, ""},
	{"into the next buffer", func(k kernel) { k.Load(k.at(k.x, 6), nil, nil) }, `load from x\[8\] is outside its buffer, x\[0:8\]`},
	{"masked off", func(k kernel) { k.Load(k.at(k.x, 6), k.Cmp(ir.Lt, k.count(6), k.Int(ir.Tile(ir.I32, 4), 8)), nil) }, ""},
	{"before the buffer", func(k kernel) { k.Store(k.at(k.y, -3), k.count(0), nil) }, `store to y\[-3\] is outside its buffer, y\[-2:6\]`},
	{"atomic", func(k kernel) {
		k.Value(ir.OpAtomic, ir.Tile(ir.I32, 4), ir.Atomic{}, k.at(k.y, 3), k.count(0), k.Bool(ir.ShapeOf(4), true))
	}, `atomic update of y\[6\]`},
	{"carried by a loop", func(k kernel) {
		k.walk(func(p *ir.Value) *ir.Value { return k.Arith(ir.OpAddPtr, p, k.Int(i32, 3)) })
	}, `load from x\[8\]`},
	{"either argument", func(k kernel) { k.walk(func(*ir.Value) *ir.Value { return k.y }) }, ""},
	{"foreign but inside", func(k kernel) { k.Load(k.moved(k.x, 40), nil, nil) }, ""},
	{"foreign", func(k kernel) { k.Load(k.moved(k.x, 64), nil, nil) }, `load from address 0x\w+, which is in no argument's buffer`},
	{"foreign and misaligned", func(k kernel) { k.Load(k.moved(k.x, 2), nil, nil) }, `address 0x\w+ is not aligned to 4 bytes`},
	{"misaligned", func(k kernel) {
		k.Load(k.Value(ir.OpBitcast, ir.PointerTo(ir.I64), nil, k.Arith(ir.OpAddPtr, k.x, k.Int(i32, 1))), nil, nil)
	}, `load from byte 4 of x is not aligned to 8 bytes`},
	{"view clips", func(k kernel) { k.storeView(8, 6) }, ""},
	{"view too long", func(k kernel) { k.storeView(9, 6) }, `store to x\[8\]`},
	{"division", func(k kernel) { k.Arith(ir.OpSRem, k.count(0), k.count(1)) }, ""},
	{"division by zero", func(k kernel) { k.Arith(ir.OpSRem, k.count(0), k.count(-2)) }, `integer division by zero`},
	{"gather", func(k kernel) { k.Gather(k.count(0), k.count(0), 0) }, ""},
	{"gather outside", func(k kernel) { k.Gather(k.count(0), k.count(-1), 0) }, `the index is -1, but the axis has 4 elements`},
}

func TestCheck(t *testing.T) {
	for _, c := range checkCases {
		f := ir.NewFunc(c.name)
		c.body(kernel{ir.NewBuilder(f), f.AddParam("x", ir.PointerTo(ir.I32)), f.AddParam("y", ir.PointerTo(ir.I32))})
		pointers := safety.Prepare(f, safety.Config{Rules: safety.Strict}).Apply(nil)
		if err := ir.Verify(f); err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		both := memory.Buffer{Data: make([]byte, 64)}
		start := both.Address()
		args := []uint64{start, start + 40}
		for _, i := range pointers {
			args = append(args, start+32*uint64(i), start+32*uint64(i+1))
		}
		err := interp.Run(t.Context(), f, [3]int{1, 1, 1}, args, memory.Map{both}, interp.Options{})
		if (err == nil) != (c.want == "") || err != nil && !regexp.MustCompile(c.want).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestCheckFindsABadAccessAfterADivisionThatItLetsThrough(t *testing.T) {
	f := ir.NewFunc("both")
	k := kernel{ir.NewBuilder(f), f.AddParam("x", ir.PointerTo(ir.I32)), nil}
	k.Arith(ir.OpSRem, k.count(0), k.count(-2))
	k.storeView(9, 6)
	safety.Prepare(f, safety.Config{Rules: safety.Strict, ZeroDivisors: true}).Apply(nil)
	x := memory.Buffer{Data: make([]byte, 32)}
	err := interp.Run(t.Context(), f, [3]int{1, 1, 1}, []uint64{x.Address(), x.Address(), x.Address() + 32}, memory.Map{x}, interp.Options{})
	if err == nil || !regexp.MustCompile(`store to x\[8\]`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}
