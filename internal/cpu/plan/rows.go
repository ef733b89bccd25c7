package plan

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Rows says how a step that goes along several rows of a tile at once gets their addresses. Such a group is a strip.
type Rows struct {
	Value  *ir.Value
	Source RowSource
	Axis   int     // the squeezed axis along which the rows of a strip follow each other
	Kind   ir.Kind // in memory
	Loop   RowLoop // that computes a row

	Strip Span // for the rows that are computed; it is small enough to stay in the L1 cache
	Pitch int  // the bytes from one of those to the next
	Table Span // for the address of each row of a strip

	InPlace bool // tile registers are loaded from the rows where they lie, if they can be
}

// RowSource says where the rows of a strip are.
type RowSource uint8

// The sources of rows.
const (
	Stored   RowSource = iota // in the value's buffer
	Computed                  // in the strip
	Loaded                    // where they lie, if the load is contiguous and its mask leaves a row whole; else in the strip
	Windows                   // in the tile of which the value is [matmul.Windows]
)

func (s RowSource) String() string { return [...]string{"stored", "computed", "loaded", "windows"}[s] }

// stripFor returns the rows of the argument of a transposition or a pack.
func stripFor(p *Plan, op *ir.Op, scratch *arena) *Rows {
	pack, packs := op.Attr.(matmul.Pack)
	switch {
	case !packs:
		return rowsOf(p, op.Args[0], p.Facts.Map(op.Result()).Follow(affine.AlongRows(op.Result())).Axis, p.ISA.Lanes, scratch)
	case pack.Transposed:
		return rowsOf(p, op.Args[0], pack.RowAxis(), p.ISA.Lanes, scratch)
	}
	return rowsOf(p, op.Args[0], pack.RowAxis(), pack.Group(), scratch)
}

// minReuse is how many blocks must use a strip before it pays to copy it for tile registers.
const minReuse = 4

// operandsFor plans where a dot finds its operands, and returns the scratch memory that this takes.
func operandsFor(p *Plan, s *Step, scratch *arena) (taken []Span) {
	op := s.Ops[0]
	k := op.Attr.(matmul.Microkernel)
	if k.Instruction.OnTiles() {
		// A tile register is loaded from rows that are evenly apart, so they go through the strip unless they are so already.
		count := RoundUp(k.Block.Rows, vec.TileRows)
		s.Rows, s.Stage = rowsOf(p, op.Args[0], k.RowAxis(), count, scratch), scratch.take(vec.TileRows*vec.TileRowBytes)
		if s.Rows.Source == Stored {
			s.Rows.takeStrip(count, p.ISA.Lanes, scratch)
		}
		// A copy pays if it stays in the first cache while enough blocks use it.
		s.Rows.InPlace = s.Rows.Source != Computed && (k.Band/k.Width() < minReuse || s.Rows.Strip.Bytes() > p.ISA.Caches.First)
	} else {
		s.Rows = rowsOf(p, op.Args[0], k.RowAxis(), k.Block.Rows, scratch)
	}
	switch {
	case k.InPlace():
		s.Panels = rowsOf(p, op.Args[1], 0, k.N/matmul.PanelColumns, scratch)
	case k.ByRows && k.Transposed:
		s.Panels, s.Stage = rowsOf(p, op.Args[1], 0, k.Block.Vectors, scratch), scratch.take(k.M*k.Lanes*p.ISA.Bytes())
	case k.ByRows:
		s.Panels = rowsOf(p, op.Args[1], 0, k.K, scratch)
	}
	if s.Panels != nil {
		taken = append(taken, s.Panels.Table, s.Panels.Strip)
	}
	return append(taken, s.Rows.Table, s.Rows.Strip, s.Stage)
}

// rowsOf returns the rows of v, for strips of count rows along an axis.
func rowsOf(p *Plan, v *ir.Value, axis, count int, scratch *arena) *Rows {
	if matmul.WindowsOf(v) != nil {
		return &Rows{Value: v, Source: Windows}
	}
	v = withoutReshapes(p, v)
	r := &Rows{Value: v, Axis: axis, Kind: StoredAs(v.Type.Elem), Loop: rowLoopOf(p, v), Table: scratch.take(8 * count)}
	if !p.isInline(v) {
		return r
	}
	r.Source = Computed
	if v.Is(ir.OpLoad) {
		r.Source = Loaded
	}
	r.takeStrip(count, p.ISA.Lanes, scratch)
	return r
}

func (r *Rows) takeStrip(count, lanes int, scratch *arena) {
	// An odd number of cache lines, so that the rows fall in different sets of the cache.
	r.Pitch = RoundUp(RoundUp(r.Loop.Size, lanes)*r.Kind.Bytes(), CacheLine) | CacheLine
	r.Strip = scratch.take(count * r.Pitch)
}

// withoutReshapes returns what is under the inline reshapes of v that only add or drop axes of size 1.
func withoutReshapes(p *Plan, v *ir.Value) *ir.Value {
	for p.isInline(v) && v.Is(ir.OpReshape) && p.Facts.Map(v).IsIdentity() {
		v = v.Def.Args[0]
	}
	return v
}
