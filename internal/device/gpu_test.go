package device

import (
	"testing"

	"github.com/tilego/tilego/internal/device/driver/vulkan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
	"github.com/tilego/tilego/internal/testing/testenv"
)

func need[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// openVulkanCard opens the first Vulkan card, as change leaves it.
func openVulkanCard(t *testing.T, change func(vulkan.Card) vulkan.Card) (*Device, *vulkanBackend) {
	cards, err := vulkanCards()
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	b := need(newVulkanBackend(change(cards[0])))
	d := need(newDevice(b, describeVulkan(cards[0], 0)))
	t.Cleanup(func() { need(0, d.Close()) })
	return d, b
}

func asItIs(c vulkan.Card) vulkan.Card { return c }

// meagre makes a card use each emulation: narrow accesses in words, staging, spilled arguments and divided grids.
func meagre(c vulkan.Card) vulkan.Card {
	c.Staged, c.PushBytes, c.MaxGroups = true, 48, [3]int{3, 2, 2}
	return c.Without(vulkan.Storage8, vulkan.Storage16, vulkan.SharedViews, vulkan.SharedViews8, vulkan.SharedViews16,
		vulkan.Float16, vulkan.AtomicAdd32, vulkan.AtomicAdd64)
}

func TestSamplesOnVulkan(t *testing.T) {
	for name, change := range map[string]func(vulkan.Card) vulkan.Card{"whole": asItIs, "meagre": meagre} {
		t.Run(name, func(t *testing.T) {
			d, b := openVulkanCard(t, change)
			runSamples(t, d, b.target, b.finish)
		})
	}
}

func TestSamplesOnOpenCL(t *testing.T) {
	d, err := Open("opencl")
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	defer func() { need(0, d.Close()) }()
	b := d.backend.(*openCLBackend)
	runSamples(t, d, b.target, b.finish)
}

func runSamples(t *testing.T, d *Device, gpu *target.Target, finish func(*thread.Kernel, []byte) (module, error)) {
	for _, s := range threadtest.Samples(gpu) {
		t.Run(s.Name, func(t *testing.T) {
			m, inv := need(finish(s.Kernel, need(spirv.Write(s.Kernel, gpu)))), &invocation{grid: s.Grid, life: d.life}
			defer func() { need(0, m.close()) }()
			var last *Buffer
			for _, data := range s.Buffers {
				last = need(d.Alloc(int64(len(data))))
				inv.args = append(inv.args, need(last.address, last.Write(0, data)))
			}
			out := make([]byte, last.size)
			need(0, d.stream.queue.launch(need(m.prepare(inv)), logEntry{}, nil))
			need(0, d.stream.Wait(t.Context()))
			if err := s.Check(need(out, last.Read(0, out))); err != nil {
				t.Error(err)
			}
		})
	}
}
