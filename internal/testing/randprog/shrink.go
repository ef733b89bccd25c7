package randprog

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Shrink returns the smallest program that it can cut from the one with the given seed, and of which fails still holds.
func Shrink(seed uint64, fails func(*Program) bool) *Program {
	cuts, best := map[int]bool{}, cutProgram(seed, nil)
	if !fails(best.Program) {
		return Generate(seed)
	}
	for progress := true; progress; {
		progress = false
		for _, site := range slices.Backward(best.sites) {
			if !slices.Contains(best.sites, site) {
				continue
			}
			cuts[site] = true
			if smaller := cutProgram(seed, cuts); fails(smaller.Program) {
				best, progress = smaller, true
			} else {
				delete(cuts, site)
			}
		}
	}
	return best.Program
}

// cut is a program with the places where more can be cut from it, as numbers of the ops of the whole program.
type cut struct {
	*Program
	sites []int
}

// cutProgram replaces the ops with the given numbers by constants, and drops what is then unused.
func cutProgram(seed uint64, cuts map[int]bool) cut {
	p, numbers, count := Generate(seed), map[*ir.Op]int{}, 0
	ir.Rewrite(p.Func, func(r *ir.Rewriter, op *ir.Op) {
		count++
		if op.Code == ir.OpConst || slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return !p.pooled[v] }) {
			return
		}
		numbers[op] = count
		if cuts[count] {
			var constants []*ir.Value
			for _, result := range op.Results {
				constants = append(constants, r.Const(result.Type, wholeNumber(result.Type.Elem, 1)))
			}
			r.Replace(op, constants...)
		}
	})
	dropUnused(p.Func)
	p.dropUnusedParams()
	c := cut{Program: p}
	for op := range p.Func.All() {
		if number, ok := numbers[op]; ok {
			c.sites = append(c.sites, number)
		}
	}
	return c
}

// dropUnused does not call the optimiser, which may be what is at fault.
func dropUnused(f *ir.Func) {
	for dropped := true; dropped; {
		dropped = false
		uses := f.UseCounts()
		ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
			if op.Effects()&ir.Writes == 0 && !slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return uses[v.ID] > 0 }) {
				r.Replace(op, op.Results...)
				dropped = true
			}
		})
	}
}

func (p *Program) dropUnusedParams() {
	uses, body := p.Func.UseCounts(), p.Func.Body
	for i, param := range slices.Backward(body.Params) {
		if uses[param.ID] == 0 && len(body.Params) > 1 {
			body.Params, p.args = slices.Delete(body.Params, i, i+1), slices.Delete(p.args, i, i+1)
		}
	}
}
