package ir

import (
	"errors"
	"fmt"
	"slices"
)

// This file holds the type rule of each op, as the op table names it.

func wantType(role string, v *Value, want Type) error {
	if v.Type != want {
		return fmt.Errorf("%s is %v, want %v", role, v.Type, want)
	}
	return nil
}

func wantTypes(role string, values []*Value, want []Type) error {
	if got := TypesOf(values); !slices.Equal(got, want) {
		return fmt.Errorf("%s are %v, want %v", role, got, want)
	}
	return nil
}

func wantAll(role string, values []*Value, want Type) error {
	for _, v := range values {
		if err := wantType(role, v, want); err != nil {
			return err
		}
	}
	return nil
}

func wantAxis(axis int, t Type) error {
	if axis < 0 || axis >= t.Shape.Rank() {
		return fmt.Errorf("%v has no axis %d", t, axis)
	}
	return nil
}

func first(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func oneShape(op *Op) error {
	values := slices.Concat(op.Args, op.Results)
	for _, v := range values {
		if v.Type.Shape != values[0].Type.Shape {
			return fmt.Errorf("shapes %v and %v differ", values[0].Type.Shape, v.Type.Shape)
		}
	}
	return nil
}

func isNumber(k Kind) bool { return k.IsInt() || k.IsFloat() }

func onNumbers(op *Op) error { return sameTypes(op, isNumber, "numbers") }
func onInts(op *Op) error    { return sameTypes(op, Kind.IsInt, "integers") }
func onFloats(op *Op) error  { return sameTypes(op, Kind.IsFloat, "floats") }

func sameTypes(op *Op, takes func(Kind) bool, class string) error {
	if t := op.Result().Type; !takes(t.Elem) {
		return fmt.Errorf("takes %s, not %v", class, t)
	}
	return wantAll("an operand", op.Args, op.Result().Type)
}

func checkCmp(op *Op) error {
	t, pred := op.Args[0].Type, op.Attr.(Pred)
	if pred > UGe || t.Elem.IsFloat() && pred >= ULt {
		return fmt.Errorf("comparison %d is not defined on %v", pred, t)
	}
	return first(wantType("the second operand", op.Args[1], t), wantType("the result", op.Result(), t.WithElem(I1)))
}

func checkSelect(op *Op) error {
	t := op.Result().Type
	return first(wantType("the condition", op.Args[0], t.WithElem(I1)), wantAll("a choice", op.Args[1:], t))
}

func conversion(allowed func(from, to Kind) bool) func(*Op) error {
	return func(op *Op) error {
		from, to := op.Args[0].Type, op.Result().Type
		if from.Shape != to.Shape || !allowed(from.Elem, to.Elem) {
			return fmt.Errorf("cannot turn %v into %v", from, to)
		}
		return nil
	}
}

var (
	widensInt    = conversion(func(from, to Kind) bool { return from.IsInt() && to.IsInt() && from < to })
	narrowsInt   = conversion(func(from, to Kind) bool { return from.IsInt() && to.IsInt() && from > to })
	floatToFloat = conversion(func(from, to Kind) bool { return from.IsFloat() && to.IsFloat() && from != to })
	intToFloat   = conversion(func(from, to Kind) bool { return from.IsInt() && to.IsFloat() })
	floatToInt   = conversion(func(from, to Kind) bool { return from.IsFloat() && to.IsInt() })
	keepsWidth   = conversion(func(from, to Kind) bool { return from.Bits() == to.Bits() })
)

func checkAddPtr(op *Op) error {
	p, n := op.Args[0].Type, op.Args[1].Type
	if p.Elem != Ptr || !n.Elem.IsInt() || p.Shape != n.Shape {
		return fmt.Errorf("cannot add %v to %v", n, p)
	}
	return wantType("the result", op.Result(), p)
}

func checkConst(op *Op) error {
	t, bits := op.Result().Type, uint64(op.Attr.(Bits))
	if !t.IsScalar() || t.Elem.Wrap(bits) != bits {
		return fmt.Errorf("%#x is no scalar of type %v", bits, t)
	}
	return nil
}

func checkGrid(op *Op) error {
	if op.Axis() < 0 || op.Axis() > 2 {
		return fmt.Errorf("the grid has no axis %d", op.Axis())
	}
	return wantType("the result", op.Result(), Scalar(I32))
}

func checkClock(op *Op) error { return wantType("the result", op.Result(), Scalar(I64)) }

func checkIota(op *Op) error {
	t := op.Result().Type
	return first(wantAxis(op.Axis(), t), wantType("the result", op.Result(), t.WithElem(I32)))
}

func checkBroadcast(op *Op) error {
	from, to := op.Args[0].Type, op.Result().Type
	if from.Element() != to.Element() || !from.Shape.BroadcastsTo(to.Shape) {
		return fmt.Errorf("cannot broadcast %v to %v", from, to)
	}
	return nil
}

func checkReshape(op *Op) error {
	from, to := op.Args[0].Type, op.Result().Type
	if from.Element() != to.Element() || from.Shape.Size() != to.Shape.Size() {
		return fmt.Errorf("cannot reshape %v to %v", from, to)
	}
	return nil
}

func checkPermute(op *Op) error {
	from, order := op.Args[0].Type, op.Attr.(Perm).Order()
	sorted := slices.Sorted(slices.Values(order))
	if len(order) == 0 || len(slices.Compact(sorted)) != len(order) || slices.Max(order)+1 != len(order) || len(order) != from.Shape.Rank() {
		return fmt.Errorf("%v is no order of the axes of %v", order, from)
	}
	return wantType("the result", op.Result(), from.WithShape(from.Shape.permuted(order)))
}

func (s Shape) permuted(order []int) Shape {
	dims := make([]int, len(order))
	for axis, source := range order {
		dims[axis] = s.Dim(source)
	}
	return ShapeOf(dims...)
}

// wantAlike checks that v is of type t but for its size along axis.
func wantAlike(role string, v *Value, t Type, axis int) error {
	if err := first(wantAxis(axis, t), wantAxis(axis, v.Type)); err != nil {
		return err
	}
	return wantType(role, v, t.WithShape(t.Shape.WithDim(axis, v.Type.Shape.Dim(axis))))
}

func checkSlice(op *Op) error {
	from, cut := op.Args[0].Type, op.Attr.(Cut)
	if err := wantAlike("the result", op.Result(), from, cut.Axis); err != nil {
		return err
	}
	if length := op.Result().Type.Shape.Dim(cut.Axis); cut.Start < 0 || cut.Start > from.Shape.Dim(cut.Axis)-length {
		return fmt.Errorf("%d elements from %d are not within axis %d of %v", length, cut.Start, cut.Axis, from)
	}
	return nil
}

func checkConcat(op *Op) error {
	t, total := op.Result().Type, 0
	for _, part := range op.Args {
		if err := wantAlike("a part", part, t, op.Axis()); err != nil {
			return err
		}
		total += part.Type.Shape.Dim(op.Axis())
	}
	return wantType("the result", op.Result(), t.WithShape(t.Shape.WithDim(op.Axis(), total)))
}

func checkGather(op *Op) error {
	t, index := op.Result().Type, op.Args[1].Type
	if !index.Elem.IsInt() || index.Shape != t.Shape {
		return fmt.Errorf("the index is %v, want integers of shape %v", index, t.Shape)
	}
	return wantAlike("the source", op.Args[0], t, op.Axis())
}

func checkHistogram(op *Op) error {
	x, bins := op.Args[0].Type, op.Result().Type
	if !x.Elem.IsInt() || x.Shape.Rank() != 1 || bins.Elem != I32 || bins.Shape.Rank() != 1 {
		return fmt.Errorf("cannot count %v into %v", x, bins)
	}
	return wantType("the mask", op.Args[1], x.WithElem(I1))
}

func checkCombining(op *Op) error {
	shape, combiner := op.Args[0].Type.Shape, op.Blocks[0]
	if err := wantAxis(op.Axis(), op.Args[0].Type); err != nil {
		return err
	}
	resultShape := shape
	if op.Code == OpReduce {
		resultShape = shape.WithDim(op.Axis(), 1)
	}
	var elements, results []Type
	for _, x := range op.Args {
		if x.Type.Shape != shape {
			return fmt.Errorf("shapes %v and %v differ", shape, x.Type.Shape)
		}
		elements, results = append(elements, x.Type.Element()), append(results, x.Type.WithShape(resultShape))
	}
	for _, inner := range combiner.Ops {
		if !inner.Code.IsElementwise() && inner.Code != OpConst || len(inner.Results) != 1 || !inner.Result().Type.IsScalar() {
			return fmt.Errorf("the combiner holds %v, but may hold only elementwise ops on scalars", inner.Code)
		}
	}
	return first(
		wantTypes("the combiner's parameters", combiner.Params, slices.Concat(elements, elements)),
		wantTypes("the combiner's yields", combiner.Yields, elements),
		wantTypes("the results", op.Results, results))
}

func checkDot(op *Op) error {
	a, b, acc := op.Args[0].Type, op.Args[1].Type, op.Args[2].Type
	rank := acc.Shape.Rank()
	if rank < 2 || rank > 3 || a.Shape.Rank() != rank || b.Shape.Rank() != rank ||
		a.Shape != acc.Shape.WithDim(rank-1, b.Shape.Dim(rank-2)) || b.Shape != acc.Shape.WithDim(rank-2, a.Shape.Dim(rank-1)) {
		return fmt.Errorf("cannot multiply %v by %v into %v", a.Shape, b.Shape, acc.Shape)
	}
	if !dotKinds(a.Elem, b.Elem, acc.Elem) {
		return fmt.Errorf("cannot multiply %v by %v into %v", a.Elem, b.Elem, acc.Elem)
	}
	return wantType("the result", op.Result(), acc)
}

func dotKinds(a, b, acc Kind) bool {
	switch a {
	case I8:
		return b == I8 && acc == I32
	case F64:
		return b == F64 && acc == F64
	case F8E4M3, F8E5M2:
		return (b == F8E4M3 || b == F8E5M2) && (acc == F32 || acc == F16)
	}
	return a.IsFloat() && b == a && (acc == F32 || acc == F16)
}

// wantAddress keeps truth values and pointers out of memory: front ends access those as i8 and i64.
func wantAddress(t Type, kind Kind) error {
	if t.Elem != kind || !isNumber(t.Pointee) || t.Pointee == I1 {
		return fmt.Errorf("cannot access memory through %v", t)
	}
	return nil
}

func checkLoad(op *Op) error {
	p := op.Args[0].Type
	return first(wantAddress(p, Ptr), wantType("the mask", op.Args[1], p.WithElem(I1)),
		wantType("the fill", op.Args[2], p.Loaded()), wantType("the result", op.Result(), p.Loaded()))
}

func checkWrite(op *Op) error {
	p, last := op.Args[0].Type, len(op.Args)-1
	return first(wantAddress(p, Ptr), wantAll("the value", op.Args[1:last], p.Loaded()),
		wantType("the mask", op.Args[last], p.WithElem(I1)), wantAll("the result", op.Results, p.Loaded()))
}

func checkAtomic(op *Op) error {
	update, kind := op.Attr.(Atomic).Update, op.Args[1].Type.Elem
	if kind.IsFloat() && !slices.Contains([]Update{Exchange, Add, Min, Max}, update) {
		return fmt.Errorf("%v is not defined on %v", update, kind)
	}
	return checkWrite(op)
}

func checkView(op *Op) error {
	t := op.Result().Type
	if axes := len(op.Args) / 2; len(op.Args)%2 == 0 || axes > MaxRank || axes < t.Shape.Rank() || t.Shape.Rank() == 0 {
		return fmt.Errorf("%d sizes and strides do not suit %v", len(op.Args)-1, t)
	}
	return first(wantAddress(t, View), wantType("the base", op.Args[0], Type{Elem: Ptr, Pointee: t.Pointee, Space: t.Space}),
		wantAll("a size or stride", op.Args[1:], Scalar(I64)))
}

func checkViewAccess(op *Op) error {
	view := op.Args[0]
	if !view.Is(OpView) {
		return errors.New("the first operand is not the result of a view op")
	}
	if got, want := len(op.Args)-2, len(view.Def.Args)/2; got != want {
		return fmt.Errorf("%d offsets for a view of %d axes", got, want)
	}
	role, want := "the value", view.Type.Loaded()
	if op.Code == OpViewLoad {
		role, want = "the fill", want.Element()
	}
	return first(wantType(role, op.Args[1], want), wantAll("an offset", op.Args[2:], Scalar(I64)),
		wantAll("the result", op.Results, view.Type.Loaded()))
}

func checkAssert(op *Op) error {
	return first(wantType("the condition", op.Args[0], op.Args[0].Type.WithElem(I1)), oneShape(op))
}

func checkAsm(op *Op) error {
	if pack := op.Attr.(Asm).Pack; pack < 1 {
		return fmt.Errorf("cannot pack %d elements", pack)
	}
	return oneShape(op)
}

func checkFor(op *Op) error {
	counter, body, carried := op.From().Type, op.Body(), TypesOf(op.Init())
	if counter != Scalar(I32) && counter != Scalar(I64) {
		return fmt.Errorf("the counter is %v, want i32 or i64", counter)
	}
	return first(wantAll("a bound", op.Bounds(), counter), wantTypes("the body's parameters", body.Params, TypesOf(op.Args[2:])),
		wantTypes("the body's yields", body.Yields, carried), wantTypes("the results", op.Results, carried))
}

func checkWhile(op *Op) error {
	test, body, carried, passed := op.Blocks[0], op.Blocks[1], TypesOf(op.Args), TypesOf(op.Results)
	return first(wantTypes("the test's parameters", test.Params, carried),
		wantTypes("the test's yields", test.Yields, append([]Type{Scalar(I1)}, passed...)),
		wantTypes("the body's parameters", body.Params, passed), wantTypes("the body's yields", body.Yields, carried))
}

func checkIf(op *Op) error {
	for _, branch := range op.Blocks {
		if err := first(wantTypes("a branch's parameters", branch.Params, nil), wantTypes("a branch's yields", branch.Yields, TypesOf(op.Results))); err != nil {
			return err
		}
	}
	return wantType("the condition", op.Args[0], Scalar(I1))
}

func checkIntrinsic(op *Op) error { return op.Attr.(Intrinsic).Check(op) }
