package compile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// GridFormula gives each axis of a grid as a product of quotients, each rounded up: c[0]/bm*c[1]/bn counts the tiles of c.
type GridFormula [3][][2]Term

// Term is a number, an integer argument, or the size of an axis of a tensor argument.
type Term struct {
	Param int   // or −1 for a number
	N     int64 // the number, or the axis
}

var termSyntax = regexp.MustCompile(`^\s*(?:(\d+)|([^\s\[]+)(?:\[(\d)\])?)\s*$`)

// ParseGrid reads up to three formulas, with commas between them, over k's parameters.
func ParseGrid(text string, k front.Kernel) (grid GridFormula, err error) {
	axes := strings.Split(text, ",")
	if len(axes) > len(grid) {
		return grid, fmt.Errorf("got %d axes, want X[,Y[,Z]]", len(axes))
	}
	for axis, formula := range axes {
		for factor := range strings.SplitSeq(formula, "*") {
			quotient := [2]Term{{-1, 1}, {-1, 1}}
			for i, term := range strings.SplitN(factor, "/", 2) {
				quotient[i], err = parseTerm(term, k.Params())
				if err != nil {
					return grid, err
				}
			}
			if quotient[1] == (Term{-1, 0}) {
				return grid, fmt.Errorf("%s divides by zero", factor)
			}
			grid[axis] = append(grid[axis], quotient)
		}
	}
	return grid, nil
}

func parseTerm(text string, params []front.Param) (Term, error) {
	bad := fmt.Errorf("%q is no number, integer argument or TENSOR[AXIS]; want a formula such as x[0]/block", text)
	parts := termSyntax.FindStringSubmatch(text)
	if parts == nil {
		return Term{}, bad
	}
	n, err := strconv.ParseInt(parts[1]+parts[3], 10, 64)
	i := slices.IndexFunc(params, func(p front.Param) bool { return p.Name == parts[2] })
	switch hasAxis := parts[3] != ""; {
	case parts[1] != "" && err == nil:
		return Term{-1, n}, nil
	case i < 0 || params[i].Class == front.Pointer || hasAxis != (params[i].Class == front.Tensor):
	case hasAxis || params[i].Elem.Kind.IsInt() && params[i].Elem.Kind != ir.I1:
		return Term{i, n}, nil
	}
	return Term{}, bad
}

// CheckRanks reports whether each tensor in the formula has the axis that it names.
func (g GridFormula) CheckRanks(k front.Kernel, rank func(param int) int) error {
	for _, quotient := range slices.Concat(g[:]...) {
		for _, t := range quotient {
			if t.Param >= 0 && k.Params()[t.Param].Class == front.Tensor && t.N >= int64(rank(t.Param)) {
				return fmt.Errorf("the grid asks for axis %d of %s, which has rank %d", t.N, k.Params()[t.Param].Name, rank(t.Param))
			}
		}
	}
	return nil
}
