package async

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// option is a field of an Op under its key in the text form. It is a flag or a number.
type option struct {
	key    string
	flag   *bool
	number *int
}

func (a *Op) options() []option {
	return []option{
		{key: "tma", flag: &a.TMA},
		{key: "multicast", flag: &a.Multicast},
		{key: "slots", number: &a.Slots},
		{key: "bytes", number: &a.Bytes},
		{key: "offset", number: &a.Offset},
		{key: "axis", number: &a.Axis},
		{key: "pending", number: &a.Pending},
		{key: "warps", number: &a.Warps},
		{key: "registers", number: &a.Registers},
	}
}

// text returns the option as it is printed, which for zero is not at all.
func (o option) text() string {
	switch {
	case o.flag != nil && *o.flag:
		return " " + o.key
	case o.number != nil && *o.number != 0:
		return fmt.Sprintf(" %s=%d", o.key, *o.number)
	}
	return ""
}

// String returns the op's name and options, as in "ring.alloc tma slots=4 bytes=32768".
func (a Op) String() string {
	text := a.Code.String()
	for _, o := range a.options() {
		text += o.text()
	}
	return text
}

// Parse reads what [Op.String] returns. It suits parse.Func.
func Parse(text string) (ir.Intrinsic, error) {
	name, rest, _ := strings.Cut(strings.TrimSpace(text), " ")
	code := slices.IndexFunc(table[:], func(r row) bool { return r.name == name })
	if code < 0 {
		return nil, fmt.Errorf("unknown asynchronous op %q", name)
	}
	a := Op{Code: Code(code)}
	for word := range strings.FieldsSeq(rest) {
		if !a.set(word) {
			return nil, fmt.Errorf("%v: bad option %q", a.Code, word)
		}
	}
	return a, nil
}

// set takes in one word of the text, and reports whether it is an option.
func (a *Op) set(word string) bool {
	key, value, hasValue := strings.Cut(word, "=")
	for _, o := range a.options() {
		switch {
		case o.key != key:
		case o.flag != nil:
			*o.flag = true
			return !hasValue
		default:
			n, err := strconv.ParseUint(value, 10, 24)
			*o.number = int(n)
			return err == nil
		}
	}
	return false
}
