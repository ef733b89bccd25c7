package main

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// values are the NAME=VALUE words of a command line.
type values struct {
	params map[string]string
	types  map[string]front.Elem
	shapes map[string][]int // of the arrays that have been read from files

	recorded *launch.File // supplies what the words leave out, if the kernel came from one
}

func parseValues(k front.Kernel, words []string) (values, error) {
	v := values{params: map[string]string{}, types: map[string]front.Elem{}, shapes: map[string][]int{}}
	names, seen := paramNames(k), map[string]bool{}
	for _, word := range words {
		name, value, ok := strings.Cut(word, "=")
		switch {
		case !ok:
			return v, usagef("%q is not NAME=VALUE", word)
		case seen[name]:
			return v, usagef("%s is given twice", name)
		case slices.Contains(names, name):
			v.params[name] = value
		case front.HasTypeParam(k, name):
			elem, err := compile.ParseElem(value)
			if err != nil {
				return v, usageError{err}
			}
			v.types[name] = elem
		default:
			return v, usagef("%s has no parameter %s; it has %s", k.Name(), name, strings.Join(names, ", "))
		}
		seen[name] = true
	}
	return v, nil
}

func paramNames(k front.Kernel) (names []string) {
	for _, p := range k.Params() {
		names = append(names, p.Name)
	}
	return names
}

func parseNumber(text string) (device.Arg, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && text != "-0" { // only a float keeps that sign
		return integer(int(n)), true
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return device.Scalar(front.Elem{Kind: ir.I64, Unsigned: true}, n), true
	}
	if x, err := strconv.ParseFloat(text, 64); err == nil {
		return device.Scalar(front.Elem{Kind: ir.F64}, math.Float64bits(x)), true
	}
	return device.Bool(text == "true"), text == "true" || text == "false"
}

func integer(n int) device.Arg { return device.Scalar(front.Elem{Kind: ir.I64}, uint64(n)) }

var zerosSyntax = regexp.MustCompile(`^(\w+)\[([\d, ]+)\]$`)

// parseArg reads a parameter's value: a number, an array's file, or a type and a shape, which stand for zeros.
func (v values) parseArg(ctx context.Context, d *device.Device, name string) (device.Arg, error) {
	text := v.params[name]
	if number, ok := parseNumber(text); ok {
		return number, nil
	}
	if place, ok := parsePlace(text); ok {
		view, shape, err := place.upload(ctx, d)
		v.shapes[name] = shape
		return view.Arg(), err
	}
	if !zerosSyntax.MatchString(text) {
		return device.Arg{}, usagef("%q is no number, true, false, TYPE[SHAPE], %s", text, placeUsage)
	}
	elem, shape, err := parseZeros(text)
	if err != nil {
		return device.Arg{}, err
	}
	view, err := d.NewView(elem, shape)
	return view.Arg(), err
}

// parseZeros reads a text that matches zerosSyntax.
func parseZeros(text string) (elem front.Elem, shape []int64, err error) {
	parts := zerosSyntax.FindStringSubmatch(text)
	elem, err = compile.ParseElem(parts[1])
	if err != nil {
		return elem, nil, usageError{err}
	}
	for field := range strings.SplitSeq(parts[2], ",") {
		size, err := strconv.ParseInt(strings.TrimSpace(field), 10, 64)
		if err != nil {
			return elem, nil, usagef("[%s] is no shape", parts[2])
		}
		shape = append(shape, size)
	}
	return elem, shape, nil
}

// parseGrid works out a [compile.GridFormula] for one launch.
func parseGrid(text string, k front.Kernel, args []device.Arg) ([3]int, error) {
	grid := [3]int{1, 1, 1}
	formula, err := compile.ParseGrid(text, k)
	if err := cmp.Or(err, formula.CheckRanks(k, func(param int) int { return len(args[param].Sizes) })); err != nil {
		return grid, usagef("--grid %s: %w", text, err)
	}
	number := func(t compile.Term) int64 {
		switch {
		case t.Param < 0:
			return t.N
		case k.Params()[t.Param].Class == front.Tensor:
			return args[t.Param].Sizes[t.N]
		}
		return args[t.Param].Elem.Kind.Signed(args[t.Param].Bits)
	}
	for axis, quotients := range formula {
		for _, quotient := range quotients {
			n, d := number(quotient[0]), number(quotient[1])
			if n < 0 || d <= 0 {
				return grid, usagef("--grid %s: cannot divide %d by %d", text, n, d)
			}
			count := n/d + min(n%d, 1)
			if float64(grid[axis])*float64(count) > math.MaxInt32 {
				return grid, usagef("--grid %s: an axis has at most %d programs", text, math.MaxInt32)
			}
			grid[axis] *= int(count)
		}
	}
	return grid, nil
}
