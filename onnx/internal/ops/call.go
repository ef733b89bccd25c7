package ops

import (
	"context"
	"fmt"
	"slices"

	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx/internal/proto"
)

// Call is a node while it is built, on inputs of static types.
type Call struct {
	*Node
	Graph    *graph.Graph
	Inputs   []value
	Sequence []value // the first input, if that is a sequence
	Bodies   map[string]Body
	Seed     value // a Uint64 that differs from run to run, if the node or a body of it is random
}

// Limits on what a file may ask for.
const (
	maxList = 1 << 16 // numbers in an input that is read as a list of sizes or axes
	maxSize = 1 << 30 // of a stride, a window or the like, so that products of two do not overflow
)

func (c *Call) failf(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func (c *Call) check(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

func (c *Call) require(ok bool, format string, args ...any) {
	if !ok {
		c.check(c.Graph.Err())
		c.failf(format, args...)
	}
}

func (c *Call) has(input int) bool    { return input < len(c.Present) && c.Present[input] }
func (c *Call) wants(output int) bool { return output < len(c.Wanted) && c.Wanted[output] }

func (c *Call) in(input int) value {
	if !c.has(input) {
		c.failf("it needs input %d", input)
	}
	return c.Inputs[input]
}

// all returns the inputs of an op that takes any number.
func (c *Call) all() []value {
	c.require(!slices.Contains(c.Present, false), "an input is left out")
	return c.Inputs
}

// shape returns the shape of a value that has a rank.
func (c *Call) shape(x value, rank int) []int {
	c.require(x.Rank() == rank && x.Elem() != 0, "want %d axes, got %v", rank, x)
	return x.Shape()
}

// leading is shape for a rank or more.
func (c *Call) leading(x value, rank int) []int {
	c.require(x.Rank() >= rank && x.Elem() != 0, "want %d axes or more, got %v", rank, x)
	return x.Shape()
}

// axis counts an axis from the start.
func (c *Call) axis(axis, rank int) int {
	c.require(-rank <= axis && axis < rank, "there is no axis %d among %d", axis, rank)
	return (axis + rank) % rank
}

func (c *Call) axes(list []int, rank int) []int {
	axes := make([]int, len(list))
	for i, axis := range list {
		axes[i] = c.axis(axis, rank)
		c.require(!slices.Contains(axes[:i], axes[i]), "axis %d comes twice", axis)
	}
	return axes
}

// axisOf returns the attribute "axis", counted from the start of x's.
func (c *Call) axisOf(x value, fallback int) int { return c.axis(c.int("axis", fallback), x.Rank()) }

func (c *Call) dim(x value, axis int) int {
	axis = c.axis(axis, x.Rank())
	return x.Shape()[axis]
}

// known returns the integers in a value. If they depend on data, the op is built again when the model has run that far.
func (c *Call) known(x value) []int {
	c.require(product(x.Shape()) <= maxList, "%v is too long for a list of sizes", x)
	list, err := x.Ints()
	c.check(err)
	return list
}

// knownInt is known for one number.
func (c *Call) knownInt(x value) int { return c.known(x.Reshape())[0] }

// knownFloats is known for any numbers.
func (c *Call) knownFloats(x value) []float64 {
	c.require(product(x.Shape()) <= maxList, "%v is too long for a list of sizes", x)
	t, err := x.Convert(graph.Float64).Known()
	c.check(err)
	list, err := graph.ToSlice[float64](context.Background(), t)
	c.check(err)
	return list
}

// list returns integers that are an input in later opsets, and an attribute in earlier ones. It is nil if there is neither.
func (c *Call) list(input int, attribute string) []int {
	if c.has(input) {
		return c.known(c.in(input))
	}
	return c.ints(attribute)
}

func single[T any](c *Call, name string, fallback T, list func(*proto.Attribute) []T) T {
	a := c.Attributes[name]
	if a == nil {
		return fallback
	}
	c.require(len(list(a)) == 1, "attribute %s must be one %T", name, fallback)
	return list(a)[0]
}

func (c *Call) int(name string, fallback int) int {
	return single(c, name, fallback, func(a *proto.Attribute) []int { return a.Ints })
}

func (c *Call) float(name string, fallback float64) float64 {
	return single(c, name, fallback, func(a *proto.Attribute) []float64 { return a.Floats })
}

// choice returns an attribute that is one of some words, of which the first is its default.
func (c *Call) choice(name string, words ...string) string {
	word := single(c, name, words[0], func(a *proto.Attribute) []string { return a.Strings })
	c.require(slices.Contains(words, word), "%s is %q, want one of %q", name, word, words)
	return word
}

func (c *Call) flag(name string) bool { return c.int(name, 0) != 0 }

// size returns an attribute that is positive, and has no default if fallback is 0.
func (c *Call) size(name string, fallback int) int {
	n := c.int(name, fallback)
	c.require(0 < n && n <= maxSize, "attribute %s is missing or out of range", name)
	return n
}

// attribute returns an attribute, or one with empty lists.
func (c *Call) attribute(name string) *proto.Attribute {
	if a := c.Attributes[name]; a != nil {
		return a
	}
	return &proto.Attribute{}
}

func (c *Call) ints(name string) []int {
	a := c.attribute(name)
	c.require(a.Floats == nil && a.Strings == nil && a.Tensor == nil, "attribute %s must be integers", name)
	return slices.Clone(a.Ints)
}

// sizes returns an attribute with count numbers of least or more, which are all least by default.
func (c *Call) sizes(name string, count, least int) []int {
	list := c.ints(name)
	if list == nil {
		return slices.Repeat([]int{least}, count)
	}
	c.require(len(list) == count && slices.Min(list) >= least && slices.Max(list) <= maxSize, "%s is %v, want %d numbers from %d up", name, list, count, least)
	return list
}

// elem returns an attribute that names an element type.
func (c *Call) elem(name string, fallback graph.Elem) graph.Elem {
	if n := c.int(name, 0); n != 0 {
		fallback = proto.DataType(n).Elem()
	}
	c.require(fallback != 0, "attribute %s names no element type that is supported", name)
	return fallback
}

// like returns a Go number as a scalar of x's type.
func like(x value, number any) value { return x.Graph().Scalar(x.Elem(), number) }

// constantInts returns a vector of Int64.
func (c *Call) constantInts(list []int) value {
	wide := make([]int64, len(list))
	for i, n := range list {
		wide[i] = int64(n)
	}
	return c.Graph.Constant(graph.FromSlice(wide))
}

// count returns 0, 1, 2… as Int64.
func (c *Call) count(n int) value { return c.Graph.Iota(graph.Int64, 0, n) }

// reshape is Reshape for sizes that come from a file, where −1 has no meaning.
func (c *Call) reshape(x value, shape ...int) value {
	c.require(!slices.Contains(shape, -1), "shape %v has a negative size", shape)
	return x.Reshape(shape...)
}

// along makes a vector or a scalar lie along an axis of a tensor of some rank.
func along(vector value, axis, rank int) value {
	shape := ones(rank)
	shape[axis] = product(vector.Shape())
	return vector.Reshape(shape...)
}

// widened returns a narrow float as Float32, so that an op of many steps rounds once.
func widened(x value) value {
	if x.Elem().IsFloat() && x.Elem().Bytes() < 4 {
		return x.Convert(graph.Float32)
	}
	return x
}

func ones(n int) []int { return slices.Repeat([]int{1}, n) }

// span returns the integers from first up to end.
func span(first, end int) []int {
	list := make([]int, max(end-first, 0))
	for i := range list {
		list[i] = first + i
	}
	return list
}

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
