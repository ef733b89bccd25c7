package ttir

import (
	"github.com/tilego/tilego/internal/front/ttir/syntax"
)

// module is what the kernels of one file share.
type module struct {
	options   Options
	dialect   map[string]*opInfo
	functions map[string]*syntax.Function
	truth     *syntax.Type // i1
	types     syntax.TypeSet
	emitted   int
}

func (m *module) formOf(name string) *syntax.Form {
	if info := m.dialect[name]; info != nil {
		return &info.Form
	}
	return nil
}

// measure returns the size of f with its calls inlined, or just over MaxUnrolled if that is less.
func (m *module) measure(f *syntax.Function, depth int) int {
	if f.Size == 0 {
		f.Size = 1
		size, deepest := m.measureRegion(f.Body, depth)
		f.Size, f.Depth = min(1+size, MaxUnrolled+1), 1+deepest
	}
	return f.Size
}

// measureRegion also returns the length of the longest chain of calls from r.
func (m *module) measureRegion(r *syntax.Region, depth int) (size, deepest int) {
	for _, b := range r.Blocks {
		size += len(b.Params)
		for _, op := range b.Ops {
			size += 1 + len(op.Operands) + len(op.Types) + len(op.Attrs)
			for _, inner := range op.Regions {
				innerSize, innerDepth := m.measureRegion(inner, depth+1)
				size, deepest = size+innerSize, max(deepest, 1+innerDepth)
			}
			if op.Name == "tt.call" {
				callee := m.callee(op, depth)
				size, deepest = size+callee.Size, max(deepest, callee.Depth)
			}
		}
	}
	return size, deepest
}

// callee finds and measures the function that op calls.
func (m *module) callee(op *syntax.Operation, depth int) *syntax.Function {
	name := op.Attrs.Get("callee").Quoted(op.Pos)
	f := m.functions[name]
	switch {
	case f == nil:
		syntax.Fail(op.Pos, "the function %.80s is not defined", name)
	case f.Size > 0 && f.Depth == 0:
		syntax.Fail(op.Pos, "the function %.80s calls itself, and so cannot be inlined", name)
	case depth+f.Depth > syntax.MaxNesting:
		syntax.Fail(op.Pos, "calls are nested more than %d deep", syntax.MaxNesting)
	}
	m.measure(f, depth+1)
	return f
}
