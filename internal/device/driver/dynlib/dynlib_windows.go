package dynlib

import (
	"fmt"

	"golang.org/x/sys/windows"
)

// open looks only where drivers are installed, and never in the working directory.
func open(name string) (Library, error) {
	handle, err := windows.LoadLibraryEx(name, 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if err != nil {
		return Library{}, fmt.Errorf("%s: %w", name, err)
	}
	return Library{uintptr(handle)}, nil
}

// Lookup returns the address of a symbol.
func (l Library) Lookup(symbol string) (uintptr, error) {
	return windows.GetProcAddress(windows.Handle(l.handle), symbol)
}

// Close unloads the library.
func (l Library) Close() error { return windows.FreeLibrary(windows.Handle(l.handle)) }
