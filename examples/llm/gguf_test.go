package main

import (
	"bytes"
	"encoding/binary"
	"flag"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/examples/llm/checkpoint"
	"github.com/tilego/tilego/examples/llm/internal/fields"
	"github.com/tilego/tilego/examples/llm/lm"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/tilegotest"
)

var perplexityText = flag.String("perplexity", "", "a text `file` on which to measure the model of -smollm2, as llama-perplexity -c 256 does")

// blockType is a type of GGUF's tensors. A seeded block is random bytes, but for some floats of 16 bits.
type blockType struct {
	number, weights, bytes int
	floats                 map[int]uint16 // by their places
}

var (
	f32 = blockType{0, 1, 4, map[int]uint16{2: 0x3f80}}
	q4  = blockType{2, 32, 18, map[int]uint16{0: 0x2600}}
	q8  = blockType{8, 32, 34, map[int]uint16{0: 0x1600}}
	q4K = blockType{12, 256, 144, map[int]uint16{0: 0x0800, 2: 0x1380}} // small, since sharp attention would magnify rounding
	q6K = blockType{14, 256, 210, map[int]uint16{208: 0x0500}}
	q5  = blockType{6, 32, 22, map[int]uint16{0: 0x2200}}
)

const (
	size        = 256 // the width of a seeded model
	expertInner = 768 // which transformers assumes
)

type ggufTensor struct {
	blockType
	shape []uint64 // the columns first
}

// ggufFile is a model of one layer, with the tiny model's tokenizer.
type ggufFile struct {
	metadata map[string]any
	tensors  map[string]ggufTensor
}

func seededGGUF(t *testing.T, architecture string) ggufFile {
	var file struct {
		Model struct {
			Vocab  map[string]int
			Merges [][]string
		}
	}
	check(t, fields.Read(filepath.Join("testdata", "tiny", "tokenizer.json"), &file))
	tokens, kinds, merges := make([]string, len(file.Model.Vocab)), slices.Repeat([]int32{1}, len(file.Model.Vocab)), []string{}
	for token, id := range file.Model.Vocab {
		tokens[id] = token
	}
	copy(kinds, []int32{3, 3, 3})
	for _, pair := range file.Model.Merges {
		merges = append(merges, strings.Join(pair, " "))
	}
	f := ggufFile{metadata: map[string]any{
		"general.architecture": architecture, "general.name": "seeded", "tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "smollm",
		"tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": kinds, "tokenizer.ggml.merges": merges,
		"tokenizer.ggml.eos_token_id": uint32(2), "tokenizer.chat_template": "{{ messages[0].content }}{{ eos_token }}",
	}}
	shape := map[string]any{
		"block_count": uint32(1), "context_length": uint32(128), "embedding_length": uint32(size), "feed_forward_length": uint32(size),
		"attention.head_count": uint32(4), "attention.head_count_kv": uint32(2), "attention.key_length": uint32(64),
		"attention.layer_norm_rms_epsilon": float32(1e-5), "rope.freq_base": float32(500), "vocab_size": uint32(len(tokens)),
	}
	square, half, vector, table := []uint64{size, size}, []uint64{size, size / 2}, ggufTensor{f32, []uint64{size}}, []uint64{size, uint64(len(tokens))}
	f.tensors = map[string]ggufTensor{
		"token_embd.weight": {q4K, table}, "output.weight": {q6K, table}, "output_norm.weight": vector,
		"blk.0.attn_norm.weight": vector, "blk.0.attn_q.weight": {q4K, square}, "blk.0.attn_k.weight": {q4K, half},
		"blk.0.attn_v.weight": {q6K, half}, "blk.0.attn_output.weight": {q8, square}, "blk.0.ffn_norm.weight": vector,
	}
	experts, up, down := "", square, square
	switch architecture {
	case "qwen2":
		f.tensors["blk.0.attn_output.weight"] = ggufTensor{q5, square}
		f.tensors["blk.0.attn_q.bias"] = vector
		f.tensors["blk.0.attn_k.bias"], f.tensors["blk.0.attn_v.bias"] = ggufTensor{f32, half[1:]}, ggufTensor{f32, half[1:]}
	case "qwen3moe":
		shape["expert_count"], shape["expert_used_count"], shape["expert_feed_forward_length"] = uint32(3), uint32(3), uint32(expertInner)
		f.tensors["blk.0.attn_q_norm.weight"], f.tensors["blk.0.attn_k_norm.weight"] = ggufTensor{f32, []uint64{64}}, ggufTensor{f32, []uint64{64}}
		f.tensors["blk.0.ffn_gate_inp.weight"] = ggufTensor{q8, []uint64{size, 3}}
		experts, up, down = "_exps", []uint64{size, expertInner, 3}, []uint64{expertInner, size, 3}
	}
	for name, x := range map[string]ggufTensor{"gate": {q4, up}, "up": {q8, up}, "down": {q4, down}} {
		f.tensors["blk.0.ffn_"+name+experts+".weight"] = x
	}
	for key, value := range shape {
		f.metadata[architecture+"."+key] = value
	}
	return f
}

// put writes values as GGUF does.
func put(w *bytes.Buffer, values ...any) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			put(w, uint64(len(value)), []byte(value))
		case []string:
			for _, each := range value {
				put(w, each)
			}
		default:
			_ = binary.Write(w, binary.LittleEndian, value) // a buffer has room
		}
	}
}

func (f ggufFile) write(t *testing.T, path string) string {
	const alignment = 32
	var header, data bytes.Buffer
	put(&header, []byte("GGUF"), uint32(3), uint64(len(f.tensors)), uint64(len(f.metadata)))
	for _, key := range slices.Sorted(maps.Keys(f.metadata)) {
		switch value := f.metadata[key].(type) {
		case uint32:
			put(&header, key, uint32(4), value)
		case float32:
			put(&header, key, uint32(6), value)
		case string:
			put(&header, key, uint32(8), value)
		case []int32:
			put(&header, key, uint32(9), uint32(5), uint64(len(value)), value)
		case []string:
			put(&header, key, uint32(9), uint32(8), uint64(len(value)), value)
		}
	}
	random := rand.NewChaCha8([32]byte{})
	for _, name := range slices.Sorted(maps.Keys(f.tensors)) {
		x, count := f.tensors[name], 1
		put(&header, name, uint32(len(x.shape)), x.shape, uint32(x.number), uint64(data.Len()))
		for _, n := range x.shape {
			count *= int(n)
		}
		for range count / x.weights {
			block := make([]byte, x.bytes)
			_, _ = random.Read(block) // it never fails
			for at, bits := range x.floats {
				binary.LittleEndian.PutUint16(block[at:], bits+uint16(block[at]&1)<<7)
			}
			data.Write(block)
		}
		data.Write(make([]byte, -data.Len()&(alignment-1)))
	}
	header.Write(make([]byte, -header.Len()&(alignment-1)))
	check(t, os.WriteFile(path, append(header.Bytes(), data.Bytes()...), 0o666))
	return path
}

func (f ggufFile) temporary(t *testing.T) string {
	return f.write(t, filepath.Join(t.TempDir(), "model.gguf"))
}

func openFiles(t *testing.T, path string) *checkpoint.Checkpoint {
	files, err := checkpoint.Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, files.Close()) })
	return files
}

// The references are from transformers, which expands the same files with llama.cpp's own Python package.
func TestGGUF(t *testing.T) {
	for _, architecture := range []string{"llama", "qwen2", "qwen3moe"} {
		t.Run(architecture, func(t *testing.T) {
			f := seededGGUF(t, architecture)
			if *keep != "" {
				check(t, os.MkdirAll(*keep, 0o777))
				f.write(t, filepath.Join(*keep, architecture+".gguf"))
			}
			matches(t, tilegotest.Open(t, *device), f.temporary(t), readReference(t, "gguf-"+architecture))
		})
	}
}

func TestGGUFTokenizer(t *testing.T) {
	path := seededGGUF(t, "llama").temporary(t)
	tokenises(t, path, readReference(t, "tiny"))
	files := openFiles(t, path)
	words, err := files.Tokenizer()
	check(t, err)
	r, err := options{prompt: "Hi", chat: true}.request(words, files.Generation)
	check(t, err)
	if got := decoded(words, r.Prompt); got != "Hi<|im_end|>" || !slices.Equal(r.Stop, []int32{2, 0}) {
		t.Errorf("got the prompt %q, and the end tokens %v", got, r.Stop)
	}
}

func TestGGUFSlowsFrequencies(t *testing.T) {
	f := seededGGUF(t, "llama")
	plain := openFiles(t, f.temporary(t)).Config.Frequencies
	f.tensors["rope_freqs.weight"] = ggufTensor{blockType{0, 1, 4, map[int]uint16{2: 0x4000}}, []uint64{32}} // a little over 2 or 4
	for i, slowed := range openFiles(t, f.temporary(t)).Config.Frequencies {
		if by := float64(plain[i] / slowed); math.Abs(by-2) > 0.04 && math.Abs(by-4) > 0.04 {
			t.Errorf("frequency %d is divided by %v", i, by)
		}
	}
}

func TestBadGGUF(t *testing.T) {
	fails := func(path, want string) {
		t.Helper()
		if err := run(t.Context(), options{model: path, prompt: "Hi", count: 1}, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for key, value := range map[string]any{
		"general.architecture": "gemma", "llama.rope.scaling.type": "yarn", "llama.attention.sliding_window": uint32(4),
		"llama.rope.dimension_count": uint32(32), "llama.expert_count": uint32(8), "llama.block_count": "one", "split.count": uint32(2),
		"general.sampling.mirostat": uint32(2), "tokenizer.ggml.model": "llama", "tokenizer.ggml.pre": "tekken",
		"tokenizer.ggml.eos_token_id": uint32(999), "tokenizer.ggml.token_type": []int32{1},
	} {
		f := seededGGUF(t, "llama")
		f.metadata[key] = value
		fails(f.temporary(t), key[strings.LastIndex(key, ".")+1:])
	}
	for want, x := range map[string]ggufTensor{"Q5_1": {blockType{7, 32, 24, nil}, []uint64{size, size}}, "has shape [128 256]": {q4, []uint64{size, size / 2}}} {
		f := seededGGUF(t, "llama")
		f.tensors["blk.0.ffn_up.weight"] = x
		fails(f.temporary(t), want)
	}
	f := seededGGUF(t, "llama")
	f.tensors["rope_freqs.weight"] = ggufTensor{blockType{0, 1, 4, map[int]uint16{2: 0xbf00}}, []uint64{32}}
	fails(f.temporary(t), "has the divisor -")
	path := seededGGUF(t, "llama").temporary(t)
	for _, length := range []int64{200_000, 3000, 10, 0} {
		check(t, os.Truncate(path, length))
		fails(path, "model.gguf")
	}
}

func TestSlicesOfWeights(t *testing.T) {
	files, g := openFiles(t, seededGGUF(t, "llama").temporary(t)), graph.New()
	var differences []graph.Value
	for _, name := range []string{"self_attn.q_proj", "self_attn.v_proj", "mlp.gate_proj"} {
		whole, err := files.Weight("model.layers.0." + name + ".weight")
		check(t, err)
		columns, err := whole.Slice(1, 32, 96)
		check(t, err)
		rows, err := columns.Slice(0, 5, 8)
		check(t, err)
		twice, _ := checkpoint.Stack(columns, rows)
		want := whole.Value(g, graph.Float32).Slice(1, 32, 96)
		differences = append(differences, twice.Value(g, graph.Float32).Sub(want.Concat(0, want.Slice(0, 5, 8))).Abs().Sum())
		if _, err := whole.Slice(1, 8, 40); err == nil {
			t.Errorf("a group of %s is cut", name)
		}
	}
	model, err := g.Compile(tilegotest.Open(t, "interp"), differences[0].Add(differences[1]).Add(differences[2]))
	check(t, err)
	out, err := model.Run(t.Context())
	check(t, err)
	if got, _ := graph.ToSlice[float32](t.Context(), out[0]); got[0] != 0 {
		t.Errorf("the slices differ by %v", got[0])
	}
}

// TestPerplexity scores the second half of each piece of a text, as a prompt, and the first four also a token at a time.
func TestPerplexity(t *testing.T) {
	const piece = 256
	if *perplexityText == "" || *smol == "" {
		t.Skip("needs -perplexity FILE and -smollm2 MODEL")
	}
	text, err := os.ReadFile(*perplexityText)
	check(t, err)
	words, err := openFiles(t, *smol).Tokenizer()
	check(t, err)
	tokens, err := words.Encode(string(text))
	check(t, err)
	for _, chunk := range []int{piece, 1} {
		if chunk == 1 {
			tokens = tokens[:min(len(tokens), 4*piece)]
		}
		m, surprise, count := load(t, tilegotest.Open(t, *device), *smol, lm.Options{CacheTokens: piece, Chunk: chunk}), 0.0, 0.0
		for part := range slices.Chunk(tokens[:len(tokens)/piece*piece], piece) {
			logits, err := m.Logits(t.Context(), part)
			check(t, err)
			for i := piece / 2; i < piece-1; i++ {
				sum := 0.0
				for _, logit := range logits[i] {
					sum += math.Exp(float64(logit - logits[i][part[i+1]]))
				}
				surprise, count = surprise+math.Log(sum), count+1
			}
			t.Logf("with %d tokens a step, after %v in all: %.4f", chunk, count, math.Exp(surprise/count))
		}
		if !(surprise/count < math.Log(float64(openFiles(t, *smol).Config.Vocabulary))) {
			t.Error("the model does no better than chance")
		}
	}
}
