package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// Notes says how each access of a tile and each dot is done and why no faster way was taken, in the terms of the kernel's author.
func (p *Plan) Notes() (notes []diag.Note) {
	add := func(op *ir.Op, texts ...string) {
		for _, text := range texts {
			notes = append(notes, diag.Note{Pos: op.Pos, Text: text})
		}
	}
	p.Body.walk(func(b *Block) {
		for _, s := range b.Steps {
			for _, op := range accessesOf(p, s) {
				add(op, accessNotes(p, op)...)
			}
			for _, op := range s.work.quads {
				add(op, fmt.Sprintf("its bytes are multiplied four to a lane (%s)", p.ISA.Mnemonic(op.Attr.(matmul.Quads).Op, ir.I8)))
			}
			switch op := s.Ops[0]; {
			case s.Kind == Dot:
				add(op, dotNotes(p, s)...)
			case s.Kind == Atomic && !affine.IsSingle(op.Result()):
				add(op, s.Updates.String())
			case s.Kind == Histogram:
				add(op, "its bins are found with vectors and counted one at a time, since it has more bins than a vector has lanes, or fewer elements")
			}
		}
	})
	return notes
}

func accessNotes(p *Plan, op *ir.Op) (notes []string) {
	a, pointers := p.Access(op), op.Args[0]
	verb, slowly := "loaded", "gathered"
	if op.Code == ir.OpStore {
		verb, slowly = "stored", "scattered"
	}
	apart := fmt.Sprintf("neighbours in a row lie %d elements apart", a.Stride/pointers.Type.Pointee.Bytes())
	switch a.Method {
	case OneElement:
		return nil
	case Contiguous:
		notes = append(notes, verb+" as whole vectors")
	case Reversed:
		notes = append(notes, verb+" as whole vectors that are reversed, since its addresses descend")
	case Interleaved:
		notes = append(notes, verb+" as several vectors that are shuffled, since "+apart)
	case Uniform:
		notes = append(notes, "loaded once for each vector, since neighbours in a row have the same address")
	case Strided:
		notes = append(notes, slowly+", since "+apart)
	case Irregular:
		notes = append(notes, slowly+", since "+whyIrregular(p.Facts, pointers, a.Direction))
	}
	if size := affine.Squeeze(pointers.Type.Shape)[a.Direction.Axis]; size < p.ISA.Lanes {
		notes = append(notes, fmt.Sprintf("uses %d of a vector's %d lanes, since its rows are that short", size, p.ISA.Lanes))
	}
	return notes
}

// whyIrregular follows an index that has no slope down to the op that has lost it.
func whyIrregular(facts *affine.Facts, v *ir.Value, d affine.Direction) string {
	op := v.Def
	switch {
	case op == nil || isControl(op):
		return "its addresses are carried through a loop or an if as a whole tile"
	case op.Code == ir.OpLoad:
		return "its addresses depend on a tile that is loaded"
	case facts.Map(v) != nil && op.Code != ir.OpGather:
		d = facts.Map(v).Follow(d)
	case !op.Code.IsElementwise():
		return "its addresses are not evenly spaced along a row"
	}
	for _, arg := range op.Args {
		if !facts.Slope(arg, d).Known {
			return whyIrregular(facts, arg, d)
		}
	}
	isStride := func(x *ir.Value) bool {
		_, constant := x.Const()
		return !constant && facts.Slope(x, d).Is(0)
	}
	if op.Code == ir.OpMul && slices.ContainsFunc(op.Args, isStride) {
		return "the stride along its rows is not known to be 1 when it is compiled"
	}
	return "its addresses are not evenly spaced along a row"
}

func dotNotes(p *Plan, s *Step) []string {
	k := s.Ops[0].Attr.(matmul.Microkernel)
	notes := []string{fmt.Sprintf("multiplied in %v (%s)", k.Packing, p.ISA.Mnemonic(k.Instruction.Op, k.Instruction.Operand))}
	if lacking := matmul.Lacking(k.Product, p.ISA); len(lacking) > 0 {
		notes[0] += fmt.Sprintf(", since %s has no %s", p.ISA.Name, strings.Join(lacking, " or "))
	}
	switch {
	case p.Of(s.Ops[0].Args[1]).Step != nil && p.Of(s.Ops[0].Args[1]).Step.Shared != nil:
		notes = append(notes, "the right operand is packed, unless an earlier program on the same core has left it so")
	case k.ByRows:
		notes = append(notes, fmt.Sprintf("the right operand is not packed, since the left has only %d rows", k.M))
	case !k.InPlace():
	case s.Panels.Source == Loaded && p.Access(s.Panels.Value.Def).Method == Contiguous:
		notes = append(notes, "the right operand is read where it lies, since it is in panels")
	default:
		notes = append(notes, "the right operand is in panels, but is copied, since it is not just loaded from contiguous rows for this dot")
	}
	if k.N%k.Lanes != 0 {
		notes = append(notes, fmt.Sprintf("its %d columns cost as much as %d, since a vector has %d lanes", k.N, RoundUp(k.N, k.Lanes), k.Lanes))
	}
	switch rows := s.Rows; {
	case rows.Source == Windows:
		notes = append(notes, "the left operand is read in the tile that it is gathered from, since its rows all step alike")
	case rows.Source == Computed:
		notes = append(notes, "the left operand is copied a few rows at a time, since it is computed or converted and not just loaded")
	case rows.Source == Loaded && p.Access(rows.Value.Def).Method != Contiguous:
		notes = append(notes, "the left operand is copied a few rows at a time, since its rows are not contiguous")
	}
	return notes
}
