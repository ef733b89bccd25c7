package onnx_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	o "github.com/tilego/tilego/internal/testing/onnxtest"
	"github.com/tilego/tilego/onnx"
)

func load(file []byte) (*onnx.Model, error) {
	return onnx.Load(fstest.MapFS{"m.onnx": {Data: file}}, "m.onnx")
}

// vectors returns a model from a vector x to a vector y.
func vectors(parts ...[]byte) []byte {
	return o.Graph(o.Input("x", o.Float, -1), o.Output("y", o.Float, -1), slices.Concat(parts...))
}

func must[T any](x T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return x
	}
}

func open(t testing.TB, name string) *tilego.Device {
	dev := must(tilego.Open(name))(t)
	t.Cleanup(func() { dev.Close() })
	return dev
}

func run(t *testing.T, model *graph.Model, x ...float32) []float32 {
	t.Helper()
	return must(graph.ToSlice[float32](t.Context(), must(model.Run(t.Context(), graph.FromSlice(x)))(t)[0]))(t)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

var withFunctions = o.Model(13,
	vectors(o.Node("Twice", "x", "y", o.Ints("backward", 1))),
	o.Function("Twice", "a", "c", // its nodes are out of order
		o.Node("Sums", "b", "c"), o.Node("Sums", "a", "b", o.Reference("way", "backward"))),
	o.Function("Sums", "a", "b",
		o.Node("Constant", "", "axis", o.Ints("value_int", 0)), o.Node("CumSum", "a axis", "b", o.Reference("reverse", "way"))),
)

func TestFunctionsAndFreeAxes(t *testing.T) {
	model := must(must(load(withFunctions))(t).Compile(open(t, "cpu")))(t)
	if got := run(t, model, 1, 2, 3); !slices.Equal(got, []float32{6, 11, 14}) {
		t.Errorf("got %v", got)
	}
	if got := run(t, model, 1, 2); !slices.Equal(got, []float32{3, 5}) {
		t.Errorf("got %v", got)
	}
}

func TestApply(t *testing.T) {
	file, g := must(load(withFunctions))(t), graph.New()
	y := file.Apply(g, g.Input("v", graph.Float32, graph.Any).Mul(2))[0].Sum()
	if got := run(t, must(g.Compile(open(t, "cpu"), y))(t), 1, 2); got[0] != 16 {
		t.Errorf("got %v", got)
	}
	for _, inputs := range []int{0, 1} {
		g := graph.New()
		file.Apply(g, slices.Repeat([]graph.Value{g.Input("v", graph.Int32, 2)}, inputs)...)
		wantError(t, g.Err(), "float32[")
	}
}

func TestRandomNumbers(t *testing.T) {
	file := must(load(o.Model(13, vectors(o.Node("RandomNormalLike", "x", "a"), o.Node("RandomNormalLike", "x", "b"), o.Node("Sub", "a b", "y")))))(t)
	model, x := must(file.Compile(open(t, "cpu")))(t), make([]float32, 10000)
	first, second := run(t, model, x...), run(t, model, x...)
	var mean, variance, covariance float64
	for i, v := range first {
		mean, variance, covariance = mean+float64(v)/1e4, variance+float64(v*v)/1e4, covariance+float64(v*second[i])/1e4
	}
	if math.Abs(mean) > 0.1 || math.Abs(variance-2) > 0.1 || math.Abs(covariance) > 0.1 {
		t.Errorf("the difference of two normals has mean %v and variance %v, and covariance %v with the next run", mean, variance, covariance)
	}
}

func TestRandomMasks(t *testing.T) {
	dropout := slices.Concat(o.Weight("ratio", o.Float, []float32{0.75}), o.Weight("on", o.Bool, []bool{true}), o.Node("Dropout", "x ratio on", "y"))
	for _, node := range [][]byte{dropout, o.Node("Bernoulli", "x", "y")} { // either gives 1 for a quarter of the elements, and else 0
		model := must(must(load(o.Model(22, vectors(node))))(t).Compile(open(t, "cpu")))(t)
		x, counts := slices.Repeat([]float32{0.25}, 10000), map[[2]float32]float64{}
		first, second := run(t, model, x...), run(t, model, x...)
		for i := range x {
			counts[[2]float32{first[i], second[i]}]++
		}
		for pair, want := range map[[2]float32]float64{{0, 0}: 5625, {0, 1}: 1875, {1, 0}: 1875, {1, 1}: 625} {
			if len(counts) != 4 || math.Abs(counts[pair]-want) > 4*math.Sqrt(want) {
				t.Errorf("two runs gave the pairs %v, want %v about %v times", counts, pair, want)
			}
		}
	}
}

func TestOneErrorListsAllThatIsLacking(t *testing.T) {
	_, err := load(o.Model(13, vectors(
		o.Input("text", o.String), o.Weight("w", o.Int4, []byte{0}, 2), o.Node("Unused", "x", "u"),
		o.Node("Frobnicate", "x", "a"), o.Node("Relu", "a", "b", o.Ints("leak", 1)), o.Node("Cast", "b", "c", o.Ints("to", 18)), o.Node("Add", "c w", "d"),
		o.Node("If", "d", "y", o.Body("then_branch", o.Node("Twiddle", "x", "t"), o.Output("t", o.Float))),
	)))
	want := `m.onnx: the model needs what is not supported:
	attribute leak of Relu, for b (Relu)
	element type float8e4m3fnuz, for c (Cast)
	element type int4, for d (Add)
	element type string, for input text
	op Frobnicate, for a (Frobnicate)
	op Twiddle, for t (Twiddle)`
	if !errors.Is(err, errors.ErrUnsupported) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestBadFiles(t *testing.T) {
	nested, doubling := o.Node("Relu", "x", "y"), [][]byte{vectors(o.Node("f0", "x", "y"))}
	loops := o.Node("Relu", "x", "y")
	for range 14 {
		loops = o.Node("Loop", "x", "y", o.Body("body", loops, o.Output("y", o.Float)))
	}
	for i := range 70 {
		nested = o.Node("If", "x", "y", o.Body("then_branch", nested))
		if next := fmt.Sprint("f", i+1); i < 40 {
			nodes := append(slices.Repeat([][]byte{o.Node("Unused", "", "")}, 200), o.Node(next, "a", "b"), o.Node(next, "b", "c"))
			doubling = append(doubling, o.Function(fmt.Sprint("f", i), "a", "c", nodes...))
		}
	}
	for want, file := range map[string][]byte{
		"no ONNX model":          nil,
		"cut short":              withFunctions[:len(withFunctions)/2],
		"git lfs pull":           []byte("version https://git-lfs.github.com/spec/v1\n"),
		"opset 99":               o.Model(99, vectors(o.Node("Relu", "x", "y"))),
		`nothing makes "z"`:      o.Model(13, vectors(o.Node("Relu", "z", "y"))),
		"depends on itself":      o.Model(13, vectors(o.Node("Relu", "z", "y"), o.Node("Relu", "y", "z"))),
		`two nodes make "y"`:     o.Model(13, vectors(o.Node("Relu", "x", "y"), o.Node("Neg", "x", "y"))),
		"it needs 2 inputs":      o.Model(13, vectors(o.Node("Add", "x -", "y"))),
		"calls itself":           o.Model(13, vectors(o.Node("f", "x", "y")), o.Function("f", "a", "b", o.Node("f", "a", "b"))),
		"nested too deeply":      o.Model(13, vectors(nested)),
		"steps of each loop":     o.Model(13, vectors(loops)),
		`makes "\"\\x1b\""`:      o.Model(13, vectors(o.Node("Relu", "\x1b", "y"))),
		"more than":              o.Model(13, doubling...),
		"do not have the 400000": o.Model(13, vectors(o.Weight("y", o.Float, []float32{1}, 1e11))),
		"no tensor has shape":    o.Model(13, vectors(o.Weight("y", o.Float, []float32{1}, 1<<32, 1<<32))),
	} {
		_, err := load(file)
		wantError(t, err, "m.onnx: ", want)
	}
}

func TestMistakesNameTheirNode(t *testing.T) {
	file := must(load(o.Model(13, vectors(o.Weight("at", o.Int64, []int64{0, 2}, 2), o.Node("Gather", "x at", "y")))))(t)
	_, err := must(file.Compile(open(t, "cpu")))(t).Run(t.Context(), graph.FromSlice([]float32{1, 2}))
	wantError(t, err, "y (Gather): an index is outside float32[2]")
}

func TestShapesThatDoNotFit(t *testing.T) {
	weights := slices.Concat(o.Weight("row", o.Float, []float32{1, 2}, 1, 2), o.Weight("column", o.Float, []float32{1, 2}, 2, 1),
		o.Weight("at", o.Int64, []int64{0, 0}, 2, 1), o.Weight("large", o.Int64, []int64{3000, 3000}, 2))
	for want, nodes := range map[string][]byte{
		"cannot index":    o.Node("ScatterElements", "row at column", "y", o.Ints("axis", 1)),
		"the updates are": o.Node("ScatterND", "row at row", "y"),
		"y (Gemm)":        o.Node("Gemm", "row column column", "y"),
		"too much work": slices.Concat(o.Node("ConstantOfShape", "large", "a"), o.Node("MatMul", "a a", "b"), o.Node("ReduceMax", "b", "c"),
			o.Node("Cast", "c", "d", o.Ints("to", o.Int64)), o.Node("ConstantOfShape", "d", "y")),
	} {
		_, err := must(load(o.Model(13, vectors(weights, nodes))))(t).Compile(open(t, "cpu"))
		wantError(t, err, want)
	}
}

func TestExternalData(t *testing.T) {
	weights, _ := binary.Append(nil, binary.LittleEndian, []float32{0, 10, 20})
	files := fstest.MapFS{
		"secret": {Data: weights}, "dir/sub/w": {Data: weights}, "dir/huge": {Sys: int64(1 << 60)},
		"dir/link": {Data: []byte("../secret"), Mode: fs.ModeSymlink}, "dir/up": {Data: []byte(".."), Mode: fs.ModeSymlink},
	}
	load := func(place ...string) (*onnx.Model, error) {
		files["dir/m.onnx"] = &fstest.MapFile{Data: o.Model(13, vectors(o.External("w", []int{2}, place...), o.Node("Add", "x w", "y")))}
		return onnx.Load(claimedSizes{files}, "dir/m.onnx")
	}
	model := must(must(load("location", "./sub/w", "offset", "4"))(t).Compile(open(t, "interp")))(t)
	if got := run(t, model, 1, 2); !slices.Equal(got, []float32{11, 22}) {
		t.Errorf("got %v", got)
	}
	for _, location := range []string{"../secret", "sub/../../secret", "/secret", `..\secret`, "C:secret", "link", "up/secret"} {
		_, err := load("location", location)
		wantError(t, err, "outside the model's folder")
	}
	for want, place := range map[string][]string{
		"ends before":              {"location", "sub/w", "offset", "8"},
		`"-4" is no offset`:        {"location", "sub/w", "offset", "-4"},
		"do not have the 8":        {"location", "sub/w", "length", "4"},
		"not a plain file":         {"location", "sub"},
		"file does not exist":      {"location", "absent"},
		"in this machine's memory": {"location", "huge"},
	} {
		_, err := load(place...)
		wantError(t, err, "weight w: ", want)
	}
}

// claimedSizes lets a file claim the size in its Sys.
type claimedSizes struct{ fstest.MapFS }

type claimedSize struct{ fs.FileInfo }

func (c claimedSizes) Stat(name string) (fs.FileInfo, error) {
	info, err := c.MapFS.Stat(name)
	if err == nil && info.Sys() != nil {
		info = claimedSize{info}
	}
	return info, err
}

func (c claimedSize) Size() int64 { return c.Sys().(int64) }

func TestOversizedModel(t *testing.T) {
	_, err := onnx.Load(claimedSizes{fstest.MapFS{"m.onnx": {Sys: int64(1 << 31)}}}, "m.onnx")
	wantError(t, err, "can have at most")
	_, err = onnx.Load(os.DirFS(t.TempDir()), "absent.onnx")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing file", err)
	}
}
