package hip

import (
	"errors"
	"testing"
	"unsafe"

	"github.com/tilego/tilego/internal/testing/testenv"
)

// Loading looks up every function before it starts the runtime, so even with no card this checks their names.
func TestLoadFindsACardOrSaysThatThereIsNone(t *testing.T) {
	r, err := loadOnce()
	switch {
	case errors.Is(err, ErrNoRuntime):
		testenv.Missing(t, "%v", err)
	case errors.Is(err, ErrNoCard):
	case err != nil:
		t.Fatal(err)
	default:
		if card, err := r.Card(0); err != nil || card.Units < 1 || card.Architecture[:3] != "gfx" {
			t.Errorf("got %+v, %v", card, err)
		}
	}
}

// The numbers are a C compiler's, from HIP's header.
func TestPropertiesLayout(t *testing.T) {
	var p properties
	if got := [...]uintptr{unsafe.Offsetof(p.units), unsafe.Offsetof(p.architecture), unsafe.Sizeof(p)}; got != [...]uintptr{388, 1160, 1472} {
		t.Errorf("got %v", got)
	}
}
