package gomlx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

// callee checks a function that an op of f uses.
func (f *function) callee(other compute.Function) (*function, error) {
	callee, ok := other.(*function)
	if !ok || callee == nil || callee.builder != f.builder || !callee.returned || !f.within(callee.parent) {
		return nil, errors.New("tilego: want a function that has returned, and is named or is a closure of this one")
	}
	return callee, nil
}

func sameType(a, b shapes.Shape) bool {
	return a.DType == b.DType && slices.Equal(a.Dimensions, b.Dimensions)
}

func (f *function) Call(other compute.Function, inputs ...compute.Value) ([]compute.Value, error) {
	callee, err := f.callee(other)
	if err != nil {
		return nil, err
	}
	call := func(r *replay, args []graph.Value) []graph.Value { return r.call(callee, args) }
	return f.record(&node{op: compute.OpTypeCall, control: call}, inputs, func(in []shapes.Shape) ([]shapes.Shape, error) {
		if want := shapesOf(callee.params); !slices.EqualFunc(in, want, sameType) {
			return nil, fmt.Errorf("got %s, want %s", in, want)
		}
		return shapesOf(callee.results), nil
	})
}

func (f *function) If(condition compute.Value, ifTrue, ifFalse compute.Function) ([]compute.Value, error) {
	then, errThen := f.callee(ifTrue)
	otherwise, errOtherwise := f.callee(ifFalse)
	if err := errors.Join(errThen, errOtherwise); err != nil {
		return nil, err
	}
	choose := func(r *replay, args []graph.Value) []graph.Value {
		return r.g.If(args[0], func() []graph.Value { return r.call(then, nil) }, func() []graph.Value { return r.call(otherwise, nil) })
	}
	return f.record(&node{op: compute.OpTypeIf, control: choose}, args{condition}, func(in []shapes.Shape) ([]shapes.Shape, error) {
		first, second := shapesOf(then.results), shapesOf(otherwise.results)
		switch {
		case !sameType(in[0], shapes.Make(dtypes.Bool)):
			return nil, fmt.Errorf("the condition is %s, want a scalar bool", in[0])
		case len(then.params)+len(otherwise.params) > 0:
			return nil, errors.New("a branch cannot have parameters")
		case !slices.EqualFunc(first, second, sameType):
			return nil, fmt.Errorf("one branch gives %s, and the other %s", first, second)
		}
		return first, nil
	})
}

func (f *function) While(condition, step compute.Function, initial ...compute.Value) ([]compute.Value, error) {
	cond, errCond := f.callee(condition)
	body, errBody := f.callee(step)
	if err := errors.Join(errCond, errBody); err != nil {
		return nil, err
	}
	loop := func(r *replay, args []graph.Value) []graph.Value {
		for i, param := range body.params {
			args[i] = args[i].As(elems[param.shape.DType], param.shape.Dimensions...)
		}
		return r.g.While(args, func(x []graph.Value) graph.Value { return r.call(cond, x)[0] }, func(x []graph.Value) []graph.Value { return r.call(body, x) })
	}
	return f.record(&node{op: compute.OpTypeWhile, control: loop}, initial, func(in []shapes.Shape) ([]shapes.Shape, error) {
		out, _, err := shapeinference.While(in, shapesOf(cond.params), shapesOf(cond.results), shapesOf(body.params), shapesOf(body.results), true)
		return out, err
	})
}

// Sort is always stable. The comparator takes two elements of the first input, then two of the second, and so on.
func (f *function) Sort(comparator compute.Function, axis int, _ bool, inputs ...compute.Value) ([]compute.Value, error) {
	less, err := f.callee(comparator)
	if err != nil {
		return nil, err
	}
	count, captured := len(inputs), less.captured()
	all := append(slices.Clone(inputs), each(captured, func(v *value) compute.Value { return v })...)
	return f.many(compute.OpTypeSort, all, func(in []shapes.Shape) ([]shapes.Shape, error) {
		if count == 0 || len(less.params) != 2*count || len(less.results) != 1 || !sameType(less.results[0].shape, shapes.Make(dtypes.Bool)) {
			return nil, errors.New("want inputs, and a comparator from two scalars of each to a bool")
		}
		for i, param := range less.params {
			if !slices.Equal(in[i/2].Dimensions, in[0].Dimensions) || !sameType(param.shape, shapes.Make(in[i/2].DType)) {
				return nil, fmt.Errorf("cannot sort %s by a comparator of %s", in[:count], shapesOf(less.params))
			}
		}
		if slices.ContainsFunc(less.nodes, func(n *node) bool { return !n.isOnScalars() }) {
			return nil, notImplemented("a comparator with other than elementwise ops on scalars")
		}
		axis = fromEnd(axis, in[0].Rank())
		return in[:count], checkAxes(in[0], axis)
	}, func(x []graph.Value) []graph.Value {
		r := newReplay(x[0].Graph())
		for i, v := range captured {
			r.values[v] = x[count+i]
		}
		order := r.order(less, x[:count], axis)
		return each(x[:count], func(x graph.Value) graph.Value { return along(x, axis, order) })
	})
}

// captured returns the values of other functions that f uses.
func (f *function) captured() (values []*value) {
	used := slices.Clone(f.results)
	for _, n := range f.nodes {
		used = append(used, n.args...)
	}
	return slices.DeleteFunc(used, func(v *value) bool { return v == nil || v.fn == nil || v.fn == f })
}

// isOnScalars reports whether n, which takes scalars, would do the same to each element of a tensor.
func (n *node) isOnScalars() bool {
	elementwise := shapeinference.StandardUnaryOperations.Has(n.op) || shapeinference.StandardBinaryOperations.Has(n.op) ||
		shapeinference.ComparisonOperations.Has(n.op) || slices.Contains([]compute.OpType{
		compute.OpTypeWhere, compute.OpTypeConvertDType, compute.OpTypeIsNaN, compute.OpTypeIsFinite, compute.OpTypeIdentity,
	}, n.op)
	return elementwise && n.results[0].shape.IsScalar()
}

// order returns the indices that sort the inputs.
func (r *replay) order(less *function, inputs []graph.Value, axis int) graph.Value {
	if n := less.results[0].node; n != nil && len(n.args) == 2 {
		left, right := slices.Index(less.params, n.args[0]), slices.Index(less.params, n.args[1])
		if min(left, right) >= 0 && left^right == 1 {
			key, swapped := inputs[left/2], left > right
			switch n.op {
			case compute.OpTypeLessThan, compute.OpTypeGreaterThan:
				return key.ArgSort(axis, swapped != (n.op == compute.OpTypeGreaterThan))
			case compute.OpTypeLessThanTotalOrder, compute.OpTypeGreaterThanTotalOrder:
				return totalOrder(key).ArgSort(axis, swapped != (n.op == compute.OpTypeGreaterThanTotalOrder))
			}
		}
	}

	// Any other comparator sees all pairs, and an element's place is the number of those that come before it.
	var forwards, backwards []graph.Value
	for _, x := range inputs {
		mine, other := x.ExpandDims(axis+1), x.ExpandDims(axis)
		forwards, backwards = append(forwards, other, mine), append(backwards, mine, other)
	}
	r.elementwise = true
	earlier := forwards[0].Indices(axis + 1).Less(forwards[1].Indices(axis))
	before := r.call(less, forwards)[0].Or(earlier.And(r.call(less, backwards)[0].Not()))
	return reduce(before.Convert(graph.Int32), graph.Sum, []int{axis + 1}).Broadcast(inputs[0].Shape()...).ArgSort(axis, false)
}
