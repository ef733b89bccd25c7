package compile

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Arg is an argument as the compiler sees it: a number, or elements in memory.
type Arg struct {
	Elem front.Elem
	Bits uint64 // the number, or the address of the first element

	InMemory       bool
	Sizes, Strides []int64 // in elements; a Pointer parameter of Triton IR ignores them
	Buffer         Span    // all the memory that the elements are part of
}

// Span is the addresses from Start up to End.
type Span struct{ Start, End uint64 }

func (s Span) overlaps(t Span) bool { return max(s.Start, t.Start) < min(s.End, t.End) }

// Extent returns the least and the greatest offset of an element of a strided array, or 0 and -1 if it has none.
func Extent(sizes, strides []int64) (first, last int64) {
	for axis, size := range sizes {
		if size == 0 {
			return 0, -1
		}
		far := (size - 1) * strides[axis]
		first, last = first+min(far, 0), last+max(far, 0)
	}
	return first, last
}

// Reach returns the memory that even an unchecked kernel may touch through the argument, given for a parameter of that class.
func (a Arg) Reach(class front.Class) Span {
	if class != front.Tensor {
		return a.Buffer
	}
	first, last := Extent(a.Sizes, a.Strides)
	width := int64(a.Elem.Kind.Bytes())
	return Span{a.Bits + uint64(first*width), a.Bits + uint64((last+1)*width)}
}

// ArgError blames one argument of a launch.
func ArgError(k front.Kernel, index int, err error) error {
	return fmt.Errorf("%s: argument %s: %w", k.Name(), k.Params()[index].Name, err)
}

// CheckCount reports whether k takes count arguments.
func CheckCount(k front.Kernel, count int) error {
	params := k.Params()
	if count == len(params) {
		return nil
	}
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	return fmt.Errorf("%s: got %d arguments, want %d (%s)", k.Name(), count, len(params), strings.Join(names, ", "))
}

// checkArgs holds args to k's parameters, and converts the numbers among them in place.
func checkArgs(k front.Kernel, args []Arg, types map[string]front.Elem) error {
	if err := CheckCount(k, len(args)); err != nil {
		return err
	}
	for name := range types {
		if !front.HasTypeParam(k, name) {
			return fmt.Errorf("%s has no type parameter %s", k.Name(), name)
		}
	}
	// Tensors go first, as they determine the type parameters to which numbers are then converted.
	params := k.Params()
	for _, inMemory := range []bool{true, false} {
		for i := range params {
			if args[i].InMemory != inMemory {
				continue
			}
			p := &params[i]
			want, given := types[p.TypeParam]
			if !given {
				want = inferElem(p, params, args)
			}
			if err := checkArg(p, want, &args[i]); err != nil {
				return ArgError(k, i, err)
			}
		}
	}
	return nil
}

// inferElem returns p's element type. That of a type parameter is its first tensor's, or else its first number's.
func inferElem(p *front.Param, params []front.Param, args []Arg) front.Elem {
	if p.TypeParam == "" {
		return p.Elem
	}
	first := -1
	for i := range params {
		if params[i].TypeParam == p.TypeParam && (first < 0 || args[i].InMemory && !args[first].InMemory) {
			first = i
		}
	}
	return args[first].Elem
}

func checkArg(p *front.Param, want front.Elem, arg *Arg) (err error) {
	for _, rule := range rules[p.Class] {
		if got := rule.breach(p, want, arg); got != "" {
			return errors.New(got + rule.Remedy(*p, want))
		}
	}
	if !arg.InMemory {
		arg.Bits, err = Convert(arg.Elem, arg.Bits, want, p.Signless)
		arg.Elem = want
	}
	return err
}

// Convert returns the bits of a number in another type. A float is rounded, but not from finite to infinite; an integer
// must fit, if signless then with either sign.
func Convert(from front.Elem, bits uint64, to front.Elem, signless bool) (uint64, error) {
	negative := !from.Unsigned && from.Kind.Signed(bits) < 0
	switch {
	case from == to || from.Kind == ir.I1 && to.Kind == ir.I1:
		return bits, nil
	case from.Kind == ir.I1 || to.Kind == ir.I1 || from.Kind.IsFloat() && to.Kind.IsInt():
		return 0, fmt.Errorf("got %s, want %s", ElemName(from), ElemName(to))
	case to.Kind.IsFloat():
		return round(Number(from, bits), to)
	case negative:
		n := from.Kind.Signed(bits)
		if to.Unsigned && !signless || to.Kind.Signed(uint64(n)) != n {
			return 0, fmt.Errorf("%d does not fit in %s", n, ElemName(to))
		}
		return to.Kind.Wrap(uint64(n)), nil
	}
	largest := to.Kind.Wrap(math.MaxUint64)
	if !to.Unsigned && !signless {
		largest /= 2
	}
	if bits > largest {
		return 0, fmt.Errorf("%d does not fit in %s", bits, ElemName(to))
	}
	return bits, nil
}

// round refuses a number that is too large for a float, and an infinity if that has none.
func round(x float64, to front.Elem) (uint64, error) {
	bits := scalar.FromFloat(to.Kind, x)
	if to.Kind.Bits() >= 32 && math.Abs(x) <= math.MaxFloat32 {
		return bits, nil
	}
	// The 8-bit floats saturate. Halving moves a number within range, and leaves its rounding as it was.
	size, half := math.Abs(scalar.ToFloat(to.Kind, bits)), math.Abs(scalar.ToFloat(to.Kind, scalar.FromFloat(to.Kind, x/2)))
	if math.IsInf(x, 0) != math.IsInf(size, 0) || size > 1 && 2*half > size {
		return 0, fmt.Errorf("%.6g does not fit in %s", x, ElemName(to))
	}
	return bits, nil
}

// Number returns the float64 nearest to an element.
func Number(elem front.Elem, bits uint64) float64 {
	switch {
	case elem.Kind.IsFloat():
		return scalar.ToFloat(elem.Kind, bits)
	case elem.Unsigned || elem.Kind == ir.I1:
		return float64(bits)
	}
	return float64(elem.Kind.Signed(bits))
}

var elemNames = [...]string{
	ir.I1: "bool", ir.I8: "int8", ir.I16: "int16", ir.I32: "int32", ir.I64: "int64",
	ir.F8E4M3: "F8E4M3", ir.F8E5M2: "F8E5M2", ir.F16: "F16", ir.BF16: "BF16", ir.F32: "float32", ir.F64: "float64",
	ir.Ptr: "pointer",
}

// ElemName returns the name that an element type has in Go.
func ElemName(elem front.Elem) string {
	if elem.Unsigned && elem.Kind != ir.I1 {
		return "u" + elemNames[elem.Kind]
	}
	return elemNames[elem.Kind]
}

// ParseElem is the inverse of ElemName.
func ParseElem(name string) (front.Elem, error) {
	var known []string
	for kind := ir.I1; kind <= ir.F64; kind++ {
		for _, elem := range []front.Elem{{Kind: kind}, {Kind: kind, Unsigned: true}} {
			if elem.Unsigned && (kind == ir.I1 || kind.IsFloat()) {
				continue
			}
			if ElemName(elem) == name {
				return elem, nil
			}
			known = append(known, ElemName(elem))
		}
	}
	return front.Elem{}, fmt.Errorf("unknown element type %q; the types are %s", name, strings.Join(known, ", "))
}
