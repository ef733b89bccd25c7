// Package opencl is a thin binding to OpenCL 2.1 and later, whose loader it opens at run time with no cgo.
//
//	cards, err := opencl.Cards()
//	context, err := cards[0].Open()
//	kernel, err := context.Build(module, "main", isPointer)
//	queue, err := context.NewQueue()
//	err = queue.Launch(kernel, grid, threads, nil, args)
//
// Memory is shared virtual memory, named by its address alone. Nothing here checks lifetimes.
package opencl

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tilego/tilego/internal/device/driver/dynlib"
)

type handle = uintptr

var symbols = strings.Fields(`clGetPlatformIDs clGetDeviceIDs clGetDeviceInfo clCreateContext clReleaseContext clSVMAlloc clSVMFree
	clCreateProgramWithIL clBuildProgram clGetProgramBuildInfo clReleaseProgram clCreateKernel clReleaseKernel
	clSetKernelArg clSetKernelArgSVMPointer clSetKernelExecInfo clCreateCommandQueueWithProperties clReleaseCommandQueue clFlush clFinish
	clEnqueueNDRangeKernel clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList
	clWaitForEvents clGetEventInfo clGetEventProfilingInfo clReleaseEvent`)

// ErrOutOfMemory is the cause of an error from a host or a device that is full.
var ErrOutOfMemory = errors.New("out of memory")

// api is the address of each symbol.
type api map[string]uintptr

//go:uintptrescapes
func (a api) do(name string, args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(a[name], args...)
	return result
}

// try calls a function that returns a status.
//
//go:uintptrescapes
func (a api) try(name string, args ...uintptr) error { return check(name, int32(a.do(name, args...))) }

// create calls a function that returns an object, and leaves its status at one more argument.
//
//go:uintptrescapes
func (a api) create(name string, args ...uintptr) (handle, error) {
	status := new(int32)
	made := a.doMore(name, args, uintptr(unsafe.Pointer(status)))
	return made, check(name, *status)
}

//go:uintptrescapes
func (a api) doMore(name string, args []uintptr, more ...uintptr) uintptr {
	return a.do(name, slices.Concat(args, more)...)
}

func check(name string, status int32) error {
	switch status {
	case 0:
		return nil
	case -4, -6:
		return fmt.Errorf("%s: %w", name, ErrOutOfMemory)
	}
	return fmt.Errorf("%s: error %d", name, status)
}

// info returns what one of the clGet…Info functions says, or nothing if it does not know the question.
func (a api) info(name string, question ...uintptr) []byte {
	answer, size := make([]byte, 1<<16), new(int)
	if int32(a.doMore(name, question, uintptr(len(answer)), uintptr(unsafe.Pointer(&answer[0])), uintptr(unsafe.Pointer(size)))) != 0 {
		return nil
	}
	return answer[:*size]
}

func number(answer []byte) int {
	return int(binary.LittleEndian.Uint64(slices.Concat(answer, make([]byte, 8))))
}

func text(answer []byte) string { return strings.Trim(string(answer), "\x00 \n") }

// Card is a device of some platform.
type Card struct {
	Name     string
	Missing  error // why it cannot run kernels, or nil
	Software bool  // it is the host's processor
	Cores    int

	SubgroupSizes           []int
	MaxThreads, SharedBytes int
	ReachesHost             bool // kernels can use any of the host's memory
	Extensions              []string

	api    api
	handle handle
}

// Has reports whether the card has an extension.
func (c *Card) Has(extension string) bool { return slices.Contains(c.Extensions, extension) }

// Cards returns the devices of all platforms.
func Cards() ([]Card, error) { return cards() }

var cards = sync.OnceValues(func() (found []Card, err error) {
	name := "libOpenCL.so.1"
	if runtime.GOOS == "windows" {
		name = "OpenCL.dll"
	}
	library, err := dynlib.Open(name)
	if err != nil {
		return nil, fmt.Errorf("no OpenCL loader: %w", err)
	}
	a := api{}
	for _, symbol := range symbols {
		a[symbol], err = library.Lookup(symbol)
		if err != nil {
			return nil, fmt.Errorf("the OpenCL loader is too old, since it lacks %s", symbol)
		}
	}
	const most, allTypes = 64, 0xFFFFFFFF
	var platforms, devices [most]handle
	var count uint32
	// Both calls fail where there is nothing to list, and leave the count at zero.
	a.do("clGetPlatformIDs", most, uintptr(unsafe.Pointer(&platforms)), uintptr(unsafe.Pointer(&count)))
	for _, platform := range platforms[:min(count, most)] {
		count = 0
		a.do("clGetDeviceIDs", platform, allTypes, most, uintptr(unsafe.Pointer(&devices)), uintptr(unsafe.Pointer(&count)))
		for _, device := range devices[:min(count, most)] {
			found = append(found, describe(a, device))
		}
	}
	if len(found) == 0 {
		return nil, errors.New("no OpenCL platform offers a device")
	}
	return found, nil
})

func describe(a api, device handle) Card {
	const (
		kind, cores, threads, sharedBytes, name, extensions = 0x1000, 0x1002, 0x1004, 0x1023, 0x102B, 0x1030
		virtualMemory, languages, subgroupSizes             = 0x1053, 0x105B, 0x4108
		cpu, coarseBuffers, fineSystem                      = 2, 1, 4
	)
	ask := func(question uintptr) []byte { return a.info("clGetDeviceInfo", device, question) }
	c := Card{
		Name: text(ask(name)), Software: number(ask(kind))&cpu != 0, Cores: number(ask(cores)),
		MaxThreads: number(ask(threads)), SharedBytes: number(ask(sharedBytes)), ReachesHost: number(ask(virtualMemory))&fineSystem != 0,
		Extensions: strings.Fields(text(ask(extensions))), api: a, handle: device,
	}
	for size := range slices.Chunk(ask(subgroupSizes), 8) {
		c.SubgroupSizes = append(c.SubgroupSizes, number(size))
	}
	switch err := checkLanguages(text(ask(languages))); {
	case err != nil:
		c.Missing = err
	case number(ask(virtualMemory))&coarseBuffers == 0:
		c.Missing = errors.New("it has no shared virtual memory")
	case len(c.SubgroupSizes) == 0:
		c.Missing = errors.New("it lacks cl_intel_required_subgroup_size")
	}
	return c
}

// checkLanguages looks for the version of SPIR-V that kernels are written in, or a later one, in a list like "SPIR-V_1.0 SPIR-V_1.1".
func checkLanguages(languages string) error {
	const needed = 4
	for language := range strings.FieldsSeq(languages) {
		var minor int
		if _, err := fmt.Sscanf(language, "SPIR-V_1.%d", &minor); err == nil && minor >= needed {
			return nil
		}
	}
	if !strings.Contains(languages, "SPIR-V") {
		return errors.New("it takes no SPIR-V")
	}
	return fmt.Errorf("its driver takes only %s, and kernels are SPIR-V 1.%d; update the driver", languages, needed)
}
