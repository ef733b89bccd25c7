package main

import (
	"cmp"
	"errors"
	"path/filepath"
)

// generation is what a model's folder says about where a text ends, and how its tokens are chosen.
type generation struct {
	End       ids  `json:"eos_token_id"`
	MaxNew    int  `json:"max_new_tokens"`
	MaxLength int  `json:"max_length"` // with the prompt
	Sample    bool `json:"do_sample"`
}

// knownGeneration names the fields that are honoured, those that -temperature replaces, and those that leave the tokens alone.
const knownGeneration = `eos_token_id max_new_tokens max_length
	do_sample temperature top_k top_p top_h min_p typical_p epsilon_cutoff eta_cutoff
	bos_token_id pad_token_id decoder_start_token_id use_cache max_cache_len prefill_chunk_size compile_config disable_compile
	early_stopping length_penalty renormalize_logits low_memory return_dict_in_generate
	output_attentions output_hidden_states output_scores output_logits
	transformers_version _from_model_config _commit_hash`

var unsupportedGeneration = neutral{
	"num_beams": "1", "num_beam_groups": "1", "num_return_sequences": "1", "diversity_penalty": "0", "penalty_alpha": "0",
	"repetition_penalty": "1", "encoder_repetition_penalty": "1", "no_repeat_ngram_size": "0", "encoder_no_repeat_ngram_size": "0",
	"min_length": "0", "min_new_tokens": "0", "max_time": "null", "stop_strings": "[]", "exponential_decay_length_penalty": "null",
	"bad_words_ids": "[]", "force_words_ids": "[]", "suppress_tokens": "[]", "begin_suppress_tokens": "[]", "sequence_bias": "[]",
	"forced_bos_token_id": "null", "forced_eos_token_id": "null", "remove_invalid_values": "false", "token_healing": "false",
	"guidance_scale": "1", "watermarking_config": "null", "dola_layers": "null", "cache_implementation": `"dynamic"`,
}

// readGeneration reads generation_config.json or, as transformers does in a folder without one, the same fields of config.json.
func readGeneration(folder string) (generation, error) {
	var inConfig, inOwn fields
	old, path := generation{End: ids{2}}, filepath.Join(folder, "config.json")
	if err := readJSON(path, &old, &inConfig); err != nil {
		return old, err
	}
	g, ownPath := generation{End: old.End}, filepath.Join(folder, "generation_config.json")
	found, err := readOptional(ownPath, &g, &inOwn)
	switch {
	case err != nil:
		return g, err
	case !found:
		return old, within(path, inConfig.refuse(unsupportedGeneration))
	}
	return g, within(ownPath, inOwn.only(knownGeneration, unsupportedGeneration))
}

// complete fills in the options that the command line left to the model's folder.
func (g generation) complete(o *options, promptLength int) error {
	if g.Sample && !o.temperatureGiven {
		return errors.New("the model's folder sets do_sample, and its top_k and top_p are not supported; " +
			"give -temperature to sample with -min-p instead, or -temperature 0 for the likeliest tokens")
	}
	if o.count == 0 && g.MaxNew == 0 && g.MaxLength != 0 {
		if g.MaxLength <= promptLength {
			return errors.New("the max_length of the model's folder leaves no room after the prompt; give -n")
		}
		o.count = g.MaxLength - promptLength
	}
	o.count = cmp.Or(o.count, g.MaxNew, 256)
	return nil
}
