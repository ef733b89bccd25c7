package compile

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// Origin says where a parameter of the IR comes from.
type Origin struct {
	Param      int // among the kernel's
	Role       Role
	Axis, Rank int // of a size or a stride
}

// Role is the part of an argument that a parameter of the IR holds.
type Role uint8

// The roles.
const (
	AsNumber Role = iota
	AsAddress
	AsSize
	AsStride
)

func (o Origin) String() string {
	switch o.Role {
	case AsSize:
		return fmt.Sprintf("the size of axis %d", o.Axis)
	case AsStride:
		return fmt.Sprintf("the stride of axis %d", o.Axis)
	}
	return "the value"
}

// Origins pairs f's parameters with k's.
func Origins(k front.Kernel, f *ir.Func) []Origin {
	params, values := k.Params(), f.Body.Params
	list := make([]Origin, 0, len(values))
	for i, p := range params {
		switch p.Class {
		case front.Scalar:
			list = append(list, Origin{Param: i, Role: AsNumber})
		case front.Pointer:
			list = append(list, Origin{Param: i, Role: AsAddress})
		case front.Tensor:
			list = append(list, Origin{Param: i, Role: AsAddress})
			rank := rankOf(params[i+1:], values[len(list):])
			for _, role := range []Role{AsSize, AsStride} {
				for axis := range rank {
					list = append(list, Origin{i, role, axis, rank})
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
func typicalFacts(k front.Kernel, f *ir.Func, origins []Origin) []Fact {
	facts := make([]Fact, len(origins))
	for i, o := range origins {
		switch last := o.Axis == o.Rank-1; {
		case o.Role == AsNumber || k.Params()[o.Param].Class == front.Pointer && f.Body.Params[i].Hint != nil:
		case o.Role == AsAddress:
			facts[i] = Fact{Divisor: vectorBytes, Alias: o.Param + 1}
		case o.Role == AsStride && last:
			facts[i] = Fact{Divisor: 1, Class: One}
		case o.Role == AsStride || last:
			facts[i] = Fact{Divisor: 16, Class: Small}
		default:
			facts[i] = Fact{Divisor: 1, Class: Small}
		}
	}
	return facts
}

// applyFacts hints f's parameters, and replaces those that have only one value by constants. The list of parameters
// stays as it was. A fact overrules a divisor in the source, which in Triton IR describes some earlier launch.
func applyFacts(f *ir.Func, facts []Fact) (constants ir.Mapping) {
	constants = ir.Mapping{}
	for i, fact := range facts {
		param, bounds := f.Body.Params[i], fact.Class.Range()
		switch {
		case fact == Fact{}:
		case bounds != nil && bounds.Min == bounds.Max:
			constants[param] = opt.Specialize(f, param, uint64(bounds.Min))
		default:
			param.Hint = refine(param.Hint, fact)
		}
	}
	return constants
}

func refine(old *ir.Hint, fact Fact) *ir.Hint {
	hint := ir.Hint{Alias: fact.Alias, Compact: fact.Compact, Range: fact.Class.Range()}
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

// Limit is a range within which a parameter of the IR must be launched.
type Limit struct {
	Origin
	Index  int
	kind   ir.Kind
	Bounds ir.Range
}

// Limits are the conditions that a kernel's source puts on every launch.
type Limits []Limit

func limitsOf(f *ir.Func, origins []Origin) (limits Limits) {
	for i, param := range f.Body.Params {
		if param.Hint != nil && param.Hint.Range != nil {
			limits = append(limits, Limit{origins[i], i, param.Type.Elem, *param.Hint.Range})
		}
	}
	return limits
}

// Check refuses a launch of k whose values lie outside the limits.
func (limits Limits) Check(k front.Kernel, values []uint64) error {
	for _, l := range limits {
		n := l.kind.Signed(values[l.Index])
		if l.Bounds.Min <= n && n <= l.Bounds.Max {
			continue
		}
		return ArgError(k, l.Param, fmt.Errorf("%s is %d, and the kernel takes only %d to %d", l.Origin, n, l.Bounds.Min, l.Bounds.Max))
	}
	return nil
}
