// Package vulkan is a thin binding to the compute half of Vulkan 1.3, whose loader it opens at run time with no cgo.
//
//	cards, err := vulkan.Cards()
//	device, err := cards[0].Open()
//	pipeline, err := device.NewPipeline(module, "main", pushWords)
//	err = device.Compute.Dispatch(pipeline, groups, words)
//	err = device.Compute.Finish(ctx)
//
// Memory is named by its device address alone. Most of Vulkan's structures are small, and are written where they are
// used, as unnamed Go structs with the same layout.
package vulkan

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tilego/tilego/internal/device/driver/dynlib"
)

// handle is any of Vulkan's objects.
type handle = uintptr

// header starts each structure that has a type and can be chained.
type header struct {
	sType uint32
	next  unsafe.Pointer
}

const (
	version13    = 1<<22 | 3<<12
	computeStage = 0x20
)

// ErrOutOfMemory is the cause of an error from a host or a device that is full.
var ErrOutOfMemory = errors.New("out of memory")

// ErrTooLarge is the cause of an error from an allocation that no amount of free memory would allow.
var ErrTooLarge = errors.New("that is more than the driver allocates at once")

var errTimeout = errors.New("timed out")

var failures = map[int32]error{
	2: errTimeout, -1: ErrOutOfMemory, -2: ErrOutOfMemory, -3: errors.New("initialisation failed"), -4: errors.New("the device was lost"),
	-9: errors.New("no driver is installed"), -10: errors.New("the driver allows no more objects"),
}

// api is the functions of an instance.
type api struct {
	instance handle
	find     uintptr // vkGetInstanceProcAddr

	mu        sync.Mutex
	functions map[string]uintptr
}

func (a *api) function(name string) uintptr {
	a.mu.Lock()
	defer a.mu.Unlock()
	f, ok := a.functions[name]
	if !ok {
		f, _, _ = purego.SyscallN(a.find, a.instance, uintptr(unsafe.Pointer(cString("vk"+name))))
		a.functions[name] = f
	}
	return f
}

// do calls a function that cannot fail, and returns its result.
//
//go:uintptrescapes
func (a *api) do(name string, args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(a.function(name), args...)
	return result
}

// try calls a function that returns a VkResult.
//
//go:uintptrescapes
func (a *api) try(name string, args ...uintptr) error { return check(name, a.do(name, args...)) }

func check(name string, result uintptr) error {
	status := int32(result)
	if status == 0 {
		return nil
	}
	if cause, ok := failures[status]; ok {
		return fmt.Errorf("vk%s: %w", name, cause)
	}
	return fmt.Errorf("vk%s: error %d", name, status)
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

func goString(text []byte) string {
	name, _, _ := strings.Cut(string(text), "\x00")
	return name
}

// list calls a function twice, for a count and then for that many copies of blank filled in.
func list[T any](a *api, name string, blank T, args ...uintptr) []T {
	var pins runtime.Pinner
	defer pins.Unpin()
	count := new(uint32)
	pins.Pin(count)
	args = append(args, uintptr(unsafe.Pointer(count)), 0)
	a.do(name, args...)
	items := make([]T, *count+1)
	for i := range items {
		items[i] = blank
	}
	pins.Pin(&items[0])
	args[len(args)-1] = uintptr(unsafe.Pointer(&items[0]))
	a.do(name, args...)
	return items[:*count]
}

// Cards returns the devices that the installed drivers offer.
func Cards() ([]Card, error) { return cards() }

var cards = sync.OnceValues(func() ([]Card, error) {
	name := "libvulkan.so.1"
	if runtime.GOOS == "windows" {
		name = "vulkan-1.dll"
	}
	library, err := dynlib.Open(name)
	if err != nil {
		return nil, fmt.Errorf("no Vulkan loader: %w", err)
	}
	find, err := library.Lookup("vkGetInstanceProcAddr")
	if err != nil {
		return nil, err
	}
	type application struct {
		_   header     // of type 0
		_   [3]uintptr // names and versions of the application and its engine
		_   uint32
		api uint32
	}
	info := &struct {
		header
		flags       uint32
		application *application
		lists       [4]uintptr // of layers and extensions
	}{header: header{sType: 1}, application: &application{api: version13}}
	a, global := &api{find: find, functions: map[string]uintptr{}}, &api{find: find, functions: map[string]uintptr{}}
	if err := global.try("CreateInstance", uintptr(unsafe.Pointer(info)), 0, uintptr(unsafe.Pointer(&a.instance))); err != nil {
		return nil, err
	}
	var found []Card
	for _, physical := range list(a, "EnumeratePhysicalDevices", handle(0), a.instance) {
		found = append(found, describe(a, physical))
	}
	if len(found) == 0 {
		return nil, errors.New("the Vulkan drivers offer no device")
	}
	return found, nil
})
