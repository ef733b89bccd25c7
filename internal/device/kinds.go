package device

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/backend/host"
)

// kind is a family of devices, named by what comes before the colon.
type kind struct {
	name string
	list func() []Info
	open func(suffix string) (backend.Backend, Info, error)
}

// kinds has the best first: the default device is the first one listed that is present.
var kinds = append(gpuKinds(),
	kind{"cpu", host.ListCPU, host.OpenCPU},
	kind{"interp", host.ListInterp, host.OpenInterp},
	kind{"sim", host.ListSim, host.OpenSim},
)

// Info describes a device.
type Info = backend.Info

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

// ListKind is List for one kind, and so loads no other's driver.
func ListKind(name string) []Info {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })].list()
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
			return New(b, info)
		}
		known = append(known, k.name)
	}
	return nil, fmt.Errorf("%w %q; the kinds are %s", ErrUnknown, name, strings.Join(known, ", "))
}

// best loads no more drivers than it must. A CPU that cannot be used is an error, and no reason to interpret.
func best() string {
	for _, k := range gpuKinds() {
		for _, info := range k.list() {
			if info.Missing == nil && !info.Software {
				return info.Name
			}
		}
	}
	return "cpu"
}

// ErrUnknown is the cause of an error from Open when no machine has a device of that name.
var ErrUnknown = errors.New("unknown device")
