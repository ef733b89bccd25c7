package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tilego/tilego/tilegotest"
)

// complete generates count tokens, and tells each how many it has so far.
func complete(ctx context.Context, m *model, prompt []int32, count int, each func(int)) ([]int32, error) {
	text, err := m.newText(prompt, count, sampling{})
	if err != nil {
		return nil, err
	}
	var tokens []int32
	for token := range text.generate(ctx) {
		tokens = append(tokens, token)
		each(len(tokens))
	}
	return tokens, errors.Join(text.err, text.Close())
}

// As behind an HTTP handler, requests share one model, and some clients hang up: at once, between two tokens, or at any moment.
func TestRequestsThatAreCancelledSpoilNoOthers(t *testing.T) {
	const requests, count = 12, 20
	m, recorded := load(t, tilegotest.Open(t, *device), kept(t, "tiny")), readReference(t, "tiny")
	m.chunk = 16
	prompt := func(i int) []int32 { return recorded.Prompt[i%3:] }
	want := [][]int32{recorded.Tokens[:count]}
	for i := 1; i < 3; i++ {
		alone, err := complete(t.Context(), m, prompt(i), count, func(int) {})
		check(t, err)
		want = append(want, alone)
	}

	for round := range 5 {
		var running sync.WaitGroup
		for i := range requests {
			running.Go(func() {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				hangsUp := i < requests/2
				switch {
				case i == 0:
					cancel()
				case hangsUp && i > 1:
					defer time.AfterFunc(time.Duration(i*i*(round+1))*100*time.Microsecond, cancel).Stop()
				}
				got, err := complete(ctx, m, prompt(i), count, func(done int) {
					if i == 1 && done == round+1 {
						cancel()
					}
				})
				switch whole := want[i%3]; {
				case err != nil && !(hangsUp && errors.Is(err, context.Canceled)), err == nil && i < 2:
					t.Errorf("request %d: got the error %v", i, err)
				case !slices.Equal(got, whole[:len(got)]), err == nil && len(got) != count:
					t.Errorf("request %d: got %v with the error %v, want %v", i, got, err, whole)
				}
			})
		}
		running.Wait()
	}
}
