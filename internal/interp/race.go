package interp

import (
	"slices"
	"unsafe"

	"github.com/tilego/tilego/internal/ir"
)

// races finds accesses of two programs to one element that nothing orders.
//
// A program's life is cut into spans at its releasing atomics. The spans form a graph: a release leaves the span that
// it ends at its address, and an acquire there comes after all that was left. An earlier access is ordered before the
// present one if its span can be reached backwards from the running program. Programs run one at a time, so the graph
// is searched only when two of them meet, and only as far back as the earlier access.
//
// An element remembers its last store, and the last two programs to load it or use it atomically. So every report is a
// race, but one can be missed behind two later accesses that are ordered.
type races struct {
	grain  uint64 // bytes an element of the shadow: the least that the kernel accesses
	shadow map[uint64]*[pageElements]history
	arena  arena // of the pages of the shadow, the spans and their links

	now      *span
	first    int     // the order of the running program's first span
	frontier []*span // spans known to come before now, whose own predecessors are not yet marked
	spans    int
}

const pageElements = 256

// span is a stretch of one program, or the meeting of two releases.
type span struct {
	order   int // spans come after their predecessors in this order
	program [3]int
	after   *link
	seenBy  int // the first span of the last program known to come after this one
}

// link is a list of spans.
type link struct {
	span *span
	next *link
}

type touch struct {
	op   *ir.Op
	span *span
}

type history struct {
	store          touch
	loads, atomics [2]touch
	released       *span // what releases at the element have left
}

func newRaces(f *ir.Func, alloc func(int64) ([]byte, error)) *races {
	r := &races{grain: 8, shadow: map[uint64]*[pageElements]history{}, arena: arena{alloc: alloc}}
	for op := range f.All() {
		if op.Code.IsAccess() {
			r.grain = min(r.grain, uint64(op.Args[0].Type.Pointee.Bytes()))
		}
	}
	return r
}

// reserve makes room for the start of a program or for one access, which may lie in two pages.
func (r *races) reserve() error {
	const most = 2*pageElements*unsafe.Sizeof(history{}) + 2*unsafe.Sizeof(span{}) + 4*unsafe.Sizeof(link{})
	return r.arena.reserve(int(most), "its search for races, which Options.AllowRaces turns off")
}

func (r *races) newSpan(program [3]int, after ...*span) *span {
	r.spans++
	s := &carve[span](&r.arena, 1)[0]
	s.order, s.program = r.spans, program
	for _, predecessor := range after {
		if predecessor != nil {
			r.addPredecessor(s, predecessor)
		}
	}
	return s
}

func (r *races) addPredecessor(s, predecessor *span) {
	l := &carve[link](&r.arena, 1)[0]
	l.span, l.next, s.after = predecessor, s.after, l
}

func (r *races) begin(program [3]int) {
	r.now = r.newSpan(program)
	r.first, r.frontier = r.now.order, r.frontier[:0]
}

// touch records an access, and returns an earlier one that races with it.
func (r *races) touch(op *ir.Op, address uint64) (earlier touch, found bool) {
	if op.Has(ir.Volatile) {
		return touch{}, false // its author expects others to write
	}
	atomic, _ := op.Attr.(ir.Atomic)
	h := r.historyOf(address / r.grain)
	left := h.released
	if atomic.Order&ir.Acquire != 0 && left != nil && r.mark(left) {
		r.addPredecessor(r.now, left)
		r.frontier = append(r.frontier, left)
	}
	for i := range uint64(op.Args[0].Type.Pointee.Bytes()) / r.grain {
		earlier, found = r.record(op, r.historyOf(address/r.grain+i))
		if found {
			return earlier, true
		}
	}
	if atomic.Order&ir.Release != 0 {
		h.released = r.newSpan(r.now.program, r.now, left)
		r.now = r.newSpan(r.now.program, r.now)
	}
	return touch{}, false
}

func (r *races) historyOf(element uint64) *history {
	page := r.shadow[element/pageElements]
	if page == nil {
		page = &carve[[pageElements]history](&r.arena, 1)[0]
		r.shadow[element/pageElements] = page
	}
	return &page[element%pageElements]
}

func (r *races) record(op *ir.Op, h *history) (earlier touch, found bool) {
	before, present := *h, touch{op, r.now}
	switch op.Effects() {
	case ir.Reads:
		before.loads = [2]touch{}
		r.remember(&h.loads, present)
	case ir.Writes:
		*h = history{store: present, released: h.released}
	default:
		before.atomics = [2]touch{}
		r.remember(&h.atomics, present)
	}
	for _, t := range [...]touch{before.store, before.loads[0], before.loads[1], before.atomics[0], before.atomics[1]} {
		if t.op != nil && !r.comesAfter(t.span) {
			return t, true
		}
	}
	return touch{}, false
}

func (r *races) remember(last *[2]touch, present touch) {
	if last[0].op != nil && last[0].span.order < r.first {
		last[1] = last[0]
	}
	last[0] = present
}

// mark notes that the running program comes after s, and reports whether that is news.
func (r *races) mark(s *span) bool {
	news := s.seenBy != r.first
	s.seenBy = r.first
	return news
}

func (r *races) comesAfter(target *span) bool {
	if target.order >= r.first || target.seenBy == r.first {
		return true
	}
	pending := slices.Clone(r.frontier)
	r.frontier = r.frontier[:0]
	for len(pending) > 0 {
		s := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if s.order <= target.order {
			r.frontier = append(r.frontier, s)
			continue
		}
		for l := s.after; l != nil; l = l.next {
			if r.mark(l.span) {
				pending = append(pending, l.span)
			}
		}
	}
	return target.seenBy == r.first
}

func (m *machine) race(op *ir.Op, earlier touch, address uint64) error {
	buffer, offset := m.buffers.Nearest(address)
	return m.errorf(op, "race on element %d of %s: nothing orders this %s after another program's %s",
		offset/int64(op.Args[0].Type.Pointee.Bytes()), buffer.Name, accessName(op), accessName(earlier.op)).
		Note(earlier.op.Pos, "the %s of %s", accessName(earlier.op), programName(earlier.span.program))
}
