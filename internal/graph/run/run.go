// Package run runs a function of tensors on arguments of any shapes. It keeps a plan for each set of shapes, and on
// the host decides what only data can: the branch of an If, the end of a While, and shapes that come from values.
package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/lru"
	"github.com/tilego/tilego/internal/graph/exchange"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/stage"
)

// Value is a row-major tensor: on a device if View has a buffer, and else in Data.
type Value struct {
	prim.Array
	View device.View
}

// OnDevice reports where v is.
func (v Value) OnDevice() bool { return v.View.Buffer != nil }

// Overlaps reports whether two values share any memory.
func (v Value) Overlaps(w Value) bool {
	a, b := v.address(), w.address()
	return v.OnDevice() == w.OnDevice() && max(a, b) < min(a+uint64(v.Bytes()), b+uint64(w.Bytes()))
}

func (v Value) address() uint64 {
	if v.OnDevice() {
		return v.View.Buffer.Address() + uint64(v.View.Offset)
	}
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(v.Data))))
}

// Place says where a result is wanted.
type Place int

// The places. One that is not negative is the number of an argument on the device, which the result overwrites.
const (
	Host   Place = -1
	Device Place = -2
)

// Backend runs static functions.
type Backend interface {
	// Plan prepares f. Its results must not share memory with each other or with the arguments, but as places say.
	Plan(ctx context.Context, f *prim.Func, places []Place) (Plan, error)

	// Release takes back a result on the device that nothing needs any more.
	Release(Value) error

	Close() error
}

// Plan is a static function that is ready to run, from any number of goroutines.
type Plan interface {
	// Run writes its first results into the given tensors, which have their types and places, and allocates the others.
	Run(ctx context.Context, args, into []Value) ([]Value, error)
}

// Launcher queues a kernel whose arguments are bound, or the kernels of an op of the library.
type Launcher interface {
	Launch(*device.Stream) error
}

// maxStages bounds the plans of a Program, so that memory stays flat however many shapes come.
const maxStages = 64

// Program is a function with the plans that have been made for it. It is safe for use by many goroutines.
type Program struct {
	backend Backend
	stages  lru.Cache[stageKey, planned]
}

// New returns a program that has no plans yet.
func New(backend Backend) *Program {
	return &Program{backend: backend, stages: lru.Cache[stageKey, planned]{Limit: maxStages}}
}

// Callee is a function and how it is called.
type Callee struct {
	Func   *prim.Func
	Places []Place

	known []bool       // the parameters whose values the plan depends on, if any
	bound []*prim.Node // the constant that each parameter is, or nil; such a one is given no value
}

type stageKey struct {
	callee *Callee
	args   string
}

type planned struct {
	*stage.Stage
	plan  Plan
	loops []*Callee
	rest  *Callee
}

// Run applies a function. If into is not nil, it has the memory for the first results, in their places.
func (p *Program) Run(ctx context.Context, c *Callee, args, into []Value) ([]Value, error) {
	var passed []Value // what the stage before has made for this one
	for {
		s, err := p.stage(ctx, c, args)
		if err != nil {
			return nil, err
		}
		results, err := p.runStage(ctx, s, c, args, into)
		err = cmp.Or(err, p.release(passed))
		if err != nil || s.rest == nil {
			return results, err
		}
		c, args, passed = s.rest, results, results
	}
}

// release gives back each tensor once, though a loop that never ran has repeated its arguments.
func (p *Program) release(values []Value) (err error) {
	released := map[*device.Buffer]bool{nil: true}
	for _, v := range values {
		if !released[v.View.Buffer] {
			released[v.View.Buffer], err = true, cmp.Or(err, p.backend.Release(v))
		}
	}
	return err
}

// Close forgets all plans, and frees what they hold.
func (p *Program) Close() error {
	p.stages.Clear()
	return p.backend.Close()
}

func (c *Callee) isKnown(param int) bool { return c.known != nil && c.known[param] }
func (c *Callee) isBound(param int) bool { return c.bound != nil && c.bound[param] != nil }

func (p *Program) stage(ctx context.Context, c *Callee, args []Value) (*planned, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	key := make([]byte, 0, 128)
	for i, arg := range args {
		key = arg.AppendKey(key)
		if c.isKnown(i) {
			key = append(key, arg.Data...)
		}
	}
	return p.stages.GetWithin(ctx, stageKey{c, string(key)}, func() (*planned, error) { return p.plan(ctx, c, args) })
}

func (p *Program) plan(ctx context.Context, c *Callee, args []Value) (*planned, error) {
	nodes := make([]*prim.Node, len(args))
	for i, arg := range args {
		switch {
		case c.isBound(i):
			nodes[i] = c.bound[i]
		case c.isKnown(i):
			nodes[i] = prim.NewConst(&prim.Array{Type: arg.Type, Data: slices.Clone(arg.Data)})
		default:
			nodes[i] = prim.NewParam(arg.Type)
		}
	}
	split, err := stage.Of(c.Func, nodes)
	if err != nil {
		return nil, err
	}
	s := &planned{Stage: split}
	places := c.Places
	if s.Rest != nil {
		places = s.split(c)
	}
	if len(s.Checks) > 0 {
		places = append(slices.Clip(places), Host)
	}
	s.plan, err = p.backend.Plan(ctx, exchange.Order(s.Static), places)
	s.ForgetGraph()
	return s, err
}

// split sets up the calls that follow the static part, and returns where they want its results.
func (s *planned) split(c *Callee) []Place {
	// The rest has other arguments, and so cannot overwrite these.
	s.rest = &Callee{Func: s.Rest, known: s.Known, Places: slices.Clone(c.Places)}
	for i, place := range c.Places {
		if place >= 0 {
			s.rest.Places[i] = Device
		}
	}
	places := slices.Repeat([]Place{Device}, len(s.Static.Results)-min(len(s.Checks), 1))
	for i := range places {
		if s.Known[i] {
			places[i] = Host
		}
	}
	for _, loop := range s.Loops {
		places[loop.Args[0]] = Host
		results := append([]Place{Host}, slices.Repeat([]Place{Device}, loop.Carried)...)
		s.loops = append(s.loops, &Callee{Func: loop.Body, bound: loop.Bound, Places: results})
	}
	return places
}

func (p *Program) runStage(ctx context.Context, s *planned, c *Callee, args, into []Value) ([]Value, error) {
	passed := make([]Value, 0, len(args))
	for i, arg := range args {
		if !c.isKnown(i) && !c.isBound(i) {
			passed = append(passed, arg)
		}
	}
	if s.Rest != nil {
		into = nil
	}
	for i, v := range into {
		if want := s.Static.Results[i].Type; !v.Equal(want) {
			return nil, fmt.Errorf("output %d is %v, but the tensor for it is %v", i, want, v.Type)
		}
	}
	results, err := s.plan.Run(ctx, passed, into)
	if err != nil {
		return nil, err
	}
	if last := len(results) - 1; len(s.Checks) > 0 {
		if err := s.Failure(&results[last].Array); err != nil {
			return nil, err
		}
		results = results[:last]
	}
	for i, loop := range s.Loops {
		carried, err := p.runLoop(ctx, s.loops[i], loop, results)
		if err != nil {
			return nil, err
		}
		results = append(results, carried...)
	}
	return results, nil
}

func (p *Program) runLoop(ctx context.Context, body *Callee, loop stage.Loop, values []Value) ([]Value, error) {
	args := make([]Value, len(loop.Args))
	for i, place := range loop.Args {
		if place >= 0 {
			args[i] = values[place]
		}
	}
	var last []Value
	for args[0].At(0) != 0 {
		next, err := p.Run(ctx, body, args[1:], nil)
		if err := cmp.Or(err, p.release(last)); err != nil {
			return nil, err
		}
		last = next
		copy(args, next)
	}
	return args[1:][:loop.Carried], nil
}
