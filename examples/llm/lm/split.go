package lm

import (
	"fmt"
	"strings"

	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/examples/llm/checkpoint"
	"github.com/tilego/tilego/graph"
)

// span is the indices from start up to end.
type span struct{ start, end int }

func (s span) len() int            { return s.end - s.start }
func (s span) times(size int) span { return span{s.start * size, s.end * size} }

// partOf cuts a count into parts that are nearly equal.
func partOf(count, part, parts int) span {
	return span{count * part / parts, count * (part + 1) / parts}
}

// share is one rank's part of a model: some heads, some columns of each feed-forward network, and some of the vocabulary.
// The first two give a part of a sum, so a layer has two all-reduces. The zero share is the whole.
type share struct {
	group                         *collective.Group
	heads, keyHeads, inner, words span
	headSize, vocabulary          int
}

func shareOf(c checkpoint.Config, group *collective.Group) (share, error) {
	if group == nil || group.Size() == 1 {
		return share{}, nil
	}
	rank, size, queries := group.Rank(), group.Size(), c.Heads/c.KeyHeads
	s := share{group: group, headSize: c.HeadSize, vocabulary: c.Vocabulary}
	if (size-1)*s.wordsEach() >= c.Vocabulary || size > c.Inner || size > c.Heads || size > c.KeyHeads && size%c.KeyHeads != 0 {
		return s, fmt.Errorf("%d ranks cannot share a model with %d heads and %d heads of keys", size, c.Heads, c.KeyHeads)
	}
	s.keyHeads = partOf(c.KeyHeads, rank, size)
	s.heads = s.keyHeads.times(queries)
	if sharers := size / c.KeyHeads; sharers > 1 { // each head of keys is on several ranks, which divide its queries
		key, own := rank/sharers, partOf(queries, rank%sharers, sharers)
		s.keyHeads, s.heads = span{key, key + 1}, span{key*queries + own.start, key*queries + own.end}
	}
	unit := 128 // columns, which suits tiles and the groups of quantised weights
	for c.Inner%unit != 0 || c.Inner/unit < size {
		unit /= 2
	}
	s.inner = partOf(c.Inner/unit, rank, size).times(unit)
	s.words = span{rank * s.wordsEach(), min((rank+1)*s.wordsEach(), c.Vocabulary)}
	return s, nil
}

func (s share) wordsEach() int { return (s.vocabulary + s.group.Size() - 1) / s.group.Size() }

// of returns the shape of the smaller model that the rank runs.
func (s share) of(c checkpoint.Config) checkpoint.Config {
	if s.group != nil {
		c.Heads, c.KeyHeads, c.Inner, c.Vocabulary = s.heads.len(), s.keyHeads.len(), s.inner.len(), s.words.len()
	}
	return c
}

// cut returns the rank's part of a weight, and so all of it that is ever held in memory.
func (s share) cut(name string, w checkpoint.Weight) (checkpoint.Weight, error) {
	is := func(matrix string) bool { return strings.Contains(name, "."+matrix+"_proj.") }
	axis, part := 0, s.words
	switch {
	case s.group == nil:
		return w, nil
	case is("q"):
		part = s.heads.times(s.headSize)
	case is("k"), is("v"):
		part = s.keyHeads.times(s.headSize)
	case is("o"):
		axis, part = 1, s.heads.times(s.headSize)
	case is("gate"), is("up"):
		part = s.inner
	case is("down"):
		axis, part = 1, s.inner
	case name != checkpoint.Embedding && name != checkpoint.Head:
		return w, nil
	}
	w, err := w.Slice(axis, part.start, part.end)
	if err != nil {
		return w, fmt.Errorf("sharing %s among %d ranks: %w", name, s.group.Size(), err)
	}
	return w, nil
}

// sum adds up the ranks' parts of x.
func (s share) sum(x value) value {
	if s.group == nil {
		return x
	}
	return x.AllReduce(s.group, graph.Sum)
}

// embed returns each token's row of the embeddings, from the rank that has it.
func (s share) embed(embeddings, tokens value) value {
	if s.group == nil {
		return take(embeddings, tokens).Convert(graph.Float32)
	}
	index := tokens.Sub(s.words.start)
	inside := index.Max(0).Min(s.words.len() - 1)
	return s.sum(inside.Equal(index).ExpandDims(2).Where(take(embeddings, inside).Convert(graph.Float32), 0))
}

// gather returns the logits of the whole vocabulary, from each rank's own.
func (s share) gather(logits value) value {
	if s.group == nil {
		return logits
	}
	return logits.Pad(2, 0, s.wordsEach()-s.words.len(), 0, 0).AllGather(s.group, 2).Slice(2, 0, s.vocabulary)
}
