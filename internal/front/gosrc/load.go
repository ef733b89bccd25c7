package gosrc

import (
	"io/fs"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc/load"
)

// Load returns the kernels in the Go files of some file systems. Each folder is a package, which others import by a
// path that ends in the folder's; a package at the root is imported by a path that ends in its name. The
// package in vendor/PATH is imported by PATH, and supplies only helpers.
//
// Build constraints and file names select the files as they did for the running program.
//
// If some kernels have mistakes, Load returns the others along with an [*Errors].
func Load(systems ...fs.FS) ([]front.Kernel, error) {
	l, err := load.Systems(systems)
	if err != nil {
		return nil, err
	}
	return kernelsOf(l)
}

// LoadPaths is Load for files and folders on disk. Kernels may use the rest of their package and what it imports.
// The files in folders are those that `go build` would select.
func LoadPaths(paths ...string) ([]front.Kernel, error) {
	l, err := load.Paths(paths)
	if err != nil {
		return nil, err
	}
	return kernelsOf(l)
}

// kernelsOf returns the kernels without mistakes, and the mistakes of the others.
func kernelsOf(l *load.Loader) ([]front.Kernel, error) {
	var kernels []front.Kernel
	for _, found := range l.Candidates() {
		k, mistakes := newKernel(l.Program, found.Function, found.Called)
		if k != nil {
			kernels = append(kernels, k)
		}
		if !found.Imported {
			l.Errors = append(l.Errors, mistakes...)
		}
	}
	return kernels, load.NewErrors(l.Errors, l.Sources)
}

// Bundle is the kernels of a package on disk, and the source from which [Load] gives them again.
type Bundle struct {
	Kernels []front.Kernel
	load.Sources
}

// LoadBundle is [LoadPaths] for files of one package. Where build constraints choose between declarations of a name
// that the kernels use, the bundle has them all, so that it is the same and is right on every platform.
func LoadBundle(files ...string) (*Bundle, error) {
	l, err := load.Package(files)
	if err != nil {
		return nil, err
	}
	kernels, err := kernelsOf(l)
	if err != nil {
		return nil, err
	}
	return &Bundle{kernels, l.SourcesNeeded()}, nil
}

// Errors is the mistakes found in one run, in the order of the source.
type Errors = load.Errors
