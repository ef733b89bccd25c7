package main

import (
	"math"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	o "github.com/tilego/tilego/internal/testing/onnxtest"
)

// In this model, a token's state is its row of a table.
var folder = fstest.MapFS{
	"vocab.txt": {Data: []byte("[PAD]\n[UNK]\n[CLS]\n[SEP]\ncafe\ntea\n##s\n!\n")},
	"onnx/model.onnx": {Data: o.Model(13, o.Graph(
		o.Input("input_ids", o.Int64, -1, -1), o.Weight("table", o.Float, [8][2]float32{0: {9, 9}, 4: {1, 0}, 5: {0, 1}}, 8, 2),
		o.Node("Gather", "table input_ids", "states"), o.Output("states", o.Float, -1, -1, 2),
	))},
}

func TestTokens(t *testing.T) {
	if got := must(readVocabulary(folder)).tokens("Cafés!\tteapot tea"); !slices.Equal(got, []int64{2, 4, 6, 7, 1, 5, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestSearch(t *testing.T) {
	dev := must(tilego.Open("cpu"))
	defer dev.Close()
	got := must(must(newEmbedder(dev, folder)).search(t.Context(), "tea", "cafe\r\n\ncafe cafe cafe tea tea tea tea\nteas\n"))
	for i, want := range []match{{line: 4, score: 1}, {line: 3, score: 0.8}, {line: 1}} {
		if got[i].line != want.line || math.Abs(float64(got[i].score-want.score)) > 1e-6 {
			t.Errorf("got %v, want line %d with %v", got[i], want.line, want.score)
		}
	}
}
