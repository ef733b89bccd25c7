package device

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
)

// assumedUnits stands in where a driver does not say how many cores a card has.
const assumedUnits = 32

// numbered calls the first device of a kind by the kind's own name.
func numbered(kind string, ordinal int) string {
	if ordinal == 0 {
		return kind
	}
	return kind + ":" + strconv.Itoa(ordinal)
}

// ordinalOf reads what follows the colon in the name of one of count devices, which an error calls what.
func ordinalOf(suffix string, count int, what string) (int, error) {
	ordinal, err := strconv.Atoi(cmp.Or(suffix, "0"))
	if err != nil || ordinal < 0 || ordinal >= count {
		return 0, fmt.Errorf("this machine's %s are numbered 0 to %d", what, count-1)
	}
	return ordinal, nil
}

// bestFirst orders cards by the first of their merits that holds, and otherwise as the driver did.
func bestFirst[Card any](cards []Card, merits func(Card) []bool) []Card {
	rank := func(c Card) int { return slices.Index(append(merits(c), true), true) }
	return slices.SortedStableFunc(slices.Values(cards), func(a, b Card) int { return rank(a) - rank(b) })
}

// wholePages returns at least size bytes of zeros, and at least one.
func wholePages(size int64) ([]byte, error) {
	page := int64(os.Getpagesize())
	return alignedBytes((max(size, 1)+page-1)/page*page, page)
}

// loadGPU compiles a unit as far as what write makes, and lets a driver finish it.
func loadGPU(u *compile.Unit, t *target.Target, write compile.Writer, finish func(*thread.Kernel, []byte) (module, error)) (module, error) {
	k, err := u.Lower(t)
	if err != nil {
		return nil, err
	}
	code, err := u.Write(write, k, t)
	if err != nil {
		return nil, err
	}
	m, err := finish(k, code)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", u.Name(), err)
	}
	return m, nil
}
