package amdgcn_test

import (
	"cmp"
	"regexp"
	"strconv"
	"testing"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/driver/hip"
	"github.com/tilego/tilego/internal/device/driver/hsaco"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
)

// The samples use the card and the features that TILEGO_DEVICES gives, as in hip:1:dpp+.
func TestSamplesOnAGPU(t *testing.T) {
	runtime, err := hip.Load()
	if err != nil {
		t.Skipf("no GPU: %v", err)
	}
	ordinal, features := 0, ""
	for _, tested := range device.ForTests() {
		if m := regexp.MustCompile(`^hip(?::(\d+))?(.*)`).FindStringSubmatch(tested); m != nil {
			ordinal, features = must(strconv.Atoi(cmp.Or(m[1], "0"))), m[2]
		}
	}
	gpu := must(target.ParseAMD(must(runtime.Card(ordinal)).Architecture + features))
	card := must(runtime.Open(ordinal))
	for _, s := range threadtest.Samples(gpu) {
		t.Run(s.Name, func(t *testing.T) {
			out, err := s.Launch(card, gpu, build(t, hsaco.Find, s.Kernel, gpu), 0)
			if err == nil {
				err = s.Check(out)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}
