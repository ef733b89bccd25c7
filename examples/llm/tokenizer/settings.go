package tokenizer

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/examples/llm/internal/fields"
)

// settings is what transformers lays over tokenizer.json, from the files beside it.
// Its releases differ in which of the two wins, so a disagreement is refused.
type settings struct {
	AddBegin    *bool                `json:"add_bos_token"`
	AddEnd      *bool                `json:"add_eos_token"`
	PrefixSpace *bool                `json:"add_prefix_space"`
	Added       map[int32]addedToken `json:"added_tokens_decoder"`
	Class       string               `json:"tokenizer_class"`
	Template    json.RawMessage      `json:"chat_template"`
}

// plainClasses tokenize as tokenizer.json says. Others bring rules of their own.
var plainClasses = []string{"", "PreTrainedTokenizer", "TokenizersBackend", "GPT2Tokenizer"}

func (t *Tokenizer) readSettings(folder string) error {
	t.template = chatTemplate{folder: folder, tokens: map[string]any{}}
	for _, name := range []string{"special_tokens_map.json", "tokenizer_config.json"} {
		var s settings
		var all fields.Object
		path := filepath.Join(folder, name)
		if _, err := fields.ReadOptional(path, &s, &all); err != nil {
			return err
		}
		if err := t.agree(s, all); err != nil {
			return fields.Within(path, err)
		}
		t.template.inSettings = s.Template
	}
	var added map[string]int32
	path := filepath.Join(folder, "added_tokens.json")
	if _, err := fields.ReadOptional(path, &added); err != nil {
		return err
	}
	for _, content := range slices.Sorted(maps.Keys(added)) {
		if token, ok := t.added(content); !ok || token.ID != added[content] {
			return fields.Within(path, disagreement(strconv.Quote(content)))
		}
	}
	return nil
}

func disagreement(field string) error { return fmt.Errorf("%s disagrees with tokenizer.json", field) }

// agree checks settings against tokenizer.json, and keeps the names of special tokens for the chat template.
func (t *Tokenizer) agree(s settings, all fields.Object) error {
	prefixSpace := slices.ContainsFunc(t.splitter.steps, func(s splitStep) bool { return s.prefixSpace })
	switch class := strings.TrimSuffix(s.Class, "Fast"); {
	case class == "Qwen2Tokenizer" && !t.isQwen2():
		return disagreement("the tokenizer_class Qwen2Tokenizer")
	case class != "Qwen2Tokenizer" && !slices.Contains(plainClasses, class):
		return fmt.Errorf("the tokenizer_class %s is not supported", s.Class)
	case s.AddBegin != nil && *s.AddBegin != (len(t.prefix) > 0):
		return disagreement("add_bos_token")
	case s.AddEnd != nil && *s.AddEnd != (len(t.suffix) > 0):
		return disagreement("add_eos_token")
	case s.PrefixSpace != nil && *s.PrefixSpace != prefixSpace:
		return disagreement("add_prefix_space")
	}
	for _, id := range slices.Sorted(maps.Keys(s.Added)) {
		want := s.Added[id]
		want.ID = id
		if token, _ := t.added(want.Content); token != want {
			return disagreement(fmt.Sprintf("token %d of added_tokens_decoder", id))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !strings.HasSuffix(name, "_token") && !strings.HasSuffix(name, "_special_tokens") {
			continue
		}
		for _, content := range contents(all[name]) {
			if _, ok := t.added(content); !ok {
				return disagreement(name)
			}
			t.template.tokens[name] = content
		}
	}
	return all.Refuse(unsupportedSettings)
}

// unsupportedSettings lacks clean_up_tokenization_spaces, since transformers applies that to BPE only if the last of these is set too.
var unsupportedSettings = fields.Neutral{
	"split_special_tokens": "false", "auto_map": "null", "fix_mistral_regex": "false", "do_lower_case": "false",
	"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": "false",
}

// isQwen2 reports whether t has the rules that transformers builds into that class.
func (t *Tokenizer) isQwen2() bool {
	steps := t.splitter.steps
	return t.composes && !t.model.WholeWords && len(steps) == 2 && steps[0].pattern != nil && steps[0].pattern.String() == qwen2Words
}

// contents returns the texts of the special tokens in a field, which holds one, or a list or map of them.
func contents(field any) (texts []string) {
	switch field := field.(type) {
	case string:
		return []string{field}
	case []any:
		for _, each := range field {
			texts = append(texts, contents(each)...)
		}
	case map[string]any:
		if content, ok := field["content"]; ok {
			return contents(content)
		}
		return contents(slices.Collect(maps.Values(field)))
	}
	return texts
}
