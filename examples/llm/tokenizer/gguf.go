package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tilego/tilego/examples/llm/internal/fields"
)

// FromGGUF returns the tokenizer that the metadata of a GGUF file describe. They are a JSON object, whose keys have lost their
// prefix "tokenizer.".
func FromGGUF(metadata json.RawMessage) (*Tokenizer, error) {
	var file struct {
		Model    string   `json:"ggml.model"`
		Family   string   `json:"ggml.pre"`
		Tokens   []string `json:"ggml.tokens"`
		Kinds    []int    `json:"ggml.token_type"`
		Merges   []string `json:"ggml.merges"`
		Begin    *int32   `json:"ggml.bos_token_id"`
		End      *int32   `json:"ggml.eos_token_id"`
		AddBegin *bool    `json:"ggml.add_bos_token"`
		AddEnd   bool     `json:"ggml.add_eos_token"`
		Composes *bool    `json:"ggml.normalizer.nfc"`
		Template string   `json:"chat_template"`
	}
	// ggml.clean_spaces is clean_up_tokenization_spaces, which does not apply to BPE.
	const known = `ggml.model ggml.pre ggml.tokens ggml.token_type ggml.merges ggml.scores ggml.add_bos_token ggml.add_eos_token
		ggml.bos_token_id ggml.eos_token_id ggml.eot_token_id ggml.eom_token_id ggml.unknown_token_id ggml.padding_token_id
		ggml.mask_token_id ggml.seperator_token_id ggml.fim_pre_token_id ggml.fim_suf_token_id ggml.fim_mid_token_id ggml.fim_pad_token_id
		ggml.fim_rep_token_id ggml.fim_sep_token_id ggml.normalizer.nfc ggml.clean_spaces
		chat_template chat_templates chat_template.tool_use chat_template.rag huggingface.json`
	unsupported := fields.Neutral{"ggml.add_space_prefix": "false", "ggml.add_sep_token": "false", "ggml.remove_extra_whitespaces": "false"}
	if err := fields.DecodeOnly(metadata, &file, known, unsupported); err != nil {
		return nil, err
	}
	rules, ok := families[file.Family]
	switch {
	case file.Model != "gpt2":
		return nil, fmt.Errorf("ggml.model is %q, and only \"gpt2\", which is byte-level BPE, is supported", file.Model)
	case !ok:
		return nil, fmt.Errorf("ggml.pre is %q, and only gpt-2, llama-bpe, qwen2 and smollm are supported", file.Family)
	case len(file.Kinds) != len(file.Tokens):
		return nil, fmt.Errorf("there are %d tokens, but ggml.token_type has %d", len(file.Tokens), len(file.Kinds))
	}
	rules.composes = *cmp.Or(file.Composes, &rules.composes)
	t, err := rules.tokenizer(file.Tokens, file.Kinds, file.Merges)
	if err != nil {
		return nil, err
	}
	t.template = chatTemplate{inFile: file.Template, tokens: map[string]any{}}
	for _, special := range []struct {
		name   string
		id     *int32
		side   *[]int32
		isUsed bool
	}{
		{"bos_token", file.Begin, &t.prefix, *cmp.Or(file.AddBegin, &rules.addsBegin)},
		{"eos_token", file.End, &t.suffix, file.AddEnd},
	} {
		if special.id == nil && !special.isUsed {
			continue
		}
		if special.id == nil || t.spelling[*special.id] == "" {
			return nil, fmt.Errorf("ggml.%s_id is missing, or is no token", special.name)
		}
		t.template.tokens[special.name] = t.spelling[*special.id]
		if special.isUsed {
			*special.side = []int32{*special.id}
		}
	}
	return t, nil
}

// family is the rules that a GGUF file only names.
type family struct {
	words                                   string
	digits, composes, wholeWords, addsBegin bool
}

var families = map[string]family{
	"gpt-2":     {words: gpt2Words},
	"smollm":    {words: gpt2Words, digits: true},
	"llama-bpe": {words: llama3Words, wholeWords: true, addsBegin: true},
	"qwen2":     {words: qwen2Words, composes: true},
}

// tokenizer writes the tokenizer.json that the file was made from, and parses that.
func (f family) tokenizer(tokens []string, kinds []int, merges []string) (*Tokenizer, error) {
	const control, userDefined = 3, 4
	type object = fields.Object
	vocabulary, added := make(map[string]int, len(tokens)), []object{}
	for id, token := range tokens {
		if _, repeated := vocabulary[token]; repeated {
			return nil, fmt.Errorf("ggml.tokens has %q twice", token)
		}
		vocabulary[token] = id
		if kinds[id] == control || kinds[id] == userDefined {
			added = append(added, object{"id": id, "content": token})
		}
	}
	steps := []object{{"type": "Split", "pattern": object{"Regex": f.words}}, {"type": "ByteLevel", "use_regex": false}}
	if f.digits {
		steps = append([]object{{"type": "Digits", "individual_digits": true}}, steps...)
	}
	file := object{
		"added_tokens": added, "pre_tokenizer": object{"type": "Sequence", "pretokenizers": steps}, "decoder": object{"type": "ByteLevel"},
		"model": object{"vocab": vocabulary, "merges": merges, "ignore_merges": f.wholeWords},
	}
	text, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	t := &Tokenizer{spelling: map[int32]string{}}
	err = t.parse(text)
	t.composes = f.composes
	return t, err
}
