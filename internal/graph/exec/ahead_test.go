package exec

import (
	"testing"

	"github.com/tilego/tilego/internal/graph/codegen"
	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/tiling"
)

// stepOf returns a step of one program, whose arguments are what it reads and then what it writes.
func stepOf(matVec int, writes *fuse.Buffer, reads ...*fuse.Buffer) *step {
	s, value := &step{kernel: &fuse.Kernel{MatVec: matVec}, Launch: codegen.Launch{Programs: 1}}, &fuse.Expr{}
	for _, b := range reads {
		value.Args = append(value.Args, &fuse.Expr{Kind: fuse.Load, Access: fuse.Access{Buffer: b}})
		s.Args = append(s.Args, codegen.Arg{Buffer: b})
	}
	s.kernel.Stores = []*fuse.Store{{Access: fuse.Access{Buffer: writes}, Value: value}}
	s.Args = append(s.Args, codegen.Arg{Buffer: writes})
	return s
}

// No simulator overlaps launches, so a buffer that is wrongly taken for settled would show only as a race on a real GPU.
func TestSettledBuffers(t *testing.T) {
	var input, state, updated, a, b, c, d, e fuse.Buffer
	weights := fuse.Buffer{Constant: true}
	p := &plan{Backend: &Backend{machine: tiling.Machine{Units: 4}}, aliases: map[*fuse.Buffer]*fuse.Buffer{&updated: &state}}
	p.steps = []*step{
		stepOf(0, &a, &input),
		stepOf(16, &b, &weights, &input, &a),
		stepOf(0, &updated, &input, &a, &b, &state),
		stepOf(0, &c, &a, &b, &state),
		stepOf(16, &d, &weights, &a, &b, &c),
		stepOf(16, &e, &weights, &updated, &c, &d),
	}
	p.markLeaders()
	p.markSettled()
	for i, want := range []uint64{0, 0b001, 0b0011, 0b001, 0b0011, 0b0111} {
		if got := p.steps[i].settled; got != want {
			t.Errorf("step %d has the settled arguments %b, want %b", i, got, want)
		}
	}
}

func TestPartialSumsAreNotSettled(t *testing.T) {
	var input, a, b, c, partials fuse.Buffer
	p := &plan{Backend: &Backend{machine: tiling.Machine{Units: 4}}}
	p.steps = []*step{stepOf(16, &a, &input), stepOf(0, &b, &a), stepOf(0, &b, &a), stepOf(16, &c, &b)}
	for _, s := range p.steps[1:3] { // the two launches of a split product
		s.Args = append(s.Args, codegen.Arg{Buffer: &partials})
	}
	p.markLeaders()
	p.markSettled()
	if got := p.steps[2].settled; got != 0 {
		t.Errorf("the launch that adds the partial sums has the settled arguments %b", got)
	}
}
