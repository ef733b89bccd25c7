package checkpoint

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/tilego/tilego/examples/llm/internal/fields"
)

// Generation is what a model's files say about where a text ends, and how its tokens are chosen.
type Generation struct {
	End       ids  `json:"eos_token_id"`
	MaxNew    int  `json:"max_new_tokens"`
	MaxLength int  `json:"max_length"` // with the prompt
	Sample    bool `json:"do_sample"`  // without it, the Temperature is to be taken for 0
	Sampling
}

// Sampling says how a token is chosen. Its zero value takes the likeliest. The rules apply in this order, as in transformers.
type Sampling struct {
	Penalty     float32 `json:"repetition_penalty"` // if not 0, makes the tokens so far less likely: it divides their logits, or multiplies negative ones
	Temperature float32 `json:"temperature"`        // divides the logits; 0 takes the greatest
	TopK        int     `json:"top_k"`              // if not 0, only so many of the likeliest are kept
	TopP        float32 `json:"top_p"`              // if not 0, only the fewest that have this probability together
	MinP        float32 `json:"min_p"`              // only those that are this likely, relative to the likeliest
	Seed        uint64  `json:"-"`
}

// usual is what transformers assumes.
var usual = Sampling{Temperature: 1, TopK: 50}

// knownGeneration names the fields that are honoured, and those that leave the tokens alone.
const knownGeneration = `eos_token_id max_new_tokens max_length
	do_sample temperature top_k top_p min_p repetition_penalty
	bos_token_id pad_token_id decoder_start_token_id use_cache max_cache_len prefill_chunk_size compile_config disable_compile
	early_stopping length_penalty renormalize_logits low_memory return_dict_in_generate
	output_attentions output_hidden_states output_scores output_logits
	transformers_version _from_model_config _commit_hash`

var unsupportedGeneration = fields.Neutral{
	"num_beams": "1", "num_beam_groups": "1", "num_return_sequences": "1", "diversity_penalty": "0", "penalty_alpha": "0",
	"top_h": "null", "typical_p": "1", "epsilon_cutoff": "0", "eta_cutoff": "0",
	"encoder_repetition_penalty": "1", "no_repeat_ngram_size": "0", "encoder_no_repeat_ngram_size": "0",
	"min_length": "0", "min_new_tokens": "0", "max_time": "null", "stop_strings": "[]", "exponential_decay_length_penalty": "null",
	"bad_words_ids": "[]", "force_words_ids": "[]", "suppress_tokens": "[]", "begin_suppress_tokens": "[]", "sequence_bias": "[]",
	"forced_bos_token_id": "null", "forced_eos_token_id": "null", "remove_invalid_values": "false", "token_healing": "false",
	"guidance_scale": "1", "watermarking_config": "null", "dola_layers": "null", "cache_implementation": `"dynamic"`,
}

// readGeneration reads generation_config.json or, as transformers does in a folder without one, the same fields of config.json.
func readGeneration(folder string) (Generation, error) {
	var inConfig, inOwn fields.Object
	old, path := Generation{End: ids{2}, Sampling: usual}, filepath.Join(folder, "config.json")
	if err := fields.Read(path, &old, &inConfig); err != nil {
		return old, err
	}
	g, ownPath := Generation{End: old.End, Sampling: usual}, filepath.Join(folder, "generation_config.json")
	found, err := fields.ReadOptional(ownPath, &g, &inOwn)
	switch {
	case err != nil:
		return g, err
	case !found:
		return old, fields.Within(path, inConfig.Refuse(unsupportedGeneration))
	}
	return g, fields.Within(ownPath, inOwn.Only(knownGeneration, unsupportedGeneration))
}

// ids is a number or a list of them.
type ids []int32

func (l *ids) UnmarshalJSON(text []byte) error {
	if text[0] == 'n' {
		return nil
	}
	if text[0] != '[' {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	*l = nil
	return json.Unmarshal(text, (*[]int32)(l))
}
