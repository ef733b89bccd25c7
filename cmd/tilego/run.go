package main

import (
	"cmp"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
)

type runFlags struct {
	launchFlags
	compile    compile.Options
	saves      []string
	trace      string
	allowRaces bool
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run {FILE --grid X[,Y[,Z]] | MODEL.onnx} NAME=VALUE...",
		Short: "Launch a kernel once, or run a model",
		Long: "Launch a kernel once. A value is a number, true, false, TYPE[SHAPE] for zeros,\n" + placeUsage + ".\n" +
			"Without --save, the arrays that changed are shown.\n\n" +
			"A model's input may also be numbers between commas, and a file of named arrays by itself gives all that it has.",
		Example: "  tilego run kernels/softmax.go --kernel Softmax --grid 4 in=x.npy 'out=float32[4,781]' width=781 --save out=y.npy\n" +
			"  tilego run resnet50.onnx x=image.npy --save y=scores.npy",
		Args: cobra.MinimumNArgs(1),
		RunE: f.run,
	}
	f.add(cmd)
	addCompileFlags(cmd, &f.compile)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.saves, "save", nil, "write an array afterwards, as `NAME=FILE`; may be repeated")
	flags.StringVar(&f.trace, "trace", "", "print each source line's values in program `X[,Y[,Z]]`, on device interp")
	flags.Lookup("trace").NoOptDefVal = "0"
	flags.BoolVar(&f.allowRaces, "allow-races", false, "let programs meet at an element without atomics, on device interp")
	orModel(cmd, f.runModel)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, words []string) error {
	trace, err := f.parseTrace(cmd.OutOrStdout())
	if err != nil {
		return err
	}
	k, v, err := loadKernel(f.kernel, words)
	if err != nil {
		return err
	}
	d, err := device.Open(f.device)
	if err != nil {
		return err
	}
	defer d.Close() // it stops a kernel that is still running, and writes out what that has printed
	if trace != nil && d.Info().Target != "" {
		return usagef("--trace needs a device that interprets kernels, such as interp")
	}
	d.SetOutput(cmd.OutOrStdout())
	args, err := v.arguments(cmd.Context(), d, k)
	if err != nil {
		return err
	}
	grid, err := v.grid(f.grid, k, args)
	if err != nil {
		return err
	}
	finish, err := f.planOutput(cmd, k, v, args)
	if err != nil {
		return err
	}
	call, err := device.NewKernel(k).Bind(d, grid, args, device.Options{Options: v.options(f.compile), Types: v.types, Races: !f.allowRaces, Trace: trace})
	if err != nil {
		return err
	}
	if err := cmp.Or(call.Launch(d.Stream()), d.Stream().Wait(cmd.Context())); err != nil {
		return err
	}
	return cmp.Or(finish(), d.Close())
}

func (f *runFlags) parseTrace(out io.Writer) (*device.Trace, error) {
	if f.trace == "" {
		return nil, nil
	}
	f.device = cmp.Or(f.device, "interp")
	trace := &device.Trace{Out: out}
	for axis, field := range strings.Split(f.trace, ",") {
		id, err := strconv.Atoi(field)
		if err != nil || axis >= len(trace.Program) {
			return nil, usagef("--trace=%s: want a program's id, X[,Y[,Z]]", f.trace)
		}
		trace.Program[axis] = id
	}
	return trace, nil
}

// planOutput checks, before the launch, what is to become of the arrays, and returns the function that does it.
func (f *runFlags) planOutput(cmd *cobra.Command, k front.Kernel, v values, args []device.Arg) (func() error, error) {
	if len(f.saves) == 0 {
		return watchChanges(cmd.OutOrStdout(), k, args)
	}
	saves, err := parseSaves(f.saves, k, v, args)
	return func() error { return saveAll(cmd.Context(), saves) }, err
}
