package onnx_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/internal/graph/prim"
)

func devices(t *testing.T, fallback string, test func(t *testing.T, name string, dev *tilego.Device)) {
	names := os.Getenv("TILEGO_DEVICES")
	if names == "" {
		names = fallback
	}
	for name := range strings.SplitSeq(names, ",") {
		t.Run(name, func(t *testing.T) {
			dev, err := tilego.Open(name)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { dev.Close() })
			test(t, name, dev)
		})
	}
}

func arrayOf(t *graph.Tensor) *prim.Array {
	data, _ := t.Bytes(context.Background())
	return &prim.Array{Type: prim.Type{Elem: prim.Elem(t.Elem()), Shape: t.Shape()}, Data: data}
}

func compare(got, want *graph.Tensor, relative, absolute float64) error {
	a, b := arrayOf(got), arrayOf(want)
	if !a.Equal(b.Type) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	for i := range a.Len() {
		x, y := a.Elem.Float(a.At(i)), b.Elem.Float(b.At(i))
		near := x == y || math.IsNaN(x) && math.IsNaN(y) || !math.IsInf(y, 0) && math.Abs(x-y) <= absolute+relative*math.Abs(y)
		if a.At(i) != b.At(i) && (!near || !a.Elem.IsFloat()) {
			return fmt.Errorf("element %d of %v is %v, want %v", i, a.Type, x, y)
		}
	}
	return nil
}
