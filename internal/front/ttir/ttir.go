// Package ttir reads Triton IR, as Triton 3.6 to 3.9 print it before or after their own passes, into tile IR.
//
// Package syntax parses the text to a tree. One table here gives each op's syntax, counts and lowering. Lowering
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
	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

// Limits on a file, far above what Triton writes. Those on a tile are the tile IR's.
const (
	MaxSource   = 64 << 20 // bytes
	MaxUnrolled = 4 << 20  // ops and their operands and results, with every call inlined
)

// Options are what Triton decides outside the IR.
type Options struct {
	NoFusion    bool               // never fuse a multiply with an add
	Descriptors map[int]Descriptor // by index in Params
}

// Descriptor says how a tensor descriptor reads.
type Descriptor struct {
	NaN  bool // stands outside the tensor, instead of zero
	TF32 bool // an f32 is rounded to the nearest with ten bits of mantissa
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
		syntax.Fail(start, "the file has %d bytes, and the limit is %d", len(text), MaxSource)
	case bytes.Contains(head, []byte{0}) || len(head) > 0 && !utf8.RuneStart(head[0]) || string(head) == "ML\xefR":
		syntax.Fail(start, "this is not UTF-8 text: tilego reads neither UTF-16 nor MLIR bytecode")
	}

	m := &module{options: options, dialect: dialect(), functions: map[string]*syntax.Function{}}
	functions, types := syntax.Parse(name, string(text), m.formOf)
	m.types, m.truth = types, types.Intern(syntax.Type{IR: ir.Scalar(ir.I1)})
	for _, f := range functions {
		if m.functions[f.Name] != nil {
			syntax.Fail(f.Pos, "the function %.80s is defined twice", f.Name)
		}
		m.functions[f.Name] = f
	}
	total := 0
	for _, f := range functions {
		if !f.Public {
			continue
		}
		total += m.measure(f, 0)
		if total > MaxUnrolled {
			syntax.Fail(f.Pos, "with its calls inlined, the file has more than %d ops and operands", MaxUnrolled)
		}
		kernels = append(kernels, m.lowerKernel(f))
	}
	if len(kernels) == 0 {
		syntax.Fail(start, "the file holds no kernel, which is a public tt.func")
	}
	return kernels, nil
}
