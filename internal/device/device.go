// Package device runs kernels: it holds devices, their memory, their streams and the kernels compiled for them.
//
//	dev, err := device.Open("cpu")
//	x, err := dev.NewView(front.Elem{Kind: ir.F32}, []int64{64})
//	call, err := device.NewKernel(double).Bind(dev, [3]int{1, 1, 1}, []device.Arg{x.Arg()}, device.Options{})
//	err = call.Launch(dev.Stream())
//	err = dev.Stream().Wait(ctx)
//
// Checks, caching, lifetimes, graphs and the reports of print and assert are written once, here. A kind of device is
// a row in kinds and a small backend. The interpreter, the CPU and the simulator share one, since all three compute
// in the host's memory.
//
// Bind does all that can be done ahead, so a launch only counts itself as a user of its buffers and its code, and
// hands a finished record to the queue. Closing marks a thing and leaves the freeing to its last user; what is
// dropped without a Close is closed by the garbage collector, and what is left over is closed with its device.
//
// Everything here is safe for use by many goroutines.
package device

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
)

// kind is a family of devices, named by what comes before the colon.
type kind struct {
	name string
	list func() []Info
	open func(suffix string) (backend, Info, error)
}

// kinds has the best first: the default device is the first one listed that is present.
var kinds = []kind{
	{"cuda", listCUDA, openCUDA},
	{"hip", listHIP, openHIP},
	{"vulkan", listVulkan, openVulkan},
	{"opencl", listOpenCL, openOpenCL},
	{"cpu", listCPU, openCPU},
	{"interp", listInterp, openInterp},
	{"sim", listSim, openSim},
}

// Info describes a device.
type Info struct {
	Name    string // what Open takes
	Model   string // the hardware, or what stands in for it
	Target  string // what kernels are compiled for; empty if they are interpreted
	Units   int    // how many multiprocessors or cores run programs
	Missing error  // why the device cannot be opened, or nil

	Software bool // a GPU's API run on the host's processor, which is never the default
}

// List returns the devices that are present, best first, and an entry for each kind that is missing.
func List() []Info {
	var infos, software []Info
	for _, k := range kinds {
		for _, info := range k.list() {
			if info.Software {
				software = append(software, info)
			} else {
				infos = append(infos, info)
			}
		}
	}
	return append(infos, software...)
}

// ForTests names the devices that tests run on: those that TILEGO_DEVICES has between commas, or else all that are present
// but for software drivers, which compile slowly.
func ForTests() (names []string) {
	if chosen := os.Getenv("TILEGO_DEVICES"); chosen != "" {
		return strings.Split(chosen, ",")
	}
	for _, info := range List() {
		if info.Missing == nil && !info.Software {
			names = append(names, info.Name)
		}
	}
	return names
}

// Device is an open device.
type Device struct {
	info    Info
	backend backend
	life    *registry
	stream  *Stream
	output  *output
}

// Open opens the device with the given name, or the best one if that is empty.
func Open(name string) (*Device, error) {
	if name == "" {
		name = best()
	}
	prefix, suffix, _ := strings.Cut(name, ":")
	var known []string
	for _, k := range kinds {
		if k.name == prefix {
			b, info, err := k.open(suffix)
			if err != nil {
				return nil, fmt.Errorf("device %s: %w", name, err)
			}
			return newDevice(b, info)
		}
		known = append(known, k.name)
	}
	return nil, fmt.Errorf("%w %q; the kinds are %s", ErrUnknown, name, strings.Join(known, ", "))
}

// best loads no more drivers than it must.
func best() string {
	for _, k := range kinds {
		for _, info := range k.list() {
			if info.Missing == nil && !info.Software {
				return info.Name
			}
		}
	}
	return ""
}

// ErrUnknown is the cause of an error from Open when no machine has a device of that name.
var ErrUnknown = errors.New("unknown device")

func newDevice(b backend, info Info) (*Device, error) {
	d := &Device{info: info, backend: b, life: &registry{live: map[*resource]struct{}{}}, output: &output{w: os.Stdout}}
	d.life.free = b.close
	var err error
	if d.stream, err = d.NewStream(); err != nil {
		return nil, errors.Join(err, b.close())
	}
	return d, nil
}

// Info describes the device.
func (d *Device) Info() Info { return d.info }

// Stream returns the default stream.
func (d *Device) Stream() *Stream { return d.stream }

// SetOutput sends what kernels print to w instead of standard output.
func (d *Device) SetOutput(w io.Writer) {
	d.output.mu.Lock()
	defer d.output.mu.Unlock()
	d.output.w = w
}

// Close waits for the device's work, and closes all that was made on it.
func (d *Device) Close() error { return errors.Join(d.stream.close(), d.life.closeAll()) }

// enter keeps the back end open until leave.
func (d *Device) enter() error {
	if !d.life.acquire() {
		return fmt.Errorf("device %s is %w", d.info.Name, ErrClosed)
	}
	return nil
}

func (d *Device) leave() { d.life.release() }

// owns refuses something that was made on another device.
func (d *Device) owns(what string, other *Device) error {
	switch {
	case other == d:
		return nil
	case other.info.Name == d.info.Name:
		return fmt.Errorf("%s belongs to another opening of device %s", what, d.info.Name)
	}
	return fmt.Errorf("%s is on device %s, not %s", what, other.info.Name, d.info.Name)
}

// output is where kernels print.
type output struct {
	mu sync.Mutex
	w  io.Writer
}

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.w.Write(text)
}
