package plan

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// RowLoop is the innermost loops of a step, which go along one row of a tile.
type RowLoop struct {
	Form   LoopForm
	Size   int // in elements
	Unroll int // vectors in an iteration of the main loop

	Straight bool // the iterations of a plain loop are written out
}

// LoopForm says how a row is divided between two kinds of loop. The main loop is unrolled, and goes only as far as masks
// hold and addresses follow their slopes, so it tests neither. The general loop goes a vector at a time, and tests both.
type LoopForm uint8

// The forms of a row's loops.
const (
	Plain    LoopForm = iota // no access has a mask or a guarded slope, so the main loop does it all
	General                  // the row is shorter than a vector
	Split                    // the main loop as far as it goes, and the general loop for the rest
	Periodic                 // the main loop for each run of a periodic slope, and one general vector where a run ends
)

func (l RowLoop) String() string {
	if l.Form == General {
		return "general loop"
	}
	return fmt.Sprintf("%s loop ×%d", [...]string{Plain: "plain", Split: "split", Periodic: "periodic"}[l.Form], l.Unroll)
}

// chooseLoops sums up the work of each step, and gives each nest its loops.
func chooseLoops(p *Plan) {
	p.Body.walk(func(b *Block) {
		for _, s := range b.Steps {
			if s.Kind != Control {
				s.work = workloadOf(p, s.Ops)
			}
			switch op := s.Ops[0]; {
			case s.Kind == Nest:
				s.work.live = mostLive(p, s)
				s.Loop = s.work.rowLoop(s.Sizes[len(s.Sizes)-1], p.ISA)
			case s.Kind == Atomic:
				s.Updates = updatesOf(p, op)
			case s.Kind == Histogram && !affine.IsSingle(op.Args[0]):
				s.Loop = s.work.rowLoop(affine.Squeeze(op.Args[0].Type.Shape)[affine.AlongRows(op.Args[0]).Axis], p.ISA)
			}
		}
	})
}

// rowLoopOf returns the loops that compute or read a row of v, which has more than one element.
func rowLoopOf(p *Plan, v *ir.Value) RowLoop {
	sizes := affine.Squeeze(v.Type.Shape)
	return workloadOf(p, nil, v).rowLoop(sizes[len(sizes)-1], p.ISA)
}

// workload is what the choice of a row's loops depends on.
type workload struct {
	ops        int  // for each vector, not counting index arithmetic
	arithmetic int  // how many of those are elementwise
	masks      int  // and how many give a mask
	live       int  // the most results of a nest's ops that wait for a later one
	wide       bool // some vectors take two registers
	guarded    bool // some access has a mask or a guarded slope
	periodic   bool // some access has a periodic slope
	accesses   []*ir.Op
	quads      []*ir.Op
}

// expOps is about how many ops an exponential takes, which is the only library function left.
const expOps = 13

// workloadOf looks at the ops that a step computes, and at the inline values that it uses.
func workloadOf(p *Plan, ops []*ir.Op, values ...*ir.Value) (w workload) {
	seen := map[*ir.Value]bool{}
	var visit func(op *ir.Op)
	visitInline := func(values []*ir.Value) {
		for _, v := range values {
			if p.isInline(v) && !seen[v] {
				seen[v] = true
				visit(v.Def)
			}
		}
	}
	visit = func(op *ir.Op) {
		if len(op.Results) == 0 || !p.Facts.IsCheap(op.Result()) {
			w.ops++
			if op.Code.IsElementwise() {
				w.arithmetic++
			}
			if len(op.Results) > 0 && op.Result().Type.Elem == ir.I1 {
				w.masks++
			}
			w.wide = w.wide || slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return v.Type.Elem.Bits() == 64 })
		}
		if op.Code == ir.OpMath {
			w.ops += expOps
		}
		if matmul.IsQuads(op) {
			w.quads = append(w.quads, op)
		}
		for _, block := range op.Blocks {
			w.ops += len(block.Ops)
		}
		if op.Code == ir.OpLoad || op.Code == ir.OpStore {
			w.accesses = append(w.accesses, op)
			w.guarded = w.guarded || !op.Mask().IsTrue() || p.Facts.IsGuarded(op.Args[0])
			w.periodic = w.periodic || p.Facts.Slope(op.Args[0], affine.AlongRows(op.Args[0])).Periodic
		}
		visitInline(op.Args)
	}
	for _, op := range ops {
		visit(op)
	}
	visitInline(values)
	return w
}

// mostLive returns how many results of a nest's ops are held at once. Those that other steps want are written last.
func mostLive(p *Plan, s *Step) (most int) {
	live := map[*ir.Value]bool{}
	for _, op := range s.Ops {
		for _, v := range op.Results {
			if p.Of(v).stored {
				live[v] = true
			}
		}
	}
	for _, op := range slices.Backward(s.Ops) {
		for _, v := range op.Results {
			delete(live, v)
		}
		r := reader{plan: p, seen: map[read]bool{}}
		r.args(op, true)
		for _, used := range r.reads {
			if !affine.IsSingle(used.v) && used.aligned {
				live[used.v] = true
			}
		}
		most = max(most, len(live))
	}
	return most
}

// unroll returns how many vectors an iteration of the main loop handles: enough to hide latency, and few enough to stay
// in registers and to compile quickly.
func (w workload) unroll(size int, isa *vec.ISA) int {
	const light, heavy, manyMasks, manyRows, chain = 12, 120, 8, 24, 8
	count := 4
	switch {
	case len(w.quads) >= max(chain, w.arithmetic): // which takes one register for each vector, and loads its scalars once for all
		count = isa.Registers / 2
	case w.ops > heavy || w.masks > manyMasks:
		count = 1
	case w.wide || w.periodic || w.ops > light && isa.Registers < 32:
		count = 2
	}
	if w.live > isa.Registers/4 { // more copies of them would spill
		least := 1
		if len(w.accesses) > manyRows { // which push each other out of the cache before the rest of a line is read
			least = CacheLine / isa.Bytes()
		}
		count = min(count, max(isa.Registers/w.live, least))
	}
	whole := size / isa.Lanes
	for count > 1 && whole%count != 0 && whole < 4*count {
		count--
	}
	return count
}

func (w workload) rowLoop(size int, isa *vec.ISA) RowLoop {
	loop := RowLoop{Form: Split, Size: size, Unroll: w.unroll(size, isa)}
	switch {
	case !w.guarded:
		loop.Form = Plain
	case size < isa.Lanes:
		loop.Form = General
	case w.periodic:
		loop.Form = Periodic
	}
	return loop
}
