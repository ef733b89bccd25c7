package conformance

import (
	"errors"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front/ttir"
	"github.com/tilego/tilego/internal/tool/emit"
)

var (
	mutants = flag.Uint64("mutants", 1000, "how many changed kernels TestMutants tries")
	targets = flag.String("targets", "amd64-avx2", "the `targets` that TestMutants compiles for, with commas between them")
)

// wordClasses are the sorts of word that can stand in for one another, so that a mutant gets past the syntax and meets
// the type rules, which a fuzzer of bytes seldom does.
var wordClasses = []*regexp.Regexp{
	regexp.MustCompile(`%[\w#]+`),
	regexp.MustCompile(`\b(tt|arith|math|scf|cf)\.[a-z_0-9.]+ `),
	regexp.MustCompile(`(i|b?f)(1|8|16|32|64)\b`),
	regexp.MustCompile(`tensor<[^<>]*(<[^<>]*>)?>`),
	regexp.MustCompile(`<(\d+x)+`),
	regexp.MustCompile(`\b\d+ : i\d+`),
	regexp.MustCompile(`(?m)^ +.*\n`),
}

var locations = regexp.MustCompile(`(?m)^#loc.*\n| loc\(#loc\d*\)`)

// mutate replaces a word of text, in one place or in all, with another from there or from a donor.
func mutate(random *rand.Rand, text, donor string) string {
	class := wordClasses[random.IntN(len(wordClasses))]
	places := class.FindAllStringIndex(text, -1)
	words := class.FindAllString([]string{text, donor}[random.IntN(2)], -1)
	if len(places) == 0 || len(words) == 0 {
		return text
	}
	place, word := places[random.IntN(len(places))], words[random.IntN(len(words))]
	if random.IntN(2) == 0 {
		return strings.ReplaceAll(text, text[place[0]:place[1]], word)
	}
	return text[:place[0]] + word + text[place[1]:]
}

// TestMutants holds that a changed kernel is either refused at a place or compiled, and never meets an internal error.
func TestMutants(t *testing.T) {
	t.Parallel()
	root := *folder
	if root == "" {
		root = "testdata"
	}
	paths, _ := filepath.Glob(filepath.Join(root, "*", "*.zip"))
	var texts []string
	for _, path := range paths {
		f, err := launch.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, locations.ReplaceAllString(string(f.IR), ""), locations.ReplaceAllString(string(f.SourceIR), ""))
	}
	texts = slices.DeleteFunc(texts, func(text string) bool { return len(text) > 8<<10 })

	compiled := uint64(0)
	for seed := range *mutants {
		random := rand.New(rand.NewPCG(seed, 0))
		text := texts[random.IntN(len(texts))]
		for range 1 + random.IntN(2) {
			text = mutate(random, text, texts[random.IntN(len(texts))])
		}
		err := compile.Guard("the mutant", "the parser", func() error { return compileText(text) })
		if placed, ok := errors.AsType[*diag.Error](err); err == nil {
			compiled++
		} else if !ok || !placed.Pos.Known() {
			t.Errorf("seed %d: %v\n%s", seed, err, text)
		}
	}
	if compiled < *mutants/10 || compiled > *mutants*9/10 {
		t.Errorf("%d of %d mutants compiled, so they test only one side", compiled, *mutants)
	}
}

func compileText(text string) error {
	kernels, err := ttir.Parse("mutant.ttir", []byte(text), ttir.Options{})
	if err != nil {
		return err
	}
	for target := range strings.SplitSeq(*targets, ",") {
		unit, err := compile.Build(kernels[0], compile.Spec{}, compile.Options{Verify: true})
		if err != nil {
			return err
		}
		if _, err := emit.Write(unit, target, emit.Assembly); err != nil {
			return err
		}
	}
	return nil
}
