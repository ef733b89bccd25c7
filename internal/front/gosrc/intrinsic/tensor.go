package intrinsic

import (
	"math"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

func tensorOf(c *Call) sym.Value {
	base, sizes, strides := c.pointer(c.Args[0]), c.scalarsArg(1), c.scalarsArg(2)
	switch {
	case !base.Address.Type.IsScalar() || !base.Mask.IsTrue():
		c.Failf("%s needs a single pointer with no mask", c.Name)
	case len(sizes) != len(strides) || len(sizes) > ir.MaxRank:
		c.Failf("%s needs a stride for each size, and at most %d, but has %d and %d", c.Name, ir.MaxRank, len(sizes), len(strides))
	}
	origin := &sym.TensorParam{Name: "the tensor", RankKnown: true}
	base = typed.PointerTo(c.Typed, base.Address, base.Fill.Elem())
	return sym.Tensor{Base: base, Sizes: c.Args[1].Numbers(), Strides: c.Args[2].Numbers(), Origin: origin}.AsValue()
}

// tensorReceiver returns the receiver, which must have the given number of axes left, or at least so many.
// If the rank of its parameter was only a guess, the build may start over.
func tensorReceiver(c *Call, axes int, exactly bool, need string) sym.Tensor {
	t := sym.TensorIn(c.handle(c.Callee.Receiver))
	if origin := t.Origin; !origin.RankKnown && axes >= t.Rank() && len(t.Fixed)+axes <= ir.MaxRank {
		origin.RankKnown = exactly
		if axes > t.Rank() {
			origin.Rank = len(t.Fixed) + axes
			panic(sym.NewRank)
		}
	}
	if t.Rank() < axes || exactly && t.Rank() > axes {
		has := count(t.Rank(), "axis", "axes")
		if len(t.Fixed) > 0 {
			has += " left after At"
		}
		err := c.Errorf("%s is given %s, but %s has %s", c.Name, need, t.Origin.Name, has)
		if t.Rank() > axes {
			diag.Advise(err, "give one for each axis, or fix the leading axes with At")
		}
		c.Fail(err)
	}
	return t
}

// tensorAxis returns the receiver and the place among all its axes of the one that the first argument names.
func tensorAxis(c *Call) (sym.Tensor, int) {
	axis := c.intArg(0)
	if axis < 0 {
		c.Fail(diag.Advise(c.Errorf("%s is given axis %d", c.Name, axis), "axes count from 0, outermost first"))
	}
	t := tensorReceiver(c, axis+1, false, "axis "+strconv.Itoa(axis))
	return t, len(t.Fixed) + axis
}

func dim(c *Call) sym.Value {
	t, axis := tensorAxis(c)
	requireAtMost(c, t.Sizes[axis], math.MaxInt32)
	return sym.SignedOf(c.Resize(ir.OpSExt, t.Sizes[axis], ir.I32))
}

// requireAtMost keeps a size from being truncated: by refusing the launch if it is a parameter, or else by an assertion.
func requireAtMost(c *Call, size *ir.Value, limit int64) {
	switch {
	case upperBound(size) <= limit:
	case slices.Contains(c.Func.Body.Params, size):
		size.Hint = &ir.Hint{Range: &ir.Range{Max: limit}}
	default:
		fits := c.Cmp(ir.Le, size, c.Int(size.Type, limit))
		c.Do(ir.OpAssert, ir.Text("an axis of %d elements is too long for "+c.Name), fits, size)
	}
}

func upperBound(v *ir.Value) int64 {
	switch n, known := v.ConstInt(); {
	case known:
		return n
	case v.Is(ir.OpSExt):
		return math.MaxInt32
	case v.Hint != nil && v.Hint.Range != nil:
		return v.Hint.Range.Max
	}
	return math.MaxInt64
}

func dim64(c *Call) sym.Value {
	t, axis := tensorAxis(c)
	return sym.SignedOf(t.Sizes[axis])
}

// sizeOf is Dim64 of a tl.AnyTensor.
func sizeOf(c *Call) sym.Value {
	method, callee := *c, *c.Callee
	callee.Receiver = anyTensor(c, c.Args[0])
	method.Callee, method.Args = &callee, c.Args[1:]
	return dim64(&method)
}

// anyTensor refuses what else has the methods of a tensor: a pointer to one, or a struct that embeds one.
func anyTensor(c *Call, v sym.Value) sym.Value {
	if c.handle(v).Form != sym.TensorForm {
		c.Failf("%s takes a tensor itself, not a struct or a pointer that holds one", c.Name)
	}
	return v
}

func stride(c *Call) sym.Value {
	t, axis := tensorAxis(c)
	return sym.SignedOf(t.Strides[axis])
}

func tensorBase(c *Call) sym.Value {
	t := tensorReceiver(c, 0, false, "")
	for axis, index := range t.Fixed {
		t.Base.Address = c.Arith(ir.OpAddPtr, t.Base.Address, c.Arith(ir.OpMul, index, t.Strides[axis]))
	}
	return sym.PointerOf(t.Base)
}

func widen64(c *Call, v sym.Value) *ir.Value { return c.Resize(ir.OpSExt, v.IR, ir.I64) }

func fixAxes(c *Call) sym.Value {
	index := c.scalarsArg(0)
	t := tensorReceiver(c, len(index), false, count(len(index), "index", "indices"))
	for _, at := range index {
		t.Fixed = append(t.Fixed, widen64(c, at))
	}
	return t.AsValue()
}

func sliceTensor(c *Call) sym.Value {
	t, axis := tensorAxis(c)
	c.checkScalar(c.Args[1], 1)
	c.checkScalar(c.Args[2], 2)
	size, zero := t.Sizes[axis], c.Integer(ir.I64, 0).IR
	start := c.Arith(ir.OpSMin, c.Arith(ir.OpSMax, c.Args[1].IR, zero), size)
	end := c.Arith(ir.OpSMax, c.Arith(ir.OpSMin, c.Args[2].IR, size), start)
	t.Base.Address = c.Arith(ir.OpAddPtr, t.Base.Address, c.Arith(ir.OpMul, start, t.Strides[axis]))
	t.Sizes[axis] = c.Arith(ir.OpSub, end, start)
	if !t.Sizes[axis].Is(ir.OpConst) {
		t.Sizes[axis].Hint = &ir.Hint{Range: &ir.Range{Max: max(min(upperBound(size), upperBound(c.Args[2].IR)), 0)}}
	}
	return t.AsValue()
}

func permuteTensor(c *Call) sym.Value {
	order := c.intsArg(0)
	t := tensorReceiver(c, len(order), true, count(len(order), "axis", "axes"))
	c.checkPermutation(order, t.Rank())
	sizes, strides := slices.Clone(t.Sizes[len(t.Fixed):]), slices.Clone(t.Strides[len(t.Fixed):])
	for axis, source := range order {
		t.Sizes[len(t.Fixed)+axis], t.Strides[len(t.Fixed)+axis] = sizes[source], strides[source]
	}
	return t.AsValue()
}

func tensorElem(c *Call) sym.Value {
	index := c.Args[0].Parts
	t := tensorReceiver(c, len(index), true, count(len(index), "index", "indices"))
	c.ShapeOf(index...) // so that a mistake is told in the shapes of the indices
	return sym.PointerOf(t.Base.Element(c.Typed, sym.NumbersIn(slices.Concat(sym.ListOf(t.Fixed).Parts, index)), t.Sizes, t.Strides))
}

func assertApart(orSame bool) Func {
	return func(c *Call) sym.Value {
		out := tensorParam(c, c.Args[0])
		demand := func(s ir.Separation) {
			s.Out, s.Pos = out, c.Pos
			if !slices.Contains(c.Func.Separations, s) { // a loop's body may be built several times
				c.Func.Separations = append(c.Func.Separations, s)
			}
		}
		demand(ir.Separation{In: out, Within: true})
		for _, in := range c.Args[1].Parts {
			demand(ir.Separation{In: tensorParam(c, in), OrSame: orSame})
		}
		return sym.Value{}
	}
}

// tensorParam returns the place of a tensor's base among the parameters.
func tensorParam(c *Call, v sym.Value) int {
	t, params := sym.TensorIn(anyTensor(c, v)), c.Func.Body.Params
	i := slices.Index(params, t.Base.Address)
	own := slices.Concat(t.Sizes, t.Strides)
	if i < 0 || len(t.Fixed) > 0 || !t.Origin.IsParam || !slices.Equal(own, params[i+1:min(i+1+len(own), len(params))]) {
		c.Failf("%s takes only the kernel's own tensor parameters, as they were passed", c.Name)
	}
	return i
}
