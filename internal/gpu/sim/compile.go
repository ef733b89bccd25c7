package sim

import (
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// step does one op for a warp. It may compute in lanes that are not active, since no active lane sees their results.
type step func(*warp)

// slot is a register of each lane. An element is held as in package scalar.
type slot int32

// The slots of the constants 0 and 1.
const (
	never slot = iota
	always
)

// code is a compiled kernel.
type code struct {
	kernel *thread.Kernel
	target *target.Target

	steps     []step
	ops       []*ir.Op // of each step
	slots     int
	constants map[uint64]slot

	granule      int  // log₂ of the narrowest access to shared memory
	communicates bool // whether programs may wait for each other
}

// compiler reuses the slots of dead values, which keeps a warp's registers in the cache.
type compiler struct {
	*code
	op      *ir.Op
	err     error
	slotOf  []slot   // by value ID
	lastUse []*ir.Op // by value ID: the last op of its own block that needs it, or nil if the block's end does
	free    []slot
	flying  []bool // by value ID: it may be the result of a product that has not finished
	layouts map[target.Product]*productLayout
}

func compile(k *thread.Kernel, t *target.Target) (*code, error) {
	f := k.Func
	c := &compiler{
		code:   &code{kernel: k, target: t, slots: 2, constants: map[uint64]slot{0: never, 1: always}, granule: 4},
		slotOf: make([]slot, f.NumValues()), lastUse: lastUses(f), flying: inFlight(f),
		layouts: map[target.Product]*productLayout{}, op: &ir.Op{Code: ir.OpExit},
	}
	params := c.define(f.Body.Params)
	c.emit(func(w *warp) {
		for i, s := range params {
			fill(w.at(s), w.cluster.args[i])
		}
	})
	c.block(f.Body)
	c.emit(finish)
	return c.code, c.err
}

// lastUses finds, for each value, the last op in the value's own block that uses it or holds a use of it.
// That is nil for one that its block yields.
func lastUses(f *ir.Func) []*ir.Op {
	last, depth := make([]*ir.Op, f.NumValues()), make([]int, f.NumValues())
	var path []*ir.Op
	use := func(values []*ir.Value) {
		for _, v := range values {
			last[v.ID] = path[depth[v.ID]]
		}
	}
	var walk func(*ir.Block)
	walk = func(b *ir.Block) {
		level := len(path)
		path = append(path, nil)
		for _, v := range b.Params {
			depth[v.ID] = level
		}
		for _, op := range b.Ops {
			path[level] = op
			use(op.Args)
			for _, inner := range op.Blocks {
				walk(inner)
			}
			for _, v := range op.Results {
				depth[v.ID], last[v.ID] = level, op
			}
		}
		path[level] = nil
		use(b.Yields)
		path = path[:level]
	}
	walk(f.Body)
	return last
}

// inFlight marks the values to which the results of groups' products flow unchanged.
func inFlight(f *ir.Func) []bool {
	flying := make([]bool, f.NumValues())
	for changed := true; changed; {
		changed = false
		flow := func(from []*ir.Value, receivers ...[]*ir.Value) {
			for _, to := range receivers {
				for i, v := range to {
					if !flying[v.ID] && (from == nil || flying[from[i].ID]) {
						flying[v.ID], changed = true, true
					}
				}
			}
		}
		for op := range f.All() {
			switch {
			case thread.CodeOf(op) == thread.GroupMMA:
				flow(nil, op.Results)
			case len(thread.Tied(op)) > 0:
				flow(op.Args, op.Results)
			case op.Code == ir.OpIf:
				flow(op.Blocks[0].Yields, op.Results)
				flow(op.Blocks[1].Yields, op.Results)
			case op.Code == ir.OpFor:
				flow(op.Init(), op.Carried(), op.Results)
				flow(op.Next(), op.Carried(), op.Results)
			case op.Code == ir.OpWhile:
				flow(op.Args, op.Blocks[0].Params)
				flow(op.Blocks[1].Yields, op.Blocks[0].Params)
				flow(op.Blocks[0].Yields[1:], op.Blocks[1].Params, op.Results)
			}
		}
	}
	return flying
}

func (c *compiler) emit(s step) { c.steps, c.ops = append(c.steps, s), append(c.ops, c.op) }

func (c *compiler) newSlot() slot {
	if last := len(c.free) - 1; last >= 0 {
		s := c.free[last]
		c.free = c.free[:last]
		return s
	}
	c.slots++
	return slot(c.slots - 1)
}

// define gives values slots of their own.
func (c *compiler) define(values []*ir.Value) []slot {
	for _, v := range values {
		c.slotOf[v.ID] = c.newSlot()
	}
	return c.slotsOf(values)
}

func (c *compiler) slotsOf(values []*ir.Value) []slot {
	slots := make([]slot, len(values))
	for i, v := range values {
		slots[i] = c.slotOf[v.ID]
	}
	return slots
}

func (c *compiler) constant(bits uint64) slot {
	s, ok := c.constants[bits]
	if !ok {
		s = slot(c.slots)
		c.constants[bits] = s
		c.slots++
	}
	return s
}

// block compiles b's ops, and then calls atEnd while what it yields is still in its slots.
func (c *compiler) block(b *ir.Block, atEnd ...func()) {
	outer, end := c.op, new(int)
	dying := map[*ir.Op][]slot{}
	for _, op := range b.Ops {
		if op.Code == ir.OpConst {
			c.slotOf[op.Result().ID] = c.constant(uint64(op.Attr.(ir.Bits)))
			continue
		}
		c.op = op
		results := c.define(op.Results)
		c.compileOp(op, results, end)
		for i, v := range op.Results {
			dying[c.lastUse[v.ID]] = append(dying[c.lastUse[v.ID]], results[i])
		}
		c.free = append(c.free, dying[op]...)
		delete(dying, op)
	}
	c.op = outer
	for _, finish := range atEnd {
		finish()
	}
	*end = len(c.steps)
	c.free = append(c.free, dying[nil]...)
}

// compileOp emits op's steps. A warp that has no active lane left goes on at the end of the block.
func (c *compiler) compileOp(op *ir.Op, results []slot, blockEnd *int) {
	args := c.slotsOf(op.Args)
	if len(op.Blocks) == 0 {
		c.checkLanded(op.Args[:len(op.Args)-len(thread.Tied(op))])
	}
	switch op.Code {
	case ir.OpProgramID:
		axis := op.Axis()
		c.emit(func(w *warp) { fill(w.at(results[0]), uint64(w.program.id[axis])) })
	case ir.OpNumPrograms:
		axis := op.Axis()
		c.emit(func(w *warp) { fill(w.at(results[0]), uint64(w.cluster.grid[axis])) })
	case ir.OpIf, ir.OpFor, ir.OpWhile:
		c.region(op, args, results, blockEnd)
	case ir.OpExit:
		c.emit(func(w *warp) { w.alive, w.active, w.pc = w.alive&^w.active, 0, *blockEnd })
	case ir.OpBarrier:
		c.emit(arriveAtProgramBarrier)
		c.emit(awaitProgramBarrier)
	case ir.OpAsm:
		c.fail("inline assembly runs only on an NVIDIA GPU")
	case ir.OpIntrinsic:
		c.emit(intrinsicStep(c, op, op.Attr.(thread.Intrinsic), args, results))
	default:
		c.emit(elementwiseStep(c, op, args, results[0]))
	}
}

func (c *compiler) fail(message string) {
	if c.err == nil {
		c.err = diag.Errorf(c.op.Pos, "%s", message)
	}
}

// checkLanded emits a check that no product is still writing values.
func (c *compiler) checkLanded(values []*ir.Value) {
	for _, v := range values {
		if s := c.slotOf[v.ID]; c.flying[v.ID] {
			c.emit(func(w *warp) {
				if e := w.awaited[s]; e != nil && e.time == pending {
					panic(w.fault(w.active.first(), "an accumulator is used before the wait for its product").
						Note(e.op.Pos, "the product starts here"))
				}
			})
		}
	}
}

// accessesShared notes that the kernel has accesses of the given width.
func (c *compiler) accessesShared(bytes int) {
	c.granule = min(c.granule, bits.TrailingZeros(uint(bytes)))
}

// assign returns a step that copies values to slots in the active lanes, all at once.
func (c *compiler) assign(to []slot, values []*ir.Value) step {
	from := c.slotsOf(values)
	var saved []slot
	flying := make([]bool, len(to))
	var before []step
	for i, s := range from {
		flying[i] = c.flying[values[i].ID]
		if slices.Contains(to[:i], s) {
			spare := c.newSlot()
			before = append(before, func(w *warp) {
				copy(w.at(spare), w.at(s))
				w.awaited[spare] = w.awaited[s]
			})
			from[i], saved = spare, append(saved, spare)
		}
	}
	c.free = append(c.free, saved...)
	return func(w *warp) {
		for _, save := range before {
			save(w)
		}
		for i, s := range to {
			w.move(s, from[i], flying[i])
		}
	}
}

func (w *warp) move(to, from slot, flying bool) {
	if flying {
		w.awaited[to] = w.awaited[from]
	} else {
		w.awaited[to] = nil
	}
	target, source := w.at(to), w.at(from)
	if w.active == w.alive {
		copy(target, source)
		return
	}
	for lane := range w.active.all() {
		target[lane] = source[lane]
	}
}
