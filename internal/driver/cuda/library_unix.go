//go:build unix

package cuda

import "github.com/ebitengine/purego"

func openLibrary() (lookup func(symbol string) (uintptr, error), err error) {
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW|purego.RTLD_LOCAL)
	return func(symbol string) (uintptr, error) { return purego.Dlsym(library, symbol) }, err
}
