package main

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

var (
	smol   = flag.String("smollm2", "", "the `folder` of SmolLM2-135M-Instruct, to test and time the real weights")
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
	check(t, readJSON(filepath.Join("testdata", name, "reference.json"), &r))
	return r
}

func load(t testing.TB, dev *tilego.Device, folder string) *model {
	t.Helper()
	c, err := readConfig(folder)
	check(t, err)
	m, err := loadModel(t.Context(), dev, folder, c)
	check(t, err)
	return m
}

// agrees generates greedily, and compares tokens and logits with transformers'.
func agrees(t *testing.T, m *model, want reference) {
	text, err := m.newText(want.Prompt, len(want.Tokens), sampling{})
	check(t, err)
	var got []int32
	for token := range text.generate(t.Context()) {
		if wanted, ok := want.Logits[len(got)]; ok {
			logits, worst, largest := make([]float32, m.Vocabulary), 0.0, 0.0
			check(t, text.logits.Read(t.Context(), text.stream, logits))
			for i, w := range wanted {
				worst, largest = max(worst, math.Abs(float64(logits[i*want.Stride])-w)), max(largest, math.Abs(w))
			}
			t.Logf("step %d: the logits are within %.1e of the largest", len(got), worst/largest)
			if !(worst <= 1e-3*largest) {
				t.Fail()
			}
		}
		got = append(got, token)
	}
	check(t, text.err)
	if !slices.Equal(got, want.Tokens) {
		t.Errorf("got tokens\n%v, want\n%v", got, want.Tokens)
	}
}

func tokenises(t *testing.T, folder string, want reference) {
	words, err := readTokenizer(folder)
	check(t, err)
	for text, tokens := range want.Texts {
		back := ""
		for _, token := range tokens {
			back += words.decode(token)
		}
		got, err := words.encode(text)
		check(t, err)
		if !slices.Equal(got, tokens) || back != text {
			t.Errorf("%q gives\n%v, want\n%v, which gives %q", text, got, tokens, back)
		}
	}
}

func TestTiny(t *testing.T) {
	folder, want := kept(t, "tiny"), readReference(t, "tiny")
	tokenises(t, folder, want)
	for _, dev := range tilegotest.Devices(t) {
		t.Run(dev.Info().Name, func(t *testing.T) {
			t.Parallel()
			m, want := load(t, dev, folder), want
			m.chunk = 40
			if strings.HasPrefix(dev.Info().Name, "sim") {
				want.Tokens = want.Tokens[:3]
			}
			agrees(t, m, want)
		})
	}
}

func TestFloat32Weights(t *testing.T) {
	agrees(t, load(t, tilegotest.Open(t, ""), seeded(t, "tiny", "float32")), readReference(t, "tiny"))
}

func TestFullSize(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	agrees(t, load(t, tilegotest.Open(t, *device), kept(t, "full")), readReference(t, "full"))
}

func TestSmolLM2(t *testing.T) {
	if *smol == "" {
		t.Skip("needs -smollm2 FOLDER")
	}
	tokenises(t, *smol, readReference(t, "smollm2"))
	agrees(t, load(t, tilegotest.Open(t, *device), *smol), readReference(t, "smollm2"))
}

func TestSample(t *testing.T) {
	const draws = 4000
	dev := tilegotest.Open(t, "")
	tokens, err := tilego.Zeros[int32](dev, 1+draws)
	check(t, err)
	position, err := tilego.Zeros[int32](dev, 1)
	check(t, err)
	// At temperature 2 the odds are 1 : 4 : 0.2 : 3, and min-p 0.1 rules out the third.
	logits, err := tilego.FromSlice(dev, []float32{0, 4 * math.Ln2, float32(2 * math.Log(0.2)), float32(2 * math.Log(3))}, 1, 4)
	check(t, err)
	sample := tilegotest.Kernel(t, source, "Sample")
	for range draws {
		check(t, sample.Launch(dev.Stream(), tilego.Grid{1}, tokens, position, logits, 1, 2, 0.1, 7, 3))
	}
	drawn, shares := make([]int32, 1+draws), make([]float64, 4)
	check(t, tokens.Read(t.Context(), dev.Stream(), drawn))
	for _, token := range drawn[1:] {
		shares[token] += 1.0 / draws
	}
	for token, want := range []float64{1.0 / 8, 4.0 / 8, 0, 3.0 / 8} {
		if math.Abs(shares[token]-want) > 0.1*want {
			t.Errorf("token %d has a share of %.3f, want %.3f", token, shares[token], want)
		}
	}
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
		words, err := readTokenizer(folder)
		check(t, err)
		got, err := words.encode("Hello there")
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
		{"config.json", `"num_hidden_layers": 2`, `"num_hidden_layers": 1`, "more layers than the 1 of config.json"},
		{"config.json", `1e-5`, `-1e-5`, "rms_norm_eps is -1e-05"},
		{"config.json", `1e-5`, `1e50`, "rms_norm_eps is 1e+50"},
		{"config.json", `"intermediate_size": 100`, `"intermediate_size": 99`, "has shape [100 40], but config.json implies [99 40]"},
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
		if err := run(t.Context(), options{folder: folder, prompt: "Hello", count: 9}, &out, &out); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s with %q: got %v, want %q", test.file, test.new, err, test.want)
		}
	}
}

func TestMacOSAttributes(t *testing.T) {
	folder := seeded(t, "tiny", "BF16")
	check(t, os.WriteFile(filepath.Join(folder, "._model.safetensors"), []byte("\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X"), 0o666))
	load(t, tilegotest.Open(t, ""), folder)
}

func TestHugeCount(t *testing.T) {
	m := load(t, tilegotest.Open(t, ""), seeded(t, "tiny", "BF16"))
	m.Context = math.MaxInt
	for _, more := range []int{math.MaxInt >> 17, math.MaxInt - 1, math.MaxInt} {
		if _, err := m.newText([]int32{3}, more, sampling{}); err == nil {
			t.Errorf("there is room for %d tokens", more)
		}
	}
}

func timed(b *testing.B, prompt, more int, each func(*text)) {
	folder := *smol
	if folder == "" {
		folder = seeded(b, "full", "BF16")
	}
	text, err := load(b, tilegotest.Open(b, *device), folder).newText(make([]int32, prompt), more, sampling{})
	check(b, err)
	for range text.generate(b.Context()) { // compiles
	}
	for b.Loop() {
		each(text)
	}
	check(b, text.err)
}

func BenchmarkPrompt(b *testing.B) {
	timed(b, 512, 1, func(t *text) {
		for range t.generate(b.Context()) {
			break
		}
	})
	b.ReportMetric(512*float64(b.N)/b.Elapsed().Seconds(), "tokens/s")
}

// BenchmarkDecode times 64 tokens after a prompt of 16 and two more.
func BenchmarkDecode(b *testing.B) {
	timed(b, 16, 66, func(t *text) {
		b.StopTimer()
		count := 0
		for range t.generate(b.Context()) {
			count++
			if count == 2 {
				b.StartTimer()
			}
		}
	})
	b.ReportMetric(64*float64(b.N)/b.Elapsed().Seconds(), "tokens/s")
}
