// Package launcher is what the code that `tilego gen` writes stands on. Programs call that code, and not this package.
package launcher

import (
	"context"
	"fmt"
	"io/fs"
	"sync"
	"testing/fstest"

	"github.com/tilego/tilego"
)

// Package is the kernels of one Go package. They are loaded when the first of them is used.
type Package struct {
	Files      fs.FS
	Signatures map[string]string // what each kernel's launcher was generated for, by the kernel's name
	Imported   map[string]string // the source of helpers in other packages, by file name
	Versions   map[string]string // of the released modules among those, by path
	Module     string            // that holds the package, if there are Versions
	Tuning     *string           // a tuning file, if there is one

	once    sync.Once
	kernels map[string]*tilego.Kernel
	stale   map[string]error // for the kernels that have changed since their launchers were generated
	tuning  tilego.Tuning
	err     error
}

func (p *Package) load() error {
	imported := fstest.MapFS{}
	for name, text := range p.Imported {
		imported[name] = &fstest.MapFile{Data: []byte(text)}
	}
	program, err := tilego.Load(p.Files, imported)
	if err != nil {
		return err
	}
	p.kernels = map[string]*tilego.Kernel{}
	for _, name := range program.Kernels() {
		p.kernels[name], err = program.Kernel(name)
		if err != nil {
			return err
		}
	}
	p.stale = map[string]error{}
	for name, want := range p.Signatures {
		if k := p.kernels[name]; k != nil && k.Signature() != want {
			p.stale[name] = fmt.Errorf("the launcher was generated for %s%s, but the kernel is now %[1]s%[3]s; run go generate", name, want, k.Signature())
		}
	}
	if p.Tuning == nil {
		return nil
	}
	return p.tuning.UnmarshalText([]byte(*p.Tuning))
}

// Kernel is a kernel with its options, or the reason why there is none.
type Kernel struct {
	kernel *tilego.Kernel
	tuning *tilego.Tuning
	err    error
}

// Kernel returns the named kernel. Types are the type parameters that no argument determines.
func (p *Package) Kernel(name string, options []tilego.Options, types map[string]any) Kernel {
	p.once.Do(func() {
		p.err = p.checkCopies()
		if p.err != nil {
			return
		}
		if err := p.load(); err != nil {
			p.err = fmt.Errorf("loading the embedded kernels; run go generate if they have changed: %w", err)
		}
	})
	var chosen tilego.Options
	switch {
	case p.err != nil:
		return Kernel{err: p.err}
	case p.kernels[name] == nil:
		return Kernel{err: fmt.Errorf("the embedded source has no kernel %s; run go generate", name)}
	case p.stale[name] != nil:
		return Kernel{err: p.stale[name]}
	case len(options) > 1:
		return Kernel{err: fmt.Errorf("%s: got %d Options, want at most one", name, len(options))}
	case len(options) == 1:
		chosen = options[0]
	}
	chosen.Types = types
	return Kernel{kernel: p.kernels[name].With(chosen), tuning: &p.tuning}
}

// Launch is [tilego.Kernel.Launch].
func (k Kernel) Launch(s *tilego.Stream, grid tilego.Grid, args ...any) error {
	if k.err != nil {
		return k.err
	}
	return k.kernel.Launch(s, grid, args...)
}

// Bind is [tilego.Kernel.Bind].
func (k Kernel) Bind(grid tilego.Grid, args ...any) (*tilego.Call, error) {
	if k.err != nil {
		return nil, k.err
	}
	return k.kernel.Bind(grid, args...)
}

// Tune is [tilego.Tuning.Bind] with the package's tuning file.
func (k Kernel) Tune(ctx context.Context, s *tilego.Stream, configs []tilego.Config, launch func(tilego.Config) (tilego.Grid, []any)) (*tilego.Call, error) {
	if k.err != nil {
		return nil, k.err
	}
	return k.tuning.Bind(ctx, s, k.kernel, configs, launch)
}
