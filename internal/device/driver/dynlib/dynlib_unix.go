//go:build unix

package dynlib

import (
	"runtime"

	"github.com/ebitengine/purego"
)

func open(name string) (Library, error) {
	runtime.LockOSThread() // the reason for a failure is kept by the thread
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return Library{handle}, err
}

// Lookup returns the address of a symbol.
func (l Library) Lookup(symbol string) (uintptr, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return purego.Dlsym(l.handle, symbol)
}

// Close unloads the library, and so runs what it has left for the C library's exit, which a Go program never calls.
func (l Library) Close() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return purego.Dlclose(l.handle)
}
