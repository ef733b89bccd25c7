package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pkoukk/tiktoken-go"
)

// tokenizer is the byte-level BPE of a tokenizer.json, on tiktoken's encoder.
type tokenizer struct {
	encoder *tiktoken.Tiktoken
	special map[string]int
	prefix  []int32 // begins every text
}

// splitter is a pre-tokenizer: it says where a token cannot go on.
type splitter struct {
	Type          string
	Pretokenizers []splitter
	Pattern       struct{ Regex string }
	Behavior      string
	UseRegex      bool `json:"use_regex"`
	PrefixSpace   bool `json:"add_prefix_space"`
	EachDigit     bool `json:"individual_digits"`
}

// pattern returns the regular expression that matches the pieces, or nothing if there is none.
func (s splitter) pattern() string {
	const words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?[^\s\p{L}\p{N}]+|`
	steps := s.Pretokenizers
	if s.Type != "Sequence" {
		steps = []splitter{s}
	}
	if len(steps) == 0 || len(steps) > 2 {
		return ""
	}
	switch first, last := steps[0], steps[len(steps)-1]; {
	case last.Type != "ByteLevel" || last.PrefixSpace:
	case len(steps) == 1 && last.UseRegex:
		return words + ` ?\p{N}+|\s+(?!\S)|\s+`
	case first.Type == "Digits" && first.EachDigit && last.UseRegex:
		return words + `\p{N}|\s+(?![^\s\p{N}])|\s+`
	case first.Type == "Split" && first.Behavior == "Isolated" && !last.UseRegex:
		return first.Pattern.Regex
	}
	return ""
}

func readTokenizer(folder string, c config) (*tokenizer, error) {
	var file struct {
		Added []struct {
			ID      int
			Content string
		} `json:"added_tokens"`
		Normalizer any
		Splitter   splitter        `json:"pre_tokenizer"`
		Post       json.RawMessage `json:"post_processor"`
		Model      struct {
			Type  string
			Vocab map[string]int
		}
	}
	path := filepath.Join(folder, "tokenizer.json")
	if err := readJSON(path, &file); err != nil {
		return nil, err
	}
	pattern := file.Splitter.pattern()
	if file.Model.Type != "BPE" || file.Normalizer != nil || pattern == "" {
		return nil, fmt.Errorf("%s: only byte-level BPE is supported, as in SmolLM2 and Llama 3", path)
	}
	t, ranks := &tokenizer{special: map[string]int{}}, map[string]int{}
	for _, added := range file.Added {
		if added.Content != "" { // tiktoken would find it everywhere, and never move on
			t.special[added.Content] = added.ID
		}
		delete(file.Model.Vocab, added.Content)
	}
	if len(file.Model.Vocab) == 0 {
		return nil, fmt.Errorf("%s: the vocabulary is empty", path)
	}
	byteOf := byteAlphabet()
	for token, id := range file.Model.Vocab {
		var raw []byte
		for _, letter := range token {
			raw = append(raw, byteOf[letter])
		}
		ranks[string(raw)] = id
	}
	if bytes.Contains(file.Post, []byte(`"SpecialToken"`)) {
		t.prefix = []int32{c.Begin}
	}
	core, err := tiktoken.NewCoreBPE(ranks, t.special, pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	specials := map[string]any{}
	for token := range t.special {
		specials[token] = true
	}
	t.encoder = tiktoken.NewTiktoken(core, nil, specials)
	return t, nil
}

// byteAlphabet gives the byte that each letter of the vocabulary stands for: itself if that is visible in Latin-1.
func byteAlphabet() map[rune]byte {
	byteOf, spare := map[rune]byte{}, rune(256)
	for b := range rune(256) {
		if '!' <= b && b <= '~' || '¡' <= b && b != '\u00ad' {
			byteOf[b] = byte(b)
		} else {
			byteOf[spare] = byte(b)
			spare++
		}
	}
	return byteOf
}

func (t *tokenizer) encode(text string) ([]int32, error) {
	text = strings.ToValidUTF8(text, "\uFFFD")
	var found []int
	if len(t.special) == 0 { // Encode would never return
		found = t.encoder.EncodeOrdinary(text)
	} else {
		found = t.encoder.Encode(text, []string{"all"}, nil)
	}
	// tiktoken gives token 0 for a byte that the vocabulary lacks, so check that the tokens spell the text.
	tokens := append([]int32(nil), t.prefix...)
	for _, id := range found {
		rest, ok := strings.CutPrefix(text, t.decode(int32(id)))
		if !ok {
			break
		}
		tokens, text = append(tokens, int32(id)), rest
	}
	if text != "" {
		return nil, fmt.Errorf("tokenizer.json has no token for the prompt's byte %#02x, at %.20q", text[0], text)
	}
	return tokens, nil
}

// decode returns a token's bytes, which may be part of a character.
func (t *tokenizer) decode(token int32) string { return t.encoder.Decode([]int{int(token)}) }

// chat returns a conversation in which the user has said text, and the model is to answer.
func (t *tokenizer) chat(text string) (string, error) {
	for _, form := range []struct{ marker, layout string }{
		{"<|im_start|>", "<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n"},
		{"<|start_header_id|>", "<|start_header_id|>user<|end_header_id|>\n\n%s<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"},
	} {
		if _, ok := t.special[form.marker]; ok {
			return fmt.Sprintf(form.layout, text), nil
		}
	}
	return "", errors.New("-chat knows ChatML and Llama 3's format, and this model has the tokens of neither")
}
