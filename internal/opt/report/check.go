package report

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// Check puts f in checked mode. It asserts that every enabled access is aligned and inside the buffer of the argument
// that its pointer came from, that every index of a gather is in range, and, if divisions is set, that no
// integer is divided by zero.
//
// For each pointer parameter in order it appends two i64 parameters: the address at which the argument's buffer starts,
// and its size in bytes. Check returns the places of those pointer parameters.
func Check(f *ir.Func, divisions bool) (pointers []int) {
	c := checker{origins: findOrigins(f), buffers: map[*ir.Value]bounds{}, divisions: divisions}
	for i, param := range f.Body.Params {
		if param.Type.Elem == ir.Ptr {
			pointers, c.params = append(pointers, i), append(c.params, param)
			c.buffers[param] = bounds{f.AddParam(param.Name+"_start", word), f.AddParam(param.Name+"_size", word)}
		}
	}
	combiners := f.Combiners()
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if c.Builder = &r.Builder; !combiners[r.Block] {
			c.guard(op)
		}
	})
	return pointers
}

type bounds struct{ start, size *ir.Value }

type checker struct {
	*ir.Builder
	origins   origins
	params    []*ir.Value
	buffers   map[*ir.Value]bounds
	divisions bool
}

func (c checker) guard(op *ir.Op) {
	switch op.Code {
	case ir.OpLoad:
		c.access("load from", c.origins[op.Args[0]], op.Args[0], op.Args[1])
	case ir.OpStore:
		c.access("store to", c.origins[op.Args[0]], op.Args[0], op.Args[2])
	case ir.OpAtomic, ir.OpCAS:
		c.access("atomic update of", c.origins[op.Args[0]], op.Args[0], op.Args[len(op.Args)-1])
	case ir.OpViewLoad, ir.OpViewStore:
		action, view := "load from", op.ViewAccess()
		if op.Code == ir.OpViewStore {
			action = "store to"
		}
		p, mask := c.Pointers(view)
		c.access(action, c.origins[view.Base], p, mask)
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		if divisor, _ := op.Args[1].Const(); divisor == 0 && c.divisions {
			c.assert(c.Cmp(ir.Ne, op.Args[1], c.Int(op.Args[1].Type, 0)), "integer division by zero")
		}
	case ir.OpGather:
		index, size := c.Convert(ir.OpSExt, op.Args[1], ir.I64), op.Args[0].Type.Shape.Dim(op.Axis())
		c.assert(c.Cmp(ir.ULt, index, c.Int(index.Type, int64(size))),
			fmt.Sprintf("gather at index %%d, but the axis has %d elements", size), index)
	}
}

// access guards one access through p, which came from the parameter origin, or from anywhere if that is nil.
func (c checker) access(action string, origin, p, mask *ir.Value) {
	address, off, size := c.Convert(ir.OpBitcast, p, ir.I64), c.Not(mask), int64(p.Type.Pointee.Bytes())
	spread := func(v *ir.Value) *ir.Value { return c.Broadcast(v, p.Type.Shape) }
	if origin == nil {
		ok := off
		for _, param := range c.params {
			ok = c.Arith(ir.OpOr, ok, c.inside(address, size, c.buffers[param]))
		}
		c.assert(ok, action+" address %#x, which is in no argument's buffer", address)
		c.aligned(address, off, size, action+" address %#x", address)
		return
	}
	name, buffer := strings.ReplaceAll(origin.Name, "%", "%%"), c.buffers[origin]
	base := c.Convert(ir.OpBitcast, origin, ir.I64)
	index := func(at *ir.Value) *ir.Value {
		offset := c.Arith(ir.OpSub, at, c.Broadcast(base, at.Type.Shape))
		return c.Arith(ir.OpAShr, offset, c.Int(at.Type, int64(bits.TrailingZeros64(uint64(size)))))
	}
	c.assert(c.Arith(ir.OpOr, off, c.inside(address, size, buffer)), action+" "+name+"[%d] is outside its buffer, "+name+"[%d:%d]",
		index(address), spread(index(buffer.start)), spread(index(c.Arith(ir.OpAdd, buffer.start, buffer.size))))
	c.aligned(address, off, size, action+" byte %d of "+name, c.Arith(ir.OpSub, address, spread(base)))
}

func (c checker) inside(address *ir.Value, size int64, buffer bounds) *ir.Value {
	starts := c.Arith(ir.OpSMax, c.Arith(ir.OpSub, buffer.size, c.Int(word, size-1)), c.Int(word, 0))
	shape := address.Type.Shape
	return c.Cmp(ir.ULt, c.Arith(ir.OpSub, address, c.Broadcast(buffer.start, shape)), c.Broadcast(starts, shape))
}

func (c checker) aligned(address, off *ir.Value, size int64, subject string, place *ir.Value) {
	if size > 1 {
		ok := c.Cmp(ir.Eq, c.Arith(ir.OpAnd, address, c.Int(address.Type, size-1)), c.Int(address.Type, 0))
		c.assert(c.Arith(ir.OpOr, off, ok), fmt.Sprintf("%s is not aligned to %d bytes", subject, size), place)
	}
}

func (c checker) assert(ok *ir.Value, format string, values ...*ir.Value) {
	c.Do(ir.OpAssert, ir.Text(format), append([]*ir.Value{ok}, values...)...)
}
