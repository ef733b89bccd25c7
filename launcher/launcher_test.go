package launcher_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/launcher"
	"github.com/tilego/tilego/tilegotest"
)

var files = fstest.MapFS{"raise.go": {Data: []byte(`package raise

import "github.com/tilego/tilego/tl"

func Raise(x tl.Ptr[int32], step tl.Const) {
	p := x.Add(tl.Arange(2))
	p.Store(p.Load() + int32(step))
}
`)}}

// counter is a tensor for Raise.
type counter struct {
	*testing.T
	s *tilego.Stream
	x *tilego.Tensor[int32]
}

func newCounter(t *testing.T) counter {
	d := tilegotest.Open(t, "interp")
	x, err := tilego.FromSlice(d, []int32{10, 20}, 2)
	if err != nil {
		t.Fatal(err)
	}
	return counter{t, d.Stream(), x}
}

func (c counter) arguments(config tilego.Config) (tilego.Grid, []any) {
	return tilego.Grid{1}, []any{c.x, config["step"]}
}

// after returns the elements once call has run.
func (c counter) after(call *tilego.Call, err error) []int32 {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
	if err := call.Launch(c.s); err != nil {
		c.Fatal(err)
	}
	got := make([]int32, 2)
	if err := c.x.Read(c.Context(), c.s, got); err != nil {
		c.Fatal(err)
	}
	return got
}

func TestBind(t *testing.T) {
	c, p := newCounter(t), &launcher.Package{Files: files}
	if got := c.after(p.Kernel("Raise", nil, nil).Bind(tilego.Grid{1}, c.x, 3)); !slices.Equal(got, []int32{13, 23}) {
		t.Errorf("got %v, want [13 23]", got)
	}
}

// Both candidates take the same time, so only the file can make each of them win.
func TestTuneFollowsThePackagesFile(t *testing.T) {
	c := newCounter(t)
	k, configs := tilegotest.Kernel(t, files, "Raise"), []tilego.Config{{"step": 1}, {"step": 2}}
	var tuning tilego.Tuning
	if _, err := tuning.Bind(t.Context(), c.s, k, configs, c.arguments); err != nil {
		t.Fatal(err)
	}
	found, err := tuning.MarshalText()
	if err != nil {
		t.Fatal(err)
	}
	key, _, _ := strings.Cut(string(found), "step=")
	for _, config := range configs {
		text := fmt.Sprintf("%sstep=%d\n", key, config["step"])
		p, fresh := &launcher.Package{Files: files, Tuning: &text}, newCounter(t)
		got := fresh.after(p.Kernel("Raise", nil, nil).Tune(t.Context(), fresh.s, configs, fresh.arguments))
		if step := int32(config["step"]); !slices.Equal(got, []int32{10 + step, 20 + step}) {
			t.Errorf("got %v from [10 20] with the file %q", got, text)
		}
	}
}

func TestEveryUseReportsWhyThereIsNoKernel(t *testing.T) {
	c := newCounter(t)
	for want, k := range map[string]launcher.Kernel{
		"has no kernel Lower": (&launcher.Package{Files: files}).Kernel("Lower", nil, nil),
		"got 2 Options":       (&launcher.Package{Files: files}).Kernel("Raise", make([]tilego.Options, 2), nil),
		"want the header":     (&launcher.Package{Files: files, Tuning: new("{}")}).Kernel("Raise", nil, nil),
	} {
		_, bound := k.Bind(tilego.Grid{1}, c.x, 1)
		_, tuned := k.Tune(t.Context(), c.s, []tilego.Config{{"step": 1}}, c.arguments)
		for _, err := range []error{k.Launch(c.s, tilego.Grid{1}, c.x, 1), bound, tuned} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestALauncherOfAnotherSignatureIsRefused(t *testing.T) {
	c := newCounter(t)
	source := func(params string) fstest.MapFS {
		text := "package k\nimport \"github.com/tilego/tilego/tl\"\nfunc K" + params + " { _ = tl.ProgramID(0) }\nfunc Other(x tl.Ptr[int32]) {}"
		return fstest.MapFS{"k.go": {Data: []byte(text)}}
	}
	signatures := map[string]string{"K": "[T int32|int8](x Ptr[T], a int32, b int32, c Const)", "Other": "(x Ptr[int32])"}
	for change, params := range map[string]string{
		"":           "[T int8 | int32](x tl.Ptr[T], a int32, b int32, c tl.Const)",
		"renamed":    "[T int32 | int8](x tl.Ptr[T], a, n int32, c tl.Const)",
		"reordered":  "[T int32 | int8](x tl.Ptr[T], b, a int32, c tl.Const)",
		"retyped":    "[T int32 | int8](x tl.Ptr[T], a int32, b float32, c tl.Const)",
		"unsigned":   "[T int32 | int8](x tl.Ptr[T], a int32, b uint32, c tl.Const)",
		"tensor":     "[T int32 | int8](x tl.Tensor[T], a, b int32, c tl.Const)",
		"variable":   "[T int32 | int8](x tl.Ptr[T], a, b, c int32)",
		"flag":       "[T int32 | int8](x tl.Ptr[T], a, b int32, c tl.Flag)",
		"constraint": "[T int32](x tl.Ptr[T], a, b int32, c tl.Const)",
		"added":      "[T int32 | int8](x tl.Ptr[T], a, b int32, c, d tl.Const)",
		"removed":    "[T int32 | int8](x tl.Ptr[T], a, b int32)",
	} {
		p := &launcher.Package{Files: source(params), Signatures: signatures}
		err := p.Kernel("K", nil, nil).Launch(c.s, tilego.Grid{1}, c.x, 1, 2, 3)
		refused := err != nil && strings.HasSuffix(err.Error(), "run go generate")
		if refused != (change != "") || !refused && err != nil {
			t.Errorf("change %q: got %v", change, err)
		}
		if err := p.Kernel("Other", nil, nil).Launch(c.s, tilego.Grid{1}, c.x); err != nil {
			t.Errorf("change %q spoilt another kernel: %v", change, err)
		}
	}
}
