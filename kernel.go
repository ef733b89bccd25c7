package tilego

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
)

// Kernel is a kernel that can be launched on any device. It compiles a variant for each combination of device,
// options, types, constants, alignment and overlap, and keeps the 1024 that were used last. A [Call] or a [Graph] keeps its own.
type Kernel struct {
	kernel  *device.Kernel
	options device.Options
	err     error // in the options
}

// Options are the choices of a launch. The zero Options are the defaults.
type Options struct {
	Warps  int // that run one program on a GPU: a power of two, or 0 to leave it to the compiler
	Stages int // how many iterations of a loop have their loads under way on a GPU, or 0 likewise
	Cores  int // that share one program's tiles on a GPU with clusters, at least: a power of two, or 0 likewise

	// Overlap lets a GPU start the launch while the stream's previous one is still running. The kernel waits for that one
	// before it touches memory, so no result changes, and a chain of short kernels is faster.
	Overlap bool
	Lead    bool // with Overlap, the launch after this one may start as soon as this one has; for a kernel that leaves most units idle

	// Settled, with Overlap, has a bit for each tensor among the arguments, the first lowest. It promises that neither this launch
	// nor one that may still be running writes the tensor, so loads from it need not wait.
	Settled uint64

	// By default an access outside its argument, a false hint, and a scalar's division by zero or index out of range
	// are each an [AssertionError]. Checked also reports those two in tiles and a misaligned address, and holds Triton
	// IR to the same rules. It costs time.
	Checked bool

	// Unchecked leaves only the kernel's own assertions, unless Checked is set. A stray access may then corrupt or end
	// the process, as in C. It gains nothing where the launch's arguments prove the accesses right, as they mostly do.
	Unchecked bool

	// Types gives the type parameters that no argument determines, each by a value of its type: {"T": float32(0)}.
	Types map[string]any

	// AllowRaces stops device "interp" from failing when two programs meet at an element without atomics.
	AllowRaces bool

	// Trace takes, on device "interp", the values that each source line computes in the program TraceProgram.
	Trace        io.Writer
	TraceProgram [3]int
}

func (k *Kernel) deviceOptions(o Options) (device.Options, error) {
	inner := device.Options{Races: !o.AllowRaces}
	inner.Options = compile.Options{
		Warps: o.Warps, Stages: o.Stages, Cores: o.Cores, Overlap: o.Overlap, Lead: o.Lead, Settled: o.Settled,
		Checked: o.Checked, Unchecked: o.Unchecked,
	}
	if o.Trace != nil {
		inner.Trace = &device.Trace{Program: o.TraceProgram, Out: o.Trace}
	}
	if len(o.Types) > 0 {
		inner.Types = map[string]front.Elem{}
	}
	for name, example := range o.Types {
		elem, _, ok := numberOf(example)
		if !ok {
			return inner, fmt.Errorf("%s: Options.Types[%q] is a %T; want a value of an element type, such as float32(0)", k.Name(), name, example)
		}
		inner.Types[name] = elem
	}
	return inner, nil
}

// Name returns the kernel's name.
func (k *Kernel) Name() string { return k.kernel.Name() }

// With returns the same kernel with other options.
func (k *Kernel) With(options Options) *Kernel {
	inner, err := k.deviceOptions(options)
	return &Kernel{k.kernel, inner, err}
}

// Grid is how many programs a launch has along each of one to three axes. With a 0 in it, nothing runs.
type Grid []int

// CDiv returns how many tiles of a positive size cover n elements.
func CDiv(n, size int) int { return (n + size - 1) / size }

// Launch queues one run of the kernel on s, and compiles it first if need be.
//
// There is an argument for each parameter: a *[Tensor] for a tensor or a pointer, and otherwise a bool or any Go number
// that fits. Tensors determine the type parameters.
//
// An assertion that depends only on the arguments and the grid is checked here, and its failure is an [AssertionError].
func (k *Kernel) Launch(s *Stream, grid Grid, args ...any) error {
	if s == nil {
		return device.ErrNoStream
	}
	var few [16]device.Arg // spares most launches an allocation
	room := few[:0]
	if len(args) > len(few) {
		var many [48]device.Arg
		room = many[:0]
	}
	l, err := k.describe(grid, args, room)
	if err != nil {
		return err
	}
	return publicError(k.kernel.Launch(s.inner(), l.grid, l.args, k.options))
}

// Bind checks and compiles a launch ahead of time, for the device of its tensors.
func (k *Kernel) Bind(grid Grid, args ...any) (*Call, error) {
	l, err := k.describe(grid, args, nil)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(l.args, func(arg device.Arg) bool { return arg.Buffer != nil })
	if first < 0 {
		return nil, fmt.Errorf("%s: with no tensor among the arguments there is no device to bind for; use Launch", k.Name())
	}
	call, err := k.kernel.Bind(l.args[first].Buffer.Device(), l.grid, l.args, k.options)
	return (*Call)(call), publicError(err)
}

type launch struct {
	grid [3]int
	args []device.Arg
}

func (k *Kernel) describe(grid Grid, args []any, room []device.Arg) (launch, error) {
	l := launch{[3]int{1, 1, 1}, slices.Grow(room, len(args))[:len(args)]}
	if k.err != nil {
		return l, k.err
	}
	if len(grid) == 0 || copy(l.grid[:], grid) < len(grid) {
		return l, fmt.Errorf("%s: grid %v must have one to three axes", k.Name(), slices.Clone(grid))
	}
	if err := compile.CheckCount(k.kernel, len(args)); err != nil {
		return l, err
	}
	for i, arg := range args {
		var err error
		l.args[i], err = describeArg(arg)
		if err != nil {
			return l, compile.ArgError(k.kernel, i, err)
		}
	}
	return l, nil
}

// describeArg calls no method of arg, or the caller would have to put every number on the heap.
func describeArg(arg any) (device.Arg, error) {
	if t, ok := untyped(arg); ok {
		view, err := argument(t)
		return view.Arg(), err
	}
	if elem, bits, ok := numberOf(arg); ok {
		return device.Scalar(elem, bits), nil
	}
	if arg == nil {
		return device.Arg{}, errors.New("got nil")
	}
	return device.Arg{}, fmt.Errorf("got a %v, want a *tilego.Tensor, a number or a bool", reflect.TypeOf(arg))
}

// Call is a launch that is checked and compiled, with its arguments fixed.
type Call device.Call

// Launch queues the call on s. It allocates nothing.
func (c *Call) Launch(s *Stream) error { return publicError((*device.Call)(c).Launch(s.inner())) }
