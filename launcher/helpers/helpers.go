// Package helpers holds the source from which the program's packages of kernel helpers were built, so that a launcher can
// tell that its copy is old. Only the code that `tilego gen` writes uses it. It links nothing else of tilego.
package helpers

import (
	"io/fs"
	"sync"
)

var sources sync.Map

// Register records some files of the package with the given import path.
func Register(importPath string, files fs.FS) { sources.Store(importPath, files) }

// Source returns what was registered for an import path.
func Source(importPath string) (files fs.FS, ok bool) {
	registered, _ := sources.Load(importPath)
	files, ok = registered.(fs.FS)
	return files, ok
}
