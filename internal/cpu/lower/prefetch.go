package lower

import (
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// A block takes turns at moving tiles and at computing on them, and the processor's own prefetchers work only during
// the first. So the steps that compute most ask for the tiles that the others will move next, a few lines in each trip.

// Bounds on what is fetched ahead, in bytes: for the first cache, in all, and in one trip of a loop.
const (
	maxNear    = 8 << 10
	maxAhead   = 128 << 10
	maxPerTrip = 16 * cacheLine
)

// errand is an access whose memory a step fetches ahead.
type errand struct {
	access   *ir.Op
	nextTime bool // the access comes before the step, so it is the next trip's or program's that is wanted
}

// shareErrands has the accesses of a block fetched ahead by the steps that can best afford it.
func (l *lowering) shareErrands(seq *sequence) {
	workloads := make([]workload, len(seq.steps))
	for i, s := range seq.steps {
		if len(s.blocks) == 0 {
			workloads[i] = l.workloadOf(s.ops)
		}
	}
	hosts, room, turn := hostsOf(seq.steps, workloads), maxAhead, 0
	for i, w := range workloads {
		for _, access := range w.accesses {
			t := access.Args[0].Type
			size := t.Shape.Size() * t.Pointee.Bytes()
			if len(hosts) == 0 || size > room || size <= cacheLine {
				continue
			}
			if host := hosts[turn%len(hosts)]; host != i || seq.steps[i].sizes == nil {
				seq.steps[host].errands = append(seq.steps[host].errands, errand{access, i <= host})
				room, turn, l.fetched[access] = room-size, turn+1, true
			}
		}
	}
}

// hostsOf returns the steps that are dots. With none, it returns the nest with the most work of those that access no
// memory, or else of those that only store.
func hostsOf(steps []*step, workloads []workload) (hosts []int) {
	for i, s := range steps {
		if s.ops[0].Code == ir.OpDot {
			hosts = append(hosts, i)
		}
	}
	for _, allowed := range [][]ir.Code{nil, {ir.OpStore}} {
		if len(hosts) > 0 {
			break
		}
		most := 0
		for i, s := range steps {
			busy := slices.ContainsFunc(workloads[i].accesses, func(op *ir.Op) bool { return !slices.Contains(allowed, op.Code) })
			if work := workloads[i].ops * s.elements(); s.sizes != nil && !busy && work > most {
				hosts, most = []int{i}, work
			}
		}
	}
	return hosts
}

func (s *step) elements() int {
	n := 1
	for _, size := range s.sizes {
		n *= size
	}
	return n
}

func (s *step) fetches(access *ir.Op) bool {
	return slices.ContainsFunc(s.errands, func(e errand) bool { return e.access == access })
}

// regionsAhead returns the memory that a step's errands name, but for what stays the same each time and so is cached.
func (l *lowering) regionsAhead(s *step) (regions []region) {
	if len(s.errands) == 0 {
		return nil
	}
	present, future := l.present(), l.future()
	for _, e := range s.errands {
		r, ok := present.regionOf(e.access.Args[0], coord{})
		next, okNext := future.regionOf(e.access.Args[0], coord{})
		if !ok || !okNext || r.start == next.start {
			continue
		}
		if e.nextTime {
			r = next
		}
		if l.streamable[e.access] {
			// Reading those lines would undo what streaming saves, so the prefetches go to memory that is cached anyway.
			streams := l.streamsFrom(e.access, r.start)
			r.start, r.pitch = l.Select(streams, l.scratch, r.start), l.Select(streams, l.long(0), r.pitch)
		}
		regions = append(regions, r)
	}
	return regions
}

// fetch asks for the part of a region that falls to one of a number of trips.
func (l *lowering) fetch(r region, trip *ir.Value, trips int) {
	perRow := max(trips/r.rows, 1)
	share := (r.bytes + perRow - 1) / perRow
	if perRow*r.rows < trips {
		trip = l.with(ir.OpUMin, trip, perRow*r.rows-1)
	}
	at := l.add(r.start, l.with(ir.OpMul, trip, share))
	if r.rows > 1 {
		at = l.add(at, l.Arith(ir.OpMul, l.quotient(trip, perRow), l.with(ir.OpSub, r.pitch, perRow*share)))
	}
	for offset := 0; offset < min(share, maxPerTrip); offset += cacheLine {
		l.Prefetch(vec.Address{Base: at, Disp: offset}, r.size() > maxNear)
	}
}

// quotient divides a count of trips by a constant. It may be one too great for counts in the millions.
func (l *lowering) quotient(n *ir.Value, by int) *ir.Value {
	if bits.OnesCount(uint(by)) == 1 {
		return l.with(ir.OpUDiv, n, by)
	}
	return l.with(ir.OpLShr, l.Arith(ir.OpMul, n, l.Int(n.Type, 1<<32/int64(by)+1)), 32)
}

// fetchInNest fetches a stretch's share of some regions, if it is a whole trip of count vectors.
func (l *lowering) fetchInNest(regions []region, s *step, at *index, count int) {
	last, length := len(s.sizes)-1, count*l.ISA.Lanes
	if len(regions) == 0 || at.along.count != count {
		return
	}
	perLine := max(s.sizes[last]/length, 1)
	trip, trips := coord{v: l.quotient(l.number(at.along.absolute), length)}, perLine
	for axis, size := range slices.Backward(s.sizes[:last]) {
		trip, trips = l.advance(trip, at.coords[axis], trips), trips*size
	}
	for _, r := range regions {
		l.fetch(r, l.number(trip), trips)
	}
}

// A processor's own prefetcher stops at the end of each page. So a large load that no step has fetched ahead asks, as it
// goes, for what lies this far on.
const onward = 3 << 10

// fetchOnward does that for one vector of a stretch, which is loaded from first.
func (l *lowering) fetchOnward(load *ir.Op, s *stretch, u int, first vec.Address) {
	t := load.Result().Type
	large := t.Shape.Size()*t.Elem.Bytes() > maxNear
	if large && s.run != nil && l.step.sizes != nil && !l.fetched[load] && u*s.lanes*t.Elem.Bytes()%cacheLine == 0 {
		l.Prefetch(first.Plus(onward), false)
	}
}
