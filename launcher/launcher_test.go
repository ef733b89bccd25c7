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
