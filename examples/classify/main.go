// Classify says what is in pictures, with a model such as ResNet or ViT.
//
//	pip install torch transformers onnxscript
//	python examples/classify/export.py microsoft/resnet-50 ~/resnet
//	go run ./examples/classify -model ~/resnet cat.jpg
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"io/fs"
	"log"
	"os"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx"
)

const (
	side  = 224 // of the square that the model sees
	shown = 3
)

func main() {
	log.SetFlags(0)
	folder := flag.String("model", "", "the folder that has model.onnx, config.json and preprocessor_config.json")
	device := flag.String("device", "", "the device (default: the best GPU, else cpu)")
	flag.Parse()
	if *folder == "" || flag.NArg() == 0 {
		log.Fatal("usage: classify -model FOLDER PICTURE...")
	}
	dev := must(tilego.Open(*device))
	defer dev.Close()
	c := must(newClassifier(dev, os.DirFS(*folder)))
	for _, name := range flag.Args() {
		fmt.Println(name)
		for _, g := range must(c.classify(context.Background(), must(readPicture(name)))) {
			fmt.Printf("  %5.1f%%  %s\n", 100*g.chance, g.label)
		}
	}
}

func must[T any](x T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return x
}

func readPicture(name string) (image.Image, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	picture, _, err := image.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; want a JPEG or a PNG", name, err)
	}
	return picture, nil
}

// settings are from the two JSON files.
type settings struct {
	Labels map[int64]string `json:"id2label"`
	Mean   []float32        `json:"image_mean"`
	Std    []float32        `json:"image_std"`
	Crop   float64          `json:"crop_pct"`
}

type classifier struct {
	settings
	model *graph.Model
}

// newClassifier compiles one graph from a picture's pixels to the best classes, with the model in the middle.
func newClassifier(dev *tilego.Device, folder fs.FS) (*classifier, error) {
	s := settings{Crop: 1}
	for _, name := range []string{"config.json", "preprocessor_config.json"} {
		text, err := fs.ReadFile(folder, name)
		if err == nil {
			err = json.Unmarshal(text, &s)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	file, err := onnx.Load(folder, "model.onnx")
	if err != nil {
		return nil, err
	}
	g := graph.New()
	pixels := g.Input("pixels", graph.Float32, 1, side, side, 3)
	x := pixels.Sub(g.Constant(graph.FromSlice(s.Mean))).Div(g.Constant(graph.FromSlice(s.Std))).Transpose(0, 3, 1, 2)
	chances, classes := file.Apply(g, x)[0].Softmax(-1).TopK(-1, shown)
	model, err := g.Compile(dev, chances, classes)
	return &classifier{s, model}, err
}

type guess struct {
	label  string
	chance float32
}

func (c *classifier) classify(ctx context.Context, picture image.Image) (guesses []guess, err error) {
	out, err := c.model.Run(ctx, graph.FromSlice(middle(picture, c.Crop), 1, side, side, 3))
	if err != nil {
		return nil, err
	}
	chances, errChances := graph.ToSlice[float32](ctx, out[0])
	classes, errClasses := graph.ToSlice[int64](ctx, out[1])
	for i := range min(len(chances), len(classes)) {
		guesses = append(guesses, guess{c.Labels[classes[i]], chances[i]})
	}
	return guesses, errors.Join(errChances, errClasses)
}

// middle returns red, green and blue, from 0 to 1, for a square in the middle of a picture. It covers a share of the
// shorter edge, and each of its pixels is the mean of those that it covers.
func middle(picture image.Image, share float64) []float32 {
	bounds := picture.Bounds()
	edge := max(int(share*float64(min(bounds.Dx(), bounds.Dy()))), 1)
	corner := bounds.Min.Add(bounds.Size().Sub(image.Pt(edge, edge)).Div(2))
	pixels := make([]float32, 0, side*side*3)
	for i := range side * side {
		at := image.Pt(i%side, i/side)
		from, to := at.Mul(edge).Div(side), at.Add(image.Pt(1, 1)).Mul(edge).Div(side)
		var red, green, blue, full float32
		for y := from.Y; y < max(to.Y, from.Y+1); y++ {
			for x := from.X; x < max(to.X, from.X+1); x++ {
				r, g, b, _ := picture.At(corner.X+x, corner.Y+y).RGBA()
				red, green, blue, full = red+float32(r), green+float32(g), blue+float32(b), full+0xffff
			}
		}
		pixels = append(pixels, red/full, green/full, blue/full)
	}
	return pixels
}
