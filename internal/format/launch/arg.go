package launch

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/format/safetensors"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Arg is an argument of a launch.
type Arg struct {
	Name string `json:"name"`
	Type string `json:"type"` // as in Triton's signatures: "i32", "*fp16" or "tensordesc<fp16[64, 32]>"

	Value string `json:"value,omitempty"` // of a scalar, in decimal

	Buffer string `json:"buffer,omitempty"` // of a pointer or a descriptor
	Offset int64  `json:"offset,omitempty"` // in bytes

	Shape   []int64 `json:"shape,omitempty"`   // of a descriptor, as are the rest
	Strides []int64 `json:"strides,omitempty"` // in elements
	Padding string  `json:"padding,omitempty"` // "zero" or "nan"
	TF32    bool    `json:"round_f32_to_tf32,omitempty"`
}

var elems = map[string]front.Elem{
	"i1": {Kind: ir.I1}, "i8": {Kind: ir.I8}, "i16": {Kind: ir.I16}, "i32": {Kind: ir.I32}, "i64": {Kind: ir.I64},
	"u1": {Kind: ir.I1}, "u8": {Kind: ir.I8, Unsigned: true}, "u16": {Kind: ir.I16, Unsigned: true},
	"u32": {Kind: ir.I32, Unsigned: true}, "u64": {Kind: ir.I64, Unsigned: true},
	"fp8e4nv": {Kind: ir.F8E4M3}, "fp8e5": {Kind: ir.F8E5M2},
	"fp8e4b15": {Kind: ir.I8}, "fp8e4b8": {Kind: ir.I8}, "fp8e5b16": {Kind: ir.I8}, // these three are held as bytes
	"fp16": {Kind: ir.F16}, "bf16": {Kind: ir.BF16}, "fp32": {Kind: ir.F32}, "fp64": {Kind: ir.F64},
}

// ParseType reads a type as Triton's signatures write it.
func ParseType(text string) (front.Class, front.Elem, error) {
	class, name := front.Scalar, text
	if rest, ok := strings.CutPrefix(text, "*"); ok {
		class, name = front.Pointer, strings.TrimPrefix(rest, "k") // k marks a pointer that is only read
	} else if rest, ok := strings.CutPrefix(text, "tensordesc<"); ok {
		class = front.Tensor
		name, _, _ = strings.Cut(strings.TrimSuffix(rest, ">"), "[")
	}
	elem, ok := elems[name]
	if !ok {
		return 0, elem, fmt.Errorf("unknown type %q", text)
	}
	return class, elem, nil
}

// Bits returns the value of a scalar.
func (a Arg) Bits(elem front.Elem) (uint64, error) {
	if elem.Kind.IsFloat() {
		if x, err := strconv.ParseFloat(a.Value, 64); err == nil {
			return scalar.FromFloat(elem.Kind, x), nil
		}
	} else if n, err := strconv.ParseUint(a.Value, 10, elem.Kind.Bits()); err == nil {
		return n, nil
	} else if n, err := strconv.ParseInt(a.Value, 10, elem.Kind.Bits()); err == nil {
		return elem.Kind.Wrap(uint64(n)), nil
	} else if truth, err := strconv.ParseBool(a.Value); err == nil && elem.Kind == ir.I1 {
		return map[bool]uint64{true: 1}[truth], nil
	}
	return 0, fmt.Errorf("%q is no value of type %s", a.Value, a.Type)
}

func (a Arg) check(buffers []safetensors.Tensor) error {
	class, elem, err := ParseType(a.Type)
	if err != nil {
		return err
	}
	if class == front.Scalar {
		_, err := a.Bits(elem)
		return err
	}
	switch buffer := safetensors.Find(buffers, a.Buffer); {
	case buffer == nil:
		return fmt.Errorf("%s has no buffer %q", beforeMember, a.Buffer)
	case a.Offset < 0 || a.Offset > int64(len(buffer.Data)):
		return fmt.Errorf("the offset %d is outside the %d bytes of buffer %q", a.Offset, len(buffer.Data), a.Buffer)
	case class == front.Tensor && (len(a.Shape) == 0 || len(a.Shape) != len(a.Strides)):
		return errors.New("a descriptor needs a shape, and as many strides")
	case a.Padding != "" && a.Padding != "zero" && a.Padding != "nan":
		return fmt.Errorf(`the padding is %q, want "zero" or "nan"`, a.Padding)
	}
	return nil
}
