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
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/kernels/internal/library"
	"github.com/tilego/tilego/kernels/template"
)

// The kernels come from the library, and the simplest from package kernels.
var (
	libraryProgram = sync.OnceValues(func() (*tilego.Program, error) { return tilego.Load(library.Source(), template.Source()) })
	simpleProgram  = sync.OnceValues(func() (*tilego.Program, error) { return tilego.Load(kernels.Source()) })
)

// call checks an operation and writes its recipe. It keeps its first error, after which all checks fail.
type call struct {
	tiling.Machine
	leads   bool   // its launches let the next one start at once
	settled uint64 // of the next launch
	op      string
	device  *device.Device
	err     error
	slots   []slot
	recipe  recipe

	config   tilego.Config      // by which a Tuning knows the recipe
	standIns map[string]standIn // by the names of the outputs, if the recipe is for a trial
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
		case a.buffer.Device() != c.device:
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
	c.spare(out)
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
	a.buffer = new(device.Buffer) // which only stands for its slot
	c.slots, c.recipe = append(c.slots, slot{buffer: a.buffer}), append(c.recipe, step{borrow: stride * a.bytes()})
	return a
}

// giveBack ends the temporaries that were made since there were so many slots.
func (c *call) giveBack(slots int) {
	c.slots, c.recipe = c.slots[:slots], append(c.recipe, step{keep: slots})
}

// absent returns an empty array, to stand in for one that a kernel is told not to use. like lends it a buffer.
func absent(like array, elem front.Elem, rank int) array {
	return array{buffer: like.buffer, elem: elem, shape: make([]int, rank), strides: slices.Repeat([]int{1}, rank)}
}

// or returns a, or a stand-in if it is absent.
func (a array) or(like array, elem front.Elem, rank int) array {
	if a.present() {
		return a
	}
	return absent(like, elem, rank)
}

// launch adds a kernel of the library, with the options and the grid of a plan.
func (c *call) launch(name string, plan tiling.Plan, args ...any) {
	c.note(plan)
	c.launchFrom(libraryProgram, name, tilego.Grid{plan.Programs}, tilego.Options{Warps: plan.Warps, Stages: plan.Stages, Cores: plan.Cores}, args)
}

// launchSimple adds a kernel of package kernels.
func (c *call) launchSimple(name string, grid tilego.Grid, warps int, args ...any) {
	c.launchFrom(simpleProgram, name, grid, tilego.Options{Warps: warps}, args)
}

func (c *call) launchFrom(load func() (*tilego.Program, error), name string, grid tilego.Grid, options tilego.Options, args []any) {
	if !c.counts("programs", grid...) {
		return
	}
	program, err := load()
	var kernel *tilego.Kernel
	if err == nil {
		kernel, err = program.Kernel(name)
	}
	if !c.require(err == nil, "%w", err) {
		return
	}
	for i, arg := range args {
		if a, ok := arg.(array); ok {
			if spare, ok := c.standIns[a.name]; ok {
				a.buffer, a.offset = spare.buffer, a.offset+spare.shift
			}
			p := place{a.view(), slices.IndexFunc(c.slots, func(s slot) bool { return s.buffer == a.buffer })}
			p.Buffer, p.Offset = nil, p.Offset-c.slots[p.slot].base
			args[i] = p
		}
	}
	options.Overlap, options.Lead, options.Settled = c.GPU(), c.leads, c.settled
	c.recipe = append(c.recipe, step{kernel: kernel.With(options), grid: grid, args: args})
}

// launchProduct adds a kernel whose last parameters are those of a template.Split, with sums of the given type, and its tile.
func (c *call) launchProduct(name string, plan tiling.Plan, sums front.Elem, args ...any) {
	pass := func(plan tiling.Plan, partials array, pass, strip int) {
		c.launch(name, plan, slices.Concat(args, []any{partials, plan.Whole, plan.Parts, pass, strip, plan.BM, plan.BN, plan.BK})...)
	}
	if plan.Parts <= 1 {
		plan.Whole = 0 // which is unused, and would tell variants apart
		only := template.Unsplit
		if plan.Short {
			only = template.OneStep
		}
		pass(plan, absent(args[0].(array), sums, 3), only, 0)
		return
	}
	partials := c.temporary(sums, plan.Partials(), plan.BM, plan.BN)
	pass(plan, partials, template.Multiply, 0)
	plan.Programs, plan.Warps, plan.Stages, plan.Cores = plan.Finishers, 0, c.choose(0, 1), 0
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
