package onnx_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tilego/tilego/graph"
	o "github.com/tilego/tilego/internal/testing/onnxtest"
	"github.com/tilego/tilego/onnx"
)

func TestLargeWeightsStayInTheModelsFile(t *testing.T) {
	const size = 300_000
	weights := make([]float32, size)
	for i := range weights {
		weights[i] = float32(i)
	}
	data := o.Model(13, vectors(o.Weight("w", o.Float, weights, size), o.Node("Add", "x w", "y")))
	for _, cut := range []int{3, 40, len(data) / 2, len(data) - 1} {
		_, err := load(data[:cut])
		wantError(t, err, "cut short")
	}

	dir := t.TempDir()
	write := func(data []byte) {
		if err := os.WriteFile(filepath.Join(dir, "m.onnx"), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(data)
	dev := open(t, "cpu")
	for _, file := range []*onnx.Model{must(load(data))(t), must(onnx.Load(os.DirFS(dir), "m.onnx"))(t)} {
		if got := run(t, must(file.Compile(dev))(t), make([]float32, size)...); !slices.Equal(got, weights) {
			t.Errorf("got %v…, want the weights", got[:4])
		}
	}
	model := must(must(onnx.Load(os.DirFS(dir), "m.onnx"))(t).Compile(dev))(t)
	write(append(data, 0))
	_, err := model.Run(t.Context(), graph.FromSlice(weights))
	wantError(t, err, "has changed")
}
