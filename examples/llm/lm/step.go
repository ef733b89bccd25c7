package lm

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/tilego/tilego/graph"
)

// cover returns the least power of two that is at least n.
func cover(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

// roundUp returns one of few sizes, since each has a plan of its own: a power of two, or a large one's half or quarter more.
func roundUp(n int) int {
	const smallestStep = 16
	step := max(cover(n)/4, smallestStep)
	return min(cover(n), (n+step-1)/step*step)
}

// step is a stepper. It pads the sequences at the end and their tokens at the start, at position −1.
func (m *Model) step(ctx context.Context, sequences []*sequence, count, rounds int, more func(chosen []int32) bool) error {
	const fewestPages = 4
	rows, width, most := roundUp(len(sequences)), roundUp(count), fewestPages
	if count > 1 {
		width = max(width, 16)
	}
	for _, s := range sequences {
		most = max(most, cover(pagesFor(s.cached+count+rounds-1)))
	}
	tokens, positions, lengths := make([]int32, rows*width), slices.Repeat([]int32{-1}, rows*width), make([]int32, rows)
	pages, wanted := make([]int32, rows*most), 0
	for i, s := range sequences {
		for j := range count {
			at, position := (i+1)*width-count+j, s.cached+j
			tokens[at], positions[at] = s.tokens[position], int32(position)
		}
		lengths[i] = int32(s.cached + count)
		copy(pages[i*most:][:most], s.pages)
		if s.wantsLogits {
			wanted = width
		}
	}
	inputs := []*graph.Tensor{
		graph.FromSlice([]int64{m.ticks, int64(rounds)}), graph.FromSlice(tokens, rows, width), graph.FromSlice(positions, rows, width),
		graph.FromSlice(lengths), graph.FromSlice(pages, rows, most),
	}
	m.ticks += int64(rounds)
	var failure error
	err := m.run(ctx, append(inputs, m.samplingInputs(sequences, rows, most*pageSize, wanted)...), func(out []*graph.Tensor) bool {
		chosen, errChosen := graph.ToSlice[int32](ctx, out[0])
		failure = cmp.Or(failure, errChosen, keepLogits(ctx, sequences, count, out[1]))
		if failure != nil {
			return false
		}
		goesOn, burst, room := true, min(rounds, m.batch.Burst), out[0].Shape()[1]
		for round := range slices.Chunk(chosen[:burst*room], room) {
			goesOn = more(round) && goesOn
		}
		rounds -= burst
		return goesOn
	})
	return cmp.Or(err, failure)
}

// keepLogits gives the sequences that want them the logits of their last so many tokens.
func keepLogits(ctx context.Context, sequences []*sequence, count int, all *graph.Tensor) error {
	logits, err := graph.ToSlice[float32](ctx, all)
	width, size := all.Shape()[1], all.Shape()[2]
	for i, s := range sequences {
		if err == nil && s.wantsLogits && !s.ended {
			s.logits = slices.AppendSeq(s.logits, slices.Chunk(logits[((i+1)*width-count)*size:][:count*size], size))
		}
	}
	return err
}

// samplingInputs returns the inputs of choose. Those that no sequence needs are empty.
func (m *Model) samplingInputs(sequences []*sequence, rows, room, wanted int) []*graph.Tensor {
	const fewestRanked = 64
	knobs, seeds, ranked, vocabulary := make([]float32, rows*numKnobs), make([]uint64, rows), 0, m.config.Vocabulary
	for i, s := range sequences {
		k, p := min(s.TopK, vocabulary), s.TopP
		if p == 0 || p == 1 {
			p = math.MaxFloat32
		} else {
			k = cmp.Or(k, vocabulary)
		}
		copy(knobs[i*numKnobs:], []float32{penalty: cmp.Or(s.Penalty, 1), temperature: s.Temperature, topK: float32(k), topP: p, minP: s.MinP})
		seeds[i] = s.Seed
		if k > 0 && s.Temperature > 0 {
			ranked = max(ranked, min(max(cover(k), fewestRanked), vocabulary))
		}
	}
	if !slices.ContainsFunc(sequences, func(s *sequence) bool { return s.Temperature > 0 }) {
		seeds = nil
	}
	if !slices.ContainsFunc(sequences, (*sequence).isPenalized) {
		room = 0
	}
	history := slices.Repeat([]int32{-1}, rows*room)
	for i, s := range sequences {
		copy(history[i*room:][:room], s.tokens)
	}
	return []*graph.Tensor{
		graph.FromSlice(knobs, rows, numKnobs), graph.FromSlice(seeds, len(seeds), 1), graph.FromSlice(history, rows, room),
		graph.FromBytes(graph.Uint8, nil, 0, wanted, ranked),
	}
}
