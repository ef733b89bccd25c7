package source

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/ttir"
)

// Recorded returns a launch file's kernel, from the IR after Triton's passes or, if unoptimised is set, from that before them.
func Recorded(f *launch.File, unoptimised bool) (front.Kernel, error) {
	name, text, err := f.Text(unoptimised)
	if err != nil {
		return nil, err
	}
	options := ttir.Options{NoFusion: !f.Fusion, Descriptors: map[int]ttir.Descriptor{}}
	for i, arg := range f.Args {
		options.Descriptors[i] = ttir.Descriptor{NaN: arg.Padding == "nan", TF32: arg.TF32}
	}
	kernels, err := ttir.Parse(name, text, options)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(kernels, func(k front.Kernel) bool { return k.Name() == f.Kernel })
	if i < 0 {
		return nil, fmt.Errorf("%s: there is no kernel %q, which launch.json names", name, f.Kernel)
	}
	return kernels[i], nil
}
