// Package codegen writes a fused kernel as Go source in the kernel language, and says how to launch it.
//
// Sizes, strides, tiles and most scalars are arguments, so equal layers and new shapes mostly give the same text:
//
//	func Fused(a0 tl.Const, a1 tl.Tensor[float32], a2 float32, a3 tl.Tensor[float32]) {
//		v0 := tl.ProgramID(0)
//		v1 := a1.Tiles(a0).Load(v0)
//		v2 := v1 * a2
//		a3.Tiles(a0).Store(v2, v0)
//	}
//
// Each access gets a view of its buffer whose axes are the kernel's variables. Products and attention fill in the
// functions of package template.
package codegen

import (
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// Name is the name of every kernel.
const Name = "Fused"

// Options are what code generation needs to know of the device and the user's choices.
type Options struct {
	tiling.Machine
	History *History
	Tuned   bool // the best tiles are taken, whatever the history has
	Rough   bool // the user has traded precision for speed, so a GPU may approximate what is then rounded
	Fast    bool // products of float32 may use TF32
}

// Launch is a kernel and its arguments.
type Launch struct {
	Source        string
	Args          []Arg
	Programs      int
	Warps, Stages int
	Loss          float64 // the part of its time that the best tiles would save
}

// Arg is a view of a buffer, or a scalar if Buffer is nil.
type Arg struct {
	Elem prim.Elem
	Bits uint64

	Buffer         *fuse.Buffer
	Offset         int // in elements
	Sizes, Strides []int64
}

// Kernel returns the launches that do k's work, in order. They may use a buffer of their own.
func Kernel(k *fuse.Kernel, o Options) ([]Launch, error) {
	for _, v := range append(k.Rows[:len(k.Rows):len(k.Rows)], k.Columns...) {
		if v.Size > maxSize {
			return nil, k.Root.Origin.Wrap(fmt.Errorf("an axis of %v is longer than the %d that a kernel can count", k.Root.Type, maxSize))
		}
	}
	w := &writer{Options: o, kernel: k, depth: 1, rounded: map[*fuse.Expr]prim.Elem{}, scalars: map[*fuse.Expr]value{}}
	w.rough = o.Rough && o.GPU() && mayBeRough(k)
	for _, s := range k.Stores {
		if s.Buffer.Elem.IsNarrow() {
			w.rounded[s.Value] = s.Buffer.Elem
		}
	}
	switch {
	case k.MatVec > 0:
		return []Launch{w.matVec()}, nil
	case k.Anchor == nil:
		return []Launch{w.loops()}, nil
	case k.Anchor.Kind == fuse.Attention:
		return []Launch{w.attention()}, nil
	}
	return w.product(), nil
}

// maxSize leaves an int32 room for a size and a tile.
const maxSize = 1<<31 - 1<<20

type writer struct {
	Options
	kernel  *fuse.Kernel
	loss    float64
	rough   bool                     // see mayBeRough
	rounded map[*fuse.Expr]prim.Elem // what is stored narrow, and must be used here as others will load it
	scalars map[*fuse.Expr]value     // the constants that are parameters already

	params []string
	args   []Arg
	body   strings.Builder
	depth  int
	names  int
}

func (w *writer) line(format string, args ...any) {
	w.body.WriteString(strings.Repeat("\t", w.depth))
	fmt.Fprintf(&w.body, format, args...)
	w.body.WriteByte('\n')
}

// block writes a line that ends in a brace, what body writes, and the closing line.
func (w *writer) block(head string, body func(), end string) {
	w.line("%s {", head)
	w.depth++
	body()
	w.depth--
	w.line("%s", end)
}

func (w *writer) newName() string {
	w.names++
	return fmt.Sprint("v", w.names-1)
}

// let declares a variable.
func (w *writer) let(format string, args ...any) string {
	name := w.newName()
	w.line("%s := %s", name, fmt.Sprintf(format, args...))
	return name
}

func (w *writer) param(typ string, arg Arg) string {
	name := fmt.Sprint("a", len(w.args))
	w.params, w.args = append(w.params, name+" "+typ), append(w.args, arg)
	return name
}

func (w *writer) integer(e prim.Elem, n int) string {
	return w.param(goType(e), Arg{Elem: e, Bits: e.Kind().Wrap(uint64(n))})
}

// size returns a parameter that may change without a new variant of the kernel, and constant one that may not.
func (w *writer) size(n int) string { return w.integer(prim.Int32, n) }

func (w *writer) constant(n int) string {
	return w.param("tl.Const", Arg{Elem: prim.Int32, Bits: uint64(n)})
}

func goType(e prim.Elem) string {
	if e.IsNarrow() {
		return "tl." + e.String()
	}
	return e.String()
}

func (w *writer) launch(p tiling.Plan) Launch {
	imports := "import \"github.com/tilego/tilego/tl\"\n"
	if w.kernel.Anchor != nil {
		imports += "import \"github.com/tilego/tilego/kernels/template\"\n"
	}
	if strings.Contains(w.body.String(), "packed.") {
		imports += "import \"github.com/tilego/tilego/internal/graph/packed\"\n"
	}
	source := "package fused\n\n" + imports + "\nfunc " + Name + "(" + strings.Join(w.params, ", ") + ") {\n" + w.body.String() + "}\n"
	return Launch{source, w.args, p.Programs, p.Warps, p.Stages, w.loss}
}

func cdiv(n, d int) int { return (n + d - 1) / d }

func list(items []string) string { return strings.Join(items, ", ") }
