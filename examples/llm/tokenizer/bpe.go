package tokenizer

import (
	"cmp"
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/examples/llm/internal/fields"
)

// bpe is the model of a tokenizer.json: byte-pair encoding. Its tokens are spelled with one letter for each byte.
type bpe struct {
	Type        string
	Vocab       map[string]int32
	Merges      []pair
	WholeWords  bool `json:"ignore_merges"` // a word that is a token needs no merges
	mergeOfPair map[[2]int32]merge
}

type merge struct {
	rank  int // the least goes first
	token int32
}

// pair is written "a b" or ["a", "b"].
type pair []string

func (p *pair) UnmarshalJSON(text []byte) error {
	var joined string
	if json.Unmarshal(text, &joined) != nil {
		return json.Unmarshal(text, (*[]string)(p))
	}
	*p = strings.Split(joined, " ")
	return nil
}

// letterOf gives the letter that stands for each byte, which is the byte itself if that is visible in Latin-1. byteOf is its inverse.
var letterOf, byteOf = func() (letters [256]rune, bytes map[rune]byte) {
	bytes, spare := map[rune]byte{}, rune(256)
	for b := range rune(256) {
		letters[b] = b
		if b < '!' || '~' < b && b < '¡' || b == '\u00ad' {
			letters[b] = spare
			spare++
		}
		bytes[letters[b]] = byte(b)
	}
	return letters, bytes
}()

func readBPE(text json.RawMessage) (*bpe, error) {
	var kind struct{ Type string }
	if err := json.Unmarshal(text, &kind); err != nil {
		return nil, err
	}
	if cmp.Or(kind.Type, "BPE") != "BPE" {
		return nil, fmt.Errorf("the type is %q, and only byte-level BPE is supported", kind.Type)
	}
	// The last three matter only for a byte that has no token, which is an error here.
	known := "type vocab merges ignore_merges unk_token fuse_unk byte_fallback"
	m := &bpe{mergeOfPair: map[[2]int32]merge{}}
	if err := fields.DecodeOnly(text, m, known, fields.Neutral{"dropout": "0", "continuing_subword_prefix": `""`, "end_of_word_suffix": `""`}); err != nil {
		return nil, err
	}
	if len(m.Vocab) == 0 {
		return nil, errors.New("the vocabulary is empty")
	}
	for rank, p := range m.Merges {
		if len(p) != 2 {
			return nil, fmt.Errorf("merges has %q, which is no pair", p)
		}
		left, hasLeft := m.Vocab[p[0]]
		right, hasRight := m.Vocab[p[1]]
		both, hasBoth := m.Vocab[p[0]+p[1]]
		if !hasLeft || !hasRight || !hasBoth {
			return nil, fmt.Errorf("merges has %q, and the vocabulary lacks one of them or their join", p)
		}
		m.mergeOfPair[[2]int32{left, right}] = merge{rank, both}
	}
	return m, nil
}

// encode starts from a word's bytes, and joins the pair that comes first in merges, the leftmost of its kind, until none is left.
func (m *bpe) encode(word string) ([]int32, error) {
	letters := make([]rune, len(word))
	for i := range letters {
		letters[i] = letterOf[word[i]]
	}
	if token, ok := m.Vocab[string(letters)]; ok && m.WholeWords {
		return []int32{token}, nil
	}
	tokens := make([]int32, len(letters))
	for i, letter := range letters {
		token, ok := m.Vocab[string(letter)]
		if !ok {
			return nil, fmt.Errorf("tokenizer.json has no token for the prompt's byte %#02x, at %.20q", word[i], word[i:])
		}
		tokens[i] = token
	}
	return m.join(tokens), nil
}

// join merges a word's tokens. A place that a merge has emptied holds -1.
func (m *bpe) join(tokens []int32) []int32 {
	var pending candidates
	neighbour := func(at, step int) int {
		at += step
		for 0 <= at && at < len(tokens) && tokens[at] < 0 {
			at += step
		}
		return at
	}
	mergeAt := func(at int) (merge, bool) {
		if at < 0 || neighbour(at, 1) == len(tokens) {
			return merge{}, false
		}
		found, ok := m.mergeOfPair[[2]int32{tokens[at], tokens[neighbour(at, 1)]}]
		return found, ok
	}
	consider := func(at int) {
		if found, ok := mergeAt(at); ok {
			heap.Push(&pending, candidate{found, at})
		}
	}
	for at := range tokens {
		consider(at)
	}
	for len(pending) > 0 {
		next := heap.Pop(&pending).(candidate)
		if now, ok := mergeAt(next.at); ok && now == next.merge {
			tokens[next.at], tokens[neighbour(next.at, 1)] = next.token, -1
			consider(neighbour(next.at, -1))
			consider(next.at)
		}
	}
	return slices.DeleteFunc(tokens, func(token int32) bool { return token < 0 })
}

type candidate struct {
	merge
	at int
}

// candidates is a heap.
type candidates []candidate

func (c *candidates) Len() int      { return len(*c) }
func (c *candidates) Swap(i, j int) { (*c)[i], (*c)[j] = (*c)[j], (*c)[i] }
func (c *candidates) Push(x any)    { *c = append(*c, x.(candidate)) }

func (c *candidates) Less(i, j int) bool {
	a, b := (*c)[i], (*c)[j]
	return cmp.Or(a.rank-b.rank, a.at-b.at) < 0
}

func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}

// unspell returns the bytes that a token stands for. One with other letters stands for its own text.
func unspell(token string) string {
	var raw []byte
	for _, letter := range token {
		b, ok := byteOf[letter]
		if !ok {
			return token
		}
		raw = append(raw, b)
	}
	return string(raw)
}
