package thread

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// The roles of a cooperative matrix in its product, which are the Count of its load.
const (
	RoleA = iota
	RoleB
	RoleC
)

// Opaque describes a cooperative matrix as it lies in shared memory.
type Opaque struct {
	Kind       ir.Kind
	Rows, Cols int
	Lines, Run int // how many lines it takes, and the bytes of each
}

// Opaque returns the matrix that a cooperative intrinsic loads, or else the accumulator.
func (in Intrinsic) Opaque() Opaque {
	p := in.Product
	m := Opaque{Kind: p.C, Rows: p.M, Cols: p.N}
	switch in.Role() {
	case RoleA:
		m.Kind, m.Cols = p.A, p.K
	case RoleB:
		m.Kind, m.Rows = p.B, p.K
	}
	m.Lines, m.Run = m.Rows, m.Cols*m.Kind.Bytes()
	if in.Has(Transposed) {
		m.Lines, m.Run = m.Cols, m.Rows*m.Kind.Bytes()
	}
	return m
}

// Role returns the role of the matrix that [Intrinsic.Opaque] describes.
func (in Intrinsic) Role() int {
	if in.Code == CooperativeLoad {
		return in.Count
	}
	return RoleC
}

// Alignment returns what the address and the stride of m must be multiples of.
func (m Opaque) Alignment() int { return min(m.Run, 16) }

// CooperativeLoad returns a handle of the matrix at addr, whose lines are stride bytes apart.
func (b *Builder) CooperativeLoad(p target.Product, role int, transposed bool, addr *ir.Value, stride int) *ir.Value {
	return b.value(Intrinsic{Code: CooperativeLoad, Product: p, Count: role, Flags: flagIf(transposed, Transposed), Stride: stride}, i64, addr)
}

// CooperativeStore writes an accumulator at addr, in rows that are stride bytes apart.
func (b *Builder) CooperativeStore(p target.Product, addr *ir.Value, stride int, matrix *ir.Value) {
	b.do(Intrinsic{Code: CooperativeStore, Product: p, Stride: stride}, addr, matrix)
}

// CooperativeFill returns an accumulator whose elements are all x.
func (b *Builder) CooperativeFill(p target.Product, x *ir.Value) *ir.Value {
	return b.value(Intrinsic{Code: CooperativeFill, Product: p}, i64, x)
}

// CooperativeMMA returns acc + x·y.
func (b *Builder) CooperativeMMA(p target.Product, x, y, acc *ir.Value) *ir.Value {
	return b.value(Intrinsic{Code: CooperativeMMA, Product: p}, i64, x, y, acc)
}

func checkStrided(in Intrinsic, rest, results []*ir.Value) error {
	m := in.Opaque()
	return want(kinds{i64}.match(slices.Concat(rest, results)) && (in.Code == CooperativeLoad) == (len(results) == 1) &&
		m.Run > 0 && in.Stride >= m.Run && in.Stride%m.Alignment() == 0, "moves one matrix, whose lines are aligned and apart")
}

func checkFill(in Intrinsic, args, results []*ir.Value) error {
	return want(kinds{in.Product.C}.match(args) && kinds{i64}.match(results), "makes a matrix of one element")
}

func hasCooperative(t *target.Target, in Intrinsic, _ *ir.Op) bool {
	return slices.Contains(t.Cooperative, in.Product)
}
