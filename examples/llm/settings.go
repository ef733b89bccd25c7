package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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

func (t *tokenizer) readSettings(folder string) error {
	t.template = chatTemplate{folder: folder, tokens: map[string]any{}}
	for _, name := range []string{"special_tokens_map.json", "tokenizer_config.json"} {
		var s settings
		var all fields
		path := filepath.Join(folder, name)
		if _, err := readOptional(path, &s, &all); err != nil {
			return err
		}
		if err := t.agree(s, all); err != nil {
			return within(path, err)
		}
		t.template.inSettings = s.Template
	}
	var added map[string]int32
	path := filepath.Join(folder, "added_tokens.json")
	if _, err := readOptional(path, &added); err != nil {
		return err
	}
	for _, content := range slices.Sorted(maps.Keys(added)) {
		if token, ok := t.added(content); !ok || token.ID != added[content] {
			return within(path, disagreement(strconv.Quote(content)))
		}
	}
	return nil
}

func disagreement(field string) error { return fmt.Errorf("%s disagrees with tokenizer.json", field) }

// agree checks settings against tokenizer.json, and keeps the names of special tokens for the chat template.
func (t *tokenizer) agree(s settings, all fields) error {
	prefixSpace := slices.ContainsFunc(t.splitter.steps, func(s splitStep) bool { return s.prefixSpace })
	switch {
	case !slices.Contains(plainClasses, strings.TrimSuffix(s.Class, "Fast")):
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
	return all.refuse(neutral{"split_special_tokens": "false", "auto_map": "null", "fix_mistral_regex": "false", "do_lower_case": "false"})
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
