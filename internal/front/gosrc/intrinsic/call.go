package intrinsic

import (
	"fmt"
	"go/ast"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Call is a call whose arguments have been evaluated. The variadic ones are one list.
type Call struct {
	*sym.Machine
	Callee *sym.Closure
	Args   []sym.Value
	Syntax *ast.CallExpr
	Name   string // of the function that the user called

	Invoke func(f *sym.Closure, args []sym.Value) sym.Value // calls an argument that is a function
}

// CheckKnown refuses an argument for a tl.Const or a tl.Flag that is not known when compiling.
func (c *Call) CheckKnown(param int) {
	list := c.Args[param : param+1]
	if c.Callee.Fn.Signature.Variadic() && param == len(c.Args)-1 {
		list = c.Snapshot(c.Args[param]).Parts
	}
	for i, arg := range list {
		if _, known := arg.Known(); !known {
			name := c.Callee.Fn.Signature.Params().At(param).Name()
			c.FailUnknown(c.Errorf("argument %s of %s must be known when compiling, but %s is not",
				name, c.Name, c.argText(param+i, "this one")), arg)
		}
	}
}

// argText returns the source of an argument for a message.
func (c *Call) argText(i int, fallback string) string {
	if c.Syntax == nil || i >= len(c.Syntax.Args) {
		return fallback
	}
	return c.Text(c.Syntax.Args[i], fallback)
}

// typeArg returns the type argument at a place in the declaration.
func (c *Call) typeArg(index int) typed.Elem { return c.typeOfArg(index).Elem }

func (c *Call) typeOfArg(index int) *sym.Type {
	bound := c.Callee.Types
	for bound.Param.Index() != index {
		bound = bound.Outer
	}
	return bound.Arg
}

func (c *Call) intArg(i int) int {
	n, _ := c.Args[i].Known()
	return int(n)
}

func (c *Call) intsArg(i int) []int {
	list := make([]int, len(c.Args[i].Parts))
	for j, part := range c.Args[i].Parts {
		n, _ := part.Known()
		list[j] = int(n)
	}
	return list
}

func (c *Call) stringArg(i int) string {
	text, _ := c.Args[i].Static.(string)
	return text
}

func (c *Call) shapeFrom(dims []int) ir.Shape {
	for _, size := range dims {
		if size < 1 {
			c.Failf("%s needs sizes of 1 or more, but one is %d", c.Name, size)
		}
	}
	shape := ir.ShapeOf(dims...)
	c.Typed.CheckSize(shape)
	return shape
}

func (c *Call) checkAxis(axis int, shape ir.Shape) int {
	switch {
	case shape.Rank() == 0:
		c.Failf("%s needs a tile, but %s is a scalar", c.Name, c.argText(0, "its operand"))
	case axis < 0 || axis >= shape.Rank():
		c.Fail(diag.Advise(c.Errorf("%s cannot work along axis %d of shape %v", c.Name, axis, shape), "%s", axesOf(shape.Rank())))
	}
	return axis
}

func axesOf(rank int) string {
	if rank == 1 {
		return "the only axis is 0"
	}
	return fmt.Sprintf("the axes count from 0 to %d", rank-1)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// data refuses an operand that is not made of numbers and pointers alone.
func (c *Call) data(v sym.Value) sym.Value {
	c.Spend()
	switch {
	case v.Form == sym.RecordForm && len(v.Parts) > 0:
		for _, part := range v.Parts {
			c.data(part)
		}
	case v.Form != sym.NumberForm && v.Form != sym.PointerForm:
		c.Failf("%s takes numbers, a tl.Ptr that has been set, and structs and arrays of them", c.Name)
	}
	return v
}

// tileArg returns an argument with all its numbers broadcast to one shape.
func (c *Call) tileArg(i int) (sym.Value, ir.Shape) {
	shape := c.ShapeOf(c.data(c.Args[i]))
	return c.BroadcastAll(c.Args[i], shape), shape
}

// fit broadcasts an operand to a shape that it must not change.
func (c *Call) fit(x sym.Value, shape ir.Shape, format string) sym.Number {
	if !x.Shape().BroadcastsTo(shape) {
		err := c.Errorf(format, x.Shape(), shape)
		switch {
		case x.Shape().Rank() == 2 && shape == ir.ShapeOf(x.Shape().Dim(1), x.Shape().Dim(0)):
			diag.Advise(err, "swap its axes with tl.Trans")
		case x.Shape().Size() == 1:
			diag.Advise(err, "make it a scalar with tl.Item")
		case shape.Rank() == 0:
			diag.Advise(err, "reduce it to a scalar, or use a tile of indices")
		case x.Shape().Size() == shape.Size():
			diag.Advise(err, "give it that shape with tl.Reshape(…, %s)", shape.List())
		default:
			diag.Advise(err, "it must be a scalar, or have the same rank and sizes that are equal or 1")
		}
		c.Fail(err)
	}
	return c.Typed.Broadcast(x.Number, shape)
}

// handle refuses the zero value of a Ptr, a Tensor or a Tiles.
func (c *Call) handle(v sym.Value) sym.Value {
	if v.Form == sym.NilForm {
		c.Failf("%s is used on a value that has never been set", c.Name)
	}
	return v
}

// pointer returns a tl.Ptr. Its parts may have come to differ in shape, where a branch chose between two.
func (c *Call) pointer(v sym.Value) typed.Pointer {
	return sym.PointerIn(c.BroadcastAll(c.handle(v), c.ShapeOf(v)))
}

// scalarsArg returns a list of arguments, none of which may be a tile.
func (c *Call) scalarsArg(i int) []sym.Value {
	for j, part := range c.Args[i].Parts {
		c.checkScalar(part, i+j)
	}
	return c.Args[i].Parts
}

func (c *Call) checkScalar(v sym.Value, arg int) {
	if v.Shape().Rank() == 0 {
		return
	}
	err := c.Errorf("%s needs a scalar, but %s has shape %v", c.Name, c.argText(arg, "an argument"), v.Shape())
	switch {
	case v.Shape().Size() == 1:
		diag.Advise(err, "make it one with tl.Item")
	case c.Callee.Fn.Signature.Recv() != nil:
		diag.Advise(err, "tiles of indices go to a tensor's own Load, Store and Elem, and tiles of padding to a Ptr's Pad")
	default:
		diag.Advise(err, "tiles of indices go to tl.Gather")
	}
	c.Fail(err)
}

func (c *Call) checkPermutation(order []int, rank int) {
	for axis := range max(rank, len(order)) {
		if len(order) != rank || !slices.Contains(order, axis) {
			c.Failf("%s needs each of the %s once, but the order is %v", c.Name, count(rank, "axis", "axes"), order)
		}
	}
}
