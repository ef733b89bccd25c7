package ops

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
	"github.com/tilego/tilego/kernels/template"
)

var program = sync.OnceValues(func() (*tilego.Program, error) { return tilego.Load(library.Source(), template.Source()) })

// call is one operation. It keeps its first error, after which its checks fail and its launches do nothing.
type call struct {
	tiling.Machine
	op       string
	s        *tilego.Stream
	err      error
	borrowed []*device.Buffer
}

// run calls an operation's body with its options, and gives back the scratch memory.
func run[Options any](op string, s *tilego.Stream, options []Options, body func(*call, Options)) error {
	if s == nil {
		return fmt.Errorf("ops.%s: %w", op, device.ErrNoStream)
	}
	var o Options
	switch len(options) {
	case 0:
	case 1:
		o = options[0]
	default:
		return fmt.Errorf("ops.%s: got %d options, want at most one", op, len(options))
	}
	c := &call{Machine: tiling.MachineOf(device.Info(s.Device().Info())), op: op, s: s}
	body(c, o)
	c.giveBack(0)
	return c.err
}

// giveBack ends all temporaries but the first so many.
func (c *call) giveBack(kept int) {
	for _, b := range c.borrowed[kept:] {
		(*device.Stream)(c.s).GiveBack(b)
	}
	c.borrowed = c.borrowed[:kept]
}

// plain is run for an operation with no options.
func plain(op string, s *tilego.Stream, body func(*call)) error {
	return run(op, s, nil, func(c *call, _ struct{}) { body(c) })
}

// require fails the call unless ok holds, and reports whether it is still sound.
func (c *call) require(ok bool, format string, args ...any) bool {
	if !ok && c.err == nil {
		c.err = fmt.Errorf("ops.%s: %w", c.op, fmt.Errorf(format, args...))
	}
	return c.err == nil
}

// ranked requires arrays that are there, with from least to most axes.
func (c *call) ranked(least, most int, arrays ...array) bool {
	for _, a := range arrays {
		switch {
		case !a.present():
			c.require(false, "%s is nil", a.name)
		case a.buffer.Device() != (*device.Device)(c.s.Device()):
			c.require(false, "%s is on another device than the stream", a.name)
		case a.rank() >= least && a.rank() <= most:
		case least == most:
			c.require(false, "%s has shape %v, want rank %d", a.name, a.shape, least)
		case most == anyRank:
			c.require(false, "%s has shape %v, want rank %d or more", a.name, a.shape, least)
		default:
			c.require(false, "%s has shape %v, want rank %d to %d", a.name, a.shape, least, most)
		}
	}
	return c.err == nil
}

const anyRank = math.MaxInt

func (c *call) shaped(a array, shape ...int) bool {
	return c.ranked(len(shape), len(shape), a) && c.require(slices.Equal(a.shape, shape), "%s has shape %v, want %v", a.name, a.shape, shape)
}

// broadcasts requires an array that is absent, or that NumPy would broadcast to a shape.
func (c *call) broadcasts(a array, shape ...int) bool {
	if !a.present() || !c.ranked(0, anyRank, a) {
		return c.err == nil
	}
	fits := a.rank() <= len(shape)
	for i := 1; fits && i <= a.rank(); i++ {
		fits = a.dim(-i) == 1 || a.dim(-i) == shape[len(shape)-i]
	}
	return c.require(fits, "%s has shape %v, which does not broadcast to %v", a.name, a.shape, shape)
}

// floats requires arrays that are absent or hold floats.
func (c *call) floats(arrays ...array) bool {
	for _, a := range arrays {
		if a.present() && !a.elem.Kind.IsFloat() {
			c.require(false, "%s holds %s, want floats", a.name, compile.ElemName(a.elem))
		}
	}
	return c.err == nil
}

// apart requires an output whose elements are its own. It may be the very same view as the first inPlace of the inputs.
func (c *call) apart(out array, inPlace int, inputs ...array) bool {
	refuse := func(format string, args ...any) {
		if c.err == nil {
			c.err = &tilego.AssertionError{Kernel: "ops." + c.op, Message: fmt.Sprintf(format, args...)}
		}
	}
	if !out.present() || c.err != nil {
		return c.err == nil
	}
	written := out.described()
	if written.OverlapsItself() {
		refuse("elements of %s overlap each other", out.name)
	}
	for i, in := range inputs {
		if !in.present() {
			continue
		}
		switch overlaps, same := written.Overlaps(in.described()); {
		case overlaps && i >= inPlace:
			refuse("%s overlaps %s", out.name, in.name)
		case overlaps && !same:
			refuse("%s overlaps %s, and is not the same view", out.name, in.name)
		}
	}
	return c.err == nil
}

// counts requires numbers that a kernel can count in an int32, with room to round them up to whole tiles.
func (c *call) counts(what string, numbers ...int) bool {
	const most = 1<<31 - 1<<20
	return c.require(slices.Max(numbers) <= most, "%d %s are too many; the most is %d", slices.Max(numbers), what, most)
}

// temporary returns a row-major array with any contents, which lasts as long as the call. Its rows are aligned.
func (c *call) temporary(elem front.Elem, shape ...int) array {
	a := array{elem: elem, shape: slices.Clone(shape), strides: make([]int, len(shape))}
	stride := 1
	for axis, size := range slices.Backward(shape) {
		a.strides[axis], stride = stride, stride*max(size, 1)
		if axis == len(shape)-1 && c.GPU() {
			stride = roundUp(stride, tiling.Alignment/a.bytes())
		}
	}
	if c.err == nil {
		a.buffer, c.err = (*device.Stream)(c.s).Borrow(int64(stride * a.bytes()))
	}
	if c.err == nil {
		c.borrowed = append(c.borrowed, a.buffer)
	}
	return a
}

// absent returns an empty array, to stand in for one that a kernel is told not to use. like lends it a buffer.
func absent(like array, elem front.Elem, rank int) array {
	skip := -int(like.buffer.Address()) & (elem.Kind.Bytes() - 1)
	return array{buffer: like.buffer, elem: elem, offset: skip, shape: make([]int, rank), strides: slices.Repeat([]int{1}, rank)}
}

// or returns a, or a stand-in if it is absent.
func (a array) or(like array, elem front.Elem, rank int) array {
	if a.present() {
		return a
	}
	return absent(like, elem, rank)
}

// launch queues a kernel of the library, with the options and the grid of a plan.
func (c *call) launch(name string, plan tiling.Plan, args ...any) {
	if !c.counts("programs", plan.Programs) {
		return
	}
	p, err := program()
	var kernel *tilego.Kernel
	if err == nil {
		kernel, err = p.Kernel(name)
	}
	if err == nil {
		for i, arg := range args {
			if a, ok := arg.(array); ok {
				args[i] = typed[uint8](a) // a launch takes the element type from the view
			}
		}
		err = kernel.With(tilego.Options{Warps: plan.Warps, Stages: plan.Stages}).Launch(c.s, tilego.Grid{plan.Programs}, args...)
	}
	c.require(err == nil, "%w", err)
}

// launchProduct queues a kernel whose last parameters are those of a template.Split, with sums of the given type, and its tile.
func (c *call) launchProduct(name string, plan tiling.Plan, sums front.Elem, args ...any) {
	pass := func(plan tiling.Plan, partials array, pass, strip int) {
		c.launch(name, plan, slices.Concat(args, []any{partials, plan.Whole, plan.Parts, pass, strip, plan.BM, plan.BN, plan.BK})...)
	}
	if plan.Parts <= 1 {
		plan.Whole = 0 // which is unused, and would tell variants apart
		pass(plan, absent(args[0].(array), sums, 3), template.Unsplit, 0)
		return
	}
	partials := c.temporary(sums, plan.Partials(), plan.BM, plan.BN)
	pass(plan, partials, template.Multiply, 0)
	plan.Programs, plan.Warps, plan.Stages = plan.Finishers, 0, 0
	pass(plan, partials, template.Finish, plan.Strip)
}

func cdiv(n, d int) int    { return tilego.CDiv(n, d) }
func roundUp(n, d int) int { return cdiv(n, d) * d }

// choose returns the size that suits the device.
func (c *call) choose(cpu, gpu int) int {
	if c.GPU() {
		return gpu
	}
	return cpu
}
