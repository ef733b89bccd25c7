package async

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// row is the name and the type rule of an op.
type row struct {
	name     string
	args     []operand
	variadic bool // whether the last argument may repeat
	results  []operand
	options  string // the keys of the fields that it reads
	check    func(Op, *ir.Op) error
}

// operand is a sort of value, and its name in messages.
type operand string

const (
	anyRing operand = "a ring"
	tmaRing operand = "a ring filled by TMA"
	number  operand = "an i32"
	truth   operand = "an i1"
	aTile   operand = "a tile"
	aScalar operand = "a scalar"
)

type list = []operand

var table = [numCodes]row{
	None: {name: "none", check: func(Op, *ir.Op) error { return errors.New("is no op") }},

	RingAlloc: {name: "ring.alloc", results: list{number}, options: "tma multicast slots bytes", check: checkAlloc},
	RingFree:  {name: "ring.free", args: list{anyRing}},
	RingCopy:  {name: "ring.copy", args: list{anyRing, number, aTile}, options: "multicast offset axis", check: checkCopy},
	RingRead:  {name: "ring.read", args: list{anyRing, number}, results: list{aTile}, options: "offset axis", check: checkRead},

	CopyCommit: {name: "copy.commit"},
	CopyWait:   {name: "copy.wait", options: "pending"},
	Sync:       {name: "sync"},

	Specialize:      {name: "specialize", args: list{tmaRing}, variadic: true, options: "warps registers", check: checkSpecialize},
	IsConsumer:      {name: "is.consumer", results: list{truth}},
	IsProducer:      {name: "is.producer", results: list{truth}},
	ProducerAcquire: {name: "producer.acquire", args: list{tmaRing, number, number}, options: "bytes", check: checkAcquire},
	ConsumerWait:    {name: "consumer.wait", args: list{tmaRing, number, number}},
	ConsumerRelease: {name: "consumer.release", args: list{tmaRing, number}},
	GrowRegisters:   {name: "setmaxnreg.inc", options: "registers", check: checkRegisters},
	ShrinkRegisters: {name: "setmaxnreg.dec", options: "registers", check: checkRegisters},

	DotWait: {name: "dot.wait", args: list{aTile}, results: list{aTile}, options: "pending", check: checkDotWait},

	Rescale: {name: "rescale", args: list{aTile, aTile, aTile, aTile}, results: list{aTile}, check: checkRescale},
	Shift:   {name: "shift", args: list{aTile, aTile, aTile, aTile, aScalar}, results: list{aTile}, options: "axis", check: checkShift},

	ClusterRank:      {name: "cluster.rank", results: list{number}},
	ClusterAllGather: {name: "cluster.allgather", args: list{aTile}, results: list{aTile}, options: "axis", check: checkAllGather},
	ClusterBarrier:   {name: "cluster.barrier"},
}

func (c Code) String() string { return table[c].name }

// Check implements ir.Intrinsic.
func (a Op) Check(op *ir.Op) error {
	if err := table[a.Code].admits(a, op); err != nil {
		return fmt.Errorf("%v: %w", a.Code, err)
	}
	return nil
}

func (r row) admits(a Op, op *ir.Op) error {
	for _, o := range a.options() {
		if o.text() != "" && !slices.Contains(strings.Fields(r.options), o.key) {
			return fmt.Errorf("takes no option %s", o.key)
		}
		if o.number != nil && *o.number < 0 {
			return fmt.Errorf("has a negative %s", o.key)
		}
	}
	args := r.args
	for r.variadic && len(args) < len(op.Args) {
		args = append(slices.Clip(args), args[len(args)-1])
	}
	if err := match("operand", op.Args, args); err != nil {
		return err
	}
	if err := match("result", op.Results, r.results); err != nil || r.check == nil {
		return err
	}
	return r.check(a, op)
}

func match(what string, values []*ir.Value, sorts []operand) error {
	if len(values) != len(sorts) {
		return fmt.Errorf("has %d %ss, want %d", len(values), what, len(sorts))
	}
	for i, v := range values {
		if !sorts[i].admits(v) {
			return fmt.Errorf("%s %d is not %s", what, i, sorts[i])
		}
	}
	return nil
}

func (o operand) admits(v *ir.Value) bool {
	switch o {
	case anyRing:
		return Is(v.Def, RingAlloc)
	case tmaRing:
		return Of(v.Def).TMA
	case number:
		return v.Type == ir.Scalar(ir.I32)
	case aScalar:
		return v.Type.IsScalar()
	case truth:
		return v.Type == ir.Scalar(ir.I1)
	}
	return v.Type.IsTile()
}

func require(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// leastAlignment is that of a line of shared memory, which TMA asks for.
const leastAlignment = 128

// Alignment returns that of a tile in a ring, given its contiguous axis. A small tile is shorter than its swizzle's period,
// but TMA swizzles by address, so there it must still start where a period does.
func Alignment(x *ir.Value, axis int, tma bool) int {
	least := leastAlignment
	if tma {
		least = max(least, layout.PanelsOf(layout.ShapeOf(x), axis, layout.ElementBytes(x.Type)).Period())
	}
	return min(max(layout.Bytes(x), least), layout.PanelAlignment)
}

func checkAlloc(a Op, _ *ir.Op) error {
	if a.Multicast && !a.TMA {
		return errors.New("multicasts without TMA")
	}
	return require(a.Slots > 0 && a.Bytes > 0 && a.Bytes%leastAlignment == 0,
		"needs at least one slot, of a multiple of %d bytes", leastAlignment)
}

func checkCopy(a Op, op *ir.Op) error {
	ring, x := RingOf(op), op.Args[2]
	switch {
	case ring.TMA && !x.Is(ir.OpViewLoad):
		return errors.New("TMA copies only what a viewload reads")
	case a.Multicast && !ring.Multicast:
		return errors.New("multicasts into a ring that does not")
	}
	return checkPlace(a, ring, x)
}

func checkRead(a Op, op *ir.Op) error { return checkPlace(a, RingOf(op), op.Result()) }

func checkPlace(a, ring Op, x *ir.Value) error {
	if a.Axis >= x.Type.Shape.Rank() {
		return fmt.Errorf("%v has no axis %d", x.Type, a.Axis)
	}
	align, bytes := Alignment(x, a.Axis, ring.TMA), layout.Bytes(x)
	if ring.TMA && x.Type.Shape.Rank() == 2 { // a slot may lack its padding
		bytes = layout.Extent(layout.ShapeOf(x), a.Axis, layout.ElementBytes(x.Type))
	}
	return require(a.Offset%align == 0 && ring.Bytes%align == 0 && a.Offset+bytes <= ring.Bytes,
		"%v at offset %d is misaligned, or outside a slot of %d bytes", x.Type, a.Offset, ring.Bytes)
}

func checkSpecialize(a Op, _ *ir.Op) error { return require(a.Warps > 0, "needs a producer warp") }

func checkAcquire(a Op, op *ir.Op) error {
	return require(0 < a.Bytes && a.Bytes <= RingOf(op).Bytes, "expects %d bytes in a slot of %d", a.Bytes, RingOf(op).Bytes)
}

func checkRegisters(a Op, _ *ir.Op) error {
	return require(a.Registers > 0 && a.Registers%8 == 0, "needs a multiple of 8 registers")
}

func checkDotWait(_ Op, op *ir.Op) error {
	return require(op.Result().Type == op.Args[0].Type, "gives %v for %v", op.Result().Type, op.Args[0].Type)
}

func checkRescale(_ Op, op *ir.Op) error {
	t := op.Result().Type
	want := []ir.Type{t, t.WithElem(ir.I1), t, t}
	return require(t.Elem.IsFloat() && slices.Equal(ir.TypesOf(op.Args), want), "takes %v, of floats", want)
}

func checkShift(a Op, op *ir.Op) error {
	t := op.Result().Type
	if t.Shape.Rank() != 2 || a.Axis > 1 {
		return fmt.Errorf("%v is no matrix with an axis %d", t, a.Axis)
	}
	byRow, tail := ir.Type{Elem: ir.I32, Shape: t.Shape.WithDim(a.Axis, 1)}, t.WithShape(t.Shape.WithDim(a.Axis, 16/t.Elem.Bytes()))
	want := []ir.Type{t, tail, byRow, byRow, t.Element()}
	return require(slices.Equal(ir.TypesOf(op.Args), want), "takes %v", want)
}

func checkAllGather(a Op, op *ir.Op) error {
	own, all := op.Args[0].Type, op.Result().Type
	return require(a.Axis < all.Shape.Rank() && all.WithShape(all.Shape.WithDim(a.Axis, 1)) == own,
		"%v is not copies of %v along axis %d", all, own, a.Axis)
}
