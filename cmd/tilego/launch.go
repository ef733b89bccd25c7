package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/tool/replay"
)

const kernelUsage = "the kernel's `NAME`, if FILE has several"

// loadKernel reads the words FILE NAME=VALUE… of a command line.
func loadKernel(name string, words []string) (front.Kernel, values, error) {
	kernels, err := source.LoadPath(words[0])
	if err != nil {
		return nil, values{}, err
	}
	k, err := source.Find(kernels, name)
	if err != nil {
		return nil, values{}, usagef("--kernel: %w", err)
	}
	v, err := parseValues(k, words[1:])
	if err == nil && source.IsLaunchFile(words[0]) {
		v.recorded, err = launch.Open(words[0])
	}
	return k, v, err
}

// options fills in the warps and stages of a launch file.
func (v values) options(o compile.Options) compile.Options {
	if v.recorded != nil {
		return o.OrTritons(v.recorded.Warps, v.recorded.Stages)
	}
	return o
}

// grid returns the grid that a flag gives, or else that of a launch file.
func (v values) grid(flag string, k front.Kernel, args []device.Arg) ([3]int, error) {
	grid := [3]int{1, 1, 1}
	switch {
	case flag != "":
		return parseGrid(flag, k, args)
	case v.recorded == nil:
		return grid, usagef("--grid is missing")
	}
	copy(grid[:], v.recorded.Grid)
	return grid, nil
}

// launchFlags are what the commands that launch a kernel share.
type launchFlags struct{ kernel, device, grid string }

func (f *launchFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kernel, "kernel", "", kernelUsage)
	cmd.Flags().StringVar(&f.device, "device", "", deviceUsage)
	cmd.Flags().StringVar(&f.grid, "grid", "", "the programs along each axis, `X[,Y[,Z]]`; 1000/block divides by an argument, rounding up")
}

// arguments returns an argument on d for each of k's parameters.
func (v values) arguments(ctx context.Context, d *device.Device, k front.Kernel) (args []device.Arg, err error) {
	args = make([]device.Arg, len(k.Params()))
	if v.recorded != nil {
		args, err = replay.Upload(v.recorded, d)
		if err != nil {
			return nil, err
		}
	}
	if err := compile.CheckCount(k, len(args)); err != nil {
		return nil, err
	}
	for i, p := range k.Params() {
		switch _, given := v.params[p.Name]; {
		case given:
			args[i], err = v.parseArg(ctx, d, p.Name)
			if err != nil {
				return nil, compile.ArgError(k, i, err)
			}
		case v.recorded == nil:
			return nil, usagef("%s needs %s=VALUE", k.Name(), p.Name)
		}
	}
	return args, nil
}

func addCompileFlags(cmd *cobra.Command, options *compile.Options) {
	cmd.Flags().IntVar(&options.Warps, "warps", 0, "the warps that run one program on a GPU (default: the compiler's choice)")
	cmd.Flags().IntVar(&options.Stages, "stages", 0, "the depth of a loop's pipeline on a GPU (default: the compiler's choice)")
	cmd.Flags().BoolVar(&options.Checked, "checked", false, "also report what has a defined result by default, such as a tile's division by zero")
	cmd.Flags().BoolVar(&options.Unchecked, "unchecked", false, "check only the kernel's own assertions, so that a bad access can corrupt memory")
	cmd.Flags().BoolVar(&options.Verify, "verify", false, "verify the IR after every stage of the compiler")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if options.Checked && options.Unchecked {
			return usagef("give --checked or --unchecked, not both")
		}
		if err := options.Check(); err != nil {
			return usageError{err}
		}
		return nil
	}
}
