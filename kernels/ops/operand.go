package ops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego"
)

// operand is a tensor of any element type, as an argument of an operation.
type operand struct {
	name    string
	letters string // one for each axis; axes with the same letter must be equally long
	isNil   bool
	device  *tilego.Device
	layout
}

func arg[T tilego.Element](name string, t *tilego.Tensor[T], letters string) operand {
	o := operand{name: name, letters: letters, isNil: t == nil}
	if t != nil && len(t.Shape()) > 0 { // the zero Tensor has no axes, and no device
		o.device, o.layout = t.Device(), layoutOf(t)
	}
	return o
}

// sizes holds the length of each axis that has a letter.
type sizes map[rune]int

// check returns the operands' sizes, if their shapes match and out can be written without spoiling an input or itself.
func check(op string, out operand, inputs ...operand) (sizes, error) {
	n := sizes{}
	for _, o := range append(inputs, out) {
		if err := n.match(o); err != nil {
			return nil, fmt.Errorf("ops.%s: %w", op, err)
		}
	}
	if out.overlapsItself() {
		return nil, fmt.Errorf("ops.%s: elements of %s overlap each other: it has shape %v and strides %v", op, out.name, out.shape, out.strides)
	}
	for _, in := range inputs {
		if in.device == out.device && !inPlace(out, in) && out.overlaps(in.layout) {
			return nil, fmt.Errorf("ops.%s: %s overlaps %s, which would be overwritten before it is read", op, out.name, in.name)
		}
	}
	return n, nil
}

// match checks that o has an axis for each letter, as long as any earlier axis with that letter.
func (n sizes) match(o operand) error {
	if o.isNil {
		return fmt.Errorf("%s is nil", o.name)
	}
	if len(o.shape) != len(o.letters) {
		return fmt.Errorf("%s has shape %v, want rank %d", o.name, o.shape, len(o.letters))
	}
	want := make([]int, len(o.letters))
	for axis, letter := range o.letters {
		if _, known := n[letter]; !known {
			n[letter] = o.shape[axis]
		}
		want[axis] = n[letter]
	}
	if !slices.Equal(o.shape, want) {
		return fmt.Errorf("%s has shape %v, want %v", o.name, o.shape, want)
	}
	return nil
}

// inPlace reports whether in has the same axes as out, and each element where out has it. That is safe in every
// operation, since only the program that stores such an element reads it, and does so first.
func inPlace(out, in operand) bool {
	if out.address != in.address || out.width != in.width || len(out.letters) != len(in.letters) {
		return false
	}
	for axis, letter := range out.letters {
		other := strings.IndexRune(in.letters, letter)
		if other < 0 || out.shape[axis] > 1 && out.strides[axis] != in.strides[other] {
			return false
		}
	}
	return true
}
