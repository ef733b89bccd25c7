package compile

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/safety/provenance"
)

// Access is what a kernel may do to some memory.
type Access struct{ Reads, Writes bool }

// Accesses is what a kernel may do to memory.
type Accesses struct {
	// By the parameter's number in the source.
	Params []Access
	Stored []float64 // the most elements that one program stores at places which no loaded number chooses

	Indirect Access // through addresses that come from no argument
}

func accessesOf(f *ir.Func, from []Origin, params int) Accesses {
	all := Accesses{Params: make([]Access, params), Stored: make([]float64, params)}
	origins, loaded := provenance.Find(f), make([]bool, f.NumValues())
	anyLoaded := func(values ...*ir.Value) bool {
		return slices.ContainsFunc(values, func(v *ir.Value) bool { return loaded[v.ID] })
	}
	var visit func(block *ir.Block, times float64)
	visit = func(block *ir.Block, times float64) {
		for _, op := range block.Ops {
			for _, v := range op.Results {
				loaded[v.ID] = op.Code.IsAccess() || anyLoaded(op.Args...)
			}
			for _, inner := range op.Blocks {
				if op.IsLoop() {
					visit(inner, math.Inf(1))
				} else {
					visit(inner, times)
				}
			}
			if op.Code == ir.OpAsm && op.Effects() != 0 {
				all.Indirect = Access{Reads: true, Writes: true}
			}
			if !op.Code.IsAccess() {
				continue
			}
			stores := op.Code == ir.OpStore || op.Code == ir.OpViewStore
			regular := stores && !anyLoaded(op.Args[0]) && (op.Code == ir.OpStore || !anyLoaded(op.ViewAccess().Offsets...))
			for _, param := range origins.Of(op.Args[0]) {
				access := &all.Indirect
				if param != nil {
					i := from[slices.Index(f.Body.Params, param)].Param
					access = &all.Params[i]
					if regular {
						all.Stored[i] += times * float64(op.Args[1].Type.Shape.Size())
					}
				}
				access.Reads, access.Writes = access.Reads || !stores, access.Writes || !op.IsLoad()
			}
		}
	}
	visit(f.Body, 1)

	for i := range all.Params { // an address that went through an integer may be an argument's
		all.Params[i].Writes = all.Params[i].Writes || all.Indirect.Writes
	}
	return all
}
