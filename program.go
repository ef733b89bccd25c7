package tilego

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front/source"
)

// Program is a set of kernels that have been parsed and checked.
type Program struct{ kernels []*device.Kernel }

// Load reads the kernels in files, such as an [embed.FS]: Go source (.go), Triton IR (.ttir) and launch files (.zip).
// Each folder is a Go package, and kernels may import the others.
func Load(files ...fs.FS) (*Program, error) {
	if slices.Contains(files, nil) {
		return nil, errors.New("the files to load are nil")
	}
	kernels, err := source.Load(files...)
	if err != nil {
		return nil, err
	}
	p := &Program{}
	for _, k := range kernels {
		p.kernels = append(p.kernels, device.NewKernel(k))
	}
	return p, nil
}

// Kernels returns the names of the kernels.
func (p *Program) Kernels() []string { return source.Names(p.kernels) }

// Kernel returns the kernel of the given name. Each call gives the same kernel, with all that it has compiled.
func (p *Program) Kernel(name string) (*Kernel, error) {
	k, err := source.Find(p.kernels, name)
	if err != nil {
		return nil, err
	}
	return (&Kernel{kernel: k}).With(Options{}), nil
}

// Close frees the code of all the kernels, on every device.
func (p *Program) Close() (err error) {
	for _, k := range p.kernels {
		err = cmp.Or(err, k.Close())
	}
	return err
}
