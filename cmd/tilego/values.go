package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/arrayfile"
	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/launch"
)

// values are the NAME=VALUE words of a command line.
type values struct {
	params map[string]string
	types  map[string]front.Elem

	recorded *launch.File // supplies what the words leave out, if the kernel came from one
}

// parseValues takes a name that is none of k's parameters for a type parameter, if its value is a type.
func parseValues(k front.Kernel, words []string) (values, error) {
	v := values{params: map[string]string{}, types: map[string]front.Elem{}}
	names, seen := paramNames(k), map[string]bool{}
	for _, word := range words {
		name, value, ok := strings.Cut(word, "=")
		elem, typeErr := compile.ParseElem(value)
		switch {
		case !ok:
			return v, usagef("%q is not NAME=VALUE", word)
		case seen[name]:
			return v, usagef("%s is given twice", name)
		case slices.Contains(names, name):
			v.params[name] = value
		case typeErr == nil:
			v.types[name] = elem
		case slices.ContainsFunc(k.Params(), func(p front.Param) bool { return p.TypeParam == name }):
			return v, usageError{typeErr}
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
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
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

// parseArg reads a number, an array's file, or a type and a shape, which stand for zeros.
func parseArg(d *device.Device, text string) (device.Arg, error) {
	if number, ok := parseNumber(text); ok {
		return number, nil
	}
	if place, ok := arrayfile.ParsePlace(text); ok {
		array, err := place.Read()
		if err != nil {
			return device.Arg{}, err
		}
		v, err := array.Upload(d)
		return v.Arg(), err
	}
	parts := zerosSyntax.FindStringSubmatch(text)
	if parts == nil {
		return device.Arg{}, usagef("%q is no number, true, false, FILE.npy, FILE.safetensors:KEY or TYPE[SHAPE]", text)
	}
	elem, err := compile.ParseElem(parts[1])
	if err != nil {
		return device.Arg{}, usageError{err}
	}
	var shape []int64
	for field := range strings.SplitSeq(parts[2], ",") {
		size, err := strconv.ParseInt(strings.TrimSpace(field), 10, 64)
		if err != nil {
			return device.Arg{}, usagef("[%s] is no shape", parts[2])
		}
		shape = append(shape, size)
	}
	v, err := d.NewView(elem, shape)
	return v.Arg(), err
}

// parseGrid reads up to three sizes, each a product of factors. A factor is a number, or a quotient that is rounded up,
// and a number may be the name of an integer argument: 1000/bm*1000/bn counts the tiles of a matrix.
func parseGrid(text string, k front.Kernel, args []device.Arg) ([3]int, error) {
	grid, axes := [3]int{1, 1, 1}, strings.Split(text, ",")
	bad := usagef("--grid %s: want X[,Y[,Z]], each a number or a formula such as 1000/block", text)
	if len(axes) > len(grid) {
		return grid, bad
	}
	number := func(text string) (int, bool) {
		text = strings.TrimSpace(text)
		if i := slices.Index(paramNames(k), text); i >= 0 && args[i].Buffer == nil && args[i].Elem.Kind.IsInt() {
			return int(args[i].Bits), int(args[i].Bits) >= 0
		}
		n, err := strconv.Atoi(text)
		return n, err == nil && n >= 0
	}
	for axis, formula := range axes {
		for factor := range strings.SplitSeq(formula, "*") {
			above, below, divides := strings.Cut(factor, "/")
			if !divides {
				below = "1"
			}
			n, hasAbove := number(above)
			d, hasBelow := number(below)
			if !hasAbove || !hasBelow || d == 0 {
				return grid, bad
			}
			count := n/d + min(n%d, 1)
			if float64(grid[axis])*float64(count) > math.MaxInt32 {
				return grid, usageError{fmt.Errorf("--grid %s: an axis has at most %d programs", text, math.MaxInt32)}
			}
			grid[axis] *= count
		}
	}
	return grid, nil
}
