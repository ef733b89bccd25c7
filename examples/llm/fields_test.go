package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tilego/tilego/examples/llm/tokenizer"
	"github.com/tilego/tilego/tilegotest"
)

func TestRefusedByName(t *testing.T) {
	const config, generation, tokenizer, settings = "config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"
	for _, test := range []struct{ file, set, want string }{
		{config, `{"attention_bias": true}`, "attention_bias is true"},
		{config, `{"quantization_config": {}}`, "quantization_config"},
		{config, `{"sliding_window": 16}`, "sliding_window is 16"},
		{config, `{"partial_rotary_factor": 0.5}`, "partial_rotary_factor"},
		{config, `{"rope_parameters": {"partial_rotary_factor": 0.5}}`, "partial_rotary_factor"},
		{config, `{"rope_parameters": {"full_attention": {}}}`, "full_attention"},
		{config, `{"architectures": ["LlamaForSequenceClassification"]}`, "architectures"},
		{config, `{"use_sliding_window": true}`, "use_sliding_window"},
		{config, `{"layer_types": ["full_attention", "sliding_attention"]}`, "layer_types"},
		{config, `{"hidden_act": "gelu"}`, "hidden_act"},
		{config, `{"num_beams": 2}`, "num_beams is 2"},
		{generation, `{"suppress_tokens": [5]}`, "suppress_tokens"},
		{generation, `{"next_years_penalty": 2}`, "next_years_penalty"},
		{generation, `{"do_sample": true, "typical_p": 0.9}`, "typical_p"},
		{generation, `{"max_length": 1}`, "max_length"},
		{"adapter_config.json", `{}`, "adapter_config.json"},
		{tokenizer, `{"normalizer": {"type": "NFKC"}}`, "normalizer"},
		{tokenizer, `{"truncation": {"max_length": 2}}`, "truncation"},
		{tokenizer, `{"decoder": {"type": "Metaspace"}}`, "decoder"},
		{tokenizer, `{"pre_tokenizer": {"type": "Whitespace"}}`, "Whitespace"},
		{tokenizer, `{"pre_tokenizer": {"type": "Split", "pattern": {"String": "a"}, "invert": true}}`, "invert"},
		{tokenizer, `{"pre_tokenizer": {"type": "Split", "pattern": {"String": "a"}, "behavior": "Removed"}}`, "behavior"},
		{tokenizer, `{"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "[a-z&&b]"}}}`, "&& in the pattern"},
		{tokenizer, `{"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}}}`, "the pattern of Split"},
		{tokenizer, `{"post_processor": {"type": "RobertaProcessing"}}`, "RobertaProcessing"},
		{tokenizer, `{"post_processor": {"type": "TemplateProcessing", "single": [{}]}}`, "special_tokens lacks"},
		{tokenizer, `{"model": {"dropout": 0.1}}`, "dropout"},
		{tokenizer, `{"model": {"end_of_word_suffix": "</w>"}}`, "end_of_word_suffix"},
		{tokenizer, `{"model": {"merges": ["q q"]}}`, "merges has"},
		{tokenizer, `{"added_tokens": [{"id": 400, "content": "<a>"}]}`, "has the id 400"},
		{settings, `{"add_bos_token": true}`, "add_bos_token disagrees"},
		{settings, `{"add_prefix_space": true}`, "add_prefix_space disagrees"},
		{settings, `{"additional_special_tokens": ["<a>"]}`, "additional_special_tokens disagrees"},
		{settings, `{"added_tokens_decoder": {"2": {"content": "<|im_end|>", "rstrip": true}}}`, "token 2 of added_tokens_decoder"},
		{settings, `{"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": true}`, "clean_up_tokenization_spaces"},
		{settings, `{"split_special_tokens": true}`, "split_special_tokens"},
		{settings, `{"tokenizer_class": "Qwen2Tokenizer"}`, "tokenizer_class"},
		{"special_tokens_map.json", `{"pad_token": "<pad>"}`, "pad_token disagrees"},
		{"added_tokens.json", `{"<pad>": 330}`, `"<pad>" disagrees`},
		{settings, `{"chat_template": null}`, "a chat needs"},
		{settings, `{"chat_template": "{% if %}"}`, "chat_template: "},
		{settings, `{"chat_template": "{{ raise_exception('needs a system') }}"}`, "needs a system"},
	} {
		o := options{model: changed(t, test.file, test.set), prompt: "Hello", chat: strings.Contains(test.set, "chat_template")}
		if err := run(t.Context(), o, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s with %s: got %v, want %q", test.file, test.set, err, test.want)
		}
	}
}

func TestGenerationConfigEndsTheText(t *testing.T) {
	want := readReference(t, "tiny")
	words, err := tokenizer.Read(changed(t))
	check(t, err)
	var prompt, answer string
	for _, token := range want.Prompt {
		prompt += words.Decode(token)
	}
	for _, token := range want.Tokens[:3] {
		answer += words.Decode(token)
	}
	for _, set := range []string{
		fmt.Sprintf(`{"eos_token_id": [1, %d], "max_new_tokens": 9, "repetition_penalty": 1.0}`, want.Tokens[3]),
		`{"max_new_tokens": 3, "max_length": 100, "do_sample": true, "top_p": 0.9}`,
		fmt.Sprintf(`{"max_length": %d}`, len(want.Prompt)+3),
	} {
		var out strings.Builder
		o := options{model: changed(t, "generation_config.json", set), prompt: prompt, float32: true, temperatureGiven: true}
		check(t, run(t.Context(), o, &out, io.Discard))
		if out.String() != answer+"\n" {
			t.Errorf("with %s: got %q, want %q", set, out.String(), answer)
		}
	}
}

func TestRopeScalingBesideRopeParameters(t *testing.T) {
	folder := changed(t, "config.json", `{"rope_parameters": {"rope_type": "default", "rope_theta": 10000}}`)
	agrees(t, load(t, tilegotest.Open(t, ""), folder, exact), readReference(t, "tiny"))
}
