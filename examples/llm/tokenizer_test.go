package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/examples/llm/internal/fields"
	"github.com/tilego/tilego/examples/llm/tokenizer"
)

// recorded is what reference_tokens.py recorded.
type recorded struct {
	Texts []string
	Cases map[string]struct {
		Change fields.Object
		Tokens [][]int32
	}
	Chats map[string]string
}

func readRecorded(t *testing.T) (r recorded) {
	check(t, fields.Read(filepath.Join("testdata", "tokens.json"), &r))
	return r
}

// change sets fields of a JSON file, which need not exist. Those of "model" are set one by one.
func change(t *testing.T, path string, set fields.Object) {
	t.Helper()
	file := fields.Object{}
	_, err := fields.ReadOptional(path, &file)
	check(t, err)
	for name, value := range set {
		if model, ok := file[name].(map[string]any); ok && name == "model" {
			maps.Copy(model, value.(map[string]any))
		} else {
			file[name] = value
		}
	}
	text, err := json.Marshal(file)
	check(t, err)
	check(t, os.WriteFile(path, text, 0o666))
}

// changed returns the tiny model's folder, in which each file that is named has the fields of the JSON after it.
func changed(t *testing.T, filesAndFields ...string) string {
	t.Helper()
	folder := seeded(t, "tiny", "BF16")
	for each := range slices.Chunk(filesAndFields, 2) {
		var set fields.Object
		check(t, json.Unmarshal([]byte(each[1]), &set))
		change(t, filepath.Join(folder, each[0]), set)
	}
	return folder
}

func TestAgreesWithTokenizers(t *testing.T) {
	want := readRecorded(t)
	for name, test := range want.Cases {
		folder := changed(t)
		change(t, filepath.Join(folder, "tokenizer.json"), test.Change)
		words, err := tokenizer.Read(folder)
		check(t, fields.Within(name, err))
		for i, text := range want.Texts {
			got, err := words.Encode(text)
			if err != nil || !slices.Equal(got, test.Tokens[i]) {
				t.Errorf("%s: %q gives\n%v, %v, want\n%v", name, text, got, err, test.Tokens[i])
			}
		}
	}
}

func TestChatAgreesWithJinja(t *testing.T) {
	all := readRecorded(t)
	for source, want := range all.Chats {
		for _, place := range []string{"field", "list", "file"} {
			folder := changed(t, "tokenizer_config.json", `{"bos_token": {"content": "<|endoftext|>"}, "eos_token": "<|im_end|>"}`)
			change(t, filepath.Join(folder, "tokenizer.json"), all.Cases["template"].Change) // which a chat leaves out
			inSettings := map[string]any{"field": source, "list": []fields.Object{{"name": "default", "template": source}}, "file": "stale"}
			change(t, filepath.Join(folder, "tokenizer_config.json"), fields.Object{"chat_template": inSettings[place]})
			if place == "file" {
				check(t, os.WriteFile(filepath.Join(folder, "chat_template.jinja"), []byte(source), 0o666))
			}
			words, err := tokenizer.Read(folder)
			check(t, err)
			tokens, err := words.EncodeChat(tokenizer.Message{Role: "user", Content: " Why <b>? "})
			check(t, err)
			if got := decoded(words, tokens); got != want {
				t.Errorf("in a %s: got %q, want %q", place, got, want)
			}
		}
	}
}

// Qwen's tokenizer composes accents, and cuts numbers into digits.
func TestQwenTokenizer(t *testing.T) {
	const rules = `{"normalizer": {"type": "NFC"}, "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
		{"type": "Split", "pattern": {"Regex": %q}, "behavior": "Isolated"}, {"type": "ByteLevel", "use_regex": false}]}}`
	const pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	settings := `{"tokenizer_class": "Qwen2Tokenizer", "clean_up_tokenization_spaces": true}`
	words, err := tokenizer.Read(changed(t, "tokenizer.json", fmt.Sprintf(rules, pattern), "tokenizer_config.json", settings))
	check(t, err)
	tokens, err := words.Encode("cafe\u0301 , it 's")
	check(t, err)
	if got, want := decoded(words, tokens), "caf\u00e9 , it 's"; got != want {
		t.Errorf("got %+q, want %+q", got, want)
	}
}

func decoded(words *tokenizer.Tokenizer, tokens []int32) string {
	var text strings.Builder
	for _, token := range tokens {
		text.WriteString(words.Decode(token))
	}
	return text.String()
}

func TestChatTemplateOfTransformers(t *testing.T) {
	const settings = `{"chat_template": "a {%- generation %}{{ messages[0].content | tojson }}{% endgeneration -%} b"}`
	words, err := tokenizer.Read(changed(t, "tokenizer_config.json", settings))
	check(t, err)
	tokens, err := words.EncodeChat(tokenizer.Message{Role: "user", Content: "Hi"})
	if got := decoded(words, tokens); err != nil || got != `a"Hi"b` {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := words.EncodeChat(tokenizer.Message{Role: "tool", Content: "<b>"}); err == nil {
		t.Error("a tool's result goes through tojson")
	}
}
