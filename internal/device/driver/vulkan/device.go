package vulkan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"unsafe"
)

// Device is an open card. It is safe for use by many goroutines.
type Device struct {
	Card
	Compute *Queue

	handle    handle
	transfers *Queue // Compute itself, if the card has just one
	types     []uint32

	mu      sync.RWMutex
	buffers []*buffer // by address

	stagingMu sync.Mutex
	staging   *buffer
}

// Open makes a logical device with all of the card's features.
func (c Card) Open() (*Device, error) {
	type family struct {
		flags, queues, timestampBits uint32
		_                            [3]uint32
	}
	const compute = 2
	families := list(c.api, "GetPhysicalDeviceQueueFamilyProperties", family{}, c.physical)
	chosen := slices.IndexFunc(families, func(f family) bool { return f.flags&compute != 0 && f.timestampBits > 0 })
	if chosen < 0 {
		return nil, errors.New("the device has no compute queue with timestamps")
	}
	d, queues := &Device{Card: c}, min(families[chosen].queues, 2)
	if err := d.create(uint32(chosen), queues); err != nil {
		return nil, err
	}
	d.readMemoryTypes()
	var err error
	d.Compute, err = newQueue(d, chosen, 0, families[chosen].timestampBits)
	if err == nil {
		d.transfers = d.Compute
		if queues > 1 {
			d.transfers, err = newQueue(d, chosen, 1, 0)
		}
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Device) create(family, queues uint32) error {
	features, members, extensions := d.featureChain()
	for i := range features {
		for feature, member := range members[i] {
			if d.Has[feature] {
				features[i].words[member] = 1
			}
		}
	}
	if d.extensions[hostMemoryExtension] {
		extensions = append(extensions, hostMemoryExtension)
	}
	var names []*byte
	for _, extension := range extensions {
		names = append(names, cString(extension))
	}
	type queueInfo struct {
		header
		flags, family, count uint32
		priorities           *[2]float32
	}
	info := &struct {
		header
		flags, queueInfos uint32
		queueInfo         *queueInfo
		layers            [2]uintptr
		extensions        uint32
		names             **byte
		features          uintptr
	}{
		header: header{3, unsafe.Pointer(&features[0])}, extensions: uint32(len(names)), names: unsafe.SliceData(names),
		queueInfos: 1, queueInfo: &queueInfo{header{sType: 2}, 0, family, queues, &[2]float32{1, 1}},
	}
	return d.api.try("CreateDevice", d.physical, uintptr(unsafe.Pointer(info)), 0, uintptr(unsafe.Pointer(&d.handle)))
}

// object calls one of the many functions that make an object from a structure.
func object[T any](d *Device, function string, info T) (made handle, err error) {
	err = d.api.try(function, d.handle, uintptr(unsafe.Pointer(&info)), 0, uintptr(unsafe.Pointer(&made)))
	return made, err
}

func (d *Device) destroy(function string, object handle) { d.api.do(function, d.handle, object, 0) }

// waitIdle waits for all the work so far, after which anything may be destroyed.
func (d *Device) waitIdle() error { return d.Compute.Finish(context.Background()) }

// Close waits for the device and destroys it, with the memory that is left. Pipelines and stamps must be gone.
func (d *Device) Close() (err error) {
	for _, q := range slices.Compact([]*Queue{d.Compute, d.transfers}) {
		if q != nil {
			err = cmp.Or(err, q.close())
		}
	}
	for _, b := range d.buffers {
		d.release(b)
	}
	d.api.do("DestroyDevice", d.handle, 0)
	return err
}

// Pipeline is a compute shader, ready to run.
type Pipeline struct {
	device         *Device
	handle, layout handle
}

// NewPipeline compiles a SPIR-V module for full subgroups of the card's size. Its push constants are 64-bit words.
func (d *Device) NewPipeline(code []byte, entry string, pushWords int) (*Pipeline, error) {
	words := make([]uint32, len(code)/4)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), len(code)), code)
	module, err := object(d, "CreateShaderModule", struct {
		header
		flags uint32
		size  int
		code  *uint32
	}{header{sType: 16}, 0, len(code), &words[0]})
	if err != nil {
		return nil, err
	}
	defer d.destroy("DestroyShaderModule", module)

	p := &Pipeline{device: d}
	p.layout, err = object(d, "CreatePipelineLayout", struct {
		header
		flags, sets uint32
		setLayouts  uintptr
		ranges      uint32
		first       *[3]uint32
	}{header: header{sType: 30}, ranges: 1, first: &[3]uint32{computeStage, 0, uint32(8 * pushWords)}})
	if err != nil {
		return nil, err
	}
	const fullSubgroups = 2
	info := &struct {
		header
		flags             uint32
		stage             header
		stageFlags, which uint32
		module            handle
		entry             *byte
		specialisation    uintptr
		layout, base      handle
		baseIndex         int32
	}{header: header{sType: 29}, stage: header{sType: 18}, stageFlags: fullSubgroups, which: computeStage, module: module, entry: cString(entry), layout: p.layout}
	if d.sizeIsChosen {
		info.stage.next = unsafe.Pointer(&record{header{sType: 1000225001}, [256]uint32{uint32(d.SubgroupSize)}})
	}
	if err := d.api.try("CreateComputePipelines", d.handle, 0, 1, uintptr(unsafe.Pointer(info)), 0, uintptr(unsafe.Pointer(&p.handle))); err != nil {
		d.destroy("DestroyPipelineLayout", p.layout)
		return nil, err
	}
	return p, nil
}

// Destroy waits for the device's work, and frees p.
func (p *Pipeline) Destroy() error {
	err := p.device.waitIdle()
	p.device.destroy("DestroyPipeline", p.handle)
	p.device.destroy("DestroyPipelineLayout", p.layout)
	return err
}
