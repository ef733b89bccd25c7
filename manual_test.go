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

// TestManualRuns makes a module of the tutorial's files, and of a test that holds the README's launch.
func TestManualRuns(t *testing.T) {
	t.Parallel()
	goTool, dir, readme := testenv.Tool(t, "go"), t.TempDir(), goBlocks("README.md")
	if !strings.Contains(readPage("examples/quickstart/kernel.go"), readme[0]) {
		t.Error("the README's kernel is not the quickstart's")
	}
	contents := map[string]string{
		"go.mod":  "module tutorial\ngo 1.26.0\n",
		"go.work": fmt.Sprintf("go 1.26.0\nuse .\nuse %q\n", must(os.Getwd())),
		"readme_test.go": `package main; import ("testing"; "github.com/tilego/tilego")
			func TestREADME(*testing.T) { data, rows, cols := make([]float32, 6), 2, 3; ` + readme[1] + "check(err) }",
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

func TestManualLinks(t *testing.T) {
	pages := slices.Concat([]string{"README.md"}, must(filepath.Glob("docs/*.md")), must(filepath.Glob("examples/*/*.md")))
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

func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(readPage(page), -1) {
		names = append(names, strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(heading[1], "")), " ", "-"))
	}
	return names
}
