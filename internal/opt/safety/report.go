package safety

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// noStray stands for the address of an element that is off, or inside its buffer.
const noStray = math.MaxInt64

// byIndex says whether a stray element of an access is known by its index, since its address may have wrapped.
func (w *checkWriter) byIndex(c *check) bool {
	return c.Index != nil && c.Origin != nil
}

// lowestStray returns the lowest address or index of an access that is outside its buffer.
func (w *checkWriter) lowestStray(c *check) *ir.Value {
	strays := func(of part) *ir.Value {
		place := w.Convert(ir.OpBitcast, of(c.Pointer), ir.I64)
		if w.byIndex(c) {
			place = of(c.Index)
		}
		fine := w.Arith(ir.OpOr, w.Not(of(c.Mask)), w.inside(c, of))
		return w.Select(fine, w.Int(place.Type, noStray), w.Arith(ir.OpSMin, place, w.Int(place.Type, noStray-1)))
	}
	if !w.isTagged(c) {
		if lowest := w.lowestInPieces(c, strays); lowest != nil {
			return lowest
		}
	}
	return w.ReduceAll(ir.OpSMin, strays(whole))
}

// report asserts that no element of an access strays, and returns whether that is so. It looks for one that does unless
// a scalar says that none can.
func (w *checkWriter) report(c *check, innocent *ir.Value) (safe *ir.Value) {
	none := w.Int(long, noStray)
	stray := w.If(innocent, func() []*ir.Value { return []*ir.Value{none} }, func() []*ir.Value { return []*ir.Value{w.lowestStray(c)} })[0]
	safe = w.Cmp(ir.Eq, stray, none)

	origin := c.Origin
	switch {
	case origin != nil:
		name, b, shift := nameOf(origin), w.buffers[origin], bits.TrailingZeros(uint(c.Pointer.Type.Pointee.Bytes()))
		index := func(address *ir.Value) *ir.Value {
			return w.Arith(ir.OpAShr, w.offset(address, origin), w.Int(long, int64(shift)))
		}
		if !w.byIndex(c) {
			stray = index(stray)
		}
		w.assert(safe, c.action()+" "+name+"[%d] is outside its buffer, "+name+"[%d:%d]", stray, index(b.Start), index(b.End))
	case w.Rules == Strict && slices.Contains(w.origins[c.Pointer], nil):
		w.assert(safe, c.action()+" address %#x, which is in no argument's buffer", stray)
	default:
		w.assert(safe, c.action()+" address %#x, which is outside its argument's buffer", stray)
	}
	return safe
}

func (w *checkWriter) checkAlignment(c *check) {
	address, size := w.Convert(ir.OpBitcast, c.Pointer, ir.I64), int64(c.Pointer.Type.Pointee.Bytes())
	if size == 1 {
		return
	}
	subject, place := "address %#x", address
	if origin := c.Origin; origin != nil {
		subject, place = "byte %d of "+nameOf(origin), w.offset(address, origin)
	}
	aligned := w.Cmp(ir.Eq, w.Arith(ir.OpAnd, address, w.Int(address.Type, size-1)), w.Int(address.Type, 0))
	w.assert(w.Arith(ir.OpOr, w.Not(c.Mask), aligned), fmt.Sprintf("%s %s is not aligned to %d bytes", c.action(), subject, size), place)
}

func (c *check) action() string {
	switch {
	case c.Op.IsLoad():
		return "load from"
	case c.Op.Code == ir.OpStore, c.Op.Code == ir.OpViewStore:
		return "store to"
	}
	return "atomic update of"
}

// nameOf returns a parameter's name as part of a format.
func nameOf(param *ir.Value) string { return strings.ReplaceAll(param.Name, "%", "%%") }

// offset returns by how many bytes addresses follow a parameter.
func (w *checkWriter) offset(address, param *ir.Value) *ir.Value {
	return w.Arith(ir.OpSub, address, w.Broadcast(w.Convert(ir.OpBitcast, param, ir.I64), address.Type.Shape))
}

func (w *checkWriter) assert(ok *ir.Value, format string, values ...*ir.Value) {
	op := expect(w.Builder, ok, format, values...)
	if w.stops {
		op.Flags = 0
	}
}

// expect emits an assertion after whose failure the program may safely go on.
func expect(b *ir.Builder, ok *ir.Value, format string, values ...*ir.Value) *ir.Op {
	op := &ir.Op{Code: ir.OpAssert, Flags: ir.Continues, Attr: ir.Text(format), Args: append([]*ir.Value{ok}, values...)}
	b.Emit(op)
	return op
}
