package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tilego/tilego"
)

//go:embed kernels.go
var source embed.FS

type model struct {
	config
	weights
	dev     *tilego.Device
	program *tilego.Program
	chunk   int // how many tokens of a prompt go through the layers together
}

func loadModel(ctx context.Context, dev *tilego.Device, folder string, c config) (m *model, err error) {
	m = &model{config: c, dev: dev, chunk: 512}
	if m.program, err = tilego.Load(source); err == nil {
		m.weights, err = loadWeights(ctx, dev, folder, c)
	}
	return m, err
}

// sampling says how the next token is chosen; see Sample.
type sampling struct {
	temperature, minP float64
	seed              uint64
}

type tensor = *tilego.Tensor[float32]

// text is the state of one text on the device. After a failure, which err keeps, its methods do nothing.
type text struct {
	*model
	sampling
	tokens, position *tilego.Tensor[int32]
	keys, values     []tensor // for each layer
	angles, logits   tensor

	x, normal, qkv, attended, inner tensor // a row for each token of a chunk

	prompt, length int
	err            error
}

// newText makes room for a prompt and more tokens after it, of which there is at least one.
func (m *model) newText(prompt []int32, more int, how sampling) (*text, error) {
	switch length := len(prompt) + more; {
	case len(prompt) == 0:
		return nil, errors.New("the prompt is empty")
	case length > m.Context || length < len(prompt):
		return nil, fmt.Errorf("a prompt of %d tokens and %d more do not fit the model's context of %d", len(prompt), more, m.Context)
	case slices.Min(prompt) < 0 || int(slices.Max(prompt)) >= m.Vocabulary:
		return nil, fmt.Errorf("the prompt has a token outside the model's vocabulary of %d", m.Vocabulary)
	}
	t := &text{model: m, sampling: how, prompt: len(prompt), length: len(prompt) + more}
	zeros := func(shape ...int) tensor {
		if t.err != nil {
			return nil
		}
		return t.keep(tilego.Zeros[float32](m.dev, shape...))
	}
	for range m.Layers {
		t.keys, t.values = append(t.keys, zeros(m.Groups, t.length, m.HeadSize)), append(t.values, zeros(m.Groups, t.length, m.HeadSize))
	}
	rows := min(len(prompt), m.chunk)
	t.x, t.normal, t.inner = zeros(rows, m.Width), zeros(rows, m.Width), zeros(rows, m.Inner)
	t.qkv, t.attended = zeros(rows, m.Heads+2*m.Groups, m.HeadSize), zeros(rows, m.Heads, m.HeadSize)
	t.angles, t.logits = t.keep(tilego.FromSlice(m.dev, m.frequencies(), 1, m.HeadSize/2)), zeros(1, m.Vocabulary)

	// Go's allocator can only fail by crashing. The tokens are smaller than the caches, so stop if those did not fit.
	if t.err != nil {
		return nil, fmt.Errorf("making room for a prompt of %d tokens and %d more: %w", len(prompt), more, t.err)
	}
	tokens := make([]int32, t.length)
	copy(tokens, prompt)
	var errs [2]error
	t.tokens, errs[0] = tilego.FromSlice(m.dev, tokens)
	t.position, errs[1] = tilego.Zeros[int32](m.dev, 1)
	return t, cmp.Or(errs[0], errs[1])
}

func (t *text) fail(err error) { t.err = cmp.Or(t.err, err) }

func (t *text) keep(x tensor, err error) tensor {
	t.fail(err)
	return x
}

// generate yields the tokens after the prompt, up to the end of the room; t.err then tells of a failure.
// While it yields a token, t.logits holds the scores from which that was chosen.
func (t *text) generate(ctx context.Context) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		s := t.dev.Stream()
		for start := 0; start < t.prompt && t.err == nil; start += t.chunk {
			t.fail(t.position.Write(ctx, s, []int32{int32(start)}))
			rows := min(t.chunk, t.prompt-start)
			if t.forward(s, rows); start+rows == t.prompt {
				t.choose(s, rows)
			}
		}
		if !t.yieldToken(ctx, t.prompt, yield) {
			return
		}
		step, err := t.dev.Capture(func(s *tilego.Stream) error {
			t.forward(s, 1)
			t.choose(s, 1)
			return t.err
		})
		if t.fail(err); err != nil {
			return
		}
		defer step.Close()
		for at := t.prompt + 1; at < t.length; at++ {
			if t.fail(step.Launch(s)); !t.yieldToken(ctx, at, yield) {
				return
			}
		}
	}
}

func (t *text) yieldToken(ctx context.Context, at int, yield func(int32) bool) bool {
	var token [1]int32
	view, err := t.tokens.At(at)
	if t.fail(err); t.err == nil {
		t.fail(view.Read(ctx, t.dev.Stream(), token[:]))
	}
	return t.err == nil && yield(token[0])
}

// forward queues the layers for rows tokens from t.position on.
func (t *text) forward(s *tilego.Stream, rows int) {
	top := func(x tensor) tensor { return t.keep(x.Slice(0, 0, rows)) }
	flat := func(x tensor) tensor { return t.keep(x.Reshape(rows, x.Len()/rows)) }
	x, normal, qkv, attended, inner := top(t.x), top(t.normal), top(t.qkv), top(t.attended), top(t.inner)
	heads := func(start, count int) tensor { return t.keep(qkv.Slice(1, start, start+count)) }
	q, k, v := heads(0, t.Heads), heads(t.Heads, t.Groups), heads(t.Heads+t.Groups, t.Groups)
	each, tile := tilego.Grid{rows}, attentionTile(t.dev, rows)

	t.launch(s, "Embed", each, x, t.embedding, t.tokens, t.position, t.Width)
	for i, l := range t.layers {
		t.launch(s, "Normalise", each, normal, x, l.attentionNorm, t.Epsilon, t.Width)
		t.multiply(s, "Linear", flat(qkv), normal, l.qkv, false)
		t.launch(s, "Rotate", each, t.keys[i], t.values[i], q, k, v, t.angles, t.position, t.Heads, t.Groups, t.HeadSize)
		t.launch(s, "Attend", tilego.Grid{t.Heads, cdiv(rows, tile.m)}, attended, q, t.keys[i], t.values[i], t.position, t.HeadSize, tile.m, tile.n)
		t.multiply(s, "Linear", x, flat(attended), l.out, true)
		t.launch(s, "Normalise", each, normal, x, l.mlpNorm, t.Epsilon, t.Width)
		t.multiply(s, "Gated", inner, normal, l.gate, l.up)
		t.multiply(s, "Linear", x, inner, l.down, true)
	}
}

// choose queues the choice of the token that follows the rows which went forward.
func (t *text) choose(s *tilego.Stream, rows int) {
	last, normal := t.keep(t.x.Slice(0, rows-1, rows)), t.keep(t.normal.Slice(0, 0, 1))
	t.launch(s, "Normalise", tilego.Grid{1}, normal, last, t.norm, t.Epsilon, t.Width)
	t.multiply(s, "Linear", t.logits, normal, t.head, false)
	t.launch(s, "Sample", tilego.Grid{1}, t.tokens, t.position, t.logits, rows, t.temperature, t.minP, t.seed, 2048)
}

// multiply launches Linear or Gated.
func (t *text) multiply(s *tilego.Stream, name string, out, x tensor, a, b any) {
	rows, cols := out.Shape()[0], out.Shape()[1]
	tile := productTile(t.dev, rows, cols, x.Shape()[1])
	t.launch(s, name, tilego.Grid{cdiv(cols, tile.n), cdiv(rows, tile.m)}, out, x, a, b, tile.m, tile.n, tile.k)
}

func (t *text) launch(s *tilego.Stream, name string, grid tilego.Grid, args ...any) {
	k, err := t.program.Kernel(name)
	if t.fail(err); t.err == nil {
		t.fail(k.Launch(s, grid, args...))
	}
}
