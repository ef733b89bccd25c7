package device

import (
	"errors"
	"maps"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego/internal/device/lifetime"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/ir"
)

const markSource = `package k

import "github.com/tilego/tilego/tl"

func Mark(x tl.Tensor[int32], mark tl.Const) { x.Store(mark, 0) }
`

func TestKernelDropsTheVariantsThatWereUsedLeastLately(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	kernels, err := gosrc.Load(fstest.MapFS{"k.go": {Data: []byte(markSource)}})
	ok(err)
	d, err := Open("cpu")
	ok(err)
	defer d.Close()
	k, i32 := NewKernel(kernels[0]), front.Elem{Kind: ir.I32}
	x, err := d.NewView(i32, []int64{1})
	ok(err)
	lives := map[*lifetime.Resource]bool{}
	alive := func() int {
		maps.DeleteFunc(lives, func(life *lifetime.Resource, _ bool) bool { return life.Closed() })
		return len(lives)
	}
	bind := func(mark int) *Call {
		call, err := k.Bind(d, [3]int{1, 1, 1}, []Arg{x.Arg(), Scalar(i32, uint64(mark))}, Options{})
		ok(err)
		lives[call.variant.life] = true
		return call
	}
	marks := func(launch func(*Stream) error, want byte) {
		t.Helper()
		got := make([]byte, 1)
		ok(errors.Join(launch(d.Stream()), d.Stream().Wait(t.Context()), x.Buffer.Read(0, got)))
		if got[0] != want {
			t.Errorf("the mark is %d, want %d", got[0], want)
		}
	}

	held, favourite, forgotten := bind(1), bind(2).variant, bind(3).variant.life
	graph, err := d.Capture(bind(4).Launch)
	ok(err)
	for mark := range maxVariants + 50 {
		bind(5 + mark)
		if bind(2).variant != favourite {
			t.Fatal("a variant in constant use was dropped")
		}
	}
	lifetime.Collect()
	if alive() != maxVariants+2 || !forgotten.Closed() {
		t.Errorf("%d variants are alive, want %d and those of a call and a graph", alive(), maxVariants)
	}
	marks(held.Launch, 1)
	marks(graph.Launch, 4)
	marks(bind(3).Launch, 3)

	ok(k.Close())
	if err := held.Launch(d.Stream()); !errors.Is(err, ErrClosed) || alive() > 0 {
		t.Errorf("after Close, a call of a dropped variant gives %v, and %d variants are alive", err, alive())
	}
}
