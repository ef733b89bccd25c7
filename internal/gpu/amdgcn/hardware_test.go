package amdgcn_test

import (
	"flag"
	"testing"

	"github.com/tilego/tilego/internal/driver/hip"
	"github.com/tilego/tilego/internal/driver/hsaco"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
)

var features = flag.String("features", "", "the `suffixes` to put after the card's architecture, such as :dpp+:mfma32+")

func TestSamplesOnAGPU(t *testing.T) {
	runtime, err := hip.Load()
	if err != nil {
		t.Skipf("no GPU: %v", err)
	}
	gpu := must(target.ParseAMD(must(runtime.Card(0)).Architecture + *features))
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
