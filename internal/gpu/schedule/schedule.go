// Package schedule decides how a kernel's loops hide the time that their loads take, and changes no IR. In the loop of a
// matrix product on sm_80 that loads two tiles of f16[64, 64], it has all threads copy both two iterations early, by
// cp.async, into a ring of three slots of 16 KiB.
//
// It takes two steps, because the second needs the rewrites that the first asks of package pipeline:
//
//   - [Strategy] says whether producer warps load for the others, and which loops are rotated;
//   - [Schedule] says which loads run ahead, through which rings, and which dots run on into the next iteration.
//
// Whether an instruction suits a load or a dot at all is a question for package plan. Records are keyed by the ops of the
// function that was scheduled, so they hold until a pass copies those ops.
package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/occupancy"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// Schedule says which loads run ahead, and how.
type Schedule struct {
	Loads map[*ir.Op]*Load // those that feed dots, and the others of loops that have been tried
	Loops map[*ir.Op]*Loop // those in which some of them run ahead
	Rings []*Ring
	Notes []diag.Note

	RingBytes int // the most that the rings take at once
	Scratch   int // the shared memory that is left for one conversion
	Share     int // if not 0, the most that the kernel should take, for a core to hold as many programs as planned
	Frugal    bool

	// With warp specialisation only.
	Producer  *Producer
	Spans     map[*ir.Block][]Span // in the order of their rings
	Unknown   map[*ir.Value]bool   // what the producer cannot work out, and does not need
	Overflows bool                 // the shallowest rings do not fit, so the kernel must be planned again with no producer
}

// Load is the record of a load that may run ahead.
type Load struct {
	plan.Decision
	Ring *Ring // or nil
	Tile int   // its place among the ring's tiles
}

// Loop is the record of a pipelined loop.
type Loop struct {
	// The loads that all threads start early. Those of a producer are not listed.
	Held    []*ir.Op // into registers, an iteration ahead
	Copied  []*ir.Op // into Ring, in the order of its tiles
	Ring    *Ring
	Shallow plan.Reason // why Ring has no more slots

	AllAtOnce    bool   // Ring has a slot for every iteration, so all copies start before the loop
	RefillBefore *ir.Op // the op of the body before which the copies start, or nil for its first

	Chained   *ir.Op      // the wait for a dot that may run on into the next iteration, or nil
	Unchained plan.Reason // why the loop's one asynchronous dot may not
}

// Ring is a queue in shared memory. Each slot has room for one of each of its tiles.
type Ring struct {
	Tiles            []RingTile
	Slots, SlotBytes int
	TMA              bool
}

// RingTile is the place of a tile in each slot of a ring.
type RingTile struct {
	Type      ir.Type
	Offset    int
	Axis      int  // the contiguous one
	Multicast bool // each core of a cluster copies a part of it to all
}

// Bytes returns the room that r takes.
func (r *Ring) Bytes() int { return r.Slots * r.SlotBytes }

// ringOf returns a ring of one slot, which all threads fill.
func ringOf(k *kernel, loads []*ir.Op) *Ring { return (&Ring{Slots: 1}).holding(k, loads) }

// holding gives each load a place in the slots of r, and returns r.
func (r *Ring) holding(k *kernel, loads []*ir.Op) *Ring {
	align := 1
	for _, load := range loads {
		t, axis := load.Result().Type, max(plan.ContiguousAxis(k.Kernel, load), 0)
		own := async.Alignment(load.Result(), axis, r.TMA)
		if !t.IsTile() {
			t.Shape = ir.ShapeOf(1)
		}
		offset := layout.RoundUp(r.SlotBytes, own)
		r.Tiles = append(r.Tiles, RingTile{Type: t, Offset: offset, Axis: axis})
		r.SlotBytes, align = offset+layout.Bytes(load.Result()), max(align, own)
	}
	r.SlotBytes = layout.RoundUp(r.SlotBytes, align)
	return r
}

// kernel is an analysed function, with an estimate that few kernels need.
type kernel struct {
	*plan.Kernel
	registers func() int // of each thread
}

func analyze(f *ir.Func, c plan.Config) *kernel {
	return &kernel{plan.Analyze(f, c), sync.OnceValue(func() int { return occupancy.Registers(f, c.Threads()) })}
}

// Loops schedules the loads and loops of f, which has had the rewrites that the strategy asks for.
func Loops(f *ir.Func, c plan.Config, strategy *Strategy) *Schedule {
	s := &Schedule{Loads: map[*ir.Op]*Load{}, Loops: map[*ir.Op]*Loop{}, Frugal: strategy.budget.Frugal}
	if feeds := plan.Feeders(f); len(feeds) > 0 || AnyLoadsAhead(f, c.Target) {
		for load := range feeds {
			s.Loads[load] = &Load{Decision: plan.Decision{Way: plan.Registers}}
		}
		k := analyze(f, c)
		if strategy.Specialized {
			scheduleProducer(k, s, feeds, strategy.budget.Rings)
		} else {
			schedulePrefetches(k, s, feeds, strategy)
		}
		s.Notes = scheduleNotes(k, s, feeds)
	}
	if !s.Overflows {
		s.Scratch = strategy.budget.scratchBeside(c.Target, s.RingBytes)
	}
	if s.Producer != nil {
		s.Scratch = min(s.Scratch, scratchForTwo(f, c, s))
	}
	return s
}

func scheduleNotes(k *kernel, s *Schedule, feeds map[*ir.Op]*ir.Op) (n plan.Notes) {
	for op := range k.Func.All() {
		if feeds[op] != nil {
			n = append(n, s.Loads[op].Notes(op)...)
		}
		loop := s.Loops[op]
		if loop == nil {
			continue
		}
		n.Add(op, "each iteration waits for its wgmma to end", loop.Unchained)
		for inner := range BodyOf(op).All() {
			if load := s.Loads[inner]; feeds[inner] != nil && load.Ring != nil && op.IsInnermostLoop() && load.Ring.Slots < k.Stages && !loop.AllAtOnce {
				why := cmp.Or(loop.Shallow, plan.Because("each takes %d bytes of shared memory", load.Ring.SlotBytes))
				n.Add(op, fmt.Sprintf("%d stages instead of %d", load.Ring.Slots, k.Stages), why)
			}
		}
	}
	return n
}

// chain lets a loop's only dot run on into the next iteration, if it does nothing but add to what the loop carries,
// and reads both operands straight from rings.
func chain(k *kernel, s *Schedule, loop *ir.Op) (wait *ir.Op, refused plan.Reason) {
	var dots []*ir.Op
	for op := range loop.Body().All() {
		if op.Code == ir.OpDot {
			dots = append(dots, op)
		}
	}
	if len(dots) != 1 || !loop.IsInnermostLoop() || !plan.IsAsyncDot(k.Config, dots[0]) {
		return nil, ""
	}
	dot := dots[0]
	place := slices.IndexFunc(loop.Next(), func(v *ir.Value) bool { return async.Is(v.Def, async.DotWait) && v.Def.Args[0].Def == dot })
	if place < 0 || dot.Args[2] != loop.Carried()[place] || k.Uses[dot.Args[2].ID] != 1 || k.Uses[loop.Next()[place].ID] != 1 {
		return nil, "the loop does more with the dot's sum than add to it"
	}
	for side, v := range dot.Args[:2] {
		source := layout.Untransposed(v).Def
		load := s.Loads[source]
		if load == nil || load.Ring == nil || plan.PaddingRefusal(source) != "" || !slices.Contains(loop.Body().Ops, source) {
			return nil, plan.Because("the dot's %s operand is not a tile that the loop loads ahead and leaves as it is", sides[side])
		}
		if !plan.Transposes(k.Config, dot) && layout.TransposedAxis(v, load.Ring.Tiles[load.Tile].Axis) != 1-side {
			return nil, plan.Because("the dot's %s operand of %v is not contiguous along the axis that is summed", sides[side], v.Type.Elem)
		}
	}
	return loop.Next()[place].Def, ""
}

var sides = [2]string{"left", "right"}
