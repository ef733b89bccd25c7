package onnx_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx"
	"github.com/tilego/tilego/tensorfile"
)

// TestModels compares whole models with ONNX Runtime.
func TestModels(t *testing.T) {
	root := os.Getenv("TILEGO_ONNX_MODELS")
	if root == "" {
		t.Skip("TILEGO_ONNX_MODELS is not set to a folder that peers/exported.py wrote")
	}
	devices(t, "cpu", func(t *testing.T, _ string, dev *tilego.Device) { agreeAll(t, dev, root) })
}

// agreeAll runs each folder in root that has model.onnx, inputs.npz and outputs.npz.
func agreeAll(t *testing.T, dev *tilego.Device, root string) {
	files, err := filepath.Glob(filepath.Join(root, "*", "outputs.npz"))
	if err != nil || len(files) == 0 {
		t.Fatalf("there are no models in %s: %v", root, err)
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) { agree(t, dev, filepath.Dir(file)) })
	}
}

func agree(t *testing.T, dev *tilego.Device, dir string) {
	start := time.Now()
	file, err := onnx.Load(os.DirFS(dir), "model.onnx")
	if err != nil {
		t.Fatal(err)
	}
	model, err := file.Compile(dev)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	got, err := model.Run(t.Context(), readArrays(t, filepath.Join(dir, "inputs.npz"), file.Inputs())...)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("the first answer took %v", time.Since(start).Round(time.Millisecond))
	limit := 1e-3
	switch name := filepath.Base(dir); {
	case strings.Contains(name, "int8"): // ONNX Runtime differs by 0.13 from itself with its optimiser off
		limit = 0.2
	case strings.Contains(name, "f16"):
		limit = 0.01
	}
	for i, want := range readArrays(t, filepath.Join(dir, "outputs.npz"), file.Outputs()) {
		if !want.Elem().IsFloat() || !slices.Equal(got[i].Shape(), want.Shape()) || got[i].Elem() != want.Elem() {
			if err := compare(got[i], want, 0, 0); err != nil {
				t.Errorf("%s: %v", file.Outputs()[i].Name, err)
			}
			continue
		}
		d := distance(got[i], want)
		t.Logf("%s is off by %.2g of its length", file.Outputs()[i].Name, d)
		if d > limit || math.IsNaN(d) {
			t.Errorf("got %v, want %v", got[i], want)
		}
	}
}

// distance returns the length of got − want over that of want.
func distance(got, want *graph.Tensor) float64 {
	a, b := arrayOf(got), arrayOf(want)
	difference, length := 0.0, math.SmallestNonzeroFloat64
	for i := range a.Len() {
		x, y := a.Elem.Float(a.At(i)), b.Elem.Float(b.At(i))
		difference, length = difference+(x-y)*(x-y), length+y*y
	}
	return math.Sqrt(difference / length)
}

func readArrays(t *testing.T, path string, ports []onnx.Port) (tensors []*graph.Tensor) {
	file, err := tensorfile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, port := range ports {
		array, err := file.Array(port.Name)
		var data bytes.Buffer
		if err == nil {
			err = array.WriteElements(t.Context(), &data)
		}
		if err != nil {
			t.Fatal(err)
		}
		elem := graph.Bool
		for elem < graph.Float64 && elem.String() != array.Type() {
			elem++
		}
		tensors = append(tensors, graph.FromBytes(elem, data.Bytes(), array.Shape()...))
	}
	return tensors
}
