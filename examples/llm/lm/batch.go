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

func (s *sequence) isPenalized() bool { return s.Penalty != 0 && s.Penalty != 1 }

// stepper takes in the next so many tokens of each sequence, and in each of some rounds gives more the next token of each.
// It ends soon after that has returned false.
type stepper func(ctx context.Context, sequences []*sequence, count, rounds int, more func(chosen []int32) bool) error

// batch runs sequences together, on a goroutine that lives while there are any. It takes turns between a step for a piece of
// one prompt, and a step that gives tokens to every other sequence.
type batch struct {
	Options
	step  stepper
	pages int
	ctx   context.Context
	stop  context.CancelCauseFunc

	free    []int32 // pages
	running []*sequence

	mu      sync.Mutex
	waiting []*sequence
	arrived bool          // a request has come since the last admit
	idle    chan struct{} // is closed when the goroutine ends, or nil
}

func newBatch(step stepper, pages int, o Options) *batch {
	b := &batch{Options: o, step: step, pages: pages}
	b.ctx, b.stop = context.WithCancelCause(context.Background())
	for page := range int32(pages) {
		b.free = append(b.free, page)
	}
	return b
}

func (b *batch) add(s *sequence) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting, b.arrived = append(b.waiting, s), true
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
			b.advance(b.running[i:i+1], min(b.running[i].pending(), b.Chunk), 1)
		}
		ready := slices.DeleteFunc(slices.Clone(b.running), func(s *sequence) bool { return s.ended || s.pending() > 1 })
		if len(ready) > 0 {
			b.advance(ready, 1, b.rounds())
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
	b.arrived = false
	for len(b.waiting) > 0 && len(b.running) < b.Batch {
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

// rounds returns the most tokens that the running sequences can get in one step. A penalty needs the host to list each token.
func (b *batch) rounds() int {
	rounds := 256
	if b.Group != nil { // ranks cannot end a step early
		rounds = 4 * b.Burst
	}
	for _, s := range b.running {
		switch {
		case s.ended:
		case s.pending() > 1 || s.isPenalized():
			return 1
		default:
			rounds = min(rounds, len(s.Prompt)+s.MaxTokens-len(s.tokens))
		}
	}
	return rounds
}

func (b *batch) advance(sequences []*sequence, count, rounds int) {
	err := b.step(b.ctx, sequences, count, rounds, func(chosen []int32) bool {
		for i, s := range sequences {
			s.cached += count
			if !s.ended && s.pending() == 0 {
				b.give(s, chosen[i])
			}
		}
		return b.isSteady()
	})
	for _, s := range sequences {
		if err != nil && !s.ended {
			b.end(s, err)
		}
	}
}

// isSteady reports whether admit would find nothing to do.
func (b *batch) isSteady() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	isOver := func(s *sequence) bool { return s.ended || s.ctx.Err() != nil }
	return !b.arrived && b.ctx.Err() == nil && !slices.ContainsFunc(b.running, isOver) && !slices.ContainsFunc(b.waiting, isOver)
}

func (b *batch) give(s *sequence, token int32) {
	stops := slices.Contains(s.Stop, token)
	if !stops {
		s.tokens = append(s.tokens, token)
		s.chosen <- token
	}
	if stops || len(s.tokens) == len(s.Prompt)+s.MaxTokens {
		b.end(s, nil)
	}
}

func (b *batch) end(s *sequence, err error) {
	b.free, s.pages = append(b.free, s.pages...), nil
	s.err, s.ended = err, true
	close(s.chosen)
}
