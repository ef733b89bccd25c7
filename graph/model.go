package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/exec"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/run"
)

// Model is a compiled graph. It is safe for use by many goroutines, whose runs take turns if it has state.
type Model struct {
	dev              *tilego.Device
	program          *run.Program
	toHost, toDevice *run.Callee
	inputs           []input
	outputs          int
	stateNames       []string
	states           []run.Value
	turn             chan struct{} // holds a token during a run with state
	donations        sync.Map      // the function for each choice of inputs to donate
	closed           atomic.Bool
}

// Precision says how products and convolutions of float32 are computed.
type Precision uint8

// The precisions. With the last two, operands are rounded to that type, and what is computed from products is also stored in
// it between kernels. Sums, norms and softmax are computed in float32 with each, and the outputs keep their types.
const (
	Exact Precision = iota
	TF32            // tensor cores may cut operands to 10 bits of mantissa, and a CPU may convolve by Winograd's method
	RoundToBF16
	RoundToF16
)

// Options are the choices in compiling a graph.
type Options struct {
	Precision Precision

	// Tuned gives every plan its best tiles at once, and not first those that are compiled already. It suits a model that
	// runs many times on few shapes, as in training.
	Tuned bool
}

func (o Options) backend(dev *device.Device) (run.Backend, error) {
	choices := []exec.Options{Exact: {}, TF32: {Fast: true}, RoundToBF16: {Products: prim.BF16}, RoundToF16: {Products: prim.F16}}
	switch {
	case int(o.Precision) >= len(choices):
		return nil, fmt.Errorf("there is no precision %d", o.Precision)
	case dev.Info().Name == "interp":
		return run.Evaluator{Device: dev}, nil
	}
	choices[o.Precision].Tuned = o.Tuned
	return exec.New(dev, choices[o.Precision]), nil
}

// Compile returns the model that computes outputs from all the inputs of g, or the first mistake in building it.
// Kernels are compiled when a run first needs them. Device "interp" runs a plain, exact evaluator instead.
func (g *Graph) Compile(dev *tilego.Device, outputs ...Value) (*Model, error) {
	return g.CompileWith(dev, Options{}, outputs...)
}

// CompileWith is Compile with options.
func (g *Graph) CompileWith(dev *tilego.Device, options Options, outputs ...Value) (*Model, error) {
	if dev == nil {
		return nil, errNilDevice
	}
	if g.late != nil || g.scope.outer != nil {
		return nil, errors.New("a graph cannot be compiled from within a Late, a branch or a loop")
	}
	f := &prim.Func{Results: g.useAll(outputs), Checks: slices.Clone(g.scope.checks)}
	if g.err != nil {
		return nil, g.err
	}
	backend, err := options.backend((*device.Device)(dev))
	if err != nil {
		return nil, err
	}
	m := &Model{dev: dev, inputs: slices.Clone(g.inputs), outputs: len(outputs), turn: make(chan struct{}, 1)}
	m.program = run.New(backend)
	for _, in := range g.inputs {
		f.Params = append(f.Params, in.node)
	}
	var overwritten []run.Place
	for _, s := range g.states {
		value, err := s.initial.on(dev)
		if err != nil {
			return nil, fmt.Errorf("state %q: %w", s.name, err)
		}
		overwritten = append(overwritten, run.Place(len(f.Params)))
		f.Params, f.Results = append(f.Params, s.first.node), append(f.Results, s.now.node)
		m.stateNames, m.states = append(m.stateNames, s.name), append(m.states, value)
	}
	m.toHost = &run.Callee{Func: f, Places: append(slices.Repeat([]run.Place{run.Host}, len(outputs)), overwritten...)}
	m.toDevice = &run.Callee{Func: f, Places: append(slices.Repeat([]run.Place{run.Device}, len(outputs)), overwritten...)}
	return m, nil
}

// Input describes an input of a model.
type Input struct {
	Name  string
	Elem  Elem
	Shape []int // may have sizes that are [Any]
}

// Inputs returns the inputs, in the order in which they were declared and in which a run takes them.
func (m *Model) Inputs() []Input {
	inputs := make([]Input, len(m.inputs))
	for i, in := range m.inputs {
		inputs[i] = Input{in.name, Elem(in.node.Elem), slices.Clone(in.node.Shape)}
	}
	return inputs
}

// String lists the model's primitives, before any plan.
func (m *Model) String() string { return m.toHost.Func.String() }

// Run returns the outputs in the host's memory. Each input may be there or on the model's device.
// A run that fails, or whose context ends, may have changed the state.
func (m *Model) Run(ctx context.Context, inputs ...*Tensor) ([]*Tensor, error) {
	return m.run(ctx, m.toHost, run.Once, inputs, nil)
}

// Repeat is Run so many times on the same inputs, which are in the host's memory, and returns the last outputs. Only the states
// differ from one run to the next, and a GPU does not wait for the host between them.
func (m *Model) Repeat(ctx context.Context, times int, inputs ...*Tensor) ([]*Tensor, error) {
	var last []*Tensor
	err := m.RepeatWhile(ctx, times, times, func(outputs []*Tensor) bool {
		last = outputs
		return true
	}, inputs...)
	return last, err
}

// RepeatWhile is Repeat, but gives more the outputs of every so many runs, and of the last. A GPU has the next so many queued
// meanwhile. Once more has returned false no others start, and it gets the outputs of those. It must not run the model.
func (m *Model) RepeatWhile(ctx context.Context, times, every int, more func(outputs []*Tensor) bool, inputs ...*Tensor) error {
	if min(times, every) < 1 || more == nil || slices.ContainsFunc(inputs, func(t *Tensor) bool { return t != nil && t.value.OnDevice() }) {
		return fmt.Errorf("want at least one run, a function for the outputs, and inputs in the host's memory; got %d runs, %d at a time", times, every)
	}
	rounds := run.Rounds{Times: times, Every: every, More: func(results []run.Value) bool { return more(m.outputsOf(results)) }}
	_, err := m.run(ctx, m.toHost, rounds, inputs, nil)
	return err
}

// RunOnDevice is Run with outputs that stay on the device.
func (m *Model) RunOnDevice(ctx context.Context, inputs ...*Tensor) ([]*Tensor, error) {
	return m.run(ctx, m.toDevice, run.Once, inputs, nil)
}

// RunInto is Run with outputs that the caller provides, which saves allocating them. They have the types and shapes that the
// run gives, and are all in the host's memory or all on the device. They may be inputs too, but may not overlap each other or a state.
func (m *Model) RunInto(ctx context.Context, outputs []*Tensor, inputs ...*Tensor) error {
	if len(outputs) != m.outputs {
		return fmt.Errorf("got %d outputs, want %d", len(outputs), m.outputs)
	}
	callee, into := m.toHost, make([]run.Value, len(outputs))
	for i, t := range outputs {
		if err := t.reaches(m.dev); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
		if t.value.Source != nil {
			return fmt.Errorf("output %d is in a file", i)
		}
		if t.value.OnDevice() != outputs[0].value.OnDevice() {
			return errors.New("some outputs are on the device, and some are not")
		}
		if t.value.OnDevice() {
			callee = m.toDevice
		}
		if slices.ContainsFunc(into[:i], t.value.Overlaps) || slices.ContainsFunc(m.states, t.value.Overlaps) {
			return fmt.Errorf("output %d shares memory with an earlier one, or with a state", i)
		}
		into[i] = t.value
	}
	_, err := m.run(ctx, callee, run.Once, inputs, into)
	return err
}

func (m *Model) arguments(inputs []*Tensor) ([]run.Value, error) {
	if m.closed.Load() {
		return nil, fmt.Errorf("the model is %w", tilego.ErrClosed)
	}
	if len(inputs) != len(m.inputs) {
		return nil, fmt.Errorf("got %d inputs, want %d", len(inputs), len(m.inputs))
	}
	args := make([]run.Value, len(inputs), len(inputs)+len(m.states))
	for i, in := range m.inputs {
		if err := inputs[i].reaches(m.dev); err != nil {
			return nil, fmt.Errorf("input %q: %w", in.name, err)
		}
		args[i] = inputs[i].value
		loaded, err := args[i].Loaded()
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", in.name, err)
		}
		args[i].Array = *loaded
		if !args[i].MayBe(in.node.Type) {
			return nil, fmt.Errorf("input %q: got %v, want %v", in.name, args[i].Type, in.node.Type)
		}
	}
	return append(args, m.states...), nil
}

func (m *Model) run(ctx context.Context, callee *run.Callee, rounds run.Rounds, inputs []*Tensor, into []run.Value) ([]*Tensor, error) {
	args, err := m.arguments(inputs)
	if err != nil {
		return nil, err
	}
	if len(m.states) > 0 {
		select {
		case m.turn <- struct{}{}:
			defer func() { <-m.turn }()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	for count := 0; ; {
		results, done, err := m.program.Repeat(ctx, callee, rounds, args, into)
		if err != nil {
			return nil, err
		}
		if err := m.keepStates(ctx, results[m.outputs:]); err != nil {
			return nil, err
		}
		count += done
		isLast := done > 1 || count == rounds.Times
		if rounds.More != nil && (isLast || count%rounds.Every == 0) {
			isLast = !rounds.More(results) || isLast
		}
		if isLast {
			return m.outputsOf(results), nil
		}
	}
}

func (m *Model) outputsOf(results []run.Value) []*Tensor {
	outputs := make([]*Tensor, m.outputs)
	for i := range outputs {
		outputs[i] = &Tensor{value: results[i]}
	}
	return outputs
}

// keepStates copies the new states that a run of several stages could not write in place.
func (m *Model) keepStates(ctx context.Context, results []run.Value) error {
	s := (*device.Device)(m.dev).Stream()
	for i, state := range m.states {
		if results[i].View.Buffer == state.View.Buffer {
			continue
		}
		if err := errors.Join(s.Copy(state.View, results[i].View), s.Wait(ctx), results[i].View.Buffer.Close()); err != nil {
			return err
		}
	}
	return nil
}

// State returns the memory of a state on the device, to be read or written between runs.
func (m *Model) State(name string) (*Tensor, error) {
	i := slices.Index(m.stateNames, name)
	if i < 0 {
		return nil, fmt.Errorf("there is no state %q; the model has %q", name, m.stateNames)
	}
	return &Tensor{value: m.states[i]}, nil
}

// Close frees the model's plans, weights and workspaces. The garbage collector does the same in time.
func (m *Model) Close() error {
	m.closed.Store(true)
	return m.program.Close()
}
