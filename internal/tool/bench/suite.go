package bench

import (
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

var (
	f32  = front.Elem{Kind: ir.F32}
	f16  = front.Elem{Kind: ir.F16}
	bf16 = front.Elem{Kind: ir.BF16}
	i8   = front.Elem{Kind: ir.I8}
	u8   = front.Elem{Kind: ir.I8, Unsigned: true}
	i32  = front.Elem{Kind: ir.I32}
	fp8  = front.Elem{Kind: ir.F8E4M3}
)

// Workload is a problem of fixed size with the ways of launching it that are tried.
type Workload struct {
	Name string
	problem

	// Each line gives all combinations of its values. Beside warps and stages, the names are the problem's settings.
	candidates []string
}
