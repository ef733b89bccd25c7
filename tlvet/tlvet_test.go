package tlvet_test

import (
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/tilego/tilego/tlvet"
)

func TestAnalyzer(t *testing.T) {
	analysistest.Run(t, "..", tlvet.Analyzer, "./tlvet/testdata/kernels")
}
