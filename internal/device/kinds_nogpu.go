//go:build tilego_nogpu

package device

import (
	"errors"

	"github.com/tilego/tilego/internal/device/backend"
)

// gpuKinds are all missing, so that the program is static.
func gpuKinds() (missing []kind) {
	err := errors.New("this program was built with the tag tilego_nogpu")
	for _, name := range []string{"cuda", "hip", "vulkan", "opencl"} {
		list := func() []Info { return []Info{{Name: name, Missing: err}} }
		open := func(string) (backend.Backend, Info, error) { return nil, Info{}, err }
		missing = append(missing, kind{name, list, open})
	}
	return missing
}
