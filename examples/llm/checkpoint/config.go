package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/tilego/tilego/examples/llm/internal/fields"
)

// Config is the shape of a model.
type Config struct {
	Type       string  `json:"model_type"` // llama, qwen2, qwen3 or qwen3_moe
	Width      int     `json:"hidden_size"`
	Inner      int     `json:"intermediate_size"` // of a layer's feed-forward network, or of each expert
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	KeyHeads   int     `json:"num_key_value_heads"`
	HeadSize   int     `json:"head_dim"`
	Vocabulary int     `json:"vocab_size"`
	Context    int     `json:"max_position_embeddings"`
	Epsilon    float64 `json:"rms_norm_eps"`
	Tied       bool    `json:"tie_word_embeddings"` // the embeddings are also the head

	Experts     int  `json:"num_experts"`         // or 0
	Chosen      int  `json:"num_experts_per_tok"` // for each token
	Renormalize bool `json:"norm_topk_prob"`      // the weights of those sum to 1

	// Frequencies has the angle by which each pair of a head's elements turns from one token to the next. The pairs are
	// neighbours if Interleaved, and else half a head apart.
	Frequencies []float32 `json:"-"`
	Interleaved bool      `json:"-"`
}

// Biased reports whether queries, keys and values have biases.
func (c Config) Biased() bool { return c.Type == "qwen2" }

// NormalizesHeads reports whether each head of the queries and keys has a norm.
func (c Config) NormalizesHeads() bool { return c.Type == "qwen3" || c.Type == "qwen3_moe" }

// The names of two weights.
const (
	Embedding = "model.embed_tokens.weight"
	Head      = "lm_head.weight"
)

// Weights yields the name and the shape of each weight.
func (c Config) Weights() iter.Seq2[string, []int] {
	return func(yield func(string, []int) bool) {
		more := true
		add := func(name string, shape ...int) { more = more && yield(name, shape) }
		add(Embedding, c.Vocabulary, c.Width)
		add("model.norm.weight", c.Width)
		if !c.Tied {
			add(Head, c.Vocabulary, c.Width)
		}
		for layer := 0; layer < c.Layers && more; layer++ {
			in := fmt.Sprintf("model.layers.%d.", layer)
			add(in+"input_layernorm.weight", c.Width)
			for i, heads := range []int{c.Heads, c.KeyHeads, c.KeyHeads} {
				name := in + "self_attn." + "qkv"[i:i+1]
				add(name+"_proj.weight", heads*c.HeadSize, c.Width)
				if c.Biased() {
					add(name+"_proj.bias", heads*c.HeadSize)
				}
				if c.NormalizesHeads() && i < 2 {
					add(name+"_norm.weight", c.HeadSize)
				}
			}
			add(in+"self_attn.o_proj.weight", c.Width, c.Heads*c.HeadSize)
			add(in+"post_attention_layernorm.weight", c.Width)
			if c.Experts > 0 {
				add(in+"mlp.gate.weight", c.Experts, c.Width)
			}
			for expert := 0; expert < max(c.Experts, 1) && more; expert++ {
				network := in + "mlp."
				if c.Experts > 0 {
					network += fmt.Sprintf("experts.%d.", expert)
				}
				add(network+"gate_proj.weight", c.Inner, c.Width)
				add(network+"up_proj.weight", c.Inner, c.Width)
				add(network+"down_proj.weight", c.Width, c.Inner)
			}
		}
	}
}

// family is what transformers assumes of a type of model.
type family struct {
	class                       string
	keyHeads, headSize, context int
}

var families = map[string]family{
	"llama": {"LlamaForCausalLM", 0, 0, 2048}, "qwen2": {"Qwen2ForCausalLM", 32, 0, 32768},
	"qwen3": {"Qwen3ForCausalLM", 32, 128, 32768}, "qwen3_moe": {"Qwen3MoeForCausalLM", 4, 0, 32768},
}

// unsupportedConfig has the fields that transformers, or the code that came with a model, would act on.
var unsupportedConfig = fields.Neutral{
	"hidden_act": `"silu"`, "auto_map": "null", "transformers_weights": "null", "quantization_config": "null",
	"attention_bias": "false", "mlp_bias": "false", "is_causal": "true", "per_layer_config": "null", "use_sliding_window": "false",
	"attention_chunk_size": "null", "partial_rotary_factor": "1", "rope_interleaved": "false", "dual_chunk_attention_config": "null",
	"decoder_sparse_step": "1", "mlp_only_layers": "[]",
}

// ReadConfig reads a folder's config.json.
func ReadConfig(folder string) (Config, error) {
	var text json.RawMessage
	path := filepath.Join(folder, "config.json")
	if err := fields.Read(path, &text); err != nil {
		return Config{}, err
	}
	c, err := parseConfig(text)
	return c, fields.Within(path, err)
}

func parseConfig(text json.RawMessage) (Config, error) {
	var all fields.Object
	if err := json.Unmarshal(text, &all); err != nil {
		return Config{}, err
	}
	kind, _ := all["model_type"].(string)
	f, ok := families[kind]
	if !ok {
		return Config{}, fmt.Errorf("model_type is %q, and only %q are supported", kind, slices.Sorted(maps.Keys(families)))
	}
	file := struct {
		Config
		KeyHeads     *int     `json:"num_key_value_heads"`
		LocalExperts int      `json:"num_local_experts"`
		ExpertInner  int      `json:"moe_intermediate_size"`
		LayerTypes   []string `json:"layer_types"`

		// Version 5 of transformers writes the first of these, and older ones the others.
		Rope    rope    `json:"rope_parameters"`
		Scaling rope    `json:"rope_scaling"`
		Theta   float64 `json:"rope_theta"`
		Trained float64 `json:"original_max_position_embeddings"`
	}{Config: Config{Epsilon: 1e-6, Context: f.context, HeadSize: f.headSize}, KeyHeads: &f.keyHeads, Theta: 10000}
	if err := json.Unmarshal(text, &file); err != nil {
		return Config{}, err
	}
	c := file.Config
	c.KeyHeads, c.HeadSize = cmp.Or(*cmp.Or(file.KeyHeads, &c.Heads), c.Heads), cmp.Or(c.HeadSize, c.Width/max(c.Heads, 1))
	c.Experts = 0
	if kind == "qwen3_moe" {
		c.Experts, c.Inner = cmp.Or(file.LocalExperts, file.Experts), file.ExpertInner
	}
	r := cmp.Or(file.Scaling, file.Rope) // as in transformers, whole and not field by field
	r.Type, r.Theta = cmp.Or(r.Type, r.OldType, "default"), cmp.Or(r.Theta, file.Theta)
	r.Trained = cmp.Or(file.Trained, r.Trained, float64(c.Context))

	unsupported := maps.Clone(unsupportedConfig)
	unsupported["architectures"] = `["` + f.class + `"]`
	if kind == "llama" { // the others heed it only with use_sliding_window
		unsupported["sliding_window"] = "null"
	}
	if slices.ContainsFunc(file.LayerTypes, func(t string) bool { return t != "full_attention" }) {
		unsupported["layer_types"] = `"full_attention"`
	}
	if err := c.complete(r); err != nil {
		return c, err
	}
	return c, all.Refuse(unsupported)
}

// complete checks c, and works out its frequencies.
func (c *Config) complete(r rope) error {
	const largestHead, largest = 1024, math.MaxInt32
	sizes := []int{c.Width, c.Inner, c.Layers, c.Heads, c.KeyHeads, c.HeadSize, c.Vocabulary, c.Context}
	switch {
	case !(r.Theta > 0) || r.Type == "llama3" && (min(r.Factor, r.Low, r.Trained) <= 0 || r.High <= r.Low):
		return errors.New("a parameter of the rotary embedding is missing or out of range")
	case !(0 <= c.Epsilon && c.Epsilon <= math.MaxFloat32):
		return fmt.Errorf("rms_norm_eps is %v, which is negative or too large", c.Epsilon)
	case slices.Min(sizes) < 1 || slices.Max(sizes) > largest || c.Heads%c.KeyHeads != 0 || c.HeadSize%2 != 0 || c.HeadSize > largestHead:
		return errors.New("a size is missing, or the sizes do not fit each other")
	case c.Type == "qwen3_moe" && (c.Chosen < 1 || c.Chosen > c.Experts):
		return fmt.Errorf("a token cannot choose %d of %d experts", c.Chosen, c.Experts)
	}
	c.Frequencies = make([]float32, c.HeadSize/2)
	for i := range c.Frequencies {
		f := math.Pow(r.Theta, -float64(i)/float64(len(c.Frequencies)))
		if r.Type == "llama3" { // slows the pairs that made few turns in training
			turns := r.Trained * f / (2 * math.Pi)
			kept := min(max((turns-r.Low)/(r.High-r.Low), 0), 1)
			f *= kept + (1-kept)/r.Factor
		}
		c.Frequencies[i] = float32(f)
	}
	return nil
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
	return fields.Within("the rotary embedding", fields.DecodeOnly(text, (*plain)(r), known, fields.Neutral{"partial_rotary_factor": "1"}))
}
