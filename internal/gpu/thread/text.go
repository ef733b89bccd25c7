package thread

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

var flagNames = [...]string{"volatile", "streaming", "readonly", "transposed", "transposeda", "transposedb", "overhangs"}

// field is an option of an intrinsic as its text shows it: key=value, left out when it is zero.
type field struct {
	key   string
	print func() string
	parse func(string) bool
}

func (in *Intrinsic) fields() []field {
	return []field{
		named("kind", &in.Kind, ir.Ptr),
		named("update", &in.Atomic.Update, ir.UMax),
		named("order", &in.Atomic.Order, ir.AcqRel),
		named("scope", &in.Atomic.Scope, ir.System),
		number("count", &in.Count),
		number("map", &in.Map),
		number("m", &in.Product.M),
		number("n", &in.Product.N),
		number("k", &in.Product.K),
		named("a", &in.Product.A, ir.F64),
		named("b", &in.Product.B, ir.F64),
		named("c", &in.Product.C, ir.F64),
		number("leading", &in.Leading),
		number("stride", &in.Stride),
		number("swizzle", &in.Swizzle),
	}
}

func number(key string, n *int) field {
	return field{
		key: key,
		print: func() string {
			if *n == 0 {
				return ""
			}
			return strconv.Itoa(*n)
		},
		parse: func(text string) bool {
			parsed, err := strconv.ParseUint(text, 10, 24)
			*n = int(parsed)
			return err == nil
		},
	}
}

type enum interface {
	~uint8
	fmt.Stringer
}

func named[E enum](key string, e *E, last E) field {
	return field{
		key: key,
		print: func() string {
			if *e == 0 {
				return ""
			}
			return (*e).String()
		},
		parse: func(text string) bool { return lookUp(e, last, text) },
	}
}

func lookUp[E enum](e *E, last E, name string) bool {
	for *e = 0; *e <= last; *e++ {
		if (*e).String() == name {
			return true
		}
	}
	return false
}

// String returns the intrinsic's name, flags and options, as in "async.wait count=2".
func (in Intrinsic) String() string {
	text := in.Code.String()
	for bit, name := range flagNames {
		if in.Has(1 << bit) {
			text += " " + name
		}
	}
	for _, f := range in.fields() {
		if value := f.print(); value != "" {
			text += " " + f.key + "=" + value
		}
	}
	return text
}

// ParseIntrinsic reads what [Intrinsic.String] returns.
func ParseIntrinsic(text string) (ir.Intrinsic, error) {
	var in Intrinsic
	words := strings.Fields(text)
	if len(words) == 0 || !lookUp(&in.Code, NumCodes-1, words[0]) {
		return nil, fmt.Errorf("unknown intrinsic %q", text)
	}
	fields := in.fields()
	for _, word := range words[1:] {
		if bit := slices.Index(flagNames[:], word); bit >= 0 {
			in.Flags |= 1 << bit
			continue
		}
		key, value, _ := strings.Cut(word, "=")
		if i := slices.IndexFunc(fields, func(f field) bool { return f.key == key }); i < 0 || !fields[i].parse(value) {
			return nil, fmt.Errorf("%v: bad option %q", in.Code, word)
		}
	}
	return in, nil
}
