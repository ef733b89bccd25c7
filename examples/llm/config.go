package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
)

// config is what matters of a model's config.json.
type config struct {
	Type       string  `json:"model_type"`
	Activation string  `json:"hidden_act"`
	Width      int     `json:"hidden_size"`
	Inner      int     `json:"intermediate_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	Groups     int     `json:"num_key_value_heads"`
	HeadSize   int     `json:"head_dim"`
	Vocabulary int     `json:"vocab_size"`
	Context    int     `json:"max_position_embeddings"`
	Epsilon    float64 `json:"rms_norm_eps"`
	Tied       bool    `json:"tie_word_embeddings"`

	// Version 5 of transformers writes the first of these, and older ones the others.
	Rope    rope    `json:"rope_parameters"`
	Scaling rope    `json:"rope_scaling"`
	Theta   float64 `json:"rope_theta"`
	Trained float64 `json:"original_max_position_embeddings"`
}

// unsupportedConfig has the fields that transformers, or the code that came with a model, would act on.
var unsupportedConfig = neutral{
	"architectures": `["LlamaForCausalLM"]`, "auto_map": "null", "transformers_weights": "null", "quantization_config": "null",
	"attention_bias": "false", "mlp_bias": "false", "is_causal": "true", "per_layer_config": "null", "layer_types": "null",
	"sliding_window": "null", "attention_chunk_size": "null", "partial_rotary_factor": "1", "rope_interleaved": "false",
}

// rope describes the rotary position embedding.
type rope struct {
	Type    string  `json:"rope_type"`
	OldType string  `json:"type"`
	Theta   float64 `json:"rope_theta"`
	Factor  float64 `json:"factor"`
	Low     float64 `json:"low_freq_factor"`
	High    float64 `json:"high_freq_factor"`
	Trained float64 `json:"original_max_position_embeddings"`
}

func (r *rope) UnmarshalJSON(text []byte) error {
	type plain rope
	err := json.Unmarshal(text, (*plain)(r))
	if kind := cmp.Or(r.Type, r.OldType, "default"); err == nil && kind != "default" && kind != "llama3" {
		return fmt.Errorf("rope_type is %q, and only \"default\" and \"llama3\" are supported", kind)
	}
	known := "rope_type type rope_theta factor low_freq_factor high_freq_factor original_max_position_embeddings"
	return within("the rotary embedding", decodeOnly(text, (*plain)(r), known, neutral{"partial_rotary_factor": "1"}))
}

func readConfig(folder string) (config, error) {
	c, path := config{Activation: "silu", Epsilon: 1e-6, Theta: 10000, Context: 2048}, filepath.Join(folder, "config.json")
	var all fields
	if err := readJSON(path, &c, &all); err != nil {
		return c, err
	}
	c.Groups, c.HeadSize = cmp.Or(c.Groups, c.Heads), cmp.Or(c.HeadSize, c.Width/max(c.Heads, 1))
	c.Rope = cmp.Or(c.Scaling, c.Rope) // as in transformers, whole and not field by field
	c.Rope.Type, c.Rope.Theta = cmp.Or(c.Rope.Type, c.Rope.OldType, "default"), cmp.Or(c.Rope.Theta, c.Theta)
	c.Rope.Trained = cmp.Or(c.Trained, c.Rope.Trained, float64(c.Context))

	switch {
	case c.Type != "llama":
		return c, fmt.Errorf("%s: model_type is %q, and only \"llama\" is supported", path, c.Type)
	case c.Activation != "silu":
		return c, fmt.Errorf("%s: hidden_act is %q, and only \"silu\" is supported", path, c.Activation)
	case c.Rope.Theta <= 0 || c.Rope.Type == "llama3" && (min(c.Rope.Factor, c.Rope.Low, c.Rope.Trained) <= 0 || c.Rope.High <= c.Rope.Low):
		return c, fmt.Errorf("%s: a parameter of the rotary embedding is missing or out of range", path)
	case c.Epsilon < 0 || c.Epsilon > math.MaxFloat32:
		return c, fmt.Errorf("%s: rms_norm_eps is %v, which is negative or too large", path, c.Epsilon)
	case min(c.Width, c.Inner, c.Layers, c.Heads, c.Groups, c.HeadSize, c.Vocabulary) < 1 || c.Heads%c.Groups != 0 || c.HeadSize%2 != 0:
		return c, fmt.Errorf("%s: a size is missing, or the sizes do not fit each other", path)
	}
	return c, within(path, all.refuse(unsupportedConfig))
}

// frequencies returns the angle by which each pair of a head's elements turns from one token to the next.
func (c config) frequencies() []float32 {
	r, all := c.Rope, make([]float32, c.HeadSize/2)
	for i := range all {
		f := math.Pow(r.Theta, -float64(i)/float64(len(all)))
		if r.Type == "llama3" { // slows the pairs that made few turns in training
			turns := r.Trained * f / (2 * math.Pi)
			kept := min(max((turns-r.Low)/(r.High-r.Low), 0), 1)
			f *= kept + (1-kept)/r.Factor
		}
		all[i] = float32(f)
	}
	return all
}
