package amdgcn_test

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/driver/hip"
	"github.com/tilego/tilego/internal/driver/hsaco"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
)

// The samples use the features that TILEGO_DEVICES gives, as in hip:dpp+.
func TestSamplesOnAGPU(t *testing.T) {
	runtime, err := hip.Load()
	if err != nil {
		t.Skipf("no GPU: %v", err)
	}
	name := must(runtime.Card(0)).Architecture
	for _, tested := range device.ForTests() {
		if features, ok := strings.CutPrefix(tested, "hip:"); ok && strings.ContainsAny(features, "+-") {
			name += ":" + strings.TrimLeft(features, "0123456789:")
		}
	}
	gpu := must(target.ParseAMD(name))
	card := must(runtime.Open(0))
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
