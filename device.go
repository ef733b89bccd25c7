package tilego

import (
	"cmp"
	"errors"
	"io"

	"github.com/tilego/tilego/internal/device"
)

// DeviceInfo describes a device.
type DeviceInfo struct {
	Name    string // what [Open] takes
	Model   string // the hardware, or what stands in for it
	Target  string // what kernels are compiled for; empty if they are interpreted
	Units   int    // how many multiprocessors or cores run programs: a good size for a persistent grid
	Missing error  // why the device cannot be opened, or nil

	Software   bool // a GPU's API run on the host's processor, which is never the default
	Native     bool // kernels run on the host's processor, in this process: the CPU, and Software devices
	HostMemory bool // kernels compute in the host's memory, so that [Wrap] works
	IdleSlows  bool // the driver may lower the clock of a card that is mostly idle, so that sparse launches run slower

	// What a GPU, real or simulated, offers one program. All are zero on other devices.
	WarpSize    int  // threads in a warp
	SharedBytes int  // of shared memory, which bounds the tiles of a product
	AsyncCopy   bool // loads can run ahead into shared memory, so that Options.Stages matters
	BulkCopy    bool // producer warps can do that with a tensor memory accelerator
}

// Devices lists the devices that are present, best first, and has an entry for each kind that is missing.
func Devices() []DeviceInfo {
	var infos []DeviceInfo
	for _, info := range device.List() {
		infos = append(infos, DeviceInfo(info))
	}
	return infos
}

// Device holds tensors and runs kernels.
type Device device.Device

// Open opens a device: "cpu", "cpu:avx2", "cuda", "cuda:1", "interp", "sim:sm_90" and so on.
// The empty name gives the best GPU, or else the CPU.
func Open(name string) (*Device, error) {
	d, err := device.Open(name)
	return (*Device)(d), err
}

func (d *Device) inner() *device.Device { return (*device.Device)(d) }

// Info describes d.
func (d *Device) Info() DeviceInfo { return DeviceInfo(d.inner().Info()) }

// SetOutput sends what kernels print to w instead of standard output, or nowhere if w is nil. Lines arrive by the
// stream's next wait.
func (d *Device) SetOutput(w io.Writer) { d.inner().SetOutput(cmp.Or(w, io.Discard)) }

// Close closes all streams as [Stream.Close] does, returns their failures, and frees all that was made on the device.
func (d *Device) Close() error { return publicError(d.inner().Close()) }

// Stream returns the default stream.
func (d *Device) Stream() *Stream { return (*Stream)(d.inner().Stream()) }

// NewStream returns a stream whose work may overlap that of the others. Closing it abandons that work, so a
// request that may be cancelled is best given one of its own.
func (d *Device) NewStream() (*Stream, error) {
	s, err := d.inner().NewStream()
	return (*Stream)(s), err
}

// WrapStream queues work on a stream that another library owns: a CUstream of the card's primary context, or 0 for
// CUDA's default stream. Close leaves that stream alive.
func (d *Device) WrapStream(handle uintptr) (*Stream, error) {
	s, err := d.inner().WrapStream(handle)
	return (*Stream)(s), err
}

// Capture returns the launches and copies that record queues on the stream that it is given. None of them runs.
func (d *Device) Capture(record func(*Stream) error) (*Graph, error) {
	if record == nil {
		return nil, errors.New("the function to capture is nil")
	}
	g, err := d.inner().Capture(func(s *device.Stream) error { return record((*Stream)(s)) })
	return (*Graph)(g), err
}
