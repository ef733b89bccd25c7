// Package source finds kernels in files, whichever front end they are for.
package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/front/ttir"
)

var errNoKernels = errors.New("no kernels: want .go files with functions that take tensors or pointers of package tl, .ttir files or launch files")

// Load returns the kernels in the Go files, Triton IR and launch files of some trees.
func Load(trees ...fs.FS) ([]front.Kernel, error) {
	var kernels []front.Kernel
	anyGo := false
	for _, tree := range trees {
		found, hasGo, err := walk(tree, "")
		if err != nil {
			return nil, err
		}
		kernels, anyGo = append(kernels, found...), anyGo || hasGo
	}
	if anyGo {
		found, err := gosrc.Load(trees...)
		if err != nil {
			return nil, err
		}
		kernels = append(found, kernels...)
	}
	if len(kernels) == 0 {
		return nil, errNoKernels
	}
	return kernels, nil
}

// LoadPath is Load for a file or a folder on disk. Go files may import the other packages of their module.
func LoadPath(name string) (kernels []front.Kernel, err error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	hasGo := false
	switch extension := filepath.Ext(name); {
	case info.IsDir():
		kernels, hasGo, err = walk(os.DirFS(name), name)
	case isTriton(name), extension == ".ttgir": // which the parser refuses with advice
		kernels, err = parseTriton(os.DirFS(filepath.Dir(name)), filepath.Base(name), name)
	case extension == ".go":
		hasGo = true
	default:
		err = fmt.Errorf("%s: want a .go file, a .ttir file, a launch file (.zip) or a folder", name)
	}
	if err == nil && hasGo {
		var found []front.Kernel
		found, err = gosrc.LoadPaths(name)
		kernels = append(found, kernels...)
	}
	if err == nil && len(kernels) == 0 {
		err = fmt.Errorf("%s: %w", name, errNoKernels)
	}
	return kernels, err
}

// walk parses the Triton IR in a tree, which messages call root, and reports whether there is Go too.
func walk(tree fs.FS, root string) (kernels []front.Kernel, hasGo bool, err error) {
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		hasGo = hasGo || path.Ext(name) == ".go"
		if !isTriton(name) {
			return nil
		}
		found, err := parseTriton(tree, name, path.Join(filepath.ToSlash(root), name))
		kernels = append(kernels, found...)
		return err
	})
	return kernels, hasGo, err
}

func isTriton(name string) bool {
	return strings.EqualFold(path.Ext(name), ".ttir") || IsLaunchFile(name)
}

// IsLaunchFile reports whether a file's name is that of a launch file.
func IsLaunchFile(name string) bool { return strings.EqualFold(path.Ext(name), ".zip") }

func parseTriton(tree fs.FS, name, shown string) ([]front.Kernel, error) {
	text, err := fs.ReadFile(tree, name)
	if err != nil {
		return nil, err
	}
	if !IsLaunchFile(name) {
		return ttir.Parse(shown, text, ttir.Options{})
	}
	file, err := launch.Read(shown, text)
	if err != nil {
		return nil, err
	}
	k, err := Recorded(file, false)
	if err != nil {
		return nil, err
	}
	return []front.Kernel{k}, nil
}

// Names returns the kernels' names.
func Names[K front.Kernel](kernels []K) []string {
	names := make([]string, len(kernels))
	for i, k := range kernels {
		names[i] = k.Name()
	}
	return names
}

// Find returns the kernel of the given name, which may be empty if there is only one.
func Find[K front.Kernel](kernels []K, name string) (found K, err error) {
	matches := 0
	for _, k := range kernels {
		if k.Name() == name || name == "" {
			found, matches = k, matches+1
		}
	}
	switch all := strings.Join(Names(kernels), ", "); {
	case matches == 0:
		return found, fmt.Errorf("no kernel %q; the kernels are %s", name, all)
	case matches > 1 && name == "":
		return found, fmt.Errorf("name one of the kernels %s", all)
	case matches > 1:
		return found, fmt.Errorf("%d kernels are called %s; load their files separately", matches, name)
	}
	return found, nil
}
