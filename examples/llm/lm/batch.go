package lm

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tilego/tilego"
)

// The cache is cut into pages of so many tokens.
const (
	pageBits = 7
	pageSize = 1 << pageBits
)

func pagesFor(tokens int) int { return (tokens + pageSize - 1) / pageSize }

// sequence is a request that is under way. Only the batch changes it, until chosen is closed.
type sequence struct {
	Request
	ctx         context.Context
	wantsLogits bool

	tokens []int32 // the prompt, and those chosen so far
	cached int     // how many of them have gone through the model
	pages  []int32

	chosen chan int32 // has room for all
	logits [][]float32
	err    error
	ended  bool
}

func (s *sequence) pending() int { return len(s.tokens) - s.cached }

// stepper takes in the next so many tokens of each sequence, and returns the token that follows those.
type stepper func(ctx context.Context, sequences []*sequence, count int) ([]int32, error)

// batch runs sequences together, on a goroutine that lives while there are any. Each round has a step for a piece of one prompt,
// and a step that gives every other sequence a token.
type batch struct {
	step               stepper
	pages, most, chunk int
	ctx                context.Context
	stop               context.CancelCauseFunc

	free    []int32 // pages
	running []*sequence

	mu      sync.Mutex
	waiting []*sequence
	idle    chan struct{} // is closed when the goroutine ends, or nil
}

func newBatch(step stepper, pages, most, chunk int) *batch {
	b := &batch{step: step, pages: pages, most: most, chunk: chunk}
	b.ctx, b.stop = context.WithCancelCause(context.Background())
	for page := range int32(pages) {
		b.free = append(b.free, page)
	}
	return b
}

func (b *batch) add(s *sequence) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, s)
	if b.idle == nil {
		b.idle = make(chan struct{})
		go b.run()
	}
}

// close waits for the step that is under way.
func (b *batch) close() {
	b.stop(fmt.Errorf("the model is %w", tilego.ErrClosed))
	b.mu.Lock()
	idle := b.idle
	b.mu.Unlock()
	if idle != nil {
		<-idle
	}
}

func (b *batch) run() {
	for b.admit() {
		if i := slices.IndexFunc(b.running, func(s *sequence) bool { return s.pending() > 1 }); i >= 0 {
			b.advance(b.running[i:i+1], min(b.running[i].pending(), b.chunk))
		}
		ready := slices.DeleteFunc(slices.Clone(b.running), func(s *sequence) bool { return s.ended || s.pending() > 1 })
		if len(ready) > 0 {
			b.advance(ready, 1)
		}
	}
}

// admit lets go of the sequences that are over, and starts others in their order, while there is room for all that they may need.
// It reports whether any are running.
func (b *batch) admit() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	isOver := func(s *sequence) bool {
		for _, ctx := range []context.Context{b.ctx, s.ctx} {
			if ctx.Err() != nil && !s.ended {
				b.end(s, context.Cause(ctx))
			}
		}
		return s.ended
	}
	b.running, b.waiting = slices.DeleteFunc(b.running, isOver), slices.DeleteFunc(b.waiting, isOver)
	for len(b.waiting) > 0 && len(b.running) < b.most {
		s := b.waiting[0]
		left := len(b.free) - pagesFor(len(s.tokens)+s.MaxTokens-1)
		if left < 0 {
			break
		}
		s.pages, b.free = slices.Clone(b.free[left:]), b.free[:left]
		b.running, b.waiting = append(b.running, s), slices.Delete(b.waiting, 0, 1)
	}
	if len(b.running) == 0 {
		close(b.idle)
		b.idle = nil
	}
	return len(b.running) > 0
}

func (b *batch) advance(sequences []*sequence, count int) {
	next, err := b.step(b.ctx, sequences, count)
	for i, s := range sequences {
		s.cached += count
		switch {
		case err != nil:
			b.end(s, err)
		case s.pending() > 0:
		case slices.Contains(s.Stop, next[i]):
			b.end(s, nil)
		default:
			s.tokens = append(s.tokens, next[i])
			s.chosen <- next[i]
			if len(s.tokens) == len(s.Prompt)+s.MaxTokens {
				b.end(s, nil)
			}
		}
	}
}

func (b *batch) end(s *sequence, err error) {
	b.free, s.pages = append(b.free, s.pages...), nil
	s.err, s.ended = err, true
	close(s.chosen)
}
