package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/tilego/tilego"
)

//go:embed kernels.go
var source embed.FS

// model never changes once it is loaded, so any number of texts may use it at once.
type model struct {
	config
	weights
	dev     *tilego.Device
	program *tilego.Program
	chunk   int // how many tokens of a prompt go through the layers together
}

func loadModel(ctx context.Context, dev *tilego.Device, folder string, c config) (*model, error) {
	program, err := tilego.Load(source)
	if err != nil {
		return nil, err
	}
	w, err := loadWeights(ctx, dev, folder, c)
	if err != nil {
		return nil, err
	}
	return &model{config: c, weights: w, dev: dev, program: program, chunk: 512}, nil
}

// sampling says how the next token is chosen; see Sample.
type sampling struct {
	temperature, minP float64
	seed              uint64
}

type tensor = *tilego.Tensor[float32]

// text is the state of one text on the device, for one goroutine. After a failure, which err keeps, its methods do nothing.
type text struct {
	*model
	sampling
	stream *tilego.Stream // its own, so that it neither waits for other texts nor shares their failures
	owned  []io.Closer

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
	case more < 1:
		return nil, errors.New("there must be room for a token after the prompt")
	case len(prompt) == 0:
		return nil, errors.New("the prompt is empty")
	case length > m.Context || length < len(prompt):
		return nil, fmt.Errorf("a prompt of %d tokens and %d more do not fit the model's context of %d", len(prompt), more, m.Context)
	case slices.Min(prompt) < 0 || int(slices.Max(prompt)) >= m.Vocabulary:
		return nil, fmt.Errorf("the prompt has a token outside the model's vocabulary of %d", m.Vocabulary)
	}
	stream, err := m.dev.NewStream()
	if err != nil {
		return nil, err
	}
	t := &text{model: m, sampling: how, stream: stream, prompt: len(prompt), length: len(prompt) + more}
	for range m.Layers {
		t.keys = append(t.keys, zeros[float32](t, m.Groups, t.length, m.HeadSize))
		t.values = append(t.values, zeros[float32](t, m.Groups, t.length, m.HeadSize))
	}
	rows := min(len(prompt), m.chunk)
	t.x, t.normal, t.inner = zeros[float32](t, rows, m.Width), zeros[float32](t, rows, m.Width), zeros[float32](t, rows, m.Inner)
	t.qkv, t.attended = zeros[float32](t, rows, m.Heads+2*m.Groups, m.HeadSize), zeros[float32](t, rows, m.Heads, m.HeadSize)
	t.logits, t.position = zeros[float32](t, 1, m.Vocabulary), zeros[int32](t, 1)
	t.angles = own(t, func() (tensor, error) { return tilego.FromSlice(m.dev, m.frequencies(), 1, m.HeadSize/2) })

	// Go's allocator can only fail by crashing. The tokens are smaller than the caches, so they come last.
	t.tokens = own(t, func() (*tilego.Tensor[int32], error) {
		return tilego.FromSlice(m.dev, append(slices.Clip(prompt), make([]int32, more)...))
	})
	if t.err != nil {
		_ = t.Close() // nothing has run that could have failed
		return nil, fmt.Errorf("making room for a prompt of %d tokens and %d more: %w", len(prompt), more, t.err)
	}
	return t, nil
}

// own makes a tensor that t.Close frees.
func own[T tilego.Element](t *text, create func() (*tilego.Tensor[T], error)) *tilego.Tensor[T] {
	if t.err != nil {
		return nil
	}
	x, err := create()
	if err == nil {
		t.owned = append(t.owned, x)
	}
	t.fail(err)
	return x
}

func zeros[T tilego.Element](t *text, shape ...int) *tilego.Tensor[T] {
	return own(t, func() (*tilego.Tensor[T], error) { return tilego.Zeros[T](t.dev, shape...) })
}

// Close abandons the work that a cancelled generation has left queued, and frees the text's memory.
func (t *text) Close() error {
	err := t.stream.Close()
	for _, x := range t.owned {
		err = cmp.Or(err, x.Close())
	}
	return err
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
		s := t.stream
		for start := 0; start < t.prompt && t.err == nil; start += t.chunk {
			t.fail(t.position.Write(ctx, s, []int32{int32(start)}))
			rows := min(t.chunk, t.prompt-start)
			t.forward(s, rows)
			if start+rows == t.prompt {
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
		if err != nil {
			t.fail(err)
			return
		}
		defer step.Close()
		for at := t.prompt + 1; at < t.length; at++ {
			t.fail(step.Launch(s))
			if !t.yieldToken(ctx, at, yield) {
				return
			}
		}
	}
}

func (t *text) yieldToken(ctx context.Context, at int, yield func(int32) bool) bool {
	var token [1]int32
	view, err := t.tokens.At(at)
	t.fail(err)
	if t.err == nil {
		t.fail(view.Read(ctx, t.stream, token[:]))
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
	t.fail(err)
	if t.err == nil {
		t.fail(k.Launch(s, grid, args...))
	}
}
