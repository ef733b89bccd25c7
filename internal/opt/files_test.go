package opt_test

import (
	"cmp"
	"encoding/binary"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/opt"
)

var update = flag.Bool("update", false, "rewrite the want section of each file in testdata")

// TestFiles runs the passes of each file on its function. It also interprets the function before and after, so that a
// wrong want still fails.
func TestFiles(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatalf("no files (%v)", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) { testFile(t, path) })
	}
}

func testFile(t *testing.T, path string) {
	archive, err := txtar.ParseFile(path)
	if err != nil || len(archive.Files) != 3 {
		t.Fatalf("want the sections passes, in and want (%v)", err)
	}
	passes, in, want := archive.Files[0], archive.Files[1], &archive.Files[2]
	before, err := ir.Parse("in", string(in.Data), nil)
	if err != nil {
		t.Fatal(err)
	}
	after := before.Clone()
	for name := range strings.FieldsSeq(string(passes.Data)) {
		opt.Passes[name](after)
		if err := ir.Verify(after); err != nil {
			t.Fatalf("after %s: %v\n%s", name, err, ir.Print(after))
		}
	}
	sameMeaning(t, before, after)
	switch got := ir.Print(after); {
	case *update:
		want.Data = []byte(got)
		if err := os.WriteFile(path, txtar.Format(archive), 0o666); err != nil {
			t.Fatal(err)
		}
	case got != strings.ReplaceAll(string(want.Data), "\r", ""):
		t.Errorf("got\n%swant\n%s", got, want.Data)
	}
}

func sameMeaning(t *testing.T, before, after *ir.Func) {
	const trials = 30
	compared := 0
	for seed := range uint64(trials) {
		want, err := outcome(t, before, seed)
		if err != nil {
			continue // these arguments lead outside the buffers
		}
		compared++
		if got, err := outcome(t, after, seed); err != nil || !slices.Equal(got, want) {
			t.Fatalf("trial %d: the results differ (%v):\n%s", seed, err, ir.Print(after))
		}
	}
	if compared < trials/3 {
		t.Errorf("only %d of %d trials ran", compared, trials)
	}
}

// outcome returns all that f gives and leaves in memory, on random arguments that keep their hints.
func outcome(t *testing.T, f *ir.Func, seed uint64) (all []uint64, err error) {
	const length = 1024
	random, buffers := rand.New(rand.NewPCG(seed, 0)), memory.Map{}
	var args [][]uint64
	for _, param := range f.Body.Params {
		elements := make([]uint64, param.Type.Shape.Size())
		for i := range elements {
			elements[i] = argument(random, param)
		}
		if kind := param.Type.Pointee; param.Type.Elem == ir.Ptr {
			if len(buffers) == 0 || param.Hint != nil && param.Hint.Alias != 0 { // others overlap the one before
				buffers = append(buffers, filledBuffer(random, kind, length))
			}
			elements[0] = buffers[len(buffers)-1].Address()
		}
		args = append(args, elements)
	}
	results, err := interp.Call(t.Context(), f, args, buffers, interp.Options{})
	for i, result := range results {
		for _, bits := range result {
			if kind := f.Body.Yields[i].Type.Elem; kind.IsFloat() && math.IsNaN(scalar.ToFloat(kind, bits)) {
				bits = math.MaxUint64
			}
			all = append(all, bits)
		}
	}
	for _, b := range buffers {
		for _, x := range b.Data {
			all = append(all, uint64(x))
		}
	}
	return all, err
}

func filledBuffer(random *rand.Rand, kind ir.Kind, length int) memory.Buffer {
	var data []byte
	for range length {
		bits := uint64(random.IntN(8))
		if kind.IsFloat() {
			bits = scalar.FromFloat(kind, float64(bits))
		}
		data = binary.LittleEndian.AppendUint64(data, bits)[:len(data)+kind.Bytes()]
	}
	return memory.Buffer{Data: data}
}

// argument returns small integers, and floats whose sums and products are exact.
func argument(random *rand.Rand, param *ir.Value) uint64 {
	kind, hint := param.Type.Elem, cmp.Or(param.Hint, &ir.Hint{})
	if kind.IsFloat() {
		choices := []float64{0, math.Copysign(0, -1), 1, -2, 3, 0.5}
		if param.Type.IsScalar() {
			choices = append(choices, math.Inf(1), math.NaN())
		}
		return scalar.FromFloat(kind, choices[random.IntN(len(choices))])
	}
	for {
		n := random.Int64N(73) - 8
		if (hint.Range == nil || hint.Range.Min <= n && n <= hint.Range.Max) && (hint.Divisibility == nil || n%hint.Divisibility[0] == 0) {
			return kind.Wrap(uint64(n))
		}
	}
}
