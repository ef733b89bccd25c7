package codegen

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/tl"
)

// convolution is the left operand of a product that is patches of an image. Its lists have three axes of space, of
// which the first may be missing from the graph.
type convolution struct {
	*multiplication
	outputs  [4]int // images, planes, rows and columns
	channels int    // of a group
	boxed    bool   // a tile is a box of pixels, which TMA can load, and not a run
	box      [4]int
	joined   bool // see joinTaps

	image, channelCount string
}

// padded puts so many of a value before a list that it has three.
func padded(list []int, value int) []int {
	return append(slices.Repeat([]int{value}, 3-len(list)), list...)
}

func (p *multiplication) newConvolution() *convolution {
	x, last := p.Patches, len(p.Patches.Sizes)-1
	outputs := [4]int(append(x.Sizes[:1:1], padded(x.Outputs(x.Sizes[1:last], x.Window), 1)...))
	return &convolution{multiplication: p, outputs: outputs, channels: x.Sizes[last] / x.Groups}
}

// planConvolution chooses p's plan, and changes the problem to fit.
func (p *multiplication) planConvolution(problem *tiling.Product) *convolution {
	const typicalRows, wholeStep = 128, 32
	x, c := p.Patches, p.newConvolution()
	switch {
	case !p.GPU() && p.Operands == prim.Float32:
		if c.channels <= tiling.MostJoined {
			c.joinTaps()
		}
		if step := tiling.StepOf(c.channels); step >= min(c.channels, tl.PanelColumns) { // so that it reads whole runs where they lie
			problem.BK = step
		}
	case c.channels%wholeStep == 0:
		if !p.GPU() {
			c.joinTaps()
		}
		problem.BKDivides = c.channels
	}
	_, boxes := tiling.Box(typicalRows, c.outputs)
	wasteful := boxes*4 > cdiv(problem.M, typicalRows)*5 && boxes > p.Units
	unaligned := func(n int) bool { return n != 1 && n*x.Buffer.Elem.Bytes()%tiling.Alignment != 0 }
	c.boxed = p.Producer && problem.BKDivides > 0 && (prim.Product(x.Strides) == 1 || c.hasPhases()) && !wasteful && !slices.ContainsFunc(x.Steps, unaligned)
	problem.Gathered, problem.PowersOfTwo = !c.boxed, c.boxed
	if !c.boxed {
		p.plan = p.planProduct(*problem)
		return c
	}
	problem.M = boxes * typicalRows
	p.plan = p.planProduct(*problem)
	c.box, boxes = tiling.Box(p.plan.BM, c.outputs)
	if problem.M != boxes*p.plan.BM {
		problem.M = boxes * p.plan.BM
		p.plan = p.Refit(*problem, p.plan)
	}
	return c
}

// joinTaps takes a row of the window as one tap, if its pixels lie side by side. A row of the image is then one axis, along which
// the window counts elements. That gives a CPU fewer and longer runs to find.
func (c *convolution) joinTaps() {
	matrix, x, attr := *c.Matrix, *c.Patches, *c.Patches.ConvAttr
	across, each := len(x.Window)-1, c.channels
	reach := (x.Sizes[1+across] + x.Low[across] + x.High[across] + x.Window[across]) * each
	if x.Window[across] == 1 || x.Dilations[across] > 1 || x.Groups > 1 || x.Unread > 0 || x.Steps[1+across] != each || x.Steps[2+across] != 1 ||
		reach > maxSize || x.Strides[across] > maxSize/each {
		return
	}
	but := func(list []int, last ...int) []int { return slices.Concat(list[:len(list)-len(last)], last) }
	c.channels, c.joined = x.Window[across]*each, true
	attr.Strides, attr.Low = but(x.Strides, x.Strides[across]*each), but(x.Low, x.Low[across]*each)
	x.ConvAttr, x.Window, x.Sizes = &attr, but(x.Window, 1), but(x.Sizes, 1, x.Sizes[1+across]*each)
	matrix.Patches, c.Matrix = &x, &matrix
}

// hasPhases reports whether the pixels that a tap of a strided window reads are a box of another view of the image:
//
//	[images, height, width, channels] => [images, height/stride, stride, width/stride, stride·channels]
func (c *convolution) hasPhases() bool {
	x := c.Patches
	if len(x.Window) != 2 || x.Sizes[1]%x.Strides[0] != 0 || x.Sizes[2]%x.Strides[1] != 0 {
		return false
	}
	return x.Strides[1] == 1 || x.Steps[2] == x.Sizes[3] && x.Unread == 0
}

func (c *convolution) isPhased() bool { return c.boxed && prim.Product(c.Patches.Strides) > 1 }

func (c *convolution) declare() {
	x, last := c.Patches, len(c.Patches.Sizes)-1
	window, strides, dilations, low := padded(x.Window, 1), padded(x.Strides, 1), padded(x.Dilations, 1), padded(x.Low, 0)
	axes := slices.Repeat([]string{"template.Flat()"}, 3)
	for i := 3 - len(x.Window); i < 3; i++ {
		axes[i] = fmt.Sprintf("{Out: %s, Window: %d, Stride: %d, Dilation: %s, Padding: %s}",
			c.size(c.outputs[1+i]), window[i], strides[i], c.factor(prim.Int32, dilations[i]), c.size(low[i]))
	}
	c.line("window := template.Window{%s}", list(axes))
	if c.boxed {
		c.line("box := template.Box{Images: %s, Depth: %s, Height: %s, Width: %s}",
			c.constant(c.box[0]), c.constant(c.box[1]), c.constant(c.box[2]), c.constant(c.box[3]))
	}
	sizes := slices.Concat(x.Sizes[:1], padded(x.Sizes[1:last], 1), x.Sizes[last:])
	steps := slices.Concat(x.Steps[:1], padded(x.Steps[1:last], 0), x.Steps[last:])
	sizes[4] -= x.Unread
	if down, across := strides[1], strides[2]; c.isPhased() {
		sizes = []int{sizes[0], sizes[2] / down, down, sizes[3] / across, across * sizes[4]}
		steps = []int{steps[0], steps[2] * down, steps[2], steps[3] * across, steps[4]}
	}
	for axis, size := range sizes[:4] {
		if size == 1 {
			steps[axis] = tiling.Alignment
		}
	}
	c.image = c.tensor(Arg{Elem: x.Buffer.Elem, Buffer: x.Buffer, Offset: x.Offset, Sizes: int64s(sizes), Strides: int64s(steps)})
	c.channelCount = c.constant(c.channels)
}

// load writes the left operand of a step.
func (c *convolution) load(fixed map[*index.Atom]string) string {
	first, inGroup := "0", ""
	if c.Patches.Groups > 1 {
		first, inGroup = c.newFrame(fixed).form(c.Patches.Group).text+"*"+c.channelCount, ".Mask(c < "+c.channelCount+")"
	}
	if c.boxed {
		each := c.let("%s / %s", c.channelCount, c.bk)
		box, at, channel := "box", c.let("window.Input(box.Corner(window, t.Row), k/%s)", each), fmt.Sprintf("%s+k%%%s*%s", first, each, c.bk)
		if c.isPhased() {
			box = c.let("template.Box{Images: box.Images, Depth: box.Height, Height: 1, Width: box.Width}")
			y, yPhase := c.phaseOf(at+".Y", "window[1]")
			x, xPhase := c.phaseOf(at+".X", "window[2]")
			at, channel = c.let("template.Pixel{Image: %s.Image, Z: %s, Y: %s, X: %s}", at, y, yPhase, x), channel+"+"+xPhase+"*"+c.constant(c.Patches.Sizes[3])
		}
		return c.let("template.LoadBox(%s, %s, %s, %s, %s)", c.image, box, at, channel, c.bk)
	}
	left := c.newName()
	c.block(fmt.Sprintf("%s := template.Patches(window, %s, t.Row, k, %s, %s, %s%%%s == 0 || %t, func(at template.Pixel, c int32) %s",
		left, c.channelCount, c.bm, c.bk, c.channelCount, c.bk, prim.Product(c.Patches.Window) == 1, goType(c.Patches.Buffer.Elem)), func() {
		x := "at.X"
		if c.joined {
			x, first = "0", x
		}
		c.line("return %s.Elem(at.Image, at.Z, at.Y, %s, %s+c)%s.Load()", c.image, x, first, inGroup)
	}, "})")
	return left
}

// phaseOf divides a place, which may lie in the padding, by the stride of an axis, and rounds down.
func (c *convolution) phaseOf(place, axis string) (quotient, remainder string) {
	moved := c.let("uint32(%s + %s.Padding*%[2]s.Stride)", place, axis)
	return c.let("int32(%s/uint32(%s.Stride)) - %[2]s.Padding", moved, axis), c.let("int32(%s %% uint32(%s.Stride))", moved, axis)
}

// boxAxes splits the variable of the product's rows into those of a box, and returns their axes.
func (c *convolution) boxAxes() []axis {
	corner := c.let("box.Corner(window, t.Row)")
	sides := []string{"box.Images", "box.Depth", "box.Height", "box.Width"}
	axes := make([]axis, len(sides))
	for i, v := range c.kernel.Split(c.M, c.outputs[:]) {
		axes[i] = axis{Atom: v, tile: sides[i], block: fmt.Sprintf("(%s.%s/%s)", corner, []string{"Image", "Z", "Y", "X"}[i], sides[i])}
	}
	return axes
}
