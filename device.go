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

	Software bool // a GPU's API run on the host's processor, which is never the default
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

// Close waits for the device's work, and frees all that was made on it.
func (d *Device) Close() error { return waitError(d.inner().Close()) }

// Stream returns the default stream.
func (d *Device) Stream() *Stream { return (*Stream)(d.inner().Stream()) }

// NewStream returns a stream whose work may overlap that of the others. Failures and cancellation belong to a
// stream, so goroutines that must not share them need one each.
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
