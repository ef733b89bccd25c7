//go:build tritonplugin

// Command library exports package plugin as a C shared library, which the Python package loads with ctypes.
// Its build tag keeps cgo out of every other build.
//
// A launch is packed words and returns null unless there is something to say. All else is JSON in both directions.
package main

// #cgo LDFLAGS: -Wl,--unresolved-symbols=ignore-in-object-files
// #include <stdint.h>
// #include <stdlib.h>
import "C"

import (
	"encoding/json"
	"runtime/cgo"
	"unsafe"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/tool/plugin"
)

func main() {}

type reply struct {
	Failure *plugin.Failure `json:"failure,omitempty"`
	Pending bool            `json:"pending,omitempty"`
	Handle  cgo.Handle      `json:"handle,omitempty"`
	Device  *device.Info    `json:"device,omitempty"`
	OnHost  bool            `json:"on_host,omitempty"`

	NeedsStorages bool         `json:"needs_storages,omitempty"`
	Code          *plugin.Code `json:"code,omitempty"`
}

// guarded keeps a panic from crossing into Python, which it would end.
func guarded(run func() error) error { return compile.Guard("the kernel", "the Triton plug-in", run) }

// answer runs one request.
func answer(run func(*reply) error) *C.char {
	var r reply
	if err := guarded(func() error { return run(&r) }); err != nil {
		r = reply{Failure: new(plugin.Describe(err))}
	}
	if r == (reply{}) {
		return nil
	}
	text, _ := json.Marshal(r) // it holds only strings and integers
	return C.CString(string(text))
}

func decode(text *C.char, into any) error { return json.Unmarshal([]byte(C.GoString(text)), into) }

func object[T any](handle C.uintptr_t) T { return cgo.Handle(handle).Value().(T) }

func bytesAt(data *C.char, size C.size_t) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(data)), size)
}

//export tilego_free
func tilego_free(reply *C.char) { C.free(unsafe.Pointer(reply)) }

//export tilego_open
func tilego_open(name *C.char) *C.char {
	return answer(func(r *reply) error {
		d, err := plugin.Open(C.GoString(name))
		if err == nil {
			r.Handle, r.Device, r.OnHost = cgo.NewHandle(d), new(d.Info()), d.OnHost()
		}
		return err
	})
}

//export tilego_wait
func tilego_wait(dev C.uintptr_t, stream C.uint64_t) *C.char {
	return answer(func(r *reply) (err error) {
		r.Pending, err = object[*plugin.Device](dev).Wait(uint64(stream))
		return err
	})
}

//export tilego_abandon
func tilego_abandon(dev C.uintptr_t, stream C.uint64_t) *C.char {
	return answer(func(*reply) error {
		object[*plugin.Device](dev).Abandon(uint64(stream))
		return nil
	})
}

//export tilego_check
func tilego_check(text *C.char) *C.char {
	return answer(func(*reply) error {
		var source plugin.Source
		if err := decode(text, &source); err != nil {
			return err
		}
		return source.Check()
	})
}

//export tilego_compile
func tilego_compile(text, target *C.char) *C.char {
	return answer(func(r *reply) (err error) {
		var source plugin.Source
		if err := decode(text, &source); err != nil {
			return err
		}
		r.Code, err = source.Compile(C.GoString(target))
		return err
	})
}

//export tilego_load
func tilego_load(dev C.uintptr_t, text *C.char) *C.char {
	return answer(func(r *reply) error {
		var source plugin.Source
		if err := decode(text, &source); err != nil {
			return err
		}
		k, err := object[*plugin.Device](dev).Load(source)
		if err == nil {
			r.Handle, r.NeedsStorages = cgo.NewHandle(k), k.NeedsStorages
		}
		return err
	})
}

//export tilego_unload
func tilego_unload(kernel C.uintptr_t) *C.char {
	return answer(func(*reply) error {
		defer cgo.Handle(kernel).Delete()
		return object[*plugin.Kernel](kernel).Close()
	})
}

//export tilego_launch
func tilego_launch(kernel C.uintptr_t, words *C.char, size C.size_t) *C.char {
	var pending bool
	err := guarded(func() (err error) {
		pending, err = object[*plugin.Kernel](kernel).Launch(bytesAt(words, size))
		return err
	})
	if err == nil && !pending {
		return nil // with no reply to allocate
	}
	return answer(func(r *reply) error {
		r.Pending = pending
		return err
	})
}

//export tilego_record
func tilego_record(kernel C.uintptr_t, words *C.char, size C.size_t, text *C.char) *C.char {
	return answer(func(*reply) error {
		var recording plugin.Recording
		if err := decode(text, &recording); err != nil {
			return err
		}
		return object[*plugin.Kernel](kernel).Record(bytesAt(words, size), recording)
	})
}
