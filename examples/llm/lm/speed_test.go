package lm

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/examples/llm/checkpoint"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/tilegotest"
)

var device = flag.String("device", "", "the `device` for the large models")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shapes are those of Llama 3 8B and Llama 3.2 1B.
var shapes = map[string]checkpoint.Config{
	"8B": {Width: 4096, Inner: 14336, Layers: 32, Heads: 32, KeyHeads: 8, HeadSize: 128, Vocabulary: 128256},
	"1B": {Width: 2048, Inner: 8192, Layers: 16, Heads: 32, KeyHeads: 8, HeadSize: 64, Vocabulary: 128256, Tied: true},
}

// format is how a type of GGUF is held in memory. One with no bits is plain floats.
type format struct {
	bits, group int
	offsets     bool
}

var formats = map[string]format{"bf16": {}, "Q4_0": {4, 32, false}, "Q4_K": {4, 32, true}, "Q6_K": {6, 16, false}, "Q8_0": {8, 32, false}}

// bytes returns the room of one weight.
func (f format) bytes() float64 {
	switch {
	case f.bits == 0:
		return 2
	case f.offsets:
		return float64(f.bits)/8 + 4/float64(f.group)
	}
	return float64(f.bits)/8 + 2/float64(f.group)
}

// generated is seeded weights that the device makes.
type generated struct {
	shapes map[string][]int
	format
}

func (w generated) stacked(g *graph.Graph, elem graph.Elem, names []string, _ ...int) (value, bool) {
	seed, rows := fnv.New64(), 0
	for _, name := range names {
		seed.Write([]byte(name))
		rows += w.shapes[name][0]
	}
	if len(w.shapes[names[0]]) == 1 {
		return g.Constant(graph.FromSlice(slices.Repeat([]float32{0.75, 1.25}, rows/2))), true
	}
	columns := w.shapes[names[0]][1]
	random := func(columns int) value { // from 0 up to 256
		x := g.Iota(graph.Uint32, 0, rows*columns).Add(uint32(seed.Sum64()))
		for range 2 {
			x = x.Mul(uint32(0x9e3779b1))
			x = x.Xor(x.ShiftRight(15))
		}
		return x.And(255).Reshape(rows, columns)
	}
	scale := 1 / math.Sqrt(float64(columns))
	if w.bits == 0 {
		return random(columns).Convert(graph.Float32).Sub(127.5).Mul(scale / 128).Convert(elem), true
	}
	scales := random(columns / w.group).Convert(graph.Float32).Sub(127.5).Mul(scale / 32 / float64(int(1)<<w.bits)).Convert(graph.F16)
	codes := random(columns * w.bits / 8).Convert(graph.Uint8)
	if w.offsets {
		return graph.Dequantize(elem, w.bits, codes, scales, scales.Mul(-7.5)), true
	}
	return graph.Dequantize(elem, w.bits, codes, scales), true
}

func generatedModel(b testing.TB, dev *tilego.Device, c checkpoint.Config, f format) (m *Model, bytes float64) {
	c.Type, c.Context, c.Epsilon = "llama", 1<<17, 1e-5
	for i := range c.HeadSize / 2 {
		c.Frequencies = append(c.Frequencies, float32(math.Pow(5e5, -2*float64(i)/float64(c.HeadSize))))
	}
	w := generated{map[string][]int{}, f}
	for name, shape := range c.Weights() {
		w.shapes[name] = shape
		if len(shape) == 2 && (c.Tied || name != checkpoint.Embedding) {
			bytes += float64(shape[0]*shape[1]) * f.bytes()
		}
	}
	m, err := newModel(dev, c, w, graph.BF16, Options{CacheTokens: 1 << 15})
	check(b, err)
	return m, bytes
}

// At real widths, a token's kernels share nothing with a prompt's, and only a real GPU overlaps their launches.
func TestTokensMatchTheirPrompt(t *testing.T) {
	dev := tilegotest.Open(t, *device)
	if dev.Info().SharedBytes == 0 {
		t.Skip("needs a GPU")
	}
	for name, f := range formats {
		c, tokens := shapes["8B"], []int32{5, 77, 300, 9, 1021, 64, 2, 511, 800, 13, 400, 6}
		c.Layers, c.Vocabulary = 2, 8192
		m, _ := generatedModel(t, dev, c, f)
		want, err := m.Logits(t.Context(), tokens)
		check(t, err)
		m.batch.Chunk = 1
		got, err := m.Logits(t.Context(), tokens)
		check(t, err)
		check(t, m.Close())
		all, worst := slices.Concat(want...), 0.0
		for i, logit := range slices.Concat(got...) {
			worst = max(worst, math.Abs(float64(logit-all[i])))
		}
		worst /= float64(slices.Max(all))
		t.Logf("in %s, the logits are within %.1e of the largest", name, worst)
		if !(worst < 0.06) {
			t.Fail()
		}
	}
}

const copySource = `package copying

import "github.com/tilego/tilego/tl"

func Copy(to, from tl.Tensor[float32], block tl.Const) {
	to.Tiles(block).Store(from.Tiles(block).Load(tl.ProgramID(0)), tl.ProgramID(0))
}`

// copySpeed returns the bytes that a device reads and writes in a second, as the fastest of several kernels copies.
func copySpeed(b testing.TB, dev *tilego.Device) (best float64) {
	const floats, copies = 1 << 28, 16
	program, err := tilego.Load(fstest.MapFS{"copy.go": {Data: []byte(copySource)}})
	check(b, err)
	kernel, err := program.Kernel("Copy")
	check(b, err)
	s := dev.Stream()
	from, err := tilego.Zeros[float32](dev, floats)
	check(b, err)
	defer from.Close()
	to, err := tilego.Zeros[float32](dev, floats)
	check(b, err)
	defer to.Close()
	for _, warps := range []int{4, 8} {
		for _, block := range []int{128 * warps, 256 * warps} {
			best = max(best, 8*floats*copies/median(3, func() {
				for range copies {
					check(b, kernel.With(tilego.Options{Warps: warps}).Launch(s, tilego.Grid{floats / block}, to, from, block))
				}
				check(b, s.Wait(b.Context()))
			}))
		}
	}
	return best
}

func median(runs int, run func()) (seconds float64) {
	times := make([]float64, runs)
	for i := range times {
		start := time.Now()
		run()
		times[i] = time.Since(start).Seconds()
	}
	slices.Sort(times)
	return times[runs/2]
}

// arrivals returns the times at which a request gets its tokens.
func arrivals(b testing.TB, m *Model, prompt, count, seed int) (times []time.Time) {
	r := Request{Prompt: make([]int32, prompt), MaxTokens: count}
	for i := range r.Prompt {
		r.Prompt[i] = int32((seed + 37*i) % m.config.Vocabulary)
	}
	for _, err := range m.Generate(b.Context(), r) {
		if err != nil {
			b.Error(err)
		}
		times = append(times, time.Now())
	}
	return times
}

// stepTime returns the seconds from one token to the next after a prompt, while so many requests run. One joins in each step,
// so the last finds all others running.
func stepTime(b testing.TB, m *Model, requests, prompt int) float64 {
	const warm, timed, spare, apart = 8, 144, 8, 200 * time.Microsecond
	all := make([][]time.Time, requests)
	var running sync.WaitGroup
	for i := range all {
		running.Go(func() { all[i] = arrivals(b, m, prompt, requests-1+warm+timed+spare, i) })
	}
	running.Wait()
	if b.Failed() {
		b.FailNow()
	}
	last := slices.MaxFunc(all, func(x, y []time.Time) int { return x[0].Compare(y[0]) })
	var ends []int // of the bursts, whose tokens come at once
	for i := warm; i <= warm+timed; i++ {
		if last[i+1].Sub(last[i]) > apart {
			ends = append(ends, i)
		}
	}
	if len(ends) < 2 {
		b.Fatal("the tokens came in fewer than three bursts")
	}
	from, to := ends[0], ends[len(ends)-1]
	return last[to].Sub(last[from]).Seconds() / float64(to-from)
}

// BenchmarkShapes times seeded weights on a GPU. "of-copy" is the speed at which weights and cache are read, as a part of that
// at which the card copies, and "s-first" is the time to the first two tokens, with making the weights and compiling.
func BenchmarkShapes(b *testing.B) {
	dev := tilegotest.Open(b, *device)
	if dev.Info().SharedBytes == 0 {
		b.Skip("needs a GPU")
	}
	speed := copySpeed(b, dev)
	b.Logf("%s copies at %.2f TB/s", dev.Info().Model, speed/1e12)
	for _, name := range []string{"1B-bf16", "8B-bf16", "8B-Q4_0", "8B-Q4_K", "8B-Q6_K", "8B-Q8_0"} {
		b.Run(name, func(b *testing.B) {
			shape, kind, _ := strings.Cut(name, "-")
			c, start := shapes[shape], time.Now()
			m, weights := generatedModel(b, dev, c, formats[kind])
			defer m.Close()
			arrivals(b, m, 16, 2, 0)
			first := time.Since(start).Seconds()
			for _, context := range []int{16, 2048, 8192} {
				b.Run(fmt.Sprint("decode-after-", context), func(b *testing.B) {
					each, cache := stepTime(b, m, 1, context), float64(c.Layers*context*c.KeyHeads*c.HeadSize*4)
					b.ReportMetric(1/each, "tokens/s")
					b.ReportMetric((weights+cache)/each/speed, "of-copy")
					b.ReportMetric(first, "s-first")
				})
			}
			if name != "8B-bf16" {
				return
			}
			b.Run("prompt-2048", func(b *testing.B) {
				b.ReportMetric(2048/median(9, func() { arrivals(b, m, 2048, 1, 0) }), "tokens/s")
			})
			b.Run("decode-64-sequences", func(b *testing.B) {
				var warming sync.WaitGroup
				for i := range 64 { // for long enough that the plan gets its own tiles
					warming.Go(func() { arrivals(b, m, 1, 400, i) })
				}
				warming.Wait()
				b.ReportMetric(64/stepTime(b, m, 64, 16), "tokens/s")
			})
		})
	}
}
