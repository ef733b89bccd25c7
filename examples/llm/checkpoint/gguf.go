package checkpoint

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	gguf "github.com/gpustack/gguf-parser-go"

	"github.com/tilego/tilego/examples/llm/internal/fields"
	"github.com/tilego/tilego/examples/llm/tokenizer"
)

func (c *Checkpoint) openGGUF(path string) (err error) {
	defer func() {
		if failure := recover(); failure != nil { // the parser panics on some damaged files
			err = fmt.Errorf("%v", failure)
		}
		err = fields.Within(path, err)
	}()
	header, err := gguf.ParseGGUFFile(path, gguf.UseMMap())
	if err != nil {
		return fmt.Errorf("%w; a model is a GGUF file, or a folder of Hugging Face's files", err)
	}
	metadata := metadataOf(header)
	if len(header.SplitSizes) > 1 || metadata["split.count"] != nil && fmt.Sprint(metadata["split.count"]) != "1" {
		return errors.New("split.count is not 1, and a model in several files is not supported; join them with llama-gguf-split --merge")
	}
	if header.Header.Magic != gguf.GGUFMagicGGUFLe {
		return errors.New("a big-endian file is not supported")
	}
	c.tokenizer = func() (*tokenizer.Tokenizer, error) {
		text, err := metadata.under("tokenizer.")
		if err != nil {
			return nil, err
		}
		t, err := tokenizer.FromGGUF(text)
		return t, fields.Within(path+": tokenizer", err)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	c.files = append(c.files, file)
	if err := cmp.Or(c.readShape(metadata), c.readSampling(metadata)); err != nil {
		return err
	}
	for _, info := range header.TensorInfos {
		if err := c.addTensor(io.NewSectionReader(file, header.TensorDataStartOffset, int64(header.Size)-header.TensorDataStartOffset), info); err != nil {
			return fields.Within(info.Name, err)
		}
	}
	c.Config.Tied = c.weights[Head] == nil
	return c.slowFrequencies()
}

// metadata is the keys and values of a GGUF file.
type metadata map[string]any

func metadataOf(file *gguf.GGUFFile) metadata {
	all := metadata{}
	for _, kv := range file.Header.MetadataKV {
		all[kv.Key] = kv.Value
		if list, ok := kv.Value.(gguf.GGUFMetadataKVArrayValue); ok {
			all[kv.Key] = list.Array
		}
	}
	return all
}

// under returns the keys that have a prefix, without it, as a JSON object.
func (m metadata) under(prefix string) (json.RawMessage, error) {
	some := metadata{}
	for key, value := range m {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			some[rest] = value
		}
	}
	text, err := json.Marshal(some)
	return text, fields.Within(prefix+"*", err)
}

func (m metadata) decode(prefix string, into any, known string, unsupported fields.Neutral) error {
	text, err := m.under(prefix)
	if err != nil {
		return err
	}
	return fields.Within(prefix+"*", fields.DecodeOnly(text, into, known, unsupported))
}

func (c *Checkpoint) readShape(m metadata) error {
	architecture, _ := m["general.architecture"].(string)
	kind, ok := map[string]string{"llama": "llama", "qwen2": "qwen2", "qwen3": "qwen3", "qwen3moe": "qwen3_moe"}[architecture]
	if !ok {
		return fmt.Errorf("general.architecture is %q, and only llama, qwen2, qwen3 and qwen3moe are supported", architecture)
	}
	s := struct {
		Width       int     `json:"embedding_length"`
		Inner       int     `json:"feed_forward_length"`
		ExpertInner int     `json:"expert_feed_forward_length"`
		Layers      int     `json:"block_count"`
		Heads       int     `json:"attention.head_count"`
		KeyHeads    int     `json:"attention.head_count_kv"`
		KeySize     int     `json:"attention.key_length"`
		ValueSize   int     `json:"attention.value_length"`
		Turned      int     `json:"rope.dimension_count"`
		Vocabulary  int     `json:"vocab_size"`
		Context     int     `json:"context_length"`
		Experts     int     `json:"expert_count"`
		Chosen      int     `json:"expert_used_count"`
		Epsilon     float64 `json:"attention.layer_norm_rms_epsilon"`
		Theta       float64 `json:"rope.freq_base"`
	}{Epsilon: -1, Theta: 10000}
	const known = `embedding_length feed_forward_length expert_feed_forward_length block_count vocab_size context_length
		attention.head_count attention.head_count_kv attention.key_length attention.value_length attention.layer_norm_rms_epsilon
		rope.dimension_count rope.freq_base expert_count expert_used_count`
	unsupported := fields.Neutral{"rope.scaling.type": `"none"`, "rope.scaling.factor": "1", "attention.causal": "true"}
	if kind != "qwen3_moe" {
		unsupported["expert_count"] = "0"
	}
	if err := m.decode(architecture+".", &s, known, unsupported); err != nil {
		return err
	}
	tokens, _ := m["tokenizer.ggml.tokens"].([]any)
	size := cmp.Or(s.KeySize, s.Width/max(s.Heads, 1))
	if cmp.Or(s.ValueSize, size) != size || cmp.Or(s.Turned, size) != size {
		return fmt.Errorf("attention.value_length and rope.dimension_count must be the size of a key, which is %d", size)
	}
	c.Config = Config{
		Type: kind, Width: s.Width, Inner: cmp.Or(s.ExpertInner, s.Inner), Layers: s.Layers, Heads: s.Heads, KeyHeads: cmp.Or(s.KeyHeads, s.Heads),
		HeadSize: size, Vocabulary: cmp.Or(len(tokens), s.Vocabulary), Context: s.Context, Epsilon: s.Epsilon,
		Experts: s.Experts, Chosen: s.Chosen, Renormalize: true, Interleaved: kind == "llama",
	}
	return c.Config.complete(rope{Theta: s.Theta})
}

// endTokens end a text as in llama.cpp, since a file names only one of them.
var endTokens = []string{"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>"}

func (c *Checkpoint) readSampling(m metadata) error {
	for _, name := range []string{"eos", "eot", "eom"} {
		if id, ok := m["tokenizer.ggml."+name+"_token_id"].(uint32); ok {
			c.Generation.End = append(c.Generation.End, int32(id))
		}
	}
	tokens, _ := m["tokenizer.ggml.tokens"].([]any)
	for id, token := range tokens {
		if text, _ := token.(string); slices.Contains(endTokens, text) && !slices.Contains(c.Generation.End, int32(id)) {
			c.Generation.End = append(c.Generation.End, int32(id))
		}
	}
	var s struct {
		Temperature float32 `json:"temp"`
		Penalty     float32 `json:"penalty_repeat"`
		TopK        int     `json:"top_k"`
		TopP        float32 `json:"top_p"`
		MinP        float32 `json:"min_p"`
	}
	err := m.decode("general.sampling.", &s, "temp penalty_repeat top_k top_p min_p", fields.Neutral{"mirostat": "0", "xtc_probability": "0"})
	c.Generation.Sample = s.Temperature > 0
	c.Generation.Sampling = Sampling{Penalty: s.Penalty, Temperature: s.Temperature, TopK: s.TopK, TopP: s.TopP, MinP: s.MinP}
	return err
}

var (
	tensorName = regexp.MustCompile(`^(?:blk\.(\d+)\.)?(\w+)(\.weight|\.bias)$`)

	// tensorNames has the names in transformers, with * for an expert's number.
	tensorNames = map[string]string{
		"token_embd": "model.embed_tokens", "output_norm": "model.norm", "output": "lm_head",
		"attn_norm": "input_layernorm", "attn_q": "self_attn.q_proj", "attn_k": "self_attn.k_proj", "attn_v": "self_attn.v_proj",
		"attn_q_norm": "self_attn.q_norm", "attn_k_norm": "self_attn.k_norm", "attn_output": "self_attn.o_proj",
		"ffn_norm": "post_attention_layernorm", "ffn_gate": "mlp.gate_proj", "ffn_up": "mlp.up_proj", "ffn_down": "mlp.down_proj",
		"ffn_gate_inp": "mlp.gate", "ffn_gate_exps": "mlp.experts.*.gate_proj", "ffn_up_exps": "mlp.experts.*.up_proj",
		"ffn_down_exps": "mlp.experts.*.down_proj",
	}
)

// addTensor adds a weight, or one for each expert.
func (c *Checkpoint) addTensor(data *io.SectionReader, info gguf.GGUFTensorInfo) error {
	name := info.Name
	if parts := tensorName.FindStringSubmatch(name); parts != nil && tensorNames[parts[2]] != "" {
		name = tensorNames[parts[2]] + parts[3]
		if parts[1] != "" {
			name = "model.layers." + parts[1] + "." + name
		}
	}
	f, ok := formats[info.Type]
	if !ok {
		return fmt.Errorf("its type is %v, and only F32, F16, BF16, Q8_0, Q5_0, Q4_0, Q4_K and Q6_K are supported", info.Type)
	}
	var shape []int
	for _, size := range slices.Backward(info.Dimensions) {
		shape = append(shape, int(size))
	}
	if len(shape) == 0 || slices.Min(shape) < 1 || shape[len(shape)-1]%f.weights != 0 {
		return fmt.Errorf("%v cannot have shape %v", info.Type, shape)
	}
	if info.Offset > uint64(data.Size()) || info.Bytes() > uint64(data.Size())-info.Offset {
		return errors.New("the file is cut short")
	}
	count := 1
	if len(shape) == 3 && strings.Contains(name, "*") {
		count, shape = shape[0], shape[1:]
	}
	size := int64(info.Bytes()) / int64(count)
	for expert := range count {
		name := strings.Replace(name, "*", fmt.Sprint(expert), 1)
		if c.weights[name] != nil {
			return errors.New("the file has it twice")
		}
		c.weights[name] = func() (Weight, error) {
			return f.weight(io.NewSectionReader(data, int64(info.Offset)+int64(expert)*size, size), shape), nil
		}
	}
	return nil
}

// slowFrequencies applies the divisors in which a GGUF file keeps the rotary embedding of Llama 3.
func (c *Checkpoint) slowFrequencies() error {
	const name = "rope_freqs.weight"
	if c.weights[name] == nil {
		return nil
	}
	w, err := c.Weight(name)
	delete(c.weights, name)
	divisors := make([]float32, len(c.Config.Frequencies))
	if err != nil || w.bits > 0 || len(w.shape) != 1 || w.planes[0].width != 4*len(divisors) || w.shape[0] != len(divisors) {
		return fmt.Errorf("%s must be %d numbers of type F32", name, len(divisors))
	}
	if err := binary.Read(io.NewSectionReader(w.planes[0], 0, int64(w.planes[0].width)), binary.LittleEndian, divisors); err != nil {
		return err
	}
	for i, divisor := range divisors {
		if !(divisor > 0) {
			return fmt.Errorf("%s has the divisor %v", name, divisor)
		}
		c.Config.Frequencies[i] /= divisor
	}
	return nil
}
