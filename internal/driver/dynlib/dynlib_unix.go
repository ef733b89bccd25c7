//go:build unix

package dynlib

import "github.com/ebitengine/purego"

func open(name string) (Library, error) {
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return Library{handle}, err
}

// Lookup returns the address of a symbol.
func (l Library) Lookup(symbol string) (uintptr, error) { return purego.Dlsym(l.handle, symbol) }
