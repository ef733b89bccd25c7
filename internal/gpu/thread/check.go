package thread

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Check implements ir.Intrinsic: it holds op against its row of the table.
func (in Intrinsic) Check(op *ir.Op) error {
	if in.Code == None || in.Code >= NumCodes {
		return errors.New("no such intrinsic")
	}
	if err := table[in.Code].check(in, op); err != nil {
		return fmt.Errorf("%v of %v giving %v: %w", in, ir.TypesOf(op.Args), ir.TypesOf(op.Results), err)
	}
	return nil
}

func (r *row) check(in Intrinsic, op *ir.Op) error {
	fixed := min(len(r.args), len(op.Args))
	switch counts := r.counts; {
	case in.Flags&^r.flags != 0 || in.options()&^r.options != 0:
		return errors.New("has an option that it does not take")
	case in.Count < counts.least || in.Count > counts.most || in.Count%max(counts.step, 1) != 0:
		return fmt.Errorf("the count must be from %d to %d, in steps of %d", counts.least, counts.most, counts.step)
	case in.Map < 0:
		return errors.New("the map is negative")
	case !r.args.match(op.Args[:fixed]):
		return fmt.Errorf("the first operands must be %v", r.args)
	case r.rest != nil:
		return r.rest(in, op.Args[fixed:], op.Results)
	case len(op.Args) > fixed || !r.results.match(op.Results):
		return fmt.Errorf("must take %v and give %v", r.args, r.results)
	}
	return nil
}

func (in Intrinsic) options() (set options) {
	for bit, used := range [...]bool{
		in.Kind != ir.Invalid, in.Atomic != ir.Atomic{}, in.Map != 0, in.Product != target.Product{},
		in.Leading|in.Stride|in.Swizzle != 0,
	} {
		if used {
			set |= 1 << bit
		}
	}
	return set
}

func (list kinds) match(values []*ir.Value) bool {
	return slices.EqualFunc(list, values, func(k ir.Kind, v *ir.Value) bool { return v.Type.Elem == k })
}

func allOf(k ir.Kind, values []*ir.Value) bool {
	return !slices.ContainsFunc(values, func(v *ir.Value) bool { return v.Type.Elem != k })
}

func alike(a, b []*ir.Value) bool {
	return slices.EqualFunc(a, b, func(x, y *ir.Value) bool { return x.Type == y.Type })
}

func want(ok bool, complaint string) error {
	if ok {
		return nil
	}
	return errors.New(complaint)
}

// vectorBits returns the width of 1, 2 or 4 values of one kind that can be in memory, and 0 for other values.
func vectorBits(values []*ir.Value) int {
	if n := len(values); n != 1 && n != 2 && n != 4 {
		return 0
	}
	if k := values[0].Type.Elem; k != i1 && allOf(k, values) {
		return len(values) * k.Bits()
	}
	return 0
}

func checkPack(_ Intrinsic, parts, whole []*ir.Value) error {
	return want(len(parts) > 1 && kinds{ir.IntKind(vectorBits(parts))}.match(whole), "needs 2 or 4 parts that fill one integer")
}

func checkUnpack(in Intrinsic, whole, parts []*ir.Value) error { return checkPack(in, parts, whole) }

func checkPair(in Intrinsic, rest, results []*ir.Value) error {
	return want(len(rest) == 0 && in.Kind.IsNarrowFloat() && kinds{ir.IntKind(2 * in.Kind.Bits())}.match(results),
		"gives one integer as wide as two narrow floats")
}

func checkVector(values []*ir.Value) error {
	bits := vectorBits(values)
	return want(0 < bits && bits <= 128, "moves 1, 2 or 4 values of one kind, and at most 16 bytes")
}

func checkLoad(_ Intrinsic, fills, results []*ir.Value) error {
	if len(fills) > 0 && !alike(fills, results) {
		return errors.New("needs a fill for each result, or none")
	}
	return checkVector(results)
}

func checkStore(_ Intrinsic, values, results []*ir.Value) error {
	if len(results) > 0 {
		return errors.New("has no results")
	}
	return checkVector(values)
}

func checkWords(in Intrinsic, words, results []*ir.Value) error {
	if !allOf(i32, words) {
		return errors.New("its values must be i32")
	}
	return checkStore(in, words, results)
}

func checkAtomic(in Intrinsic, rest, results []*ir.Value) error {
	operands := 1
	if in.Code == CAS {
		operands = 2
	}
	return want(len(rest) == operands && len(results) == 1 && vectorBits(results) > 0 && allOf(results[0].Type.Elem, rest),
		"its values and its one result must be of one kind")
}

func checkShuffle(_ Intrinsic, args, results []*ir.Value) error {
	return want(len(args) == 2 && args[0].Type.Elem.Bits() == 32 && args[1].Type.Elem == i32 && alike(args[:1], results),
		"takes a 32-bit value and an i32, and gives the value's type")
}

func checkBallot(_ Intrinsic, rest, results []*ir.Value) error {
	return want(len(rest) == 0 && (kinds{i32}.match(results) || kinds{i64}.match(results)), "gives an i32 or an i64")
}

func checkMMA(in Intrinsic, args, results []*ir.Value) error {
	p, word := in.Product, i32
	if p.A == ir.F64 {
		word = ir.F64
	}
	if len(results) == 0 || p.M*p.N < len(results) || !allOf(p.C, results) {
		return errors.New("gives the accumulator's fragment")
	}
	threads, words := p.M*p.N/len(results), len(args)-len(results)
	least := (p.M*p.A.Bits() + p.N*p.B.Bits()) * p.K / threads / word.Bits() // lanes may hold copies
	return want(least > 0 && words >= least && words%least == 0 && allOf(word, args[:words]) && alike(args[words:], results),
		"takes the words of A and B, and the accumulator")
}

func checkMatrices(in Intrinsic, rest, results []*ir.Value) error {
	words := rest
	if in.Code == LoadMatrix {
		words = results
	}
	return want(len(rest)+len(results) == len(words) && vectorBits(words) > 0 && allOf(i32, words), "moves 1, 2 or 4 words")
}

func checkCopy(in Intrinsic, rest, results []*ir.Value) error {
	return want(len(rest)+len(results) == 0 && in.Count != 12, "copies 4, 8 or 16 bytes, and has no results")
}

func checkBox(_ Intrinsic, coordinates, results []*ir.Value) error {
	return want(len(results) == 0 && 1 <= len(coordinates) && len(coordinates) <= 5 && allOf(i32, coordinates),
		"takes 1 to 5 coordinates of type i32, and has no results")
}

func checkDescriptor(in Intrinsic, rest, results []*ir.Value) error {
	const field = 0x3FFF << 4
	return want(len(rest) == 0 && kinds{i64}.match(results) && (in.Leading|in.Stride)&^field == 0 && isSwizzle(in.Swizzle),
		"gives an i64 from offsets that are multiples of 16, and a swizzle of 0, 32, 64 or 128")
}

func checkGroupMMA(in Intrinsic, rest, results []*ir.Value) error {
	split := len(rest) - len(results)
	if len(results) == 0 || split < 1 || !allOf(in.Product.C, results) || !alike(rest[split:], results) {
		return errors.New("takes and gives the accumulator's fragment")
	}
	a := rest[:split]
	return want(kinds{i64}.match(a) || kinds{i32, i32, i32, i32}.match(a) && !in.Has(TransposedA),
		"A is a descriptor, or four words that are not transposed")
}

func checkPassed(_ Intrinsic, args, results []*ir.Value) error {
	return want(alike(args, results), "gives what it takes")
}
