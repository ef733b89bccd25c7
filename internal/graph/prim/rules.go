package prim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// rule gives the type of an op's result, or says what is wrong. It runs after the count of arguments is known to be right.
type rule func(args []*Node, a *Attr) (Type, error)

// class is a set of element types.
type class struct {
	name string
	has  func(Elem) bool
}

var (
	anything = class{"elements", Elem.Valid}
	numbers  = class{"numbers", func(e Elem) bool { return e.IsInt() || e.IsFloat() }}
	integers = class{"integers", Elem.IsInt}
	floats   = class{"floats", Elem.IsFloat}
	bitwise  = class{"integers or bools", func(e Elem) bool { return e.IsInt() || e == Bool }}
)

func (c class) check(args ...*Node) error {
	for _, arg := range args {
		if !c.has(arg.Elem) {
			return fmt.Errorf("want %s", c.name)
		}
		if arg.Elem != args[0].Elem {
			return errors.New("the element types differ")
		}
	}
	return nil
}

// BroadcastShapes returns the shape to which NumPy broadcasts both a and b.
func BroadcastShapes(a, b []int) ([]int, error) {
	if len(a) < len(b) {
		a, b = b, a
	}
	if len(b) == 0 || slices.Equal(a, b) {
		return a, nil
	}
	shape := slices.Clone(a)
	for i, size := range b {
		switch other := &shape[len(a)-len(b)+i]; {
		case *other == 1, *other == Any && size != 1:
			*other = size
		case size != 1 && !mayEqual(size, *other):
			return nil, fmt.Errorf("sizes %d and %d do not broadcast", *other, size)
		}
	}
	return shape, nil
}

func broadcastAll(e Elem, args []*Node) (t Type, err error) {
	t.Elem = e
	for _, arg := range args {
		t.Shape, err = BroadcastShapes(t.Shape, arg.Shape)
		if err != nil {
			break
		}
	}
	return t, err
}

func declared(_ []*Node, a *Attr) (Type, error) { return a.Type, nil }

func elementwise(c class) rule {
	return func(args []*Node, _ *Attr) (Type, error) {
		if err := c.check(args...); err != nil {
			return Type{}, err
		}
		return broadcastAll(args[0].Elem, args)
	}
}

func comparison(c class) rule {
	return func(args []*Node, _ *Attr) (Type, error) {
		if err := c.check(args...); err != nil {
			return Type{}, err
		}
		return broadcastAll(Bool, args)
	}
}

func mathType(args []*Node, a *Attr) (Type, error) {
	if MathFunctions[a.Name].Args != len(args) {
		return Type{}, fmt.Errorf("there is no function %s of %d arguments", a.Name, len(args))
	}
	return elementwise(floats)(args, a)
}

func selectType(args []*Node, _ *Attr) (Type, error) {
	if args[0].Elem != Bool {
		return Type{}, errors.New("the condition must be bools")
	}
	if err := anything.check(args[1:]...); err != nil {
		return Type{}, err
	}
	return broadcastAll(args[1].Elem, args)
}

func convertType(args []*Node, a *Attr) (Type, error) { return Type{a.Type.Elem, args[0].Shape}, nil }

func bitcastType(args []*Node, a *Attr) (Type, error) {
	if to := a.Type.Elem; !numbers.has(to) || to.Kind().Bits() != args[0].Elem.Kind().Bits() {
		return Type{}, fmt.Errorf("want numbers as wide as %v", to)
	}
	return convertType(args, a)
}

func broadcastType(args []*Node, a *Attr) (Type, error) {
	t := Type{args[0].Elem, a.Type.Shape}
	shape, err := BroadcastShapes(args[0].Shape, t.Shape)
	if err != nil || !t.IsStatic() || !slices.EqualFunc(shape, t.Shape, mayEqual) {
		return t, fmt.Errorf("cannot broadcast to %v", t.Shape)
	}
	return t, nil
}

func reshapeType(args []*Node, a *Attr) (Type, error) {
	t := Type{args[0].Elem, a.Type.Shape}
	if err := t.Check(); err != nil {
		return t, err
	}
	if !t.IsStatic() || args[0].IsStatic() && args[0].Len() != t.Len() {
		return t, fmt.Errorf("cannot reshape to %v", t.Shape)
	}
	return t, nil
}

func checkAxes(axes []int, rank int) error {
	for i, axis := range axes {
		if axis < 0 || axis >= rank {
			return fmt.Errorf("there is no axis %d", axis)
		}
		if slices.Contains(axes[:i], axis) {
			return fmt.Errorf("axis %d comes twice", axis)
		}
	}
	return nil
}

func transposeType(args []*Node, a *Attr) (Type, error) {
	x := args[0]
	if len(a.Axes) != x.Rank() || checkAxes(a.Axes, x.Rank()) != nil {
		return Type{}, fmt.Errorf("%v is no order of the axes", a.Axes)
	}
	t := Type{x.Elem, make([]int, x.Rank())}
	for i, axis := range a.Axes {
		t.Shape[i] = x.Shape[axis]
	}
	return t, nil
}

// alongAxis checks Axis before a rule that uses it.
func alongAxis(r rule) rule {
	return func(args []*Node, a *Attr) (Type, error) {
		if err := checkAxes([]int{a.Axis}, args[0].Rank()); err != nil {
			return Type{}, err
		}
		return r(args, a)
	}
}

// within reports whether all the numbers are at least low, and small enough for arithmetic on sizes.
func within(low int, list ...int) bool {
	return !slices.ContainsFunc(list, func(n int) bool { return n < low || n > MaxElements })
}

// span returns how many places count elements cover, step apart, or more than MaxElements.
func span(count, step int) int {
	if count > 1 && step > MaxElements/(count-1) {
		return 2 * MaxElements
	}
	return max((count-1)*step+1, 0)
}

func sliceType(args []*Node, a *Attr) (Type, error) {
	size, reach := args[0].Shape[a.Axis], span(a.Size, max(a.Step, -a.Step))
	first, end := a.Start, a.Start+reach
	if a.Step < 0 {
		first, end = a.Start+1-reach, a.Start+1
	}
	if a.Size < 0 || a.Step == 0 || a.Size > 0 && (first < 0 || size != Any && end > size) {
		return Type{}, fmt.Errorf("axis %d has no %d elements from %d on, %d apart", a.Axis, a.Size, a.Start, a.Step)
	}
	return args[0].WithDim(a.Axis, a.Size), nil
}

// windowCount returns how many windows fit along an axis.
func windowCount(length, size, step, dilation int) int {
	switch reach := span(size, dilation); {
	case length == Any:
		return Any
	case length < reach:
		return 0
	default:
		return (length-reach)/step + 1
	}
}

func windowsType(args []*Node, a *Attr) (Type, error) {
	if !within(1, a.Size, a.Step, a.Dilation) {
		return Type{}, fmt.Errorf("size %d, stride %d and dilation %d must be positive", a.Size, a.Step, a.Dilation)
	}
	t := args[0].WithDim(a.Axis, windowCount(args[0].Shape[a.Axis], a.Size, a.Step, a.Dilation))
	t.Shape = append(t.Shape, a.Size)
	return t, nil
}

func iotaType(_ []*Node, a *Attr) (Type, error) {
	if !numbers.has(a.Type.Elem) || !a.Type.IsStatic() {
		return Type{}, fmt.Errorf("want numbers in a known shape, not %v", a.Type)
	}
	return a.Type, checkAxes([]int{a.Axis}, a.Type.Rank())
}

func padType(args []*Node, a *Attr) (Type, error) {
	if args[1].Rank() != 0 || args[1].Elem != args[0].Elem {
		return Type{}, errors.New("the padding must be a scalar of the same type")
	}
	if !within(0, a.Start, a.Extra, a.Step-1) {
		return Type{}, fmt.Errorf("cannot put %d before, %d after and %d between", a.Start, a.Extra, a.Step-1)
	}
	size := args[0].Shape[a.Axis]
	if size != Any {
		size = a.Start + span(size, a.Step) + a.Extra
	}
	return args[0].WithDim(a.Axis, size), nil
}

func concatType(args []*Node, a *Attr) (Type, error) {
	t, total := args[0].WithDim(a.Axis, Any), 0
	for _, arg := range args {
		if !t.MayBe(arg.Type) {
			return t, fmt.Errorf("the parts may differ only along axis %d", a.Axis)
		}
		for axis, size := range arg.Shape {
			if axis != a.Axis && size != Any {
				t.Shape[axis] = size
			}
		}
		if size := arg.Shape[a.Axis]; size == Any || total == Any {
			total = Any
		} else {
			total += size
		}
	}
	t.Shape[a.Axis] = total
	return t, nil
}

func indexedType(x *Node, indices []*Node) (Type, error) {
	if len(indices) != x.Rank() || slices.ContainsFunc(indices, func(index *Node) bool { return !index.Elem.IsInt() }) {
		return Type{}, errors.New("want an integer index for each axis")
	}
	return broadcastAll(x.Elem, indices)
}

func gatherType(args []*Node, _ *Attr) (Type, error) { return indexedType(args[0], args[1:]) }

func scatterType(args []*Node, a *Attr) (Type, error) {
	if _, err := indexedType(args[0], args[2:]); err != nil {
		return Type{}, err
	}
	if _, err := broadcastAll(args[0].Elem, args[1:]); err != nil {
		return Type{}, err
	}
	if a.Combine == Select {
		return args[0].Type, anything.check(args[:2]...)
	}
	return args[0].Type, checkCombine(a.Combine, args[:2]...)
}

func checkCombine(op Op, args ...*Node) error {
	switch op {
	case Add, Mul, Min, Max:
		return numbers.check(args...)
	case And, Or, Xor:
		return bitwise.check(args...)
	}
	return fmt.Errorf("%v cannot combine elements", op)
}

func reduceType(args []*Node, a *Attr) (Type, error) {
	t := Type{args[0].Elem, slices.Clone(args[0].Shape)}
	if err := checkAxes(a.Axes, t.Rank()); err != nil {
		return t, err
	}
	for _, axis := range a.Axes {
		t.Shape[axis] = 1
	}
	return t, checkCombine(a.Combine, args[0])
}

func scanType(args []*Node, a *Attr) (Type, error) {
	return args[0].Type, checkCombine(a.Combine, args[0])
}

func argSortType(args []*Node, a *Attr) (Type, error) {
	return Type{Int64, args[0].Shape}.WithDim(a.Axis, cmp.Or(a.Size, args[0].Shape[a.Axis])), numbers.check(args[0])
}

// checkProduct allows floats of one type to give any float, and any integers to give an integer.
func checkProduct(x, y *Node, result Elem) error {
	if result.IsInt() && x.Elem.IsInt() && y.Elem.IsInt() {
		return nil
	}
	if err := numbers.check(x, y); err != nil {
		return err
	}
	if !result.IsFloat() || !x.Elem.IsFloat() {
		return fmt.Errorf("the product cannot be %v", result)
	}
	return nil
}

func dotType(args []*Node, a *Attr) (Type, error) {
	x, y := args[0].Shape, args[1].Shape
	if len(x) < 2 || len(y) < 2 {
		return Type{}, errors.New("want matrices")
	}
	if columns, rows := x[len(x)-1], y[len(y)-2]; !mayEqual(columns, rows) {
		return Type{}, fmt.Errorf("%d columns do not match %d rows", columns, rows)
	}
	batch, err := BroadcastShapes(x[:len(x)-2], y[:len(y)-2])
	if err != nil {
		return Type{}, err
	}
	return Type{a.Type.Elem, append(slices.Clone(batch), x[len(x)-2], y[len(y)-1])}, checkProduct(args[0], args[1], a.Type.Elem)
}

func convType(args []*Node, a *Attr) (Type, error) {
	x, w, c := args[0].Shape, args[1].Shape, a.Conv
	space := len(x) - 2
	if space < 1 || len(w) != len(x) {
		return Type{}, errors.New("want [batch, channels, space…] and [filters, channels/groups, window…]")
	}
	if len(c.Strides) != space || len(c.Dilations) != space || len(c.Low) != space || len(c.High) != space {
		return Type{}, fmt.Errorf("want a stride, a dilation and padding for each of %d axes", space)
	}
	if !within(1, c.Strides...) || !within(1, c.Dilations...) || !within(0, c.Low...) || !within(0, c.High...) || !within(1, c.Groups) {
		return Type{}, fmt.Errorf("%+v is out of range", *c)
	}
	if x[1] != Any && (x[1]%c.Groups != 0 || !mayEqual(x[1]/c.Groups, w[1])) || w[0] != Any && w[0]%c.Groups != 0 {
		return Type{}, fmt.Errorf("the channels and filters do not make %d groups", c.Groups)
	}
	t := Type{a.Type.Elem, []int{x[0], w[0]}}
	for i, size := range x[2:] {
		switch window := w[2+i]; {
		case window == 0:
			return t, errors.New("the window is empty")
		case size == Any || window == Any:
			t.Shape = append(t.Shape, Any)
		default:
			t.Shape = append(t.Shape, windowCount(c.Low[i]+size+c.High[i], window, c.Strides[i], c.Dilations[i]))
		}
	}
	return t, checkProduct(args[0], args[1], t.Elem)
}

// Outputs returns how many windows of the given sizes fit along each axis of space.
func (c *ConvAttr) Outputs(space, window []int) []int {
	outputs := make([]int, len(space))
	for i, size := range space {
		outputs[i] = windowCount(c.Low[i]+size+c.High[i], window[i], c.Strides[i], c.Dilations[i])
	}
	return outputs
}

func patchesType(args []*Node, a *Attr) (Type, error) {
	x, last := args[0].Shape, args[0].Rank()-1
	pixels := x[0] * Product(a.Conv.Outputs(x[1:last], a.Axes))
	return Type{args[0].Elem, []int{a.Conv.Groups, pixels, Product(a.Axes) * x[last] / a.Conv.Groups}}, nil
}

func attentionType(args []*Node, a *Attr) (Type, error) {
	return dotType([]*Node{{Type: Type{args[1].Elem, args[0].Shape}}, args[1]}, a)
}

func conditional(args []*Node, _ *Attr) (Type, error) {
	if !args[0].MayBe(Type{Elem: Bool}) {
		return Type{}, errors.New("the condition must be a scalar bool")
	}
	return Type{}, nil
}

func expectType(args []*Node, a *Attr) (Type, error) {
	if !args[0].MayBe(a.Type) {
		return Type{}, fmt.Errorf("want %v", a.Type)
	}
	return a.Type, a.Type.Check()
}
