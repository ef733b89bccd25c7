package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/examples/llm/lm"
	"github.com/tilego/tilego/tilegotest"
)

// requests returns some that differ in their lengths, which cross pages, and in how they sample.
func requests(count int) []lm.Request {
	ways := []lm.Sampling{{}, {Temperature: 1, Seed: 3}, {Temperature: 2, TopK: 9, TopP: 0.9, Seed: 4}, {Penalty: 1.5}}
	all := make([]lm.Request, count)
	for i := range all {
		all[i] = lm.Request{Prompt: make([]int32, 1+i*i*7%150), MaxTokens: 12 + i, Sampling: ways[i%len(ways)]}
		for j := range all[i].Prompt {
			all[i].Prompt[j] = int32((i + 37*j) % 330)
		}
	}
	return all
}

// As behind an HTTP handler, requests share one model, and some clients hang up: at once, between two tokens, or at any moment.
// The cache has room for only some of them.
func TestBatchGivesWhatItsSequencesGiveAlone(t *testing.T) {
	path := cmp.Or(*smol, seeded(t, "qwen3", "BF16"))
	m := load(t, tilegotest.Open(t, *device), path, lm.Options{Float32: true, CacheTokens: 6 * 128, Chunk: 16, Batch: 4, Burst: 3})
	all := requests(12)
	want := make([][]int32, len(all))
	for i, r := range all {
		var err error
		want[i], err = generate(t.Context(), m, r)
		check(t, err)
	}
	for round := range 5 {
		var running sync.WaitGroup
		for i, r := range all {
			running.Go(func() {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				hangsUp := i < 5
				switch {
				case i == 0:
					cancel()
				case hangsUp && i > 2:
					defer time.AfterFunc(time.Duration(i*i*(round+1))*100*time.Microsecond, cancel).Stop()
				}
				var got []int32
				var failure error
				for token, err := range m.Generate(ctx, r) {
					failure = err
					if err != nil || i == 2 && len(got) == round {
						break
					}
					got = append(got, token)
					if i == 1 && len(got) == round+1 {
						cancel()
					}
				}
				switch {
				case failure != nil && !(hangsUp && errors.Is(failure, context.Canceled)), failure == nil && i < 2:
					t.Errorf("request %d: got the error %v", i, failure)
				case !slices.Equal(got, want[i][:len(got)]), failure == nil && i != 2 && len(got) != r.MaxTokens:
					t.Errorf("request %d: got %v with the error %v, want %v", i, got, failure, want[i])
				}
			})
		}
		running.Wait()
	}
}

func TestCloseEndsRequests(t *testing.T) {
	m := load(t, tilegotest.Open(t, ""), seeded(t, "qwen3", "BF16"), lm.Options{CacheTokens: 512})
	var running sync.WaitGroup
	for range 3 {
		running.Go(func() {
			if _, err := generate(t.Context(), m, lm.Request{Prompt: []int32{1}, MaxTokens: 500}); !errors.Is(err, tilego.ErrClosed) {
				t.Errorf("got %v, want ErrClosed", err)
			}
		})
	}
	check(t, m.Close())
	running.Wait()
}

func TestBadRequests(t *testing.T) {
	m, one := load(t, tilegotest.Open(t, ""), seeded(t, "qwen3", "BF16"), lm.Options{CacheTokens: 128}), []int32{3}
	for _, r := range []lm.Request{
		{MaxTokens: 1}, {Prompt: one}, {Prompt: one, MaxTokens: math.MaxInt}, {Prompt: one, MaxTokens: 129},
		{Prompt: []int32{330}, MaxTokens: 1}, {Prompt: []int32{-1}, MaxTokens: 1},
		{Prompt: one, MaxTokens: 1, Sampling: lm.Sampling{Temperature: float32(math.NaN())}},
		{Prompt: one, MaxTokens: 1, Sampling: lm.Sampling{TopP: 2}}, {Prompt: one, MaxTokens: 1, Sampling: lm.Sampling{TopK: -1}},
	} {
		if _, err := generate(t.Context(), m, r); err == nil {
			t.Errorf("%+v is accepted", r)
		}
	}
}
