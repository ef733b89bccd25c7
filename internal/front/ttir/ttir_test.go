package ttir_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/ttir"
	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".ttir"))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// build returns the first kernel of a text or its error, and fails the test unless that is valid IR or has a place.
func build(t testing.TB, text string) (*ir.Func, *diag.Error) {
	t.Helper()
	kernels, err := ttir.Parse("k.ttir", []byte(text), ttir.Options{})
	if err != nil {
		placed, ok := errors.AsType[*diag.Error](err)
		if !ok || placed.Pos.File != "k.ttir" || placed.Pos.Line < 1 || placed.Pos.Col < 1 {
			t.Fatalf("the error has no place in the text: %v", err)
		}
		return nil, placed
	}
	f, err := kernels[0].Build(front.Binding{})
	if err == nil {
		err = ir.Verify(f)
	}
	if err != nil {
		t.Fatalf("the text is accepted, but: %v", err)
	}
	return f, nil
}

func listing(t *testing.T, text string) string {
	t.Helper()
	f, err := build(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return ir.Print(f)
}

func TestSpellingChangesNothing(t *testing.T) {
	t.Parallel()
	plain := sample(t, "sampler.source")
	for name, text := range map[string]string{
		"generic":      sample(t, "sampler.generic"),
		"CRLF":         strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":          "\uFEFF" + plain,
		"tabs":         strings.ReplaceAll(plain, "  ", "\t"),
		"one line":     regexp.MustCompile(`(//.*)?\n`).ReplaceAllString(plain, " "),
		"comments":     "// größe {\n" + strings.ReplaceAll(plain, "\n", " // \"}\n") + "//",
		"no locations": regexp.MustCompile(`(?m)^#loc.*$| loc\((#\w+|unknown|"\w+"\((#\w+|unknown)\))\)`).ReplaceAllString(plain, ""),
	} {
		if got, want := listing(t, text), listing(t, plain); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestTruncated(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"sampler.kernel", "descriptors.generic"} {
		text := sample(t, name)
		for end := range strings.LastIndex(text, "\n}") {
			if _, err := build(t, text[:end]); err == nil {
				t.Fatalf("the first %d bytes of %s are accepted", end, name)
			}
		}
	}
}

var errorMark = regexp.MustCompile(`// ERROR (.*)`)

func mistakes(t testing.TB) []txtar.File {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/mistakes.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for i, file := range archive.Files {
		if text := string(file.Data); strings.HasPrefix(text, "\t") {
			archive.Files[i].Data = []byte(kernelOf(text))
		}
	}
	return archive.Files
}

func kernelOf(body string) string {
	return "tt.func public @k(%p: !tt.ptr<f32>, %n: i32, %x: f32, %b: i1) {\n" + body + "\ntt.return\n}"
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	for _, file := range mistakes(t) {
		text := string(file.Data)
		mark := errorMark.FindStringSubmatchIndex(text)
		line, want := 1+strings.Count(text[:mark[0]], "\n"), strings.TrimSpace(text[mark[2]:mark[3]])
		if _, err := build(t, text); err == nil || int(err.Pos.Line) != line || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q on line %d", file.Name, err, want, line)
		}
	}
}

// chain returns functions of which each calls the next so many times.
func chain(length, calls int) string {
	var text strings.Builder
	text.WriteString(kernelOf("tt.call @f0() : () -> ()"))
	for i := range length {
		fmt.Fprintf(&text, "\ntt.func private @f%d() { %s tt.return }", i, strings.Repeat(fmt.Sprintf("tt.call @f%d() : () -> () ", i+1), calls))
	}
	fmt.Fprintf(&text, "\ntt.func private @f%d() { tt.return }", length)
	return text.String()
}

func blocks(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "cf.br ^b%d\n^b%[1]d:\n", i)
	}
	return kernelOf(text.String())
}

func nested(depth int) string {
	return kernelOf(strings.Repeat("scf.if %b {", depth) + strings.Repeat("}", depth))
}

func TestLimits(t *testing.T) {
	t.Parallel()
	for _, text := range []string{chain(syntax.MaxNesting-10, 1), chain(10, 2), blocks(syntax.MaxBlocks - 1), nested(syntax.MaxNesting - 10)} {
		if _, err := build(t, text); err != nil {
			t.Errorf("within the limits: %v", err)
		}
	}
	const many = 100_000
	for _, test := range []struct{ text, want string }{
		{strings.Repeat(" ", ttir.MaxSource+1), "the limit is 67108864"},
		{nested(many), "nested more than 500 deep"},
		{strings.Repeat("module {", many), "nested more than 500 deep"},
		{"!t = " + strings.Repeat("!tt.ptr<", many), "nested more than 500 deep"},
		{"#a = " + strings.Repeat("[", many), "nested more than 500 deep"},
		{"#l = loc(" + strings.Repeat("callsite(", many), "nested more than 500 deep"},
		{chain(syntax.MaxNesting+10, 1), "calls are nested more than 500 deep"},
		{chain(100, 2), "more than 4194304 ops"},
		{blocks(syntax.MaxBlocks), "more than 10000 blocks"},
		{"\xff\xfem\x00", "not UTF-8"},
		{"ML\xefR\x0d", "MLIR bytecode"},
		{"", "no kernel"},
	} {
		if _, err := build(t, test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.40q: got %v, want %q", test.text, err, test.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.ttir")
	for _, path := range paths {
		f.Add(sample(f, strings.TrimSuffix(filepath.Base(path), ".ttir")))
	}
	for _, file := range mistakes(f) {
		f.Add(string(file.Data))
	}
	f.Add(graph{{1, 2}, {0, 2}}.text(true))
	f.Fuzz(func(t *testing.T, text string) { _, _ = build(t, text) })
}
