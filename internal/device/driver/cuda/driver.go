// Package cuda is a thin binding to NVIDIA's driver, which it loads at run time with no cgo and no toolkit.
//
//	driver, err := cuda.Load()
//	context, err := driver.Open(0)
//	kernel, err := context.Load(ptx, "add", 0)
//
// The driver keeps a current context for each OS thread, and goroutines move between threads. So every call locks
// its goroutine to the thread, pushes the device's primary context, and pops it again: other libraries in the
// process share that context's memory and streams, and find their own context as they left it.
//
// While another library captures a stream, the driver by default refuses to allocate, free or wait on any thread, and
// spoils the capture. So every call also puts its thread in the relaxed capture mode meanwhile.
//
// Symbols are bound by their versioned names, since the plain ones keep 32-bit sizes for old programs.
// Nothing here checks lifetimes. AMD's HIP has the same API under other names: see [Bind].
package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/tilego/tilego/internal/device/driver/dynlib"
)

type function int

const (
	cuInit function = iota
	cuDriverGetVersion
	cuGetErrorName
	cuGetErrorString
	cuDeviceGetCount
	cuDeviceGet
	cuDeviceGetName
	cuDeviceGetAttribute
	cuDeviceTotalMem
	cuDevicePrimaryCtxRetain
	cuDevicePrimaryCtxRelease
	cuCtxPushCurrent
	cuCtxPopCurrent
	cuCtxSynchronize
	cuDeviceCanAccessPeer
	cuCtxEnablePeerAccess
	cuMemAlloc
	cuMemFree
	cuMemHostRegister
	cuMemHostUnregister
	cuMemHostGetDevicePointer
	cuMemsetD8Async
	cuMemcpyAsync
	cuMemcpyHtoDAsync
	cuMemcpyDtoHAsync
	cuLibraryLoadData
	cuLibraryGetModule
	cuLibraryUnload
	cuModuleLoadDataEx
	cuModuleUnload
	cuModuleGetFunction
	cuFuncGetAttribute
	cuFuncSetAttribute
	cuLaunchKernel
	cuLaunchKernelEx
	cuTensorMapEncodeTiled
	cuStreamCreate
	cuStreamDestroy
	cuStreamSynchronize
	cuStreamWaitEvent
	cuStreamBeginCapture
	cuStreamEndCapture
	cuStreamIsCapturing
	cuThreadExchangeStreamCaptureMode
	cuEventCreate
	cuEventDestroy
	cuEventRecord
	cuEventQuery
	cuEventSynchronize
	cuEventElapsedTime
	cuGraphInstantiate
	cuGraphDestroy
	cuGraphExecDestroy
	cuGraphLaunch
	numFunctions
)

var symbols = [numFunctions]string{
	cuInit:                            "cuInit",
	cuDriverGetVersion:                "cuDriverGetVersion",
	cuGetErrorName:                    "cuGetErrorName",
	cuGetErrorString:                  "cuGetErrorString",
	cuDeviceGetCount:                  "cuDeviceGetCount",
	cuDeviceGet:                       "cuDeviceGet",
	cuDeviceGetName:                   "cuDeviceGetName",
	cuDeviceGetAttribute:              "cuDeviceGetAttribute",
	cuDeviceTotalMem:                  "cuDeviceTotalMem_v2",
	cuDevicePrimaryCtxRetain:          "cuDevicePrimaryCtxRetain",
	cuDevicePrimaryCtxRelease:         "cuDevicePrimaryCtxRelease_v2",
	cuCtxPushCurrent:                  "cuCtxPushCurrent_v2",
	cuCtxPopCurrent:                   "cuCtxPopCurrent_v2",
	cuCtxSynchronize:                  "cuCtxSynchronize",
	cuDeviceCanAccessPeer:             "cuDeviceCanAccessPeer",
	cuCtxEnablePeerAccess:             "cuCtxEnablePeerAccess",
	cuMemAlloc:                        "cuMemAlloc_v2",
	cuMemFree:                         "cuMemFree_v2",
	cuMemHostRegister:                 "cuMemHostRegister_v2",
	cuMemHostUnregister:               "cuMemHostUnregister",
	cuMemHostGetDevicePointer:         "cuMemHostGetDevicePointer_v2",
	cuMemsetD8Async:                   "cuMemsetD8Async",
	cuMemcpyAsync:                     "cuMemcpyAsync",
	cuMemcpyHtoDAsync:                 "cuMemcpyHtoDAsync_v2",
	cuMemcpyDtoHAsync:                 "cuMemcpyDtoHAsync_v2",
	cuLibraryLoadData:                 "cuLibraryLoadData",
	cuLibraryGetModule:                "cuLibraryGetModule",
	cuLibraryUnload:                   "cuLibraryUnload",
	cuModuleLoadDataEx:                "cuModuleLoadDataEx",
	cuModuleUnload:                    "cuModuleUnload",
	cuModuleGetFunction:               "cuModuleGetFunction",
	cuFuncGetAttribute:                "cuFuncGetAttribute",
	cuFuncSetAttribute:                "cuFuncSetAttribute",
	cuLaunchKernel:                    "cuLaunchKernel",
	cuLaunchKernelEx:                  "cuLaunchKernelEx",
	cuTensorMapEncodeTiled:            "cuTensorMapEncodeTiled",
	cuStreamCreate:                    "cuStreamCreate",
	cuStreamDestroy:                   "cuStreamDestroy_v2",
	cuStreamSynchronize:               "cuStreamSynchronize",
	cuStreamWaitEvent:                 "cuStreamWaitEvent",
	cuStreamBeginCapture:              "cuStreamBeginCapture_v2",
	cuStreamEndCapture:                "cuStreamEndCapture",
	cuStreamIsCapturing:               "cuStreamIsCapturing",
	cuThreadExchangeStreamCaptureMode: "cuThreadExchangeStreamCaptureMode",
	cuEventCreate:                     "cuEventCreate",
	cuEventDestroy:                    "cuEventDestroy_v2",
	cuEventRecord:                     "cuEventRecord",
	cuEventQuery:                      "cuEventQuery",
	cuEventSynchronize:                "cuEventSynchronize",
	cuEventElapsedTime:                "cuEventElapsedTime",
	cuGraphInstantiate:                "cuGraphInstantiateWithFlags",
	cuGraphDestroy:                    "cuGraphDestroy",
	cuGraphExecDestroy:                "cuGraphExecDestroy",
	cuGraphLaunch:                     "cuGraphLaunch",
}

// Symbols returns the names of the functions that a driver must have.
func Symbols() []string { return slices.Clone(symbols[:]) }

// Driver is the loaded library.
type Driver struct {
	Version   int // of CUDA, as 1000·major + 10·minor
	Devices   int
	functions [numFunctions]uintptr
	names     [numFunctions]string

	// For each card. Synchronising a context would break a capture on it, and all who open a card share its context.
	capturing []sync.RWMutex
}

// Load loads and starts the driver, once for the process.
func Load() (*Driver, error) { return loadOnce() }

var loadOnce = sync.OnceValues(func() (*Driver, error) {
	name := "libcuda.so.1"
	if runtime.GOOS == "windows" {
		name = "nvcuda.dll"
	}
	library, err := dynlib.Open(name)
	if err != nil {
		return nil, fmt.Errorf("no NVIDIA driver: %w", err)
	}
	d, err := Bind(library, func(symbol string) string { return symbol })
	if errors.Is(err, errTooOld) {
		err = fmt.Errorf("%w, which came with CUDA 12", err)
	}
	return d, err
})

var errTooOld = errors.New("the driver is too old")

// Bind starts a library that has this API under the names that rename gives. A function with no name does nothing.
func Bind(library dynlib.Library, rename func(symbol string) string) (*Driver, error) {
	d := &Driver{}
	for f, symbol := range symbols {
		d.names[f] = rename(symbol)
		if d.names[f] == "" {
			continue
		}
		var err error
		d.functions[f], err = library.Lookup(d.names[f])
		if err != nil {
			return nil, fmt.Errorf("%w: it lacks %s", errTooOld, d.names[f])
		}
	}
	if err := d.call(cuInit, 0); err != nil {
		return nil, err
	}
	var version, count int32
	if err := d.call(cuDriverGetVersion, uintptr(unsafe.Pointer(&version))); err != nil {
		return nil, err
	}
	if err := d.call(cuDeviceGetCount, uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, err
	}
	d.Version, d.Devices, d.capturing = int(version), int(count), make([]sync.RWMutex, count)
	return d, nil
}

// Status is a CUresult.
type Status int32

// The statuses that callers tell apart.
const (
	OutOfMemory        Status = 2
	notReady           Status = 600
	alreadyEnabled     Status = 704
	tooManyPeers       Status = 711
	capturedImplicitly Status = 906
)

// Error is a call that failed.
type Error struct {
	Status  Status
	message string
}

func (e *Error) Error() string { return e.message }

func (d *Driver) status(f function, args []uintptr) Status {
	if d.functions[f] == 0 {
		return 0
	}
	result, _, _ := purego.SyscallN(d.functions[f], args...)
	return Status(result)
}

// call calls a function that needs no context.
//
//go:uintptrescapes
func (d *Driver) call(f function, args ...uintptr) error { return d.check(f, d.status(f, args)) }

func (d *Driver) check(f function, status Status) error {
	if status == 0 {
		return nil
	}
	name, text := d.describe(cuGetErrorName, status), d.describe(cuGetErrorString, status)
	return &Error{status, fmt.Sprintf("%s: %s (%s)", d.names[f], text, name)}
}

func (d *Driver) describe(f function, status Status) string {
	var text *byte
	_, _, _ = purego.SyscallN(d.functions[f], uintptr(status), uintptr(unsafe.Pointer(&text)))
	if text == nil {
		return fmt.Sprint("error ", int32(status))
	}
	return dynlib.String(text)
}
