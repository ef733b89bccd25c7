package device

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/driver/vulkan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
)

// vulkanCards has the best first.
func vulkanCards() ([]vulkan.Card, error) {
	cards, err := vulkan.Cards()
	return bestFirst(cards, func(c vulkan.Card) []bool {
		return []bool{c.Missing == nil && c.Discrete, c.Missing == nil && !c.Software, c.Missing == nil}
	}), err
}

func listVulkan() (infos []Info) {
	cards, err := vulkanCards()
	if err != nil {
		return []Info{{Name: "vulkan", Missing: err}}
	}
	for ordinal, card := range cards {
		infos = append(infos, describeVulkan(card, ordinal))
	}
	return infos
}

func describeVulkan(card vulkan.Card, ordinal int) Info {
	info := Info{Name: numbered("vulkan", ordinal), Model: card.Name, Target: "vulkan", Missing: card.Missing, Software: card.Software}
	if info.Units = cmp.Or(card.Cores, assumedUnits); card.Software {
		info.Units = runtime.NumCPU()
	}
	return info
}

func openVulkan(suffix string) (backend, Info, error) {
	cards, err := vulkanCards()
	if err != nil {
		return nil, Info{}, err
	}
	ordinal, err := ordinalOf(suffix, len(cards), "devices of that kind")
	if err := cmp.Or(err, cards[ordinal].Missing); err != nil {
		return nil, Info{}, err
	}
	b, err := newVulkanBackend(cards[ordinal])
	return b, describeVulkan(cards[ordinal], ordinal), err
}

// vulkanBackend is a Vulkan device. Freeing waits for it, so queued work need not hold what it uses.
type vulkanBackend struct {
	device *vulkan.Device
	target *target.Target
}

func newVulkanBackend(card vulkan.Card) (*vulkanBackend, error) {
	d, err := card.Open()
	return &vulkanBackend{d, vulkanTarget(card)}, vulkanError(err)
}

func vulkanError(err error) error {
	switch {
	case errors.Is(err, vulkan.ErrOutOfMemory):
		return ErrOutOfMemory
	case errors.Is(err, vulkan.ErrTooLarge):
		return fmt.Errorf("%w: %w", ErrOutOfMemory, err)
	}
	return err
}

func (b *vulkanBackend) alloc(size int64) (block, error) {
	address, err := b.device.Alloc(size)
	return block{address: address, size: size, free: func() error { return b.device.Free(address) }}, vulkanError(err)
}

func (b *vulkanBackend) pinned(size int64) (block, error) {
	pages, err := wholePages(size)
	if err != nil {
		return block{}, err
	}
	address, err := b.device.Pin(pages)
	return block{address: address, size: size, host: pages[:size], free: func() error { return b.device.Free(address) }}, vulkanError(err)
}

func (b *vulkanBackend) read(dst []byte, src block, offset int64) error {
	return b.device.Read(dst, src.address+uint64(offset))
}

func (b *vulkanBackend) write(dst block, offset int64, src []byte) error {
	return b.device.Write(dst.address+uint64(offset), src)
}

func (b *vulkanBackend) close() error { return b.device.Close() }

func (b *vulkanBackend) load(u *compile.Unit) (module, error) {
	return loadGPU(u, b.target, spirv.Write, b.finish)
}

func (b *vulkanBackend) finish(k *thread.Kernel, code []byte) (module, error) {
	params := len(k.Func.Body.Params)
	spilled := spirv.Spilled(params, b.target)
	pipeline, err := b.device.NewPipeline(code, spirv.Entry, spirv.PushWords+min(spilled, 1)+params-spilled)
	return &vulkanModule{b, k, pipeline}, vulkanError(err)
}

type vulkanModule struct {
	backend  *vulkanBackend
	kernel   *thread.Kernel
	pipeline *vulkan.Pipeline
}

// vulkanLaunch is a grid of any size, which may take several dispatches.
type vulkanLaunch struct {
	pipeline *vulkan.Pipeline
	grid     [3]int
	args     []uint64 // as they are pushed
}

func (m *vulkanModule) prepare(inv *invocation) (launch, error) {
	l := &vulkanLaunch{m.pipeline, inv.grid, inv.args}
	spilled := spirv.Spilled(len(inv.args), m.backend.target)
	if spilled == 0 {
		return l, nil
	}
	// The arguments' memory lives as long as the launch, like any other buffer that is dropped.
	b, err := m.backend.alloc(int64(8 * spilled))
	if err != nil {
		return nil, err
	}
	data, _ := binary.Append(nil, binary.LittleEndian, inv.args[:spilled])
	l.args = append([]uint64{b.address}, inv.args[spilled:]...)
	adopt(inv.life, l, b.free)
	return l, m.backend.write(b, 0, data)
}

func (m *vulkanModule) close() error { return m.pipeline.Destroy() }

func (m *vulkanModule) String() string {
	return fmt.Sprintf("%d warps, %d bytes shared", m.kernel.Warps, m.kernel.SharedBytes)
}
