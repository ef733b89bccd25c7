package syntax

import (
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

// location is where an op came from. Aliases are defined after their uses, so it is read only once the text is parsed.
type location struct {
	pos      diag.Pos
	name     string
	within   []*location // the candidates, best first: a callee before its caller
	resolved bool
}

// Resolve returns the line that the kernel's author would want to see, and the variable's name, as far as they are known.
func (loc *location) Resolve(depth int) (pos diag.Pos, name string) {
	if loc == nil || depth > MaxNesting {
		return diag.Pos{}, ""
	}
	if !loc.resolved {
		loc.resolved = true // before the descent, in case aliases form a cycle
		for _, candidate := range loc.within {
			pos, name := candidate.Resolve(depth + 1)
			loc.pos = BetterPos(loc.pos, pos)
			if loc.name == "" {
				loc.name = name
			}
		}
	}
	return loc.pos, loc.name
}

// BetterPos returns first, unless it is unknown or in Triton's own library and second is known.
func BetterPos(first, second diag.Pos) diag.Pos {
	if second.Known() && (!first.Known() || strings.Contains(first.File, "triton/language/")) {
		return second
	}
	return first
}
