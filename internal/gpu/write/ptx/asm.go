package ptx

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// placeholder matches LLVM's $$, $1, ${1} and ${1:modifier}.
var placeholder = regexp.MustCompile(`\$(?:\$|(\d+)|\{(\d+)(?::\w+)?\})`)

// asm writes inline PTX in a scope of its own. Its operands are numbered from the results on.
func asm(w *writer, op *ir.Op) {
	code := op.Attr.(ir.Asm)
	w.needs(w.target.PTX.Most) // it may use anything
	constraints := slices.DeleteFunc(strings.Split(code.Constraints, ","), func(c string) bool {
		return strings.TrimSpace(c) == "" || strings.Contains(c, "~")
	})
	values := slices.Concat(op.Results, op.Args)
	if len(constraints) != len(values) {
		w.fail(op, "inline assembly has %d constraints for %d operands", len(constraints), len(values))
		return
	}
	operands := make([]operand, len(values))
	for i, v := range values {
		constraint := strings.Trim(constraints[i], " =&")
		if tied, err := strconv.Atoi(constraint); err == nil && 0 <= tied && tied < min(i, len(op.Results)) {
			operands[i] = operands[tied]
			resize(w, operands[i], w.source(v))
		} else if constraint == "n" || constraint == "i" {
			operands[i] = w.source(v)
		} else if c, known := constraintClasses[constraint]; known && c != classOf(v) && classOf(v) != predicate {
			operands[i] = w.temp(c)
			if i >= len(op.Results) {
				resize(w, operands[i], w.held(v))
			}
		} else {
			operands[i] = w.held(v)
		}
	}
	text := placeholder.ReplaceAllStringFunc(code.Text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		groups := placeholder.FindStringSubmatch(match)
		n, err := strconv.Atoi(groups[1] + groups[2])
		if err != nil || n >= len(operands) {
			w.fail(op, "inline assembly uses %s, but has %d operands", match, len(operands))
			return match
		}
		return string(operands[n].appendTo(nil))
	})
	w.text = append(append(append(w.text, "\t{\n\t"...), text...), "\n\t}\n"...)
	for i, v := range op.Results {
		if operands[i].class != classOf(v) {
			resize(w, w.def(v), operands[i])
		}
	}
}

// constraintClasses gives the register that a constraint asks for, which need not be as wide as its value.
var constraintClasses = map[string]class{"c": half, "h": half, "r": word, "f": word, "l": double, "d": double}

// resize is move between registers of any two widths. It drops high bits, or adds zeros.
func resize(w *writer, to, from operand) {
	if to.class == from.class {
		w.move(to, from)
		return
	}
	w.line("cvt.u#.u# #, #", verbatim(classes[to.class].suffix[1:]), verbatim(classes[from.class].suffix[1:]), to, from)
}
