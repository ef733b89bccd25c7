// Package lm generates text with a language model of the families Llama and Qwen, on any of tilego's devices.
//
//	files, err := checkpoint.Open("SmolLM2-135M-Instruct")
//	model, err := lm.New(dev, files, lm.Options{})
//	for token, err := range model.Generate(ctx, lm.Request{Prompt: prompt, MaxTokens: 100, Stop: files.Generation.End}) {
//
// Calls from many goroutines join one running batch, and each can be cancelled alone.
package lm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/examples/llm/checkpoint"
	"github.com/tilego/tilego/graph"
)

// Options are the choices in making a model. Zero leaves one to the package.
type Options struct {
	// CacheTokens is the room for the keys and values of all running requests, 16,384 by default. A request takes room for its
	// prompt and its MaxTokens, in pages of 128, and waits until that is free.
	CacheTokens int

	Batch   int  // the most requests that run together, 64 by default
	Chunk   int  // the most tokens of a prompt in one step, for which other requests wait: 2,048 on a GPU, and 512 on a CPU
	Burst   int  // how many tokens the device chooses before the host hears of them, while no prompt waits: 8 on a GPU, and 1 on a CPU
	Float32 bool // products are in float32, and not in the weights' own type; weights of 16 bits then take twice the room

	// Group splits the model over its ranks, each of which holds only its share of the weights and the cache. All give the same
	// options. Rank 0 takes the requests, and the others call [Model.Follow]. The model has the group to itself until it is closed.
	Group *collective.Group
}

// Model is a language model on a device. It is safe for use by many goroutines.
type Model struct {
	config  checkpoint.Config
	batch   *batch
	graph   *graph.Model
	caches  []*graph.Tensor
	ticks   int64    // see newRounds
	channel *channel // to or from the other ranks, if any
}

// New returns a model. Its first requests read the weights and compile kernels, so the files must stay open until it is closed.
func New(dev *tilego.Device, files *checkpoint.Checkpoint, o Options) (*Model, error) {
	if dev == nil || files == nil {
		return nil, errors.New("the device or the checkpoint is nil")
	}
	w, err := files.Weight("model.layers.0.self_attn.o_proj.weight")
	if err != nil {
		return nil, err
	}
	source := &stored{Checkpoint: files}
	source.share, err = shareOf(files.Config, o.Group)
	if err != nil {
		return nil, err
	}
	m, err := newModel(dev, files.Config, source, cmp.Or(w.Elem(), graph.BF16), o)
	if err == nil && source.err != nil {
		return nil, errors.Join(source.err, m.Close())
	}
	return m, cmp.Or(source.err, err)
}

func newModel(dev *tilego.Device, c checkpoint.Config, w weights, elem graph.Elem, o Options) (_ *Model, err error) {
	const mostBatch, mostBurst = 1 << 16, 1 << 8
	if min(o.CacheTokens, o.Batch, o.Chunk, o.Burst) < 0 || o.Batch > mostBatch || o.Burst > mostBurst || o.CacheTokens > math.MaxInt32-pageSize {
		return nil, fmt.Errorf("the options %+v are out of range", o)
	}
	chunk, burst := 512, 1
	if dev.Info().SharedBytes > 0 {
		chunk, burst = 2048, 8
	}
	if o.Float32 {
		elem = graph.Float32
	}
	m, pages := &Model{config: c}, pagesFor(cmp.Or(o.CacheTokens, 1<<14))
	defer func() {
		if err != nil {
			err = errors.Join(err, m.closeCaches())
		}
	}()
	part, err := shareOf(c, o.Group)
	if err != nil {
		return nil, err
	}
	c = part.of(c)
	n := &network{Config: c, share: part, weights: w, g: graph.New(), elem: elem, rows: map[string]int{}}
	for name, shape := range c.Weights() {
		n.rows[name] = shape[0]
	}
	var caches []*graph.State
	for layer := range c.Layers {
		cache, err := zeros[elem](dev, pages, 2, c.KeyHeads, pageSize, c.HeadSize)
		if err != nil {
			return nil, fmt.Errorf("making a cache for %d tokens: %w", pages*pageSize, err)
		}
		m.caches, caches = append(m.caches, cache), append(caches, n.g.State(fmt.Sprint("cache ", layer), cache))
	}
	o.Batch, o.Chunk, o.Burst = cmp.Or(o.Batch, 64), cmp.Or(o.Chunk, chunk), cmp.Or(o.Burst, burst)
	r := newRounds(n.g, o.Burst, roundUp(o.Batch))
	tokens, logits := n.choose(n.build(r, caches))
	m.graph, err = n.g.CompileWith(dev, graph.Options{Precision: precisions[elem]}, r.end(tokens), logits)
	if err != nil {
		return nil, err
	}
	m.batch = newBatch(m.step, pages, o)
	if part.group != nil {
		m.channel = newChannel(part.group)
	}
	return m, nil
}

var precisions = map[graph.Elem]graph.Precision{graph.F16: graph.RoundToF16, graph.BF16: graph.RoundToBF16}

var zeros = map[graph.Elem]func(*tilego.Device, ...int) (*graph.Tensor, error){
	graph.F16: zerosOf[tilego.F16], graph.BF16: zerosOf[tilego.BF16], graph.Float32: zerosOf[float32],
}

func zerosOf[T tilego.Element](dev *tilego.Device, shape ...int) (*graph.Tensor, error) {
	t, err := tilego.Zeros[T](dev, shape...)
	return graph.FromDevice(t), err
}

// Close ends the running requests with an error, and frees the weights and the cache.
func (m *Model) Close() error {
	m.batch.close()
	return errors.Join(m.channel.close(), m.graph.Close(), m.closeCaches())
}

func (m *Model) closeCaches() (err error) {
	for _, cache := range m.caches {
		err = cmp.Or(err, cache.Close())
	}
	return err
}

// Sampling says how a token is chosen.
type Sampling = checkpoint.Sampling

// Request is a text to continue.
type Request struct {
	Prompt    []int32
	MaxTokens int     // at least 1
	Stop      []int32 // each ends the text, and is not yielded
	Sampling
}

// Generate yields the tokens that follow a prompt, or at last an error. They are the same whatever else runs, but for rounding.
// The request starts with the loop, and ends with it or with ctx. A slow loop holds up no other request.
func (m *Model) Generate(ctx context.Context, r Request) iter.Seq2[int32, error] {
	return func(yield func(int32, error) bool) {
		err := m.serve(ctx, &sequence{Request: r}, func(token int32) bool { return yield(token, nil) })
		if err != nil {
			yield(0, err)
		}
	}
}

// Logits returns, for each token of a text, the scores of the one that follows it.
func (m *Model) Logits(ctx context.Context, tokens []int32) ([][]float32, error) {
	s := &sequence{Request: Request{Prompt: tokens, MaxTokens: 1}, wantsLogits: true}
	if err := m.serve(ctx, s, func(int32) bool { return true }); err != nil {
		return nil, err
	}
	return s.logits, nil
}

func (m *Model) serve(ctx context.Context, s *sequence, yield func(int32) bool) error {
	if err := cmp.Or(context.Cause(ctx), m.check(s.Request)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.ctx, s.tokens, s.Stop, s.chosen = ctx, slices.Clone(s.Prompt), slices.Clone(s.Stop), make(chan int32, s.MaxTokens)
	m.batch.add(s)
	for context.Cause(ctx) == nil {
		select {
		case <-ctx.Done():
		case token, ok := <-s.chosen:
			if !ok {
				return s.err
			}
			if !yield(token) {
				return nil
			}
		}
	}
	return context.Cause(ctx)
}

func (m *Model) check(r Request) error {
	isNumber := func(x float32) bool { return 0 <= x && x <= math.MaxFloat32 }
	switch c, room := m.config, m.batch.pages*pageSize; {
	case m.follows():
		return errors.New("only rank 0 takes requests")
	case len(r.Prompt) == 0:
		return errors.New("the prompt is empty")
	case r.MaxTokens < 1:
		return errors.New("MaxTokens must be at least 1")
	case r.MaxTokens-1 > c.Context-len(r.Prompt): // the last is never taken in
		return fmt.Errorf("a prompt of %d tokens and %d more do not fit the model's context of %d", len(r.Prompt), r.MaxTokens, c.Context)
	case r.MaxTokens-1 > room-len(r.Prompt):
		return fmt.Errorf("a prompt of %d tokens and %d more do not fit the cache of %d; raise CacheTokens", len(r.Prompt), r.MaxTokens, room)
	case slices.Min(r.Prompt) < 0 || int(slices.Max(r.Prompt)) >= c.Vocabulary:
		return fmt.Errorf("the prompt has a token outside the model's vocabulary of %d", c.Vocabulary)
	case !isNumber(r.Penalty) || !isNumber(r.Temperature) || r.TopK < 0 || !isNumber(r.TopP) || !isNumber(r.MinP) || max(r.TopP, r.MinP) > 1:
		return fmt.Errorf("the sampling %+v is out of range", r.Sampling)
	}
	return nil
}
