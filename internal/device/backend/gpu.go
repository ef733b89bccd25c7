package backend

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
)

// Numbered calls the first device of a kind by the kind's own name.
func Numbered(kind string, ordinal int) string {
	if ordinal == 0 {
		return kind
	}
	return kind + ":" + strconv.Itoa(ordinal)
}

// Ordinal reads what follows the colon in the name of one of count devices, which an error calls what.
func Ordinal(suffix string, count int, what string) (int, error) {
	ordinal, err := strconv.Atoi(cmp.Or(suffix, "0"))
	if err != nil || ordinal < 0 || ordinal >= count {
		return 0, fmt.Errorf("this machine's %s are numbered 0 to %d", what, count-1)
	}
	return ordinal, nil
}

// BestFirst orders cards by the first of their merits that holds, and otherwise as the driver did.
func BestFirst[Card any](cards []Card, merits func(Card) []bool) []Card {
	rank := func(c Card) int { return slices.Index(append(merits(c), true), true) }
	return slices.SortedStableFunc(slices.Values(cards), func(a, b Card) int { return rank(a) - rank(b) })
}

// Of returns info with what a GPU's target can do.
func (info Info) Of(t *target.Target) Info {
	info.WarpSize, info.SharedBytes, info.AsyncCopy, info.BulkCopy = t.WarpSize, t.SharedBytes, t.AsyncCopy, t.BulkCopy
	return info
}

// GPUCompiler is the part of a GPU's back end that loads kernels.
type GPUCompiler struct {
	Target *target.Target
	Writer compile.Writer
	Finish func(k *thread.Kernel, code []byte) (Module, error) // gives the driver what Writer made
}

// GPU returns the target.
func (c *GPUCompiler) GPU() *target.Target { return c.Target }

// Load compiles a unit.
func (c *GPUCompiler) Load(u *compile.Unit) (Module, error) {
	k, err := u.Lower(c.Target)
	if err != nil {
		return nil, err
	}
	code, err := u.Write(c.Writer, k, c.Target)
	if err != nil {
		return nil, err
	}
	if binary, ok := u.Assembled[string(code)]; ok {
		code = binary
	}
	m, err := c.Finish(k, code)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", u.Name(), err)
	}
	return m, nil
}
