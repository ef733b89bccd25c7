package compile

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// origin says where a parameter of the IR comes from.
type origin struct {
	param int // among the kernel's
	role  role
	axis  int
	rank  int
}

type role uint8

const (
	number role = iota
	address
	size
	stride
)

// origins pairs f's parameters with k's.
func origins(k front.Kernel, f *ir.Func) []origin {
	params, values := k.Params(), f.Body.Params
	list := make([]origin, 0, len(values))
	for i, p := range params {
		switch p.Class {
		case front.Scalar:
			list = append(list, origin{param: i, role: number})
		case front.Pointer:
			list = append(list, origin{param: i, role: address})
		case front.Tensor:
			list = append(list, origin{param: i, role: address})
			rank := rankOf(params[i+1:], values[len(list):])
			for _, role := range []role{size, stride} {
				for axis := range rank {
					list = append(list, origin{param: i, role: role, axis: axis, rank: rank})
				}
			}
		case front.Const:
		}
	}
	return list
}

// rankOf counts a tensor's axes, given what follows it: up to the next pointer come sizes, strides and other scalars.
func rankOf(params []front.Param, values []*ir.Value) int {
	count := slices.IndexFunc(values, func(v *ir.Value) bool { return v.Type.Elem == ir.Ptr })
	if count < 0 {
		count = len(values)
	}
	for _, p := range params {
		if p.Class == front.Pointer || p.Class == front.Tensor {
			break
		}
		if p.Class == front.Scalar {
			count--
		}
	}
	return count / 2
}

// typicalFacts describes aligned row-major tensors that do not overlap, with rows of a multiple of 16 elements.
// Of the other parameters it leaves what the source says.
func typicalFacts(k front.Kernel, f *ir.Func, origins []origin) []Fact {
	facts := make([]Fact, len(origins))
	for i, o := range origins {
		switch last := o.axis == o.rank-1; {
		case o.role == number || k.Params()[o.param].Class == front.Pointer && f.Body.Params[i].Hint != nil:
		case o.role == address:
			facts[i] = Fact{Divisor: vectorBytes, Alias: o.param + 1}
		case o.role == stride && last:
			facts[i] = Fact{Divisor: 1, Class: One}
		case o.role == stride || last:
			facts[i] = Fact{Divisor: 16, Class: Small}
		default:
			facts[i] = Fact{Divisor: 1, Class: Small}
		}
	}
	return facts
}

// applyFacts hints f's parameters, and replaces those that have only one value by constants. The list of parameters
// stays as it was. A fact overrules a divisor in the source, which in Triton IR describes some earlier launch.
func applyFacts(f *ir.Func, facts []Fact) {
	for i, fact := range facts {
		param, bounds := f.Body.Params[i], classRanges[fact.Class]
		switch {
		case fact == Fact{}:
		case bounds != nil && bounds.Min == bounds.Max:
			opt.Specialize(f, param, uint64(bounds.Min))
		default:
			param.Hint = refine(param.Hint, fact)
		}
	}
}

func refine(old *ir.Hint, fact Fact) *ir.Hint {
	hint := ir.Hint{Alias: fact.Alias, Range: classRanges[fact.Class]}
	if fact.Divisor > 1 {
		hint.Divisibility = []int64{fact.Divisor}
	}
	switch {
	case old == nil || old.Range == nil:
	case hint.Range == nil:
		hint.Range = old.Range
	default:
		hint.Range = &ir.Range{Min: max(hint.Range.Min, old.Range.Min), Max: min(hint.Range.Max, old.Range.Max)}
	}
	if hint.Alias == 0 && hint.Range == nil && hint.Divisibility == nil {
		return nil
	}
	return &hint
}

// limit is a range within which a parameter of the IR must be launched.
type limit struct {
	origin
	index  int
	kind   ir.Kind
	bounds ir.Range
}

// Limits are the conditions that a kernel's source puts on every launch.
type Limits []limit

func limitsOf(f *ir.Func, origins []origin) (limits Limits) {
	for i, param := range f.Body.Params {
		if param.Hint != nil && param.Hint.Range != nil {
			limits = append(limits, limit{origins[i], i, param.Type.Elem, *param.Hint.Range})
		}
	}
	return limits
}

// Check refuses a launch of k whose values lie outside the limits.
func (limits Limits) Check(k front.Kernel, values []uint64) error {
	for _, l := range limits {
		n := l.kind.Signed(values[l.index])
		if l.bounds.Min <= n && n <= l.bounds.Max {
			continue
		}
		what := "the value"
		switch l.role {
		case size:
			what = fmt.Sprintf("the size of axis %d", l.axis)
		case stride:
			what = fmt.Sprintf("the stride of axis %d", l.axis)
		case number, address:
		}
		return ArgError(k, l.param, fmt.Errorf("%s is %d, and the kernel takes only %d to %d", what, n, l.bounds.Min, l.bounds.Max))
	}
	return nil
}
