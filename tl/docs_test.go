package tl_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/tl"
)

func page(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestExamplesInTheManualCompile(t *testing.T) {
	for _, name := range []string{"language.md", "from-triton.md"} {
		blocks := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(page(t, name), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no examples", name)
		}
		for _, block := range blocks {
			kernels, err := gosrc.Load(fstest.MapFS{"k.go": {Data: []byte(header + block[1])}})
			if err == nil {
				err = gosrc.Check(kernels)
			}
			if err != nil || len(kernels) == 0 {
				t.Errorf("%s: %d kernels and %v in\n%s", name, len(kernels), err, block[1])
			}
		}
	}
}

// exported returns the names that the kernel language declares, methods among them.
func exported(t *testing.T) map[string]bool {
	t.Helper()
	names := map[string]bool{}
	files, _ := fs.Glob(tl.Source(), "*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				names[node.Name.Name] = true
				return false
			case *ast.TypeSpec:
				names[node.Name.Name] = true
			case *ast.ValueSpec:
				names[node.Names[0].Name] = true
			}
			return true
		})
	}
	return names
}

func TestManualCoversTheLanguage(t *testing.T) {
	names, reference := exported(t), page(t, "language.md")
	for name := range names {
		if !regexp.MustCompile("[`.]" + name + `\b`).MatchString(reference) {
			t.Errorf("language.md does not mention %s", name)
		}
	}
	for _, mention := range regexp.MustCompile(`\btl\.[A-Z]\w*`).FindAllString(reference+page(t, "from-triton.md"), -1) {
		if !names[strings.TrimPrefix(mention, "tl.")] {
			t.Errorf("the manual mentions %s, which does not exist", mention)
		}
	}
}
