package device

import (
	"runtime"
	"testing"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/backend/opencl"
	vulkanbackend "github.com/tilego/tilego/internal/device/backend/vulkan"
	"github.com/tilego/tilego/internal/device/driver/vulkan"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/testing/testenv"
)

func need[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// openVulkanCard opens the first Vulkan card, as change leaves it.
func openVulkanCard(t *testing.T, change func(vulkan.Card) vulkan.Card) (*Device, *vulkanbackend.Backend) {
	cards, err := vulkanbackend.Cards()
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	b := need(vulkanbackend.New(change(cards[0])))
	d := need(New(b, vulkanbackend.List()[0]))
	t.Cleanup(func() { need(0, d.Close()) })
	return d, b
}

func asItIs(c vulkan.Card) vulkan.Card { return c }

// meagre makes a card use each emulation: narrow accesses in words, staging, spilled arguments and divided grids.
func meagre(c vulkan.Card) vulkan.Card {
	c.Staged, c.PushBytes, c.MaxGroups = true, 56, [3]int{3, 2, 2}
	return c.Without(vulkan.Storage8, vulkan.Storage16, vulkan.SharedViews, vulkan.SharedViews8, vulkan.SharedViews16,
		vulkan.Float16, vulkan.AtomicAdd32, vulkan.AtomicAdd64)
}

func TestSamplesOnVulkan(t *testing.T) {
	for name, change := range map[string]func(vulkan.Card) vulkan.Card{"whole": asItIs, "meagre": meagre} {
		t.Run(name, func(t *testing.T) {
			d, b := openVulkanCard(t, change)
			runSamples(t, d, b.GPUCompiler)
		})
	}
}

func TestSamplesOnOpenCL(t *testing.T) {
	d, err := Open("opencl")
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	defer func() { need(0, d.Close()) }()
	b := d.backend.(*opencl.Backend)
	runSamples(t, d, b.GPUCompiler)
}

func runSamples(t *testing.T, d *Device, c backend.GPUCompiler) {
	for _, s := range threadtest.Samples(c.Target) {
		t.Run(s.Name, func(t *testing.T) {
			call := &Call{device: d}
			defer runtime.KeepAlive(call)
			m, inv := need(c.Finish(s.Kernel, need(c.Writer(s.Kernel, c.Target)))), &backend.Invocation{Grid: s.Grid, Upload: call.upload}
			defer func() { need(0, m.Close()) }()
			var last *Buffer
			for _, data := range s.Buffers {
				last = need(d.Alloc(int64(len(data))))
				defer last.Close()
				inv.Args = append(inv.Args, need(last.address, last.Write(0, data)))
			}
			out := make([]byte, last.size)
			need(0, d.stream.backlog.queue.Launch(need(m.Prepare(inv)), backend.Log{}))
			need(0, d.stream.Wait(t.Context()))
			if err := s.Check(need(out, last.Read(0, out))); err != nil {
				t.Error(err)
			}
		})
	}
}
