package main

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/examples/llm/lm"
	"github.com/tilego/tilego/internal/testing/ranktest"
)

// Four ranks are more than the heads of keys, and do not divide the vocabulary.
func TestSplit(t *testing.T) {
	for _, device := range ranktest.Devices() {
		for size, families := range map[int][]string{2: {"qwen2", "qwen3_moe"}, 4: {"tiny"}} {
			t.Run(fmt.Sprint(device, size), func(t *testing.T) {
				if (ranktest.Job{Ranks: size, Device: device}).Run(t) == nil {
					return
				}
				dev, err := collective.OpenDevice(device)
				check(t, err)
				defer dev.Close()
				group, err := collective.Join(t.Context(), dev, collective.Options{Timeout: time.Minute})
				check(t, err)
				for _, family := range families {
					t.Run(family, func(t *testing.T) { splitAgrees(t, group, family) })
				}
			})
		}
	}
}

func splitAgrees(t *testing.T, group *collective.Group, family string) {
	o, want := exact, readReference(t, family)
	o.Group = group
	m := load(t, group.Device(), seeded(t, family, "BF16"), o)
	if group.Rank() > 0 {
		if _, err := m.Logits(t.Context(), want.Prompt); err == nil {
			t.Error("a rank that follows took a request")
		}
		check(t, m.Follow())
		return
	}
	agrees(t, m, want)
	if family != "qwen2" {
		return
	}
	time.Sleep(1100 * time.Millisecond) // so that it has been idle

	// Requests come together, and one is dropped. A penalty makes the messages long.
	var requests sync.WaitGroup
	for _, count := range []int{2, 5, 8} {
		requests.Go(func() {
			var got []int32
			for token, err := range m.Generate(t.Context(), lm.Request{Prompt: want.Prompt, MaxTokens: 8, Sampling: lm.Sampling{Penalty: 1.000001}}) {
				got = append(got, token)
				if err != nil || len(got) == count {
					break
				}
			}
			if !slices.Equal(got, want.Tokens[:count]) {
				t.Errorf("got %v, want %v", got, want.Tokens[:count])
			}
		})
	}
	requests.Wait()
}
