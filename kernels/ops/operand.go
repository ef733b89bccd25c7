package ops

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego"
)

// operand is a tensor of any element type, as an argument of an operation.
type operand struct {
	name    string
	letters string // one for each axis; axes with the same letter must be equally long
	isNil   bool
	shape   []int
}

func arg[T tilego.Element](name string, t *tilego.Tensor[T], letters string) operand {
	o := operand{name: name, letters: letters, isNil: t == nil}
	if t != nil {
		o.shape = t.Shape()
	}
	return o
}

// sizes holds the length of each axis that has a letter.
type sizes map[rune]int

// check returns the operands' sizes, if their shapes match.
func check(op string, out operand, inputs ...operand) (sizes, error) {
	n := sizes{}
	for _, o := range append(inputs, out) {
		if err := n.match(o); err != nil {
			return nil, fmt.Errorf("ops.%s: %w", op, err)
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
