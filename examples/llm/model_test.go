package main

import (
	"context"
	"errors"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/examples/llm/checkpoint"
	"github.com/tilego/tilego/examples/llm/internal/fields"
	"github.com/tilego/tilego/examples/llm/lm"
	"github.com/tilego/tilego/examples/llm/tokenizer"
	"github.com/tilego/tilego/tilegotest"
)

var (
	smol   = flag.String("smollm2", "", "the `folder` of SmolLM2 Instruct at 135M, 360M or 1.7B, to test and time the real weights; or a GGUF file to time")
	full   = flag.Bool("full", false, "test seeded weights of SmolLM2's size")
	device = flag.String("device", "", "the `device` for the large models")
)

// reference is what reference.py recorded from transformers.
type reference struct {
	Texts          map[string][]int32
	Prompt, Tokens []int32
	Stride         int
	Logits         map[int][]float64 // every Stride-th, for some steps
}

func readReference(t *testing.T, name string) (r reference) {
	check(t, fields.Read(filepath.Join("testdata", name, "reference.json"), &r))
	return r
}

// exact computes as the references do. Its prompts take several steps.
var exact = lm.Options{Float32: true, CacheTokens: 512, Chunk: 40, Burst: 8}

func load(t testing.TB, dev *tilego.Device, path string, o lm.Options) *lm.Model {
	t.Helper()
	files, err := checkpoint.Open(path)
	check(t, err)
	m, err := lm.New(dev, files, o)
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(m.Close(), files.Close())) })
	return m
}

func generate(ctx context.Context, m *lm.Model, r lm.Request) (tokens []int32, err error) {
	for token, err := range m.Generate(ctx, r) {
		if err != nil {
			return tokens, err
		}
		tokens = append(tokens, token)
	}
	return tokens, nil
}

// logitsAgree compares logits with transformers', as a part of the largest.
func logitsAgree(t *testing.T, m *lm.Model, want reference, tolerance float64) {
	t.Helper()
	logits, err := m.Logits(t.Context(), slices.Concat(want.Prompt, want.Tokens[:len(want.Tokens)-1]))
	check(t, err)
	worst, largest := 0.0, 0.0
	for step, row := range logits[len(want.Prompt)-1:] {
		for i, w := range want.Logits[step] {
			worst, largest = max(worst, math.Abs(float64(row[i*want.Stride])-w)), max(largest, math.Abs(w))
		}
	}
	t.Logf("the logits are within %.1e of the largest", worst/largest)
	if !(worst < tolerance*largest) {
		t.Fail()
	}
}

// agrees generates greedily, and compares tokens and logits with transformers'.
func agrees(t *testing.T, m *lm.Model, want reference) {
	t.Helper()
	got, err := generate(t.Context(), m, lm.Request{Prompt: want.Prompt, MaxTokens: len(want.Tokens)})
	check(t, err)
	if !slices.Equal(got, want.Tokens) {
		t.Errorf("got tokens\n%v, want\n%v", got, want.Tokens)
	}
	logitsAgree(t, m, want, 1e-3)
}

// matches checks a model in float32, and in its own type: both on a whole prompt and a token at a time.
func matches(t *testing.T, dev *tilego.Device, path string, want reference) {
	const rounding = 0.06 // what products of 16 bits may change, as a part of the largest logit
	t.Run("float32", func(t *testing.T) { agrees(t, load(t, dev, path, exact), want) })
	for name, chunk := range map[string]int{"prompt": 0, "tokens": 1} {
		t.Run(name, func(t *testing.T) {
			logitsAgree(t, load(t, dev, path, lm.Options{CacheTokens: 128, Chunk: chunk}), want, rounding)
		})
	}
}

// matchesOnDevices runs matches on the CPU and on each GPU, and a little of it on a simulated one.
func matchesOnDevices(t *testing.T, path string, want reference) {
	for _, dev := range tilegotest.Devices(t) {
		switch name, want := dev.Info().Name, want; {
		case name == "sim:sm_90":
			want.Tokens = want.Tokens[:2]
			t.Run(name, func(t *testing.T) { agrees(t, load(t, dev, path, exact), want) })
		case name != "interp" && !strings.HasPrefix(name, "sim:") && !strings.HasPrefix(name, "cpu:"):
			t.Run(name, func(t *testing.T) { matches(t, dev, path, want) })
		}
	}
}

func tokenises(t *testing.T, path string, want reference) {
	words, err := openFiles(t, path).Tokenizer()
	check(t, err)
	for text, tokens := range want.Texts {
		back := decoded(words, tokens)
		got, err := words.Encode(text)
		check(t, err)
		if !slices.Equal(got, tokens) || back != text {
			t.Errorf("%q gives\n%v, want\n%v, which gives %q", text, got, tokens, back)
		}
	}
}

func TestFamilies(t *testing.T) {
	for _, name := range []string{"tiny", "qwen2", "qwen3", "qwen3_moe"} {
		t.Run(name, func(t *testing.T) {
			folder := kept(t, name)
			matchesOnDevices(t, folder, readReference(t, name))
			if name == "tiny" {
				tokenises(t, folder, readReference(t, name))
			}
		})
	}
}

func TestFloat32Weights(t *testing.T) {
	agrees(t, load(t, tilegotest.Open(t, ""), seeded(t, "tiny", "float32"), lm.Options{}), readReference(t, "tiny"))
}

func TestFullSize(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	matches(t, tilegotest.Open(t, *device), kept(t, "full"), readReference(t, "full"))
}

func TestSmolLM2(t *testing.T) {
	if *smol == "" {
		t.Skip("needs -smollm2 FOLDER")
	}
	c, err := checkpoint.ReadConfig(*smol)
	check(t, err)
	want := readReference(t, map[int]string{576: "smollm2", 960: "smollm2-360m", 2048: "smollm2-1.7b"}[c.Width])
	tokenises(t, *smol, want)
	matches(t, tilegotest.Open(t, *device), *smol, want)
}

func replace(t *testing.T, path, from, to string) {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	if !strings.Contains(string(content), from) {
		t.Fatalf("%s lacks %q", path, from)
	}
	check(t, os.WriteFile(path, []byte(strings.Replace(string(content), from, to, 1)), 0o666))
}

// These changes leave the tokens of a plain text as they were.
func TestOddTokenizers(t *testing.T) {
	var want []int32
	for _, test := range []struct{ old, new string }{
		{"", ""},
		{`"added_tokens":`, `"added_tokens":[],"version":`},
		{`"added_tokens":`, `"added_tokens":[{"id":0,"content":""}],"version":`},
		{`"content":"<|endoftext|>"`, `"content":""`},
		{`"Z":60,`, ``},
	} {
		folder := seeded(t, "tiny", "BF16")
		replace(t, filepath.Join(folder, "tokenizer.json"), test.old, test.new)
		words, err := tokenizer.Read(folder)
		check(t, err)
		got, err := words.Encode("Hello there")
		check(t, err)
		if want == nil {
			want = got
		} else if !slices.Equal(got, want) {
			t.Errorf("with %q for %q: got %v, want %v", test.new, test.old, got, want)
		}
	}
}

func TestBadFolders(t *testing.T) {
	for _, test := range []struct{ file, old, new, want string }{
		{"config.json", "", "", "config.json: "},
		{"tokenizer.json", "", "", "tokenizer.json: "},
		{"model.safetensors", "", "", "has no safetensors files"},
		{"config.json", `"llama"`, `"gpt2"`, `model_type is "gpt2"`},
		{"config.json", `"llama3"`, `"yarn"`, `rope_type is "yarn"`},
		{"config.json", `"factor": 4.0`, `"factor": null`, "rotary embedding is missing"},
		{"config.json", `"num_attention_heads": 4`, `"num_attention_heads": 0`, "a size is missing"},
		{"config.json", `"num_hidden_layers": 2`, `"num_hidden_layers": 3`, "lack model.layers.2.input_layernorm.weight"},
		{"config.json", `"num_hidden_layers": 2`, `"num_hidden_layers": 1`, "more layers than the 1 of"},
		{"config.json", `1e-5`, `-1e-5`, "rms_norm_eps is -1e-05"},
		{"config.json", `1e-5`, `1e50`, "rms_norm_eps is 1e+50"},
		{"config.json", `"intermediate_size": 100`, `"intermediate_size": 99`, "has shape [100 40], but the model's configuration implies [99 40]"},
		{"config.json", `embeddings": 128`, `embeddings": 5`, "do not fit the model's context of 5"},
		{"tokenizer.json", `"BPE"`, `"Unigram"`, "only byte-level BPE"},
		{"tokenizer.json", `"vocab":`, `"vocab":{},"unk_token":`, "the vocabulary is empty"},
		{"tokenizer.json", `"H":42,`, ``, `no token for the prompt's byte 0x48, at "Hello"`},
		{"model.safetensors", `{`, `version https://git-lfs`, "the safetensors header is damaged"},
		{"model.safetensors", "\x80?", ``, "cut short"},
	} {
		folder := seeded(t, "tiny", "BF16")
		if path := filepath.Join(folder, test.file); test.old == "" {
			check(t, os.Remove(path))
		} else {
			replace(t, path, test.old, test.new)
		}
		var out strings.Builder
		if err := run(t.Context(), options{model: folder, prompt: "Hello", count: 9}, &out, &out); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s with %q: got %v, want %q", test.file, test.new, err, test.want)
		}
	}
}

func TestMacOSAttributes(t *testing.T) {
	folder := seeded(t, "tiny", "BF16")
	check(t, os.WriteFile(filepath.Join(folder, "._model.safetensors"), []byte("\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X"), 0o666))
	load(t, tilegotest.Open(t, ""), folder, exact)
}

// BenchmarkModel times a prompt of 512 tokens, and 64 tokens after a prompt of 16 and nine more.
func BenchmarkModel(b *testing.B) {
	path := *smol
	if path == "" {
		path = seeded(b, "full", "BF16")
	}
	m := load(b, tilegotest.Open(b, *device), path, lm.Options{CacheTokens: 512})
	arrivals := func(b *testing.B, prompt, count int) []time.Time {
		times := []time.Time{time.Now()}
		for _, err := range m.Generate(b.Context(), lm.Request{Prompt: make([]int32, prompt), MaxTokens: count}) {
			check(b, err)
			times = append(times, time.Now())
		}
		return times
	}
	b.Run("decode", func(b *testing.B) {
		var spent time.Duration
		for b.Loop() {
			times := arrivals(b, 16, 73)
			spent += times[73].Sub(times[9])
		}
		b.ReportMetric(64*float64(b.N)/spent.Seconds(), "tokens/s")
	})
	b.Run("prompt", func(b *testing.B) {
		arrivals(b, 512, 1) // compiles
		for b.Loop() {
			arrivals(b, 512, 1)
		}
		b.ReportMetric(512*float64(b.N)/b.Elapsed().Seconds(), "tokens/s")
	})
}
