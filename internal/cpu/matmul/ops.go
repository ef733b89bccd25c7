package matmul

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Pack is the intrinsic that copies a right operand into panels. Its result keeps the operand's type, but only a
// [Microkernel] can read it, unless it comes from [PackToPanels].
type Pack struct{ Packing }

// PackToPanels returns the pack whose result is a plain tile, with the layout and the shape that tl.ToPanels gives.
func PackToPanels(kind ir.Kind, k, n int, transposed bool, isa *vec.ISA) Pack {
	return Pack{Packing{
		Product: Product{Batch: 1, K: k, N: n, Operand: kind, Panels: kind}, Transposed: transposed,
		Instruction: &Instruction{Operand: kind, Sum: ir.I32}, Block: Block{Vectors: PanelColumns / isa.Lanes}, Lanes: isa.Lanes,
	}}
}

func (p Pack) String() string {
	if p.Transposed {
		return fmt.Sprintf("pack transposed, %d wide", p.Width())
	}
	return fmt.Sprintf("pack, %d wide", p.Width())
}

// Effects says that packing has none.
func (Pack) Effects() ir.Effects { return 0 }

// Check applies the type rule.
func (p Pack) Check(op *ir.Op) error {
	if len(op.Args) != 1 || len(op.Results) != 1 || !holds(op.Result(), p.Instruction.Operand, p.Batch*p.K*p.N) ||
		!holds(op.Args[0], p.Instruction.Operand, p.Batch*p.K*p.N) || p.K%p.Instruction.Depth() != 0 {
		return fmt.Errorf("%v cannot turn %v into %v", p, ir.TypesOf(op.Args), ir.TypesOf(op.Results))
	}
	return nil
}

// Microkernel is the intrinsic that stands for a dot once its right operand is packed. It has the dot's arguments.
type Microkernel struct{ Packing }

func (k Microkernel) String() string { return "microkernel, " + k.Packing.String() }

// Effects says that a product has none.
func (Microkernel) Effects() ir.Effects { return 0 }

// Check applies the type rule.
func (k Microkernel) Check(op *ir.Op) error {
	switch {
	case len(op.Args) != 3 || len(op.Results) != 1 || op.Result().Type != op.Args[2].Type ||
		!holds(op.Args[0], k.Instruction.Operand, k.Batch*k.M*k.K) || !holds(op.Args[2], k.Instruction.Sum, k.Batch*k.M*k.N):
		return fmt.Errorf("%v cannot turn %v into %v", k, ir.TypesOf(op.Args), ir.TypesOf(op.Results))
	case k.InPlace():
		if want := ir.Tile(k.Panels, k.N/PanelColumns, k.K*PanelColumns); op.Args[1].Type != want {
			return fmt.Errorf("the panels are %v, want %v", op.Args[1].Type, want)
		}
	case k.ByRows:
		if !holds(op.Args[1], k.Instruction.Operand, k.K*k.N) {
			return fmt.Errorf("%v cannot read the rows of %v", k, op.Args[1].Type)
		}
	case op.Args[1].Def == nil || op.Args[1].Def.Attr != Pack(k):
		return errors.New("the right operand is not packed for this microkernel")
	}
	return nil
}

// Quads is the intrinsic that applies a multiply-add of four bytes, such as [vec.DotQuads], to each element of tiles of i32.
type Quads struct{ Op vec.Op }

func (q Quads) String() string { return q.Op.String() }

// Effects says that a product has none.
func (Quads) Effects() ir.Effects { return 0 }

// Check applies the type rule.
func (q Quads) Check(op *ir.Op) error {
	differs := func(arg *ir.Value) bool { return arg.Type != op.Result().Type }
	if len(op.Args) != 3 || len(op.Results) != 1 || op.Result().Type.Elem != ir.I32 || slices.ContainsFunc(op.Args, differs) {
		return fmt.Errorf("%v cannot turn %v into %v", q, ir.TypesOf(op.Args), ir.TypesOf(op.Results))
	}
	return nil
}

// IsQuads reports whether op is a [Quads].
func IsQuads(op *ir.Op) bool {
	_, ok := op.Attr.(Quads)
	return ok
}

// IsMicrokernel reports whether op is a [Microkernel].
func IsMicrokernel(op *ir.Op) bool {
	_, ok := op.Attr.(Microkernel)
	return ok
}

func holds(v *ir.Value, kind ir.Kind, elements int) bool {
	return v.Type.Elem == kind && v.Type.Shape.Size() == elements
}
