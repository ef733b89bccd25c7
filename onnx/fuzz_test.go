package onnx

import (
	"encoding/binary"
	"errors"
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego/graph"
	o "github.com/tilego/tilego/internal/testing/onnxtest"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/onnx/internal/ops"
	"github.com/tilego/tilego/onnx/internal/proto"
)

// build builds a model's graph, which may fail, but not by a fault of ours. Sizes that may change are 2.
func build(t *testing.T, m *Model) {
	g, inputs := graph.New(), []graph.Value{}
	for _, in := range m.Inputs() {
		for axis, size := range in.Shape {
			if size == graph.Any {
				in.Shape[axis] = 2
			}
		}
		inputs = append(inputs, g.Input(in.Name, in.Elem, in.Shape...))
	}
	m.Apply(g, inputs...)
	if errors.Is(g.Err(), ops.ErrInternal) {
		t.Error(g.Err())
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(o.Model(13, o.Graph(
		o.Input("x", o.Float, -1, 2), o.Weight("w", o.Float, []float32{1, 2}, 2), o.Weight("n", o.Int64, []int64{3}), o.Output("y", o.Float),
		o.Node("f", "x w", "p", o.Ints("along", 0)),
		o.Node("Loop", "n - p", "y", o.Body("body",
			o.Input("i", o.Int64), o.Input("go", o.Bool), o.Input("v", o.Float), o.Node("Mul", "v w", "u"), o.Output("go", o.Bool), o.Output("u", o.Float)))),
		o.Function("f", "a b", "d", o.Node("MatMul", "a b", "c"), o.Node("Softmax", "c", "d", o.Reference("axis", "along")))))
	f.Add(o.Model(13, o.Graph(o.External("y", []int{2}, "location", "w", "offset", "4"), o.Output("y", o.Float, 2))))
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := Load(fstest.MapFS{"m": {Data: file}, "w": {Data: make([]byte, 16)}}, "m"); err == nil {
			build(t, m)
		}
	})
}

var mutants = flag.Int("mutants", 4, "how many mutants to make of each node test")

// TestMutants gives each op wrong shapes, types, attributes and operands, which random bytes would seldom reach.
func TestMutants(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(os.Getenv("TILEGO_ONNX_TESTS"), "*", "model.onnx"))
	if len(files) == 0 {
		testenv.Missing(t, "TILEGO_ONNX_TESTS is not set to a folder that testdata/cases.py wrote")
	}
	for i, name := range files {
		t.Run(filepath.Base(filepath.Dir(name)), func(t *testing.T) {
			data, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			inputs, r := readInputs(filepath.Dir(name)), rand.New(rand.NewPCG(uint64(i), 1))
			for range *mutants {
				file, err := proto.ReadModel(data)
				if err != nil {
					t.Fatal(err)
				}
				mutate(r, file, inputs)
				if m, err := link(file, &folder{}); err == nil {
					build(t, m)
				}
			}
		})
	}
}

func readInputs(dir string) (inputs []*proto.Tensor) {
	names, _ := filepath.Glob(filepath.Join(dir, "input_?.pb"))
	for _, name := range names {
		data, _ := os.ReadFile(name)
		if t, err := proto.ReadTensor(data); err == nil {
			inputs = append(inputs, t)
		}
	}
	return inputs
}

func oneOf[T any](r *rand.Rand, list ...T) T { return list[r.IntN(len(list))] }

func mutateInts(r *rand.Rand, list []int) []int {
	odd := oneOf(r, 0, 0, 1, 1, 2, 3, -1, -2, -7, 5, 1<<31, 1<<62, math.MaxInt64, math.MinInt64)
	switch list = slices.Clone(list); {
	case len(list) == 0 || r.IntN(4) == 0:
		return append(list, odd)
	case r.IntN(3) == 0:
		return list[:r.IntN(len(list))]
	}
	list[r.IntN(len(list))] = odd
	return list
}

// mutate makes constants of the small inputs, so that ops which need their values are built, and then changes a few things.
func mutate(r *rand.Rand, file *proto.Model, inputs []*proto.Tensor) {
	g := file.Graph
	for range 1 + r.IntN(2) {
		n := oneOf(r, g.Nodes...)
		switch choice := r.IntN(8); {
		case choice < 3 && len(g.Inputs) > 0:
			in := &g.Inputs[r.IntN(len(g.Inputs))]
			in.Shape = mutateInts(r, in.Shape)
		case choice == 3 && len(g.Inputs) > 0:
			g.Inputs[r.IntN(len(g.Inputs))].Type = proto.DataType(r.IntN(20))
		case choice == 4 && len(n.Inputs) > 0:
			n.Inputs[r.IntN(len(n.Inputs))] = oneOf(r, "", oneOf(r, n.Inputs...))
		case choice == 5:
			file.Opsets[oneOf(r, slices.Sorted(maps.Keys(file.Opsets))...)] = 7 + r.IntN(23)
		case len(n.Attributes) > 0:
			a := oneOf(r, n.Attributes...)
			a.Ints, a.Name = mutateInts(r, a.Ints), oneOf(r, a.Name, a.Name, a.Name, "_unused")
		}
	}
	for i, in := range g.Inputs[:min(len(inputs), len(g.Inputs))] {
		t := *inputs[i]
		if in.Type != t.Type || !slices.Equal(in.Shape, t.Shape) || len(t.Raw) > 64 {
			continue
		}
		t.Name = in.Name
		if t.Type == o.Int64 && r.IntN(3) == 0 {
			mutateList(r, &t)
		}
		g.Initializers = append(g.Initializers, &t)
	}
}

func mutateList(r *rand.Rand, t *proto.Tensor) {
	var list []int
	for element := range slices.Chunk(t.Raw, 8) {
		list = append(list, int(binary.LittleEndian.Uint64(element)))
	}
	list = mutateInts(r, list)
	if 8*len(list) != len(t.Raw) {
		t.Shape = []int{len(list)}
	}
	t.Raw = nil
	for _, n := range list {
		t.Raw = binary.LittleEndian.AppendUint64(t.Raw, uint64(n))
	}
}
