// Package vulkan is the back end of Vulkan's devices.
package vulkan

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	"github.com/tilego/tilego/internal/device/backend"
	driver "github.com/tilego/tilego/internal/device/driver/vulkan"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
)

// assumedUnits stands in where a driver does not say how many cores a card has.
const assumedUnits = 32

// Cards has the best first.
func Cards() ([]driver.Card, error) {
	cards, err := driver.Cards()
	return backend.BestFirst(cards, func(c driver.Card) []bool {
		return []bool{c.Missing == nil && c.Discrete, c.Missing == nil && !c.Software, c.Missing == nil}
	}), err
}

// List lists the devices.
func List() (infos []backend.Info) {
	cards, err := Cards()
	if err != nil {
		return []backend.Info{{Name: "vulkan", Missing: err}}
	}
	for ordinal, card := range cards {
		infos = append(infos, describe(card, ordinal))
	}
	return infos
}

func describe(card driver.Card, ordinal int) backend.Info {
	info := backend.Info{Name: backend.Numbered("vulkan", ordinal), Model: card.Name, Target: "vulkan", Missing: card.Missing, Software: card.Software}
	info.Units = cmp.Or(card.Cores, assumedUnits)
	info.Native, info.IdleSlows = card.Software, !card.Software
	if card.Software {
		info.Units = runtime.NumCPU()
	}
	if card.Missing == nil {
		info = info.Of(targetOf(card))
	}
	return info
}

// Open takes a device's number.
func Open(suffix string) (backend.Backend, backend.Info, error) {
	cards, err := Cards()
	if err != nil {
		return nil, backend.Info{}, err
	}
	ordinal, err := backend.Ordinal(suffix, len(cards), "devices of that kind")
	if err := cmp.Or(err, cards[ordinal].Missing); err != nil {
		return nil, backend.Info{}, err
	}
	b, err := New(cards[ordinal])
	return b, describe(cards[ordinal], ordinal), err
}

// Backend is a Vulkan device.
type Backend struct {
	device *driver.Device
	backend.GPUCompiler
}

// New opens a card.
func New(card driver.Card) (*Backend, error) {
	d, err := card.Open()
	b := &Backend{device: d}
	b.GPUCompiler = backend.GPUCompiler{Target: targetOf(card), Writer: spirv.Write, Finish: b.finish}
	return b, translate(err)
}

func translate(err error) error {
	switch {
	case errors.Is(err, driver.ErrOutOfMemory):
		return backend.ErrOutOfMemory
	case errors.Is(err, driver.ErrTooLarge):
		return fmt.Errorf("%w: %w", backend.ErrOutOfMemory, err)
	}
	return err
}

// Alloc implements [backend.Backend].
func (b *Backend) Alloc(size int64) (backend.Block, error) {
	address, err := b.device.Alloc(size)
	return backend.Block{Address: address, Size: size, Free: func() error { return b.device.Free(address) }}, translate(err)
}

// Pinned implements [backend.Backend].
func (b *Backend) Pinned(size int64) (backend.Block, error) {
	pages, err := backend.WholePages(size)
	if err != nil {
		return backend.Block{}, err
	}
	address, err := b.device.Pin(pages)
	return backend.Block{Address: address, Size: size, Host: pages[:size], Free: func() error { return b.device.Free(address) }}, translate(err)
}

// Read implements [backend.Backend].
func (b *Backend) Read(dst []byte, src backend.Block) error {
	return b.device.Read(dst, src.Address)
}

// Write implements [backend.Backend].
func (b *Backend) Write(dst backend.Block, src []byte) error {
	return b.device.Write(dst.Address, src)
}

// Close implements [backend.Backend].
func (b *Backend) Close() error { return b.device.Close() }

func (b *Backend) finish(k *thread.Kernel, code []byte) (backend.Module, error) {
	params := len(k.Func.Body.Params)
	spilled := spirv.Spilled(params, b.Target)
	pipeline, err := b.device.NewPipeline(code, spirv.Entry, spirv.PushWords+min(spilled, 1)+params-spilled)
	return &module{b, k, pipeline}, translate(err)
}

type module struct {
	backend  *Backend
	kernel   *thread.Kernel
	pipeline *driver.Pipeline
}

// launch is a grid of any size, which may take several dispatches.
type launch struct {
	pipeline *driver.Pipeline
	grid     [3]int
	args     []uint64 // as they are pushed
}

func (m *module) Prepare(inv *backend.Invocation) (backend.Launch, error) {
	l := backend.Reuse[launch](inv)
	*l = launch{m.pipeline, inv.Grid, inv.Args}
	spilled := spirv.Spilled(len(inv.Args), m.backend.Target)
	if spilled == 0 {
		return l, nil
	}
	data, _ := binary.Append(nil, binary.LittleEndian, inv.Args[:spilled])
	address, err := inv.Upload(data)
	l.args = append([]uint64{address}, inv.Args[spilled:]...)
	return l, err
}

func (m *module) Close() error { return m.pipeline.Destroy() }

func (m *module) String() string {
	return fmt.Sprintf("%d warps, %d bytes shared", m.kernel.Warps, m.kernel.SharedBytes)
}
