package gomlx_test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/support/backendtest"

	"github.com/tilego/tilego/gomlx"
)

// onDevices runs a test on each device of TILEGO_DEVICES, or else on the CPU.
func onDevices(t *testing.T, test func(t *testing.T, name string, b compute.Backend)) {
	for name := range strings.SplitSeq(cmp.Or(os.Getenv("TILEGO_DEVICES"), "cpu"), ",") {
		t.Run(name, func(t *testing.T) { test(t, name, open(t, name)) })
	}
}

func open(t testing.TB, config string) compute.Backend {
	t.Helper()
	b, err := compute.NewWithConfig("tilego:" + config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Finalize)
	return b
}

func TestCompliance(t *testing.T) {
	onDevices(t, func(t *testing.T, name string, b compute.Backend) {
		backendtest.RunAll(t, b, nil)
		t.Run("Finalize", func(t *testing.T) {
			backendtest.TestFinalize(t, func() (compute.Backend, error) { return gomlx.New(name) })
		})
	})
}
