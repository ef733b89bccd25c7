package main

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/tilego/tilego/examples/llm/lm"
	"github.com/tilego/tilego/tilegotest"
)

// chances applies the rules one after the other.
func chances(logits []float32, prompt []int32, s lm.Sampling) []float64 {
	p, order := make([]float64, len(logits)), make([]int, len(logits))
	for token, logit := range logits {
		if slices.Contains(prompt, int32(token)) && s.Penalty != 0 {
			logit = min(logit/s.Penalty, logit*s.Penalty)
		}
		p[token], order[token] = math.Exp(float64(logit/s.Temperature)), token
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(p[b], p[a]) })
	keep := func(kept func(rank int, before, own float64) bool) {
		before, sum := 0.0, 0.0
		for rank, token := range order {
			before += p[token]
			if !kept(rank, before-p[token], p[token]) {
				p[token] = 0
			}
			sum += p[token]
		}
		for token := range p {
			p[token] /= sum
		}
	}
	keep(func(rank int, _, _ float64) bool { return s.TopK == 0 || rank < s.TopK })
	keep(func(_ int, before, _ float64) bool { return s.TopP == 0 || before < float64(s.TopP) })
	keep(func(_ int, _, own float64) bool { return own >= float64(s.MinP)*p[order[0]] })
	return p
}

func TestSampling(t *testing.T) {
	const draws, together = 2048, 16
	m := load(t, tilegotest.Open(t, *device), seeded(t, "qwen2", "BF16"), lm.Options{Float32: true, CacheTokens: together * 128})
	prompt := []int32{7}
	logits, err := m.Logits(t.Context(), prompt)
	check(t, err)
	for _, s := range []lm.Sampling{
		{Temperature: 0.7}, {Temperature: 2, MinP: 0.4}, {Temperature: 1.5, TopK: 5, Penalty: 3}, {Temperature: 1, TopP: 0.3},
		{Temperature: 3, TopK: 20, TopP: 0.5},
	} {
		drawn := make([]int32, draws)
		var running sync.WaitGroup
		for first := range together {
			running.Go(func() {
				for i := first; i < draws; i += together {
					r := lm.Request{Prompt: prompt, MaxTokens: 1, Sampling: s}
					r.Seed = uint64(i)
					for token, err := range m.Generate(t.Context(), r) {
						drawn[i] = token
						if err != nil {
							t.Error(err)
						}
					}
				}
			})
		}
		running.Wait()
		counts := make([]float64, len(logits[0]))
		for _, token := range drawn {
			counts[token]++
		}
		for token, p := range chances(logits[0], prompt, s) {
			if want := p * draws; math.Abs(counts[token]-want) > 4*math.Sqrt(want)+3*math.Ceil(p) {
				t.Errorf("%+v: token %d came %v times, want about %.1f", s, token, counts[token], want)
			}
		}
	}
}
