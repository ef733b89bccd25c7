package opt_test

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/testing/filetest"
)

// TestFiles runs the passes of each file on its function.
func TestFiles(t *testing.T) {
	filetest.Run(t, "testdata/*.txtar", func(t *testing.T, file filetest.File) string {
		before := file.Func(t)
		after := before.Clone()
		for name := range strings.FieldsSeq(file["passes"]) {
			opt.Passes[name](after)
			if err := ir.Verify(after); err != nil {
				t.Fatalf("after %s: %v\n%s", name, err, ir.Print(after))
			}
		}
		filetest.SameMeaning(t, before, filetest.Interpret(t, after), filetest.Trials{})
		return ir.Print(after)
	})
}
