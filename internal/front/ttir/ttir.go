// Package ttir reads Triton IR, as Triton 3.6 prints it before or after its own passes, into tile IR.
//
// The custom and the generic syntax parse to one tree. One table gives each op's syntax, counts and lowering. Lowering
// puts every op that it emits through the tile IR's own type rules, so Triton's are not written a second time, and a
// fault is reported at the Triton op that caused it. What the tile IR lacks is spelled out here:
//
//   - Calls are inlined. Their total size is measured first, so that a file that would explode is refused at once.
//   - Branches between blocks become ifs and whiles along the dominator tree, and a kernel's early return an exit.
//   - A block pointer or a descriptor is a list of scalars, carried through loops and ifs like any others. It becomes a
//     view at each access.
//   - The regions of reduce, scan and map_elementwise are lowered as scalar code and then predicated. A combiner that
//     loops or has effects is applied to whole tiles, halving or doubling.
//   - Truth values and pointers are i8 and i64 in memory. AMD's 8-bit floats are i8 everywhere.
//
// An op's position is its Python line if the text has locations, and the caller's line if that is in Triton's library.
package ttir

import (
	"bytes"
	"unicode/utf8"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// Limits on a file, far above what Triton writes. Those on a tile are the tile IR's.
const (
	MaxSource   = 64 << 20 // bytes
	MaxNesting  = 500      // of regions, types, attributes, and calls
	MaxBlocks   = 10_000   // in one region
	MaxUnrolled = 4 << 20  // ops and their operands and results, with every call inlined
)

// Options are what Triton decides outside the IR.
type Options struct {
	NoFusion  bool  // never fuse a multiply with an add
	NaNPadded []int // the indices in Params of the tensor descriptors that read NaN outside, instead of zero
}

// Parse returns the public functions of a file. An error is a *diag.Error.
func Parse(name string, text []byte, options Options) (kernels []front.Kernel, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *diag.Error:
			kernels, err = nil, cause
		default:
			panic(cause)
		}
	}()
	start := diag.Pos{File: name, Line: 1, Col: 1}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	switch head := text[:min(len(text), 4)]; {
	case len(text) > MaxSource:
		fail(start, "the file has %d bytes, and the limit is %d", len(text), MaxSource)
	case bytes.Contains(head, []byte{0}) || len(head) > 0 && !utf8.RuneStart(head[0]) || string(head) == "ML\xefR":
		fail(start, "this is not UTF-8 text: tilego reads neither UTF-16 nor MLIR bytecode")
	}

	p := parse(name, string(text))
	m := &module{options: options, types: p.types, functions: map[string]*function{}, truth: p.types.intern(typ{ir: ir.Scalar(ir.I1)})}
	for _, f := range p.functions {
		if m.functions[f.name] != nil {
			fail(f.pos, "the function %.80s is defined twice", f.name)
		}
		m.functions[f.name] = f
	}
	total := 0
	for _, f := range p.functions {
		if !f.public {
			continue
		}
		if total += m.measure(f, 0); total > MaxUnrolled {
			fail(f.pos, "with its calls inlined, the file has more than %d ops and operands", MaxUnrolled)
		}
		kernels = append(kernels, m.lowerKernel(f))
	}
	if len(kernels) == 0 {
		fail(start, "the file holds no kernel, which is a public tt.func")
	}
	return kernels, nil
}

// module is what the kernels of one file share.
type module struct {
	options   Options
	functions map[string]*function
	truth     *typ // i1
	types     typeSet
	emitted   int
}

// measure returns the size of f with its calls inlined, or just over MaxUnrolled if that is less.
func (m *module) measure(f *function, depth int) int {
	if f.size == 0 {
		f.size = 1
		size, deepest := m.measureRegion(f.body, depth)
		f.size, f.depth = min(1+size, MaxUnrolled+1), 1+deepest
	}
	return f.size
}

// measureRegion also returns the length of the longest chain of calls from r.
func (m *module) measureRegion(r *region, depth int) (size, deepest int) {
	for _, b := range r.blocks {
		size += len(b.params)
		for _, op := range b.ops {
			size += 1 + len(op.operands) + len(op.types) + len(op.attrs)
			for _, inner := range op.regions {
				innerSize, innerDepth := m.measureRegion(inner, depth+1)
				size, deepest = size+innerSize, max(deepest, 1+innerDepth)
			}
			if op.name == "tt.call" {
				callee := m.callee(op, depth)
				size, deepest = size+callee.size, max(deepest, callee.depth)
			}
		}
	}
	return size, deepest
}

// callee finds and measures the function that op calls.
func (m *module) callee(op *operation, depth int) *function {
	name := op.attrs.get("callee").string(op.pos)
	f := m.functions[name]
	switch {
	case f == nil:
		fail(op.pos, "the function %.80s is not defined", name)
	case f.size > 0 && f.depth == 0:
		fail(op.pos, "the function %.80s calls itself, and so cannot be inlined", name)
	case depth+f.depth > MaxNesting:
		fail(op.pos, "calls are nested more than %d deep", MaxNesting)
	}
	m.measure(f, depth+1)
	return f
}
