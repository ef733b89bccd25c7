package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// A block takes turns at moving tiles and at computing on them, and the processor's own prefetchers work only during the
// first. So the steps that compute most prefetch the tiles that the others will move next, a few cache lines at a time.

// Bounds on prefetching, in bytes.
const (
	// LookaheadBytes is how far ahead a large load prefetches for itself if no step does, since the
	// processor's own prefetcher stops at the end of each page.
	LookaheadBytes = 3 << 10

	// PanelLookaheadBytes is the same for panels, of which a dot reads several at once.
	PanelLookaheadBytes = 1 << 10

	// A streaming load comes from memory, so it prefetches into the second cache, which can wait for more lines at once, and
	// from there into the first.
	StreamFarBytes  = 5 << 10
	StreamNearBytes = 1 << 10
)

// MaxIntoL1 returns the size above which a tile is prefetched into the second cache rather than the first.
func MaxIntoL1(isa *vec.ISA) int { return isa.Caches.First / 4 }

// Prefetch is a load or a store whose memory a step asks for ahead of time. Package emit leaves it out if the address
// turns out to be the same each time, and so cached, or to depend on data that is not there yet.
type Prefetch struct {
	Access *ir.Op
	Next   bool // the access comes before the step, so it is the next iteration's or program's memory that is wanted
}

func choosePrefetches(p *Plan) {
	p.Body.walk(func(b *Block) {
		assigned := assignPrefetches(p, b.Steps)
		for _, s := range b.Steps {
			switch s.Kind {
			case Nest:
				for _, op := range s.work.accesses {
					a := p.Access(op)
					isLong := bytesOf(op) > MaxIntoL1(p.ISA) || op.Has(ir.Streaming)
					a.Lookahead = op.Code == ir.OpLoad && a.Method == Contiguous && isLong && !assigned[op]
				}
			case Dot:
				s.NextStrip = stripLoads(p, s)
			}
		}
	})
}

// assignPrefetches deals the accesses of a block out to the steps that can best hide them, and returns those it has dealt.
func assignPrefetches(p *Plan, steps []*Step) map[*ir.Op]bool {
	assigned := map[*ir.Op]bool{}
	busiest, room := computeBound(steps), p.ISA.Caches.Second/4
	for i, s := range steps {
		for _, access := range s.work.accesses {
			size := bytesOf(access)
			if len(busiest) == 0 || size > room || size <= CacheLine || streamsPanels(s, access) {
				continue
			}
			by := busiest[len(assigned)%len(busiest)]
			if by == i && s.Kind == Nest {
				continue
			}
			room, assigned[access] = room-size, true
			if hasDenseRows(p, access) && (isMatrix(access) || steps[by].Kind == Dot) {
				steps[by].Prefetches = append(steps[by].Prefetches, Prefetch{access, i <= by})
			}
		}
	}
	return assigned
}

// streamsPanels reports whether an access is of panels that a dot reads in place, and has its own ways to prefetch.
func streamsPanels(s *Step, access *ir.Op) bool {
	_, ok := s.Ops[0].Attr.(matmul.Microkernel)
	return ok && s.Ops[0].Args[1].Def == access
}

// computeBound returns the indices of the steps that are dots. With none, it returns the nest with the most work of those
// that access no memory, or else of those that only store, unless that is too short to hide anything.
func computeBound(steps []*Step) (found []int) {
	for i, s := range steps {
		if s.Kind == Dot {
			found = append(found, i)
		}
	}
	workOf := func(s *Step) int { return s.work.ops * ir.ShapeOf(s.Sizes...).Size() }
	longest := 0
	for _, s := range steps {
		longest = max(longest, workOf(s))
	}
	for _, allowed := range [][]ir.Code{nil, {ir.OpStore}} {
		if len(found) > 0 {
			break
		}
		most := longest / 16
		for i, s := range steps {
			if s.Kind != Nest || slices.ContainsFunc(s.work.accesses, func(op *ir.Op) bool { return !slices.Contains(allowed, op.Code) }) {
				continue
			}
			if work := workOf(s); work > most {
				found, most = []int{i}, work
			}
		}
	}
	return found
}

// stripLoads returns the loads from which a dot's left operand comes row for row, but for those that it prefetches whole.
func stripLoads(p *Plan, dot *Step) (loads []*ir.Op) {
	if k := dot.Ops[0].Attr.(matmul.Microkernel); k.M <= k.Block.Rows {
		return nil
	}
	left := withoutReshapes(p, dot.Ops[0].Args[0])
	for _, load := range workloadOf(p, nil, left).accesses {
		whole := slices.ContainsFunc(dot.Prefetches, func(other Prefetch) bool { return other.Access == load })
		if load.Result().Type.Shape == left.Type.Shape && isMatrix(load) && hasDenseRows(p, load) && !whole {
			loads = append(loads, load)
		}
	}
	return loads
}

// hasDenseRows reports whether an access covers rows that have no gaps.
func hasDenseRows(p *Plan, access *ir.Op) bool {
	pointers := access.Args[0]
	return p.Facts.Slope(pointers, affine.AlongRows(pointers)).Is(pointers.Type.Pointee.Bytes())
}

// isMatrix reports whether an access has at most two axes. With more, only a dot has the time to work out where each row lies.
func isMatrix(access *ir.Op) bool { return affine.AlongRows(access.Args[0]).Axis <= 1 }

func bytesOf(access *ir.Op) int {
	t := access.Args[0].Type
	return t.Shape.Size() * t.Pointee.Bytes()
}
