package gomlx

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/notimplemented"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

type builder struct {
	notimplemented.Builder
	backend  *backend
	name     string
	main     *function
	compiled bool
}

func (b *backend) Builder(name string) compute.Builder {
	built := &builder{Builder: notimplemented.Builder{ErrFn: lacks}, backend: b, name: name}
	built.main = built.newFunction(compute.MainName, nil)
	return built
}

func lacks(op compute.OpType) error { return notImplemented("%s", op) }

func (b *builder) Name() string           { return b.name }
func (b *builder) Main() compute.Function { return b.main }

func (b *builder) NewFunction(name string) (compute.Function, error) {
	if name == "" || name == compute.MainName {
		return nil, fmt.Errorf("tilego: a new function cannot be named %q", name)
	}
	return b.newFunction(name, nil), nil
}

func (b *builder) DeviceAssignment(devices ...compute.DeviceNum) error {
	if !slices.Equal(devices, []compute.DeviceNum{0}) {
		return notImplemented("devices %v", devices)
	}
	return nil
}

func (b *builder) OpShape(x compute.Value) (shapes.Shape, error) {
	v, ok := x.(*value)
	if !ok || v == nil {
		return shapes.Invalid(), fmt.Errorf("tilego: a %T is no value of this back end", x)
	}
	return v.shape, nil
}

// function is a record of ops. They cannot go straight into a graph, since GoMLX builds a branch or a loop's body before it
// says what that is for.
type function struct {
	notimplemented.Function
	builder *builder
	parent  *function
	name    string

	names           []string // of the parameters
	params, results []*value
	nodes           []*node
	userCalls       []userCall
	returned        bool
	axes            map[string]axis // the first with each name
}

// value is a parameter, a constant, or a result of a node.
type value struct {
	shape    shapes.Shape
	fn       *function     // nil for a constant, which any graph may use
	constant *graph.Tensor // as it is stored
	node     *node
}

type axis struct {
	of    *value
	index int
}

type node struct {
	op             compute.OpType
	args, results  []*value // an optional argument that is absent is nil
	differentiated bool     // a later op needs the state that this one keeps for its gradient

	// One of these two is set. Build sees only static shapes, and for an absent argument the zero Value.
	build   func(g *graph.Graph, args []graph.Value) []graph.Value
	control func(r *replay, args []graph.Value) []graph.Value
}

func (b *builder) newFunction(name string, parent *function) *function {
	return &function{Function: notimplemented.Function{ErrFn: lacks}, builder: b, name: name, parent: parent, axes: map[string]axis{}}
}

func (f *function) Name() string                                { return f.name }
func (f *function) Builder() compute.Builder                    { return f.builder }
func (f *function) Closure() (compute.Function, error)          { return f.builder.newFunction("", f), nil }
func (f *function) Shape(x compute.Value) (shapes.Shape, error) { return f.builder.OpShape(x) }

func (f *function) Parent() compute.Function {
	if f.parent == nil {
		return nil
	}
	return f.parent
}

// within reports whether f may use the values of another function.
func (f *function) within(other *function) bool {
	return f == other || f != nil && f.parent.within(other)
}

// optional marks an argument that may be nil.
type optional struct{ compute.Value }

// values checks the arguments of an op, and returns them and their shapes.
func (f *function) values(args []compute.Value) ([]*value, []shapes.Shape, error) {
	switch {
	case f.builder.backend.IsFinalized():
		return nil, nil, errFinalized
	case f.returned || f.builder.compiled:
		return nil, nil, errors.New("the function has returned already")
	}
	values, in := make([]*value, len(args)), make([]shapes.Shape, len(args))
	for i, arg := range args {
		if o, ok := arg.(optional); ok {
			if o.Value == nil {
				continue
			}
			arg = o.Value
		}
		v, ok := arg.(*value)
		if !ok || v == nil || !f.within(v.fn) {
			return nil, nil, fmt.Errorf("argument %d is no value of this function", i)
		}
		values[i], in[i] = v, v.shape
	}
	return values, in, nil
}

func (f *function) newValue(shape shapes.Shape, n *node) *value {
	v := &value{shape: shape, fn: f, node: n}
	for i, size := range shape.Dimensions {
		if size != shapes.DynamicDim {
			continue
		}
		if _, known := f.axisNamed(shape.AxisName(i)); !known {
			f.axes[shape.AxisName(i)] = axis{v, i}
		}
	}
	return v
}

func (f *function) axisNamed(name string) (axis, bool) {
	for ; f != nil; f = f.parent {
		if a, ok := f.axes[name]; ok {
			return a, true
		}
	}
	return axis{}, false
}

// record adds a node, whose results have the shapes that infer makes of those of the arguments.
func (f *function) record(n *node, args []compute.Value, infer func(in []shapes.Shape) ([]shapes.Shape, error)) ([]compute.Value, error) {
	values, in, err := f.values(args)
	var out []shapes.Shape
	if err == nil {
		out, err = infer(in)
	}
	for _, shape := range out {
		if err == nil && shape.Ok() {
			err = checkDType(shape)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n.op, err)
	}
	n.args, n.results = values, make([]*value, len(out))
	results := make([]compute.Value, len(out))
	for i, shape := range out {
		if shape.Ok() { // else the result is absent
			n.results[i] = f.newValue(shape, n)
			results[i] = n.results[i]
		}
	}
	f.nodes = append(f.nodes, n)
	return results, nil
}

type args = []compute.Value

// many adds an op with several results.
func (f *function) many(
	op compute.OpType, args args, infer func(in []shapes.Shape) ([]shapes.Shape, error), build func(x []graph.Value) []graph.Value,
) ([]compute.Value, error) {
	return f.record(&node{op: op, build: func(_ *graph.Graph, x []graph.Value) []graph.Value { return build(x) }}, args, infer)
}

// one adds an op with one result.
func (f *function) one(
	op compute.OpType, args args, infer func(in []shapes.Shape) (shapes.Shape, error), build func(x []graph.Value) graph.Value,
) (compute.Value, error) {
	results, err := f.many(op, args, func(in []shapes.Shape) ([]shapes.Shape, error) {
		out, err := infer(in)
		return []shapes.Shape{out}, err
	}, func(x []graph.Value) []graph.Value { return []graph.Value{build(x)} })
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func two(results []compute.Value, err error) (a, b compute.Value, _ error) {
	if err != nil {
		return nil, nil, err
	}
	return results[0], results[1], nil
}

func three(results []compute.Value, err error) (a, b, c compute.Value, _ error) {
	if err != nil {
		return nil, nil, nil, err
	}
	return results[0], results[1], results[2], nil
}

func likeFirst(in []shapes.Shape) (shapes.Shape, error) { return in[0], nil }

func withDType(shape shapes.Shape, dtype dtypes.DType) shapes.Shape {
	shape = shape.Clone()
	shape.DType = dtype
	return shape
}

func present(x graph.Value) bool { return x.Elem() != 0 }

// fail keeps a mistake that shows only once sizes are known, for the run to return.
func fail(x graph.Value, format string, args ...any) graph.Value {
	return x.Graph().Late(1, nil, func(*graph.Graph, []graph.Value) ([]graph.Value, error) { return nil, fmt.Errorf(format, args...) })[0]
}

func (f *function) Parameter(name string, shape shapes.Shape, sharding *compute.ShardingSpec) (compute.Value, error) {
	if _, _, err := f.values(nil); err != nil {
		return nil, err
	}
	if sharding != nil || shape.DType.IsPacked() && shape.IsDynamic() {
		return nil, notImplemented("a parameter that is sharded, or packed and dynamic")
	}
	if err := checkDType(shape); err != nil {
		return nil, err
	}
	v := f.newValue(shape.Clone(), nil)
	f.names, f.params = append(f.names, name), append(f.params, v)
	return v, nil
}

func (f *function) Constant(flat any, dims ...int) (compute.Value, error) {
	slice := reflect.TypeOf(flat)
	if slice == nil || slice.Kind() != reflect.Slice || slices.ContainsFunc(dims, func(size int) bool { return size < 0 }) {
		return nil, fmt.Errorf("tilego: a %T is no constant of shape %v", flat, dims)
	}
	shape := shapes.Make(dtypes.FromGoType(slice.Elem()), dims...)
	data, err := bytesOf(flat, shape)
	if err != nil {
		return nil, err
	}
	return f.constant(slices.Clone(data), shape)
}

func (f *function) constant(data []byte, shape shapes.Shape) (compute.Value, error) {
	if _, _, err := f.values(nil); err != nil {
		return nil, err
	}
	return &value{shape: shape, constant: tensorOf(data, shape)}, nil
}

func (f *function) ConstantFromBuffer(from compute.Buffer, donate bool) (compute.Value, error) {
	buf, err := f.builder.backend.own(from)
	if err != nil {
		return nil, err
	}
	data, err := buf.bytes()
	if err == nil && donate {
		err = buf.Finalize()
	}
	if err != nil {
		return nil, err
	}
	return f.constant(data, buf.shape)
}

func (f *function) Return(outputs []compute.Value, shardings []*compute.ShardingSpec) error {
	results, _, err := f.values(outputs)
	switch {
	case err != nil:
		return fmt.Errorf("tilego: Return: %w", err)
	case len(outputs) == 0:
		return errors.New("tilego: a function must return something")
	case slices.ContainsFunc(shardings, func(s *compute.ShardingSpec) bool { return s != nil }):
		return notImplemented("sharded results")
	}
	f.results, f.returned = results, true
	return nil
}

func shapesOf(values []*value) []shapes.Shape {
	return each(values, func(v *value) shapes.Shape { return v.shape })
}

func each[T, U any](list []T, f func(T) U) []U {
	mapped := make([]U, len(list))
	for i, x := range list {
		mapped[i] = f(x)
	}
	return mapped
}
