package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dlclark/regexp2"

	"github.com/tilego/tilego/examples/llm/internal/fields"
)

// splitter is a pre_tokenizer of tokenizer.json: it cuts a text into words, which no token crosses.
type splitter struct {
	steps     []splitStep
	byteLevel bool
}

// splitStep cuts every word before and after each match of a pattern.
type splitStep struct {
	pattern     *regexp2.Regexp // or nil
	prefixSpace bool            // a word first gets a space, unless it starts with one
}

// The patterns of some families of models.
const (
	gpt2Words   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwen2Words  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// foreignSyntax finds what regexp2 would accept, and read otherwise than Oniguruma, for which the patterns are written.
var foreignSyntax = regexp.MustCompile(`&&|-\[|\[\^?\[|\[:|\(\?[a-z-]*m|\\[hHKORXNyYwWbB]`)

// add appends the steps of a pre_tokenizer.
func (s *splitter) add(text json.RawMessage) error {
	step := struct {
		Type          string
		Pretokenizers []json.RawMessage
		Pattern       struct{ Regex, String string }
		UseRegex      bool `json:"use_regex"`
		PrefixSpace   bool `json:"add_prefix_space"`
		EachDigit     bool `json:"individual_digits"`
	}{UseRegex: true}
	if err := json.Unmarshal(text, &step); err != nil {
		return err
	}
	known := "type pretokenizers pattern use_regex add_prefix_space individual_digits trim_offsets"
	if err := fields.DecodeOnly(text, &step, known, fields.Neutral{"behavior": `"Isolated"`, "invert": "false"}); err != nil {
		return fields.Within(step.Type, err)
	}
	if s.byteLevel {
		return fmt.Errorf("%s after ByteLevel is not supported", step.Type)
	}
	var pattern string
	switch step.Type {
	case "Sequence":
		for _, inner := range step.Pretokenizers {
			if err := s.add(inner); err != nil {
				return err
			}
		}
		return nil
	case "Digits":
		pattern = `\p{N}+`
		if step.EachDigit {
			pattern = `\p{N}`
		}
	case "Split":
		pattern = step.Pattern.Regex + regexp2.Escape(step.Pattern.String)
		if odd := foreignSyntax.FindString(step.Pattern.Regex); odd != "" {
			return fmt.Errorf("%s in the pattern of Split is not supported", odd)
		}
		if pattern == "" {
			return errors.New("the pattern of Split is empty")
		}
	case "ByteLevel":
		s.byteLevel = true
		s.steps = append(s.steps, splitStep{prefixSpace: step.PrefixSpace})
		if !step.UseRegex {
			return nil
		}
		pattern = gpt2Words
	default:
		return fmt.Errorf("the type %q is not supported, only byte-level BPE is", step.Type)
	}
	compiled, err := regexp2.Compile(pattern, regexp2.Multiline)
	s.steps = append(s.steps, splitStep{pattern: compiled})
	return fields.Within("the pattern of "+step.Type, err)
}

func (s *splitter) words(text string) []string {
	words := []string{text}
	for _, step := range s.steps {
		var finer []string
		for _, word := range words {
			finer = step.cut(finer, word)
		}
		words = finer
	}
	return words
}

// cut appends a word's pieces.
func (s splitStep) cut(pieces []string, word string) []string {
	if s.prefixSpace && !strings.HasPrefix(word, " ") {
		word = " " + word
	}
	if s.pattern == nil {
		return append(pieces, word)
	}
	runes, done := []rune(word), 0
	cutAt := func(end int) {
		if end > done {
			pieces, done = append(pieces, string(runes[done:end])), end
		}
	}
	// Only a time limit could fail a search, and there is none.
	for match, _ := s.pattern.FindRunesMatch(runes); match != nil; match, _ = s.pattern.FindNextMatch(match) {
		cutAt(match.Index)
		cutAt(match.Index + match.Length)
	}
	cutAt(len(runes))
	return pieces
}
