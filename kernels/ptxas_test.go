package kernels_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/backend/host"
	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/tilegotest"
)

// openDevices is [tilegotest.Devices]. In a thorough run, the simulated NVIDIA GPUs also assemble all that they run.
func openDevices(t *testing.T) []*tilego.Device {
	devices := tilegotest.Devices(t)
	for i, d := range devices {
		if gpu, err := target.Parse(d.Info().Target); err == nil && d.Info().Name == "sim:"+gpu.Name && testenv.Thorough() {
			devices[i] = assembling(t, gpu)
		}
	}
	return devices
}

func assembling(t *testing.T, gpu *target.Target) *tilego.Device {
	ptxas, source := testenv.Tool(t, "ptxas"), filepath.Join(t.TempDir(), "kernel.ptx")
	var assembled sync.Map
	assemble := func(ctx context.Context, k *thread.Kernel) error {
		text, err := ptx.Write(k, gpu)
		if err == nil {
			err = os.WriteFile(source, text, 0o600)
		}
		if err != nil {
			return err
		}
		if out, err := exec.CommandContext(ctx, ptxas, "-O1", "-arch", gpu.PTX.Target, "-o", source+".cubin", source).CombinedOutput(); err != nil {
			return fmt.Errorf("ptxas: %w\n%s", err, out)
		}
		return nil
	}
	d, err := device.New(host.Simulator(gpu, func(ctx context.Context, k *thread.Kernel, _ *target.Target, grid [3]int, args []uint64, mem memory.Map) error {
		if _, seen := assembled.LoadOrStore(k, true); !seen {
			if err := assemble(ctx, k); err != nil {
				return err
			}
		}
		return sim.Run(ctx, k, gpu, grid, args, mem)
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return (*tilego.Device)(d)
}
