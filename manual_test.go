package tilego_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	o "github.com/tilego/tilego/internal/testing/onnxtest"
	"github.com/tilego/tilego/internal/testing/testenv"
)

func readPage(path string) string {
	return strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
}

func goBlocks(path string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(readPage(path), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// fragments returns a test file that runs the manual's fragments of host code.
func fragments(t *testing.T) string {
	embedding := regexp.MustCompile(`//go:embed .*\n.*\n`) // the tutorial has one
	file := must(template.New("fragments.tmpl").Funcs(template.FuncMap{
		"fragment": func(page string, i int) string { return embedding.ReplaceAllString(goBlocks(page)[i], "") },
	}).ParseFiles("testdata/fragments.tmpl"))
	var text strings.Builder
	model := o.Model(13, o.Graph(o.Input("x", o.Float, 1, 3, 224, 224), o.Node("GlobalMaxPool", "x", "y"), o.Output("y", o.Float, 1, 3, 1, 1)))
	if err := file.Execute(&text, model); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// TestManualRuns makes a module of the tutorial's files and the other pages' fragments.
func TestManualRuns(t *testing.T) {
	t.Parallel()
	goTool, dir, readme := testenv.Tool(t, "go"), t.TempDir(), goBlocks("README.md")
	if !strings.Contains(readPage("examples/quickstart/kernel.go"), readme[1]) {
		t.Error("the README's kernel is not the quickstart's")
	}
	contents := map[string]string{
		"go.mod":            "module tutorial\ngo 1.26.0\n",
		"go.work":           fmt.Sprintf("go 1.26.0\nuse .\nuse %q\n", must(os.Getwd())),
		"fragments_test.go": fragments(t),
	}
	for _, block := range goBlocks("docs/tutorial.md") {
		name, _, _ := strings.Cut(strings.TrimPrefix(block, "// "), "\n")
		contents[name] = block
	}
	for name, content := range contents {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for want, args := range map[string][]string{"[11 22 33 44 55]": {"run", "."}, "--- PASS: TestAttention": {"test", "-v"}} {
		command := exec.CommandContext(t.Context(), goTool, args...)
		command.Dir = dir
		if out, err := command.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("go %s: %v, want %q in\n%s", args[0], err, want, out)
		}
	}
}

func TestServerPageQuotesItsExample(t *testing.T) {
	unindented := func(text string) string { return strings.ReplaceAll(text, "\t", "") }
	blocks := goBlocks("docs/server.md")
	if len(blocks) == 0 {
		t.Error("the page has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(unindented(readPage("examples/server/classifier.go")), unindented(block)) {
			t.Errorf("the example lacks\n%s", block)
		}
	}
}

func TestREADMEListsEveryPage(t *testing.T) {
	index := readPage("README.md")
	for _, page := range must(filepath.Glob("docs/*.md")) {
		if !strings.Contains(index, "]("+filepath.ToSlash(page)+")") {
			t.Errorf("the README lacks %s", page)
		}
	}
}

func TestManualLinks(t *testing.T) {
	pages := slices.Concat(must(filepath.Glob("*.md")), must(filepath.Glob("docs/*.md")), must(filepath.Glob("examples/*/*.md")))
	code, link := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`"), regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(readPage(page), ""), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !slices.Contains(anchors(target), match[2]) {
				t.Errorf("%s links to %s#%s, which does not exist", page, target, match[2])
			}
		}
	}
}

// Paths in code are not links, so they would otherwise go stale when a package moves.
func TestManualNamesFoldersThatExist(t *testing.T) {
	path := regexp.MustCompile(`\b(onnx/|kernels/)?internal(/[a-z0-9_]+(\.go)?)+`)
	for _, page := range append(must(filepath.Glob("docs/*.md")), "README.md", "CONTRIBUTING.md") {
		for _, name := range path.FindAllString(readPage(page), -1) {
			if _, err := os.Stat(name); err != nil {
				t.Errorf("%s names %s, which does not exist", page, name)
			}
		}
	}
}

func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(readPage(page), -1) {
		names = append(names, strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(heading[1], "")), " ", "-"))
	}
	return names
}
