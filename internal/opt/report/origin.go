package report

import "github.com/tilego/tilego/internal/ir"

// origins gives for each pointer the one parameter that it derives from, or nil if there is no such one.
type origins map[*ir.Value]*ir.Value

// findOrigins floods the parameters along the flow of pointers. A value changes at most twice: to a parameter, then to nil.
func findOrigins(f *ir.Func) origins {
	next := pointerFlow(f)
	found := origins{}
	var reach func(v, origin *ir.Value)
	reach = func(v, origin *ir.Value) {
		if known, seen := found[v]; seen {
			if known == origin || known == nil {
				return
			}
			origin = nil
		}
		found[v] = origin
		for _, to := range next[v] {
			reach(to, origin)
		}
	}
	for _, param := range f.Body.Params {
		reach(param, param)
	}
	for _, foreign := range next[nil] {
		reach(foreign, nil)
	}
	return found
}

// pointerFlow lists the pointers that each pointer is passed on to, and under nil those that are made from no pointer.
func pointerFlow(f *ir.Func) map[*ir.Value][]*ir.Value {
	next := map[*ir.Value][]*ir.Value{}
	pass := func(from, to []*ir.Value) {
		for i, v := range to {
			if v.Type.Elem == ir.Ptr {
				next[from[i]] = append(next[from[i]], v)
			}
		}
	}
	for op := range f.All() {
		switch op.Code {
		case ir.OpFor:
			body := op.Blocks[0]
			pass(op.Init(), body.Params[1:])
			pass(body.Yields, body.Params[1:])
			pass(body.Params[1:], op.Results)
		case ir.OpWhile:
			test, body := op.Blocks[0], op.Blocks[1]
			pass(op.Args, test.Params)
			pass(body.Yields, test.Params)
			pass(test.Yields[1:], body.Params)
			pass(test.Yields[1:], op.Results)
		case ir.OpIf:
			pass(op.Blocks[0].Yields, op.Results)
			pass(op.Blocks[1].Yields, op.Results)
		case ir.OpAddPtr, ir.OpBroadcast, ir.OpReshape, ir.OpPermute, ir.OpSlice, ir.OpGather:
			pass(op.Args, op.Results)
		case ir.OpSelect:
			pass(op.Args[1:], op.Results)
			pass(op.Args[2:], op.Results)
		case ir.OpConcat:
			for i := range op.Args {
				pass(op.Args[i:], op.Results)
			}
		default:
			if op.Code == ir.OpBitcast && op.Args[0].Type.Elem == ir.Ptr {
				pass(op.Args, op.Results)
			} else {
				pass(make([]*ir.Value, len(op.Results)), op.Results)
			}
		}
	}
	return next
}
