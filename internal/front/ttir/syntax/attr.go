package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

type attrKind uint8

// The kinds of attribute.
const (
	Absent     attrKind = iota
	opaqueAttr          // a unit, a type or another dialect's attribute
	WordAttr            // true, false or the name of an enumeration's case
	NumberAttr
	StringAttr // also a symbol
	ListAttr   // [a, b], array<i32: a, b> or a dictionary
	DenseAttr  // one item, which is a number, a word, a string of hexadecimal bytes or nested lists
	signatureAttr
)

// Attr is an attribute, with its name if it is in a dictionary.
type Attr struct {
	Kind       attrKind
	name, Text string
	Items      Attrs
	Type       *Type
	signature  *signature
}

// Attrs is the entries of a dictionary, or the items of a list.
type Attrs []Attr

// Get returns the attribute with the given name. Its kind is absent if there is none.
func (list Attrs) Get(name string) Attr {
	for i := range list {
		if list[i].name == name {
			return list[i]
		}
	}
	return Attr{name: name}
}

// The readers below report a missing or ill-formed attribute at pos.

func (a Attr) want(pos diag.Pos, kind attrKind, what string) Attr {
	switch a.Kind {
	case Absent:
		Fail(pos, "the attribute %s is missing", a.name)
	case kind:
	default:
		Fail(pos, "the attribute %s must be %s", a.name, what)
	}
	return a
}

// Integer reads one number.
func (a Attr) Integer(pos diag.Pos) int {
	n, err := strconv.ParseInt(a.want(pos, NumberAttr, "an integer").Text, 0, 64)
	if err != nil {
		Fail(pos, "the attribute %s must be an integer, not %.40s", a.name, a.Text)
	}
	return int(n)
}

// Integers reads a list, a dense tensor or one number. An absent list is empty.
func (a Attr) Integers(pos diag.Pos) []int {
	if a.Kind == Absent {
		return nil
	}
	name := a.name
	if a.Kind == DenseAttr {
		a = a.Items[0]
	}
	items := Attrs{a}
	if a.Kind == ListAttr {
		items = a.Items
	}
	numbers := make([]int, len(items))
	for i, item := range items {
		item.name = name
		numbers[i] = item.Integer(pos)
	}
	return numbers
}

// Quoted reads a string or a symbol.
func (a Attr) Quoted(pos diag.Pos) string { return a.want(pos, StringAttr, "a string").Text }

// IsSet reads a truth value or a unit. An absent one is false.
func (a Attr) IsSet() bool { return a.Kind != Absent && a.Text != "false" && a.Text != "0" }

// Enum is an enumeration: the custom syntax gives a case's name and the generic syntax its number.
type Enum struct {
	First    int // the number of the first case
	Cases    []string
	Fallback string // the case that an absent attribute means, if it may be absent
}

// Choice returns the name of the enumeration's case.
func (a Attr) Choice(pos diag.Pos, e Enum) string {
	switch {
	case a.Kind == Absent && e.Fallback != "":
		return e.Fallback
	case a.Kind == WordAttr && slices.Contains(e.Cases, a.Text):
		return a.Text
	case a.Kind != WordAttr:
		if i := a.Integer(pos) - e.First; 0 <= i && i < len(e.Cases) {
			return e.Cases[i]
		}
	}
	panic(diag.Errorf(pos, "%s is %.40s, want one of %s", a.name, a.Text, strings.Join(e.Cases, ", ")))
}
