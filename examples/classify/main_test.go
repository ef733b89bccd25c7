package main

import (
	"image"
	"image/color"
	"image/draw"
	"math"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	o "github.com/tilego/tilego/internal/testing/onnxtest"
)

func TestClassify(t *testing.T) {
	folder := fstest.MapFS{ // the model's scores are the means of the colours
		"config.json":              {Data: []byte(`{"id2label": {"0": "red", "1": "green", "2": "blue"}}`)},
		"preprocessor_config.json": {Data: []byte(`{"image_mean": [0, 0, 1], "image_std": [1, 0.5, 1], "crop_pct": 0.5}`)},
		"model.onnx": {Data: o.Model(13, o.Graph(
			o.Input("x", o.Float, -1, 3, side, side), o.Node("GlobalAveragePool", "x", "means"), o.Node("Flatten", "means", "y"), o.Output("y", o.Float, -1, 3),
		))},
	}
	picture := image.NewRGBA(image.Rect(0, 0, 900, 600))
	draw.Draw(picture, image.Rect(300, 150, 600, 450), image.NewUniform(color.RGBA{G: 255, A: 255}), image.Point{}, draw.Src)
	dev := must(tilego.Open("cpu"))
	defer dev.Close()
	got := must(must(newClassifier(dev, folder)).classify(t.Context(), picture))
	want := math.Exp(2) / (math.Exp(2) + 1 + math.Exp(-1))
	if got[0].label != "green" || got[2].label != "blue" || math.Abs(float64(got[0].chance)-want) > 1e-4 {
		t.Errorf("got %v, want green with %v, and blue last", got, want)
	}
}
