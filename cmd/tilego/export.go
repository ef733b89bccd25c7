package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/tool/export"
)

// maxBindings bounds a product that a slip of the hand can make astronomic.
const maxBindings = 256

type exportFlags struct {
	request              export.Request
	kernel, grid, output string
}

func exportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export FILE --target T [NAME=VALUE[,VALUE...]...] -o DIR",
		Short: "Write a kernel as C sources that need neither Go nor tilego",
		Long: "Write a header and sources with a typed function and a packed one, which tvm-ffi can call.\n" +
			"Values set constants and type parameters. A call chooses among several types by its tensors,\n" +
			"and a constant with several values stays an argument.",
		Example: "  tilego export kernels/softmax.go --kernel Softmax --target amd64-avx512,amd64-avx2 T=float32,F16 width=1024 --grid 'in[0]' -o lib",
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.run,
	}
	addCompileFlags(cmd, &f.request.Options)
	flags := cmd.Flags()
	flags.StringVar(&f.kernel, "kernel", "", kernelUsage)
	flags.StringSliceVar(&f.request.Targets, "target", nil, "the CPU or NVIDIA targets `T[,T...]`, of which a call takes the first that runs")
	flags.StringVar(&f.request.Name, "name", "", "the `NAME` in the functions and files (default: the kernel's)")
	flags.StringVar(&f.grid, "grid", "", "the grid, as a `FORMULA` such as 'c[0]/bm*c[1]/bn' (default: three more arguments)")
	flags.StringSliceVar(&f.request.Transposed, "transposed", nil, "`TENSORS` that also get fast code with their last two axes swapped")
	flags.StringVarP(&f.output, "output", "o", "", "the `DIR` to write into")
	_ = flags.MarkHidden("checked")
	_ = cmd.MarkFlagRequired("target")
	_ = cmd.MarkFlagRequired("output")
	return cmd
}

func (f *exportFlags) run(_ *cobra.Command, words []string) error {
	r := f.request
	if err := export.CheckTargets(r.Targets); err != nil {
		return usageError{err}
	}
	if r.Options.Checked {
		return usagef("an exported kernel has no checked mode")
	}
	k, v, err := loadKernel(f.kernel, words[:1])
	if err != nil {
		return err
	}
	r.Kernel, r.Options = k, v.options(r.Options)
	combinations, err := combine(words[1:])
	if err != nil {
		return err
	}
	for _, words := range combinations {
		v, err = parseValues(k, words)
		if err != nil {
			return err
		}
		binding, err := v.binding(k)
		if err != nil {
			return err
		}
		r.Bindings = append(r.Bindings, binding)
	}
	if f.grid != "" {
		grid, err := compile.ParseGrid(f.grid, k)
		r.Grid = &grid
		if err != nil {
			return usagef("--grid %s: %w", f.grid, err)
		}
	}
	files, err := export.Files(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.output, 0o777); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(f.output, name), text, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// combine turns words with lists of values into every list of words with one value each.
func combine(words []string) ([][]string, error) {
	all := [][]string{nil}
	for _, word := range words {
		name, list, ok := strings.Cut(word, "=")
		if !ok {
			return nil, usagef("%q is not NAME=VALUE", word)
		}
		var longer [][]string
		for _, before := range all {
			for value := range strings.SplitSeq(list, ",") {
				longer = append(longer, append(slices.Clone(before), name+"="+value))
				if len(longer) > maxBindings {
					return nil, usagef("the values make more than %d combinations", maxBindings)
				}
			}
		}
		all = longer
	}
	return all, nil
}
