// Package tokenizer turns text into the tokens of a language model, and back.
package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tilego/tilego/examples/llm/internal/fields"
)

// Tokenizer does what Hugging Face's tokenizers does with a tokenizer.json of byte-level BPE.
// A text is cut at added tokens, the rest into words, and each word into tokens.
type Tokenizer struct {
	early, late    []addedToken // late ones are looked for in what the early ones leave
	composes       bool         // between the two, the text is put in Unicode's form NFC
	splitter       splitter
	model          *bpe
	prefix, suffix []int32 // stand around every text
	spelling       map[int32]string
	template       chatTemplate
}

// Read returns the tokenizer of a folder of Hugging Face files. It is safe for use by many goroutines.
func Read(folder string) (*Tokenizer, error) {
	var text json.RawMessage
	path, t := filepath.Join(folder, "tokenizer.json"), &Tokenizer{spelling: map[int32]string{}}
	if err := fields.Read(path, &text); err != nil {
		return nil, err
	}
	if err := t.parse(text); err != nil {
		return nil, fields.Within(path, err)
	}
	return t, t.readSettings(folder)
}

func (t *Tokenizer) parse(text json.RawMessage) error {
	var file struct {
		Added      []addedToken    `json:"added_tokens"`
		Splitter   json.RawMessage `json:"pre_tokenizer"`
		Post       json.RawMessage `json:"post_processor"`
		Model      json.RawMessage
		Decoder    struct{ Type string }
		Normalizer *struct{ Type string }
	}
	known := "version normalizer added_tokens pre_tokenizer post_processor model decoder"
	err := fields.DecodeOnly(text, &file, known, fields.Neutral{"truncation": "null", "padding": "null"})
	if err != nil {
		return err
	}
	if file.Model == nil || file.Splitter == nil {
		return errors.New("model or pre_tokenizer is missing")
	}
	t.composes = file.Normalizer != nil
	if t.composes && file.Normalizer.Type != "NFC" {
		return fmt.Errorf("the normalizer is %q, and only NFC is supported", file.Normalizer.Type)
	}
	t.model, err = readBPE(file.Model)
	if err != nil {
		return fields.Within("model", err)
	}
	if err := t.splitter.add(file.Splitter); err != nil {
		return fields.Within("pre_tokenizer", err)
	}
	if !t.splitter.byteLevel || file.Decoder.Type != "ByteLevel" {
		return errors.New("pre_tokenizer and decoder must be ByteLevel, as only byte-level BPE is supported")
	}
	if err := t.addPostProcessor(file.Post); err != nil {
		return fields.Within("post_processor", err)
	}
	for token, id := range t.model.Vocab {
		if _, taken := t.spelling[id]; taken || id < 0 {
			return fmt.Errorf("the vocabulary has the id %d, which is negative or repeated", id)
		}
		t.spelling[id] = token
	}
	return fields.Within("added_tokens", t.addTokens(file.Added))
}

// addTokens checks each token's id, because tokenizers would not read it, but count on from the vocabulary.
func (t *Tokenizer) addTokens(tokens []addedToken) error {
	next := int32(len(t.model.Vocab))
	for _, token := range tokens {
		if token.Content == "" {
			continue
		}
		if _, repeated := t.added(token.Content); repeated {
			return fmt.Errorf("%q is there twice", token.Content)
		}
		id, ok := t.model.Vocab[token.Content]
		if !ok {
			id = next
			next++
		}
		if token.ID != id {
			return fmt.Errorf("%q has the id %d, but its place gives it %d", token.Content, token.ID, id)
		}
		t.spelling[id] = token.Content
		if token.Normalized && t.composes && !norm.NFC.IsNormalString(token.Content) {
			return fmt.Errorf("%q is to be normalized, but is not in the form NFC", token.Content)
		}
		if token.Normalized {
			t.late = append(t.late, token)
		} else {
			t.early = append(t.early, token)
		}
	}
	return nil
}

func (t *Tokenizer) added(content string) (addedToken, bool) {
	for _, tokens := range [][]addedToken{t.early, t.late} {
		if i := slices.IndexFunc(tokens, func(a addedToken) bool { return a.Content == content }); i >= 0 {
			return tokens[i], true
		}
	}
	return addedToken{}, false
}

// addPostProcessor adds to the tokens that stand around every text.
func (t *Tokenizer) addPostProcessor(text json.RawMessage) error {
	var post struct {
		Type       string
		Processors []json.RawMessage
		Single     []struct{ SpecialToken, Sequence *struct{ ID string } }
		Special    map[string]struct{ IDs []int32 } `json:"special_tokens"`
	}
	if text == nil || string(text) == "null" {
		return nil
	}
	if err := json.Unmarshal(text, &post); err != nil {
		return err
	}
	switch post.Type {
	case "ByteLevel": // changes only offsets
	case "Sequence":
		for _, inner := range post.Processors {
			if err := t.addPostProcessor(inner); err != nil {
				return err
			}
		}
	case "TemplateProcessing":
		if len(t.prefix)+len(t.suffix) > 0 {
			return errors.New("a second TemplateProcessing is not supported")
		}
		side, texts := &t.prefix, ""
		for _, piece := range post.Single {
			switch {
			case piece.Sequence != nil:
				side, texts = &t.suffix, texts+piece.Sequence.ID
			case piece.SpecialToken == nil || post.Special[piece.SpecialToken.ID].IDs == nil:
				return errors.New("the template single has a token that special_tokens lacks")
			default:
				*side = append(*side, post.Special[piece.SpecialToken.ID].IDs...)
			}
		}
		if texts != "A" {
			return errors.New("the template single must have the text exactly once")
		}
	default:
		return fmt.Errorf("the type %q is not supported", post.Type)
	}
	return nil
}

// Encode returns a text's tokens, with those that stand around every text.
func (t *Tokenizer) Encode(text string) ([]int32, error) {
	tokens, err := t.encodeBare(text)
	return slices.Concat(t.prefix, tokens, t.suffix), err
}

func (t *Tokenizer) encodeBare(text string) (tokens []int32, err error) {
	var spans []span
	for _, s := range cutAdded(strings.ToValidUTF8(text, "\uFFFD"), t.early) {
		if s.token != nil {
			spans = append(spans, s)
		}
		if t.composes {
			s.text = norm.NFC.String(s.text)
		}
		spans = append(spans, cutAdded(s.text, t.late)...)
	}
	for _, s := range spans {
		if s.token != nil {
			tokens = append(tokens, s.token.ID)
			continue
		}
		for _, word := range t.splitter.words(s.text) {
			more, err := t.model.encode(word)
			if err != nil {
				return nil, err
			}
			tokens = append(tokens, more...)
		}
	}
	return tokens, nil
}

// Decode returns a token's bytes, which may be part of a character.
func (t *Tokenizer) Decode(token int32) string { return unspell(t.spelling[token]) }
