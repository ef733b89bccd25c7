package device

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/failure"
	"github.com/tilego/tilego/internal/device/lifetime"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// Options are the choices of one launch.
type Options struct {
	compile.Options

	Types map[string]front.Elem // for type parameters that no argument determines

	Races bool   // interp fails a launch in which two programs meet at an element without atomics
	Trace *Trace // interp prints one program's values

	Unheard bool // nobody will wait for the launch, so a failed assertion aborts if the code can

	// Reach is memory that the kernel finds by addresses which it loads, rather than through its arguments.
	Reach []*Buffer
}

// Trace asks for the values that each source line of one program computes.
type Trace struct {
	Program [3]int
	Out     io.Writer
}

// Arg is an argument of a launch: a view, or a number of the view's Elem if that has no Buffer.
// A pointer of Triton IR needs no sizes or strides, and a number is converted to its parameter's type.
type Arg struct {
	View
	Bits uint64
}

// Arg returns v as an argument.
func (v View) Arg() Arg { return Arg{View: v} }

// Scalar returns a number as an argument.
func Scalar(elem front.Elem, bits uint64) Arg {
	return Arg{View: View{Elem: elem}, Bits: elem.Kind.Wrap(bits)}
}

// Bool returns a truth value as an argument.
func Bool(value bool) Arg {
	if value {
		return Scalar(front.Elem{Kind: ir.I1}, 1)
	}
	return Scalar(front.Elem{Kind: ir.I1}, 0)
}

// Bind checks a launch and compiles its code, unless that has been done.
func (k *Kernel) Bind(d *Device, grid [3]int, args []Arg, options Options) (*Call, error) {
	c := newCall()
	if err := c.bind(k, d, grid, args, options); err != nil {
		return nil, err
	}
	c.checking = checking{} // which is most of its memory
	return c, nil
}

// checking is the room in which a call's arguments are checked.
type checking struct {
	described []compile.Arg
	launch    compile.Launch
}

// bind makes c a call of k, in the room that it has from any earlier one.
func (c *Call) bind(k *Kernel, d *Device, grid [3]int, args []Arg, options Options) error {
	if err := cmp.Or(compile.CheckCount(k, len(args)), k.checkGrid(grid), k.checkTrace(d, grid, options.Trace)); err != nil {
		return err
	}
	if err := d.enter(); err != nil {
		return err
	}
	defer d.leave()

	c.device, c.work.uses, c.reached = d, slices.Grow(c.work.uses, len(args)+1), slices.Grow(c.reached, len(args))
	for i := range args {
		arg := &args[i]
		if arg.Buffer == nil {
			continue
		}
		if err := cmp.Or(d.owns("the tensor", arg.Buffer.device), arg.Check()); err != nil {
			return compile.ArgError(k, i, err)
		}
		c.work.uses = append(c.work.uses, lifetime.Use{Resource: arg.Buffer.life, ClosedError: k.closedTensor[i]})
	}
	for _, buffer := range options.Reach {
		if err := d.owns("the tensor", buffer.device); err != nil {
			return err
		}
		c.work.uses = append(c.work.uses, lifetime.Use{Resource: buffer.life, ClosedError: func() error { return errTensorClosed }})
	}
	l := &c.launch
	c.described = appendDescribed(c.described[:0], args)
	err := l.Respecialise(k.Kernel, grid, c.described, options.Types)
	if err != nil {
		return err
	}
	c.variant, err = k.compiled(d, l, options.Options)
	if err != nil {
		return err
	}
	c.work.uses = append(c.work.uses, lifetime.Use{Resource: c.variant.life, ClosedError: k.closedError})
	if err := c.work.uses.Acquire(); err != nil {
		return err
	}
	defer c.work.uses.Release()

	for i, p := range k.Params() {
		if args[i].Buffer != nil {
			reach := l.Bounds(i)
			if options.Unchecked {
				reach = c.described[i].Reach(p.Class)
			}
			c.reached = append(c.reached, c.variant.extentOf(i, p, args[i].View, reach, grid))
		}
	}
	for _, b := range options.Reach {
		c.reached = append(c.reached, Extent{name: "a buffer", Buffer: b, Size: b.size, Access: compile.Access{Reads: true, Writes: true}})
	}
	if err := c.prepare(grid, c.variant.appendArguments(c.invocation.Args[:0], l), options); err != nil {
		return fmt.Errorf("%s: %w", k.Name(), err)
	}
	return nil
}

// extentOf describes what a launch does to the memory that it can reach through one argument.
func (v *variant) extentOf(i int, p front.Param, arg View, reach compile.Span, grid [3]int) Extent {
	e := Extent{
		name: p.Name, Buffer: arg.Buffer, Access: v.accesses.Params[i],
		Offset: int64(reach.Start - arg.Buffer.address), Size: int64(reach.End - reach.Start),
	}
	if !e.Writes {
		return e
	}
	elements := e.Size / arg.width()
	if p.Class == front.Tensor {
		elements, e.lattice = arg.Len(), arg.lattice()
	}
	if v.accesses.Stored[i]*float64(grid[0])*float64(grid[1])*float64(grid[2]) >= float64(elements) {
		e.coverage = failure.MaybeAll
	}
	return e
}

// appendArguments appends a launch's values, and those for the parameters that its checks added.
func (v *variant) appendArguments(values []uint64, l *compile.Launch) []uint64 {
	values = append(values, l.Values...)
	for _, i := range v.checked {
		bounds := l.Bounds(i)
		values = append(values, bounds.Start, bounds.End)
	}
	return values
}

// Describe returns args as the compiler sees them.
func Describe(args []Arg) []compile.Arg { return appendDescribed(nil, args) }

func appendDescribed(empty []compile.Arg, args []Arg) []compile.Arg {
	described := slices.Grow(empty, len(args))[:len(args)]
	for i := range args {
		a, to := &args[i], &described[i]
		to.Elem, to.Bits, to.InMemory, to.Sizes, to.Strides, to.Buffer = a.Elem, a.Bits, a.Buffer != nil, a.Sizes, a.Strides, compile.Span{}
		if b := a.Buffer; b != nil {
			to.Bits, to.Buffer = b.address+uint64(a.Offset), compile.Span{Start: b.address, End: b.address + uint64(b.size)}
		}
	}
	return described
}

func (k *Kernel) checkGrid(grid [3]int) error {
	total := 1.0
	for _, size := range grid {
		total *= float64(size)
		if size < 0 || size > math.MaxInt32 || total >= 1<<62 {
			return fmt.Errorf("%s: grid %v: an axis takes 0 to %d programs, and a launch fewer than 2^62", k.Name(), grid, math.MaxInt32)
		}
	}
	return nil
}

func (k *Kernel) checkTrace(d *Device, grid [3]int, trace *Trace) error {
	if trace == nil {
		return nil
	}
	if d.info.Target != "" {
		return errors.New("only device interp can trace")
	}
	for axis, id := range trace.Program {
		if id < 0 || id >= grid[axis] {
			return fmt.Errorf("%s: grid %v has no program %v to trace", k.Name(), grid, trace.Program)
		}
	}
	return nil
}
