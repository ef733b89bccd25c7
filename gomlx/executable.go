package gomlx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

type executable struct {
	backend         *backend
	model           *graph.Model
	name            string
	names           []string // of the inputs
	inputs, outputs []shapes.Shape
}

func (b *builder) Compile() (compute.Executable, error) {
	done, err := b.backend.use(0)
	if err != nil {
		return nil, err
	}
	defer done()
	if !b.main.returned || b.compiled {
		return nil, fmt.Errorf("tilego: %q has not returned, or has been compiled already", b.name)
	}
	b.compiled = true
	e := &executable{backend: b.backend, name: b.name, names: b.main.names, inputs: shapesOf(b.main.params), outputs: shapesOf(b.main.results)}
	g := graph.New()
	inputs := make([]graph.Value, len(e.inputs))
	for i, shape := range e.inputs {
		elem, dims := stored(shape)
		inputs[i] = unstore(g.Input(fmt.Sprint(i, " ", e.names[i]), elem, dims...), shape)
	}
	outputs := newReplay(g).call(b.main, inputs)
	for i, shape := range e.outputs {
		if shape.DType.IsPacked() && shape.IsDynamic() {
			return nil, notImplemented("a result that is packed and dynamic")
		}
		outputs[i] = store(outputs[i], shape)
	}
	options := b.backend.options
	options.Tuned = !slices.ContainsFunc(e.inputs, shapes.Shape.IsDynamic)
	e.model, err = g.CompileWith(b.backend.dev, options, outputs...)
	if err != nil {
		return nil, fmt.Errorf("tilego: %q: %w", b.name, err)
	}
	return e, nil
}

func (e *executable) Inputs() ([]string, []shapes.Shape) { return e.names, e.inputs }
func (e *executable) Outputs() []shapes.Shape            { return e.outputs }

func (e *executable) Finalize() {
	if done, err := e.backend.use(0); err == nil {
		defer done()
		_ = e.model.Close() // GoMLX has no way to hear of a failure
	}
}

func (e *executable) Execute(inputs []compute.Buffer, donate []bool, device compute.DeviceNum) ([]compute.Buffer, error) {
	done, err := e.backend.use(device)
	if err != nil {
		return nil, err
	}
	defer done()
	if len(donate) == 0 {
		donate = make([]bool, len(inputs))
	}
	if len(inputs) != len(e.inputs) || len(donate) != len(inputs) {
		return nil, fmt.Errorf("tilego: got %d inputs and %d choices to donate, want %d", len(inputs), len(donate), len(e.inputs))
	}
	tensors, err := e.tensors(inputs)
	for i, input := range inputs {
		if buf, ok := input.(*buffer); ok && buf != nil && donate[i] {
			if t := buf.tensor.Swap(nil); err != nil {
				err = errors.Join(err, t.Close())
			}
		}
	}
	if err != nil {
		return nil, err
	}
	ctx, report := e.backend.profile(e.name)
	results, err := e.model.RunDonating(ctx, donate, tensors...)
	report()
	if err != nil {
		return nil, fmt.Errorf("tilego: %w", err)
	}
	outputs := make([]compute.Buffer, len(results))
	for i, t := range results {
		shape := e.outputs[i]
		if shape.IsDynamic() {
			shape = shapes.Make(shape.DType, t.Shape()...)
		}
		outputs[i] = e.backend.newBuffer(t, shape)
	}
	return outputs, nil
}

// tensors checks that the inputs have the shapes of the parameters, with one size for each axis' name.
func (e *executable) tensors(inputs []compute.Buffer) ([]*graph.Tensor, error) {
	tensors, sizes := make([]*graph.Tensor, len(inputs)), shapes.AxisBindings{}
	for i, want := range e.inputs {
		buf, err := e.backend.own(inputs[i])
		switch {
		case err != nil:
		case buf.shape.DType != want.DType, !want.IsDynamic() && !slices.Equal(buf.shape.Dimensions, want.Dimensions):
			err = fmt.Errorf("got %s, want %s", buf.shape, want)
		case want.IsDynamic():
			err = sizes.Extract(want, buf.shape)
		}
		if err == nil {
			tensors[i] = buf.tensor.Load()
			if tensors[i] == nil {
				err = errFreed
			}
		}
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", e.names[i], err)
		}
	}
	return tensors, nil
}
