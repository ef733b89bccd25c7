package analysis

import "github.com/tilego/tilego/internal/ir"

// Aliases says which of a function's accesses may touch the same memory. It follows each pointer back to the parameters
// that it may come from, and takes those with different Hint.Alias groups to be apart.
type Aliases struct {
	origins []Groups // by value ID
	written Groups   // by the whole function
	loops   map[*ir.Op]Groups
}

// Groups is a set of alias groups. Groups whose numbers differ by 64 share a bit, which is safe.
type Groups uint64

const anywhere = ^Groups(0)

// Memory analyses f's pointers.
func Memory(f *ir.Func) *Aliases {
	f.MustBeWhole()
	a := &Aliases{origins: make([]Groups, f.NumValues()), loops: map[*ir.Op]Groups{}}
	for _, param := range f.Body.Params {
		a.origins[param.ID] = anywhere
		if param.Hint != nil && param.Hint.Alias != 0 {
			a.origins[param.ID] = 1 << (uint(param.Hint.Alias) % 64)
		}
	}
	for a.follow(f.Body) {
		continue // until the origins of what loops carry stop changing
	}
	a.written = a.noteWrites(f.Body).own
	return a
}

// follow passes origins on to the pointers of a block, and reports whether a loop's back edge brought new ones.
func (a *Aliases) follow(block *ir.Block) (changed bool) {
	for _, op := range block.Ops {
		switch op.Code {
		case ir.OpFor:
			body := op.Blocks[0]
			a.pass(op.Carried(), op.Init())
			changed = a.follow(body) || changed
			changed = a.pass(op.Carried(), body.Yields) || changed
			a.pass(op.Results, op.Carried())
		case ir.OpWhile:
			test, body := op.Blocks[0], op.Blocks[1]
			a.pass(test.Params, op.Args)
			changed = a.follow(test) || changed
			a.pass(body.Params, test.Yields[1:])
			a.pass(op.Results, test.Yields[1:])
			changed = a.follow(body) || changed
			changed = a.pass(test.Params, body.Yields) || changed
		case ir.OpIf:
			for _, branch := range op.Blocks {
				changed = a.follow(branch) || changed
				a.pass(op.Results, branch.Yields)
			}
		default:
			for _, result := range op.Results {
				if isAddress(result) {
					a.origins[result.ID] = a.originOfResult(op)
				}
			}
		}
	}
	return changed
}

func isAddress(v *ir.Value) bool { return v.Type.Elem == ir.Ptr || v.Type.Elem == ir.View }

func (a *Aliases) pass(to, from []*ir.Value) (changed bool) {
	for i, v := range to {
		if more := a.origins[from[i].ID] &^ a.origins[v.ID]; more != 0 && isAddress(v) {
			a.origins[v.ID], changed = a.origins[v.ID]|more, true
		}
	}
	return changed
}

func (a *Aliases) originOfResult(op *ir.Op) (origin Groups) {
	for _, arg := range op.Args {
		if isAddress(arg) {
			origin |= a.origins[arg.ID]
		}
	}
	if origin == 0 || len(op.Blocks) > 0 || op.Code == ir.OpAsm || op.Code == ir.OpIntrinsic {
		return anywhere
	}
	return origin
}

// Origin returns where a pointer or a view may point.
func (a *Aliases) Origin(v *ir.Value) Groups { return a.origins[v.ID] }

// Touched returns where op may read or write, not counting the ops in its blocks.
func (a *Aliases) Touched(op *ir.Op) Groups {
	switch {
	case op.Code.IsAccess() && op.Args[0].ID < len(a.origins):
		return a.origins[op.Args[0].ID]
	case op.Code.IsAccess(), (op.Code == ir.OpAsm || op.Code == ir.OpIntrinsic) && op.Effects() != 0:
		return anywhere
	}
	return 0
}

// IsLoad reports whether op only reads through pointers or a view.
func IsLoad(op *ir.Op) bool { return op.Code == ir.OpLoad || op.Code == ir.OpViewLoad }

// writes is what a block does to memory.
type writes struct {
	own          Groups
	synchronises bool // whether it may come to see what other programs wrote
}

func (a *Aliases) noteWrites(block *ir.Block) (w writes) {
	for _, op := range block.Ops {
		atomic, _ := op.Attr.(ir.Atomic)
		w.synchronises = w.synchronises || atomic.Order&ir.Acquire != 0 || op.Has(ir.Volatile) || op.Code == ir.OpBarrier && !op.Has(ir.Implied)
		if !IsLoad(op) {
			w.own |= a.Touched(op)
		}
		for _, inner := range op.Blocks {
			nested := a.noteWrites(inner)
			w.own, w.synchronises = w.own|nested.own, w.synchronises || nested.synchronises
			a.loops[op] |= nested.own
			if nested.synchronises {
				a.loops[op] = anywhere
			}
		}
	}
	return w
}

// MayOverlap reports whether the accesses x and y may touch the same memory.
func (a *Aliases) MayOverlap(x, y *ir.Op) bool { return a.Touched(x)&a.Touched(y) != 0 }

// ReadOnly reports whether no program of the launch writes what load reads.
func (a *Aliases) ReadOnly(load *ir.Op) bool {
	return !load.Has(ir.Volatile) && (load.Args[0].Type.Space == ir.Constant || a.Touched(load)&a.written == 0)
}

// MayWrite reports whether the function may write through a parameter, or through another of its alias group.
func (a *Aliases) MayWrite(param *ir.Value) bool { return a.origins[param.ID]&a.written != 0 }

// Stable reports whether nothing that happens in loop can change what load reads, so that it may be read iterations ahead.
func (a *Aliases) Stable(load, loop *ir.Op) bool {
	changed, known := a.loops[loop]
	return a.ReadOnly(load) || known && !load.Has(ir.Volatile) && a.Touched(load)&changed == 0
}
