// Package provenance says which parameters each pointer of a kernel may derive from: its origins.
//
// After p = select c, a+1, b the origins of p are a and b. Only the running program knows which, so [Origins.AddTags]
// can make it carry the answer beside p. [Origins.AddIndices] does the same for the distance from that origin.
package provenance

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Origins gives the parameters that each pointer may derive from. Among them, nil stands for an integer.
type Origins map[*ir.Value][]*ir.Value

// Only returns the parameter that p always derives from, or nil.
func (o Origins) Only(p *ir.Value) *ir.Value {
	if len(o[p]) != 1 {
		return nil
	}
	return o[p][0]
}

// Of returns the origins of a pointer or a view.
func (o Origins) Of(address *ir.Value) []*ir.Value {
	if address.Is(ir.OpView) {
		address = address.Def.Args[0]
	}
	return o[address]
}

// Find floods the parameters along the flow of pointers.
func Find(f *ir.Func) Origins {
	next, found := map[*ir.Value][]*ir.Value{}, Origins{}
	for op := range f.All() {
		flow(op, func(from, to *ir.Value) { next[from] = append(next[from], to) })
	}
	var reach func(v, origin *ir.Value)
	reach = func(v, origin *ir.Value) {
		if slices.Contains(found[v], origin) {
			return
		}
		found[v] = append(found[v], origin)
		for _, to := range next[v] {
			reach(to, origin)
		}
	}
	for _, param := range f.Body.Params {
		if param.Type.Elem == ir.Ptr {
			reach(param, param)
		}
	}
	for _, foreign := range next[nil] {
		reach(foreign, nil)
	}
	return found
}

// flow visits the pointers that op defines, each with the pointers that it may come from, or with nil if there are none.
func flow(op *ir.Op, visit func(from, to *ir.Value)) {
	Passed(op, func(from, to *ir.Value) {
		if to.Type.Elem == ir.Ptr {
			visit(from, to)
		}
	})
	if len(op.Blocks) > 0 {
		return
	}
	for _, result := range op.Results {
		if result.Type.Elem != ir.Ptr {
			continue
		}
		if bits, known := result.Const(); known && bits == 0 {
			continue // null is inside nothing
		}
		if !passesPointers(op) {
			visit(nil, result)
			continue
		}
		for _, arg := range op.Args {
			if arg.Type.Elem == ir.Ptr {
				visit(arg, result)
			}
		}
	}
}

func passesPointers(op *ir.Op) bool {
	switch op.Code {
	case ir.OpAddPtr, ir.OpBroadcast, ir.OpReshape, ir.OpPermute, ir.OpSlice, ir.OpGather, ir.OpSelect, ir.OpConcat:
		return true
	}
	return op.Code == ir.OpBitcast && op.Args[0].Type.Elem == ir.Ptr
}
