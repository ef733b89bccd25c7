// Package onnx loads ONNX models, for package graph to compile.
//
//	file, err := onnx.Load(os.DirFS("minilm"), "model.onnx")
//	model, err := file.Compile(dev)
//	out, err := model.Run(ctx, ids, mask, types)
//
// docs/onnx.md says what is supported.
package onnx

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx/internal/proto"
)

// Model is a model's ops and weights, in the host's memory. It never changes, and is safe for use by many goroutines.
type Model struct {
	name            string
	inputs, outputs []Port
	main            *block
	isRandom        bool
}

// Port is an input or an output, as the file declares it.
type Port struct {
	Name  string
	Elem  graph.Elem // zero for an output whose type or rank is not declared
	Shape []int      // a size that may change is [graph.Any]
	Axes  []string   // the file's name for each such size, or empty
}

// String gives the name and the type, as in "ids int64[batch, 128]".
func (p Port) String() string {
	text := fmt.Sprintf("%s %v[", p.Name, p.Elem)
	for axis, size := range p.Shape {
		if axis > 0 {
			text += ", "
		}
		switch {
		case size != graph.Any:
			text += fmt.Sprint(size)
		case axis < len(p.Axes) && p.Axes[axis] != "":
			text += p.Axes[axis]
		default:
			text += "?"
		}
	}
	return text + "]"
}

// Load reads a model, and any files of weights that it names, which must be in its folder or below.
// If the model needs what this package lacks, the error lists all of that, and is an [errors.ErrUnsupported].
func Load(fsys fs.FS, name string) (*Model, error) {
	if fsys == nil {
		return nil, errors.New("the file system is nil")
	}
	m, err := load(&folder{fsys: fsys, dir: path.Dir(name)}, name)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return m, err
}

func load(files *folder, name string) (*Model, error) {
	data, err := files.model(name)
	if err != nil {
		return nil, err
	}
	file, err := proto.ReadModel(data)
	if err != nil {
		return nil, err
	}
	return link(file, files)
}

// Inputs returns the inputs, in the order in which a run takes them. One that has a default in the file is a constant.
func (m *Model) Inputs() []Port { return clonePorts(m.inputs) }

// Outputs returns the outputs, in the order in which a run gives them.
func (m *Model) Outputs() []Port { return clonePorts(m.outputs) }

func clonePorts(ports []Port) []Port {
	ports = slices.Clone(ports)
	for i, p := range ports {
		ports[i].Shape, ports[i].Axes = slices.Clone(p.Shape), slices.Clone(p.Axes)
	}
	return ports
}

// Compile returns the model ready to run on a device.
func (m *Model) Compile(dev *tilego.Device) (*graph.Model, error) {
	return m.CompileWith(dev, graph.Options{})
}

// CompileWith is Compile with options, such as a lower precision for products.
func (m *Model) CompileWith(dev *tilego.Device, options graph.Options) (*graph.Model, error) {
	g, outputs := m.Graph()
	return g.CompileWith(dev, options, outputs...)
}

// Graph returns a new graph with the model's inputs, and its outputs there.
func (m *Model) Graph() (*graph.Graph, []graph.Value) {
	g := graph.New()
	inputs := make([]graph.Value, len(m.inputs))
	for i, in := range m.inputs {
		inputs[i] = g.Input(in.Name, in.Elem, in.Shape...)
	}
	return g, m.build(g, inputs)
}

// Apply adds the model to a graph, so that what comes before and after it is compiled with it. It returns the outputs,
// with the types and ranks that the file declares. Like any op, it leaves a mistake for [graph.Graph.Compile] to return.
func (m *Model) Apply(g *graph.Graph, inputs ...graph.Value) []graph.Value {
	if len(inputs) != len(m.inputs) {
		return g.Late(len(m.outputs), nil, func(*graph.Graph, []graph.Value) ([]graph.Value, error) {
			return nil, fmt.Errorf("the model takes %v, and got %d inputs", m.inputs, len(inputs))
		})
	}
	inputs = slices.Clone(inputs)
	for i, in := range m.inputs {
		shape := slices.Clone(in.Shape)
		for axis, size := range inputs[i].Shape() {
			if axis < len(shape) && shape[axis] == graph.Any {
				shape[axis] = size
			}
		}
		inputs[i] = inputs[i].As(in.Elem, shape...)
	}
	outputs := m.build(g, inputs)
	for i, out := range m.outputs {
		if outputs[i].Elem() == 0 && out.Elem != 0 { // exporters often declare the sizes of their example, so those are left open
			outputs[i] = outputs[i].As(out.Elem, slices.Repeat([]int{graph.Any}, len(out.Shape))...)
		}
	}
	return outputs
}

func (m *Model) build(g *graph.Graph, inputs []graph.Value) []graph.Value {
	f := newFrame(g)
	if m.isRandom {
		runs := g.State("runs of "+m.name, graph.Scalar(uint64(0)))
		f.values[seed] = runs.Get()
		runs.Set(runs.Get().Add(1))
	}
	defer g.Label("")
	return f.run(m.main, inputs)
}
