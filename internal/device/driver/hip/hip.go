// Package hip binds AMD's HIP runtime, which it loads at run time with no cgo.
//
// HIP repeats CUDA's driver API call for call, with the same arguments, flags and statuses. So this package only says
// what the functions are called and how a card is described, and package cuda makes the calls.
//
// HIP has a current device for each OS thread where CUDA has a context. Every call sets it, and leaves it set.
package hip

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tilego/tilego/internal/device/driver/cuda"
	"github.com/tilego/tilego/internal/device/driver/dynlib"
)

// symbols gives HIP's name for each of CUDA's functions. Those left out have nothing to do.
var symbols = map[string]string{
	"cuInit":                            "hipInit",
	"cuDriverGetVersion":                "hipDriverGetVersion",
	"cuGetErrorName":                    "hipDrvGetErrorName",
	"cuGetErrorString":                  "hipDrvGetErrorString",
	"cuDeviceGetCount":                  "hipGetDeviceCount",
	"cuDeviceGet":                       "hipDeviceGet",
	"cuCtxPushCurrent_v2":               "hipSetDevice",
	"cuCtxSynchronize":                  "hipDeviceSynchronize",
	"cuMemAlloc_v2":                     "hipMalloc",
	"cuMemFree_v2":                      "hipFree",
	"cuMemHostRegister_v2":              "hipHostRegister",
	"cuMemHostUnregister":               "hipHostUnregister",
	"cuMemHostGetDevicePointer_v2":      "hipHostGetDevicePointer",
	"cuMemsetD8Async":                   "hipMemsetD8Async",
	"cuMemcpyAsync":                     "hipMemcpyDtoDAsync",
	"cuMemcpyHtoDAsync_v2":              "hipMemcpyHtoDAsync",
	"cuMemcpyDtoHAsync_v2":              "hipMemcpyDtoHAsync",
	"cuModuleLoadDataEx":                "hipModuleLoadDataEx",
	"cuModuleUnload":                    "hipModuleUnload",
	"cuModuleGetFunction":               "hipModuleGetFunction",
	"cuFuncGetAttribute":                "hipFuncGetAttribute",
	"cuLaunchKernel":                    "hipModuleLaunchKernel",
	"cuStreamCreate":                    "hipStreamCreateWithFlags",
	"cuStreamDestroy_v2":                "hipStreamDestroy",
	"cuStreamSynchronize":               "hipStreamSynchronize",
	"cuStreamWaitEvent":                 "hipStreamWaitEvent",
	"cuStreamBeginCapture_v2":           "hipStreamBeginCapture",
	"cuStreamEndCapture":                "hipStreamEndCapture",
	"cuStreamIsCapturing":               "hipStreamIsCapturing",
	"cuThreadExchangeStreamCaptureMode": "hipThreadExchangeStreamCaptureMode",
	"cuEventCreate":                     "hipEventCreateWithFlags",
	"cuEventDestroy_v2":                 "hipEventDestroy",
	"cuEventRecord":                     "hipEventRecord",
	"cuEventQuery":                      "hipEventQuery",
	"cuEventSynchronize":                "hipEventSynchronize",
	"cuEventElapsedTime":                "hipEventElapsedTime",
	"cuGraphInstantiateWithFlags":       "hipGraphInstantiateWithFlags",
	"cuGraphDestroy":                    "hipGraphDestroy",
	"cuGraphExecDestroy":                "hipGraphExecDestroy",
	"cuGraphLaunch":                     "hipGraphLaunch",
}

// The reasons for which Load most often fails.
var (
	ErrNoRuntime = errors.New("no ROCm")
	ErrNoCard    = errors.New("no AMD GPU was found")
)

// Runtime is the loaded library.
type Runtime struct {
	*cuda.Driver
	properties uintptr
}

// Load loads and starts the runtime, once for the process.
func Load() (*Runtime, error) {
	// Without a kernel driver there is no card, and the runtime is best left unloaded: it may bring a shared LLVM, beside which
	// Mesa's Vulkan drivers crash.
	_, native := os.Stat("/dev/kfd")
	_, underWindows := os.Stat("/dev/dxg")
	if runtime.GOOS == "linux" && native != nil && underWindows != nil {
		return nil, ErrNoCard
	}
	return loadOnce()
}

var loadOnce = sync.OnceValues(func() (*Runtime, error) {
	// ROCm 6.3 crashes in C's exit on a thread that has called it but did not load it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	names := Libraries("libamdhip64.so.7", "libamdhip64.so.6")
	if runtime.GOOS == "windows" {
		names = []string{"amdhip64_7.dll", "amdhip64_6.dll"}
	}
	library, err := dynlib.Open(names...)
	if err != nil {
		return nil, fmt.Errorf("%w 6 or 7: %w", ErrNoRuntime, err)
	}
	r := &Runtime{}
	r.properties, err = library.Lookup("hipGetDevicePropertiesR0600")
	if err != nil {
		return nil, err
	}
	r.Driver, err = cuda.Bind(library, func(symbol string) string { return symbols[symbol] })
	// With no card, some versions fail to start for want of a valid device, and others say that there is none.
	const noDevice, invalidDevice = 100, 101
	if failure, ok := errors.AsType[*cuda.Error](err); ok && (failure.Status == noDevice || failure.Status == invalidDevice) || err == nil && r.Devices == 0 {
		return nil, ErrNoCard
	}
	return r, err
})

// Libraries returns the places of one of ROCm's libraries: wherever the system finds it, and then in ROCm's own folder.
func Libraries(names ...string) []string {
	places := append([]string{}, names...)
	for _, name := range names {
		places = append(places, filepath.Join(Root(), "lib", name))
	}
	return places
}

// Root returns the folder in which ROCm is installed, if it is.
func Root() string { return cmp.Or(os.Getenv("ROCM_PATH"), "/opt/rocm") }

// Card describes a card.
type Card struct {
	Name         string
	Architecture string // such as gfx942:sramecc+:xnack-
	Units        int
}

// properties is the parts of hipDeviceProp_tR0600 that a Card needs. The suffix is HIP's promise to keep the layout.
type properties struct {
	name         [256]byte
	_            [132]byte
	units        int32
	_            [768]byte
	architecture [256]byte
	_            [7]uint64
}

// Card describes the card of the given number.
func (r *Runtime) Card(ordinal int) (Card, error) {
	p := &properties{}
	status, _, _ := purego.SyscallN(r.properties, uintptr(unsafe.Pointer(p)), uintptr(ordinal))
	if int32(status) != 0 {
		return Card{}, fmt.Errorf("hipGetDeviceProperties: error %d", int32(status))
	}
	return Card{dynlib.String(&p.name[0]), dynlib.String(&p.architecture[0]), int(p.units)}, nil
}
