package compile

import (
	"fmt"

	"github.com/tilego/tilego/internal/front"
)

// Rule is one demand on an argument. A launch from Go evaluates a parameter's rules, and an exported kernel has them
// printed as C, so both refuse the same arguments in the same words.
type Rule uint8

// The rules.
const (
	IsNumber Rule = iota
	IsTensor
	HasElem
	IsAligned
	HasRank
)

var rules = [...][]Rule{
	front.Scalar:  {IsNumber},
	front.Const:   {IsNumber},
	front.Pointer: {IsTensor, HasElem, IsAligned},
	front.Tensor:  {IsTensor, HasElem, IsAligned, HasRank},
}

// Rules returns what an argument for p must satisfy, in the order of checking.
func Rules(p front.Param) []Rule { return rules[p.Class] }

// breach says what is wrong with an argument for p, whose element type is elem, or returns "".
func (r Rule) breach(p *front.Param, elem front.Elem, arg *Arg) string {
	switch rank := len(arg.Sizes); {
	case r == IsNumber && arg.InMemory:
		return "got a tensor"
	case r == IsTensor && !arg.InMemory:
		return "got a number"
	case r == HasElem && (arg.Elem.Kind != elem.Kind || arg.Elem.Unsigned != elem.Unsigned && !p.Signless):
		return "got a tensor of " + ElemName(arg.Elem)
	case r == IsAligned && arg.Bits&uint64(elem.Kind.Bytes()-1) != 0:
		return fmt.Sprintf("address %#x", arg.Bits)
	case r == HasRank && (rank == 0 || p.Rank != 0 && p.Rank != rank):
		return fmt.Sprintf("got a tensor of rank %d", rank)
	}
	return ""
}

// Remedy returns the words that follow a breach of the rule in an error.
func (r Rule) Remedy(p front.Param, elem front.Elem) string {
	switch name := ElemName(elem); {
	case r == IsNumber:
		return ", want a number of type " + name
	case r == IsTensor:
		return ", want a tensor"
	case r == HasElem && p.TypeParam != "":
		return fmt.Sprintf(", but %s is %s in this launch", p.TypeParam, name)
	case r == HasElem:
		return ", want " + name
	case r == IsAligned:
		return " is not aligned for " + name
	case p.Rank != 0:
		return fmt.Sprintf(", want rank %d", p.Rank)
	}
	return "; give it the shape [1]"
}
