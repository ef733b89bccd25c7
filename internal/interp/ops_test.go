package interp

import (
	"testing"

	"github.com/tilego/tilego/internal/ir"
)

func TestEveryOpHasAMeaning(t *testing.T) {
	for code := ir.OpInvalid + 1; code < ir.NumCodes; code++ {
		if meaningOf(code) == nil {
			t.Errorf("%v has no case", code)
		}
	}
}
