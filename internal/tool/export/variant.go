package export

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// vectorBytes is the alignment beyond which no target gains anything.
const vectorBytes = 16

// instance is the kernel under one binding.
type instance struct {
	front.Binding
	f       *ir.Func // as the front end made it
	origins []compile.Origin
	ranks   []int  // by parameter
	written []bool // by parameter
}

func (e *exporter) instantiate(b front.Binding) (*instance, error) {
	in := &instance{Binding: b, ranks: make([]int, len(e.params)), written: make([]bool, len(e.params))}
	err := compile.Guard(e.Kernel.Name(), "the front end", func() (err error) {
		in.f, err = e.Kernel.Build(b)
		return err
	})
	if err != nil {
		return nil, err
	}
	for op := range in.f.All() {
		if op.Code == ir.OpPrint {
			return nil, diag.Errorf(op.Pos, "an exported kernel cannot print")
		}
	}
	in.origins = compile.Origins(e.Kernel, in.f)
	apart := in.f.Clone()
	for i, o := range in.origins {
		in.ranks[o.Param] = max(in.ranks[o.Param], o.Rank)
		apart.Body.Params[i].Hint = &ir.Hint{Alias: o.Param + 1}
	}
	aliases := analysis.Memory(apart)
	for i, o := range in.origins {
		if o.Role == compile.AsAddress {
			in.written[o.Param] = aliases.MayWrite(apart.Body.Params[i])
		}
	}
	for i, p := range e.params {
		if slices.Contains(e.Transposed, p.Name) && in.ranks[i] < 2 {
			return nil, fmt.Errorf("%s: cannot transpose %s, which has rank %d", e.Kernel.Name(), p.Name, in.ranks[i])
		}
	}
	if e.Grid != nil {
		if err := e.Grid.CheckRanks(e.Kernel, func(param int) int { return in.ranks[param] }); err != nil {
			return nil, fmt.Errorf("%s: %w", e.Kernel.Name(), err)
		}
	}
	return in, nil
}

func elemOf(p front.Param, b front.Binding) front.Elem {
	if p.TypeParam != "" {
		return b.Types[p.TypeParam]
	}
	return p.Elem
}

// assumption is what a variant takes for granted of a launch.
type assumption struct {
	level      level
	transposed []string
}

// level says how much is assumed. Each includes those before it.
type level int

const (
	nothing    level = iota
	contiguous       // one axis of each tensor has a stride of 1, and sizes, strides and the grid are small
	separate         // what is written overlaps nothing else, and integers are small
	aligned          // rows start and end at multiples of vectorBytes, and integers have the divisors that the source gives
)

// assumptions returns those to compile for, in the order in which a call tries them.
func (e *exporter) assumptions() (all []assumption) {
	layouts := [][]string{nil}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(e.Transposed))) {
		for _, others := range layouts {
			layouts = append(layouts, append(slices.Clone(others), name))
		}
	}
	for _, transposed := range layouts {
		for level := aligned; level > nothing; level-- {
			all = append(all, assumption{level, transposed})
		}
	}
	return append(all, assumption{})
}

func (e *exporter) spec(in *instance, a assumption) compile.Spec {
	spec := compile.Spec{Binding: in.Binding, Facts: make([]compile.Fact, len(in.origins)), SmallGrid: a.level >= contiguous}
	spec.Setting = compile.Setting{Host: e.platform.host, Computes: hasFormula}
	for i, o := range in.origins {
		p := e.params[o.Param]
		spec.Facts[i] = a.fact(o, in.f.Body.Params[i], int64(elemOf(p, in.Binding).Kind.Bytes()), slices.Contains(a.transposed, p.Name))
	}
	return spec
}

func (a assumption) fact(o compile.Origin, param *ir.Value, elemBytes int64, transposed bool) compile.Fact {
	fact, isRow := compile.Fact{Divisor: 1}, o.Axis == o.Rank-1
	if transposed {
		isRow = o.Axis == o.Rank-2
	}
	switch kind := param.Type.Elem; {
	case o.Role == compile.AsAddress:
		fact.Divisor, fact.Alias = elemBytes, 1
		if a.level >= separate {
			fact.Alias += o.Param
		}
		if a.level >= aligned {
			fact.Divisor = vectorBytes
		}
	case o.Role == compile.AsNumber:
		if a.level >= separate && (kind == ir.I32 || kind == ir.I64) {
			fact.Class = compile.MayEmpty
		}
		if hint := param.Hint; a.level >= aligned && hint != nil && len(hint.Divisibility) > 0 {
			fact.Divisor = max(hint.Divisibility[0]&-hint.Divisibility[0], 1)
		}
	case a.level < contiguous:
	case o.Role == compile.AsStride && isRow:
		fact.Class = compile.One
	case a.level >= aligned && (isRow || o.Role == compile.AsStride):
		fact.Class, fact.Divisor = compile.Small, vectorBytes/elemBytes
	case o.Role == compile.AsStride:
		fact.Class = compile.MayEmpty
	default:
		fact.Class = compile.Small
	}
	return fact
}
