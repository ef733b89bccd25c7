package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/tool/emit"
)

type compileFlags struct {
	kernel, target, device, grid, output string
	options                              compile.Options
}

const compileValues = "Values set constants and type parameters, and tensors count as aligned, row-major and apart, with rows of a multiple of 16 elements.\n" +
	"With a launch file, or a value for every parameter as for 'tilego run', the code is that of this launch."

func compileCommand() *cobra.Command {
	var f compileFlags
	var form, pass string
	cmd := &cobra.Command{
		Use:     "compile FILE --target T [NAME=VALUE...] -o OUT",
		Short:   "Compile a kernel for a target, with no device",
		Long:    "Compile a kernel from a .go file, a .ttir file or a launch file.\n" + compileValues,
		Example: "  tilego compile kernels/softmax.go --kernel Softmax --target sm_90 T=F16 width=4096 -o softmax.ptx",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, words []string) error {
			switch err := emit.Form(form).Check(); {
			case err != nil:
				return usageError{err}
			case cmd.Flags().Changed("dump-after") && cmd.Flags().Changed("emit"):
				return usagef("give --emit or --dump-after, not both")
			}
			j, err := f.prepare(cmd.Context(), words)
			switch {
			case err != nil:
				return err
			case cmd.Flags().Changed("dump-after"):
				return f.dump(cmd, j, pass)
			}
			return f.compile(cmd, j, emit.Form(form))
		},
	}
	f.add(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "-", "the `FILE` to write, or - for standard output")
	flags.StringVar(&form, "emit", string(emit.Binary), "the `FORM` to write: ir, thread, asm or bin")
	flags.StringVar(&pass, "dump-after", "", "write the IR after `PASS`, or after all; another name lists the passes")
	return cmd
}

func (f *compileFlags) add(cmd *cobra.Command) {
	addCompileFlags(cmd, &f.options)
	flags := cmd.Flags()
	flags.StringVar(&f.kernel, "kernel", "", kernelUsage)
	flags.StringVar(&f.target, "target", "", "the target `T`: "+strings.Join(emit.Targets(), ", ")+", or a device's name")
	flags.StringVar(&f.device, "device", "", "compile as the device `NAME` does, in place of --target")
	flags.StringVar(&f.grid, "grid", "", "the grid `X[,Y[,Z]]` of a launch whose arrays are given, to check it as a launch is")
}

// job is one compilation.
type job struct {
	target  emit.Target
	kernel  front.Kernel
	spec    compile.Spec
	options compile.Options
	values  []uint64 // of the IR's parameters, if the launch is known
}

func (f *compileFlags) prepare(ctx context.Context, words []string) (j job, err error) {
	j.target, err = f.findTarget()
	if err != nil {
		return j, err
	}
	if isSameFile(words[0], f.output) {
		return j, usagef("-o %s would overwrite the kernel's source", f.output)
	}
	k, v, err := loadKernel(f.kernel, words)
	if err != nil {
		return j, err
	}
	j.kernel, j.options = k, v.options(f.options)
	switch {
	case v.describeLaunch(k):
		j.spec, j.values, err = v.specialise(ctx, k, f.grid)
	case f.grid != "":
		err = usagef("--grid needs a value for every parameter")
	default:
		j.spec.Binding, err = v.binding(k)
	}
	j.spec.Host = j.target.Native
	return j, err
}

// findTarget takes a name that a target and a device share, such as vulkan, as the target's, unless it follows --device.
func (f *compileFlags) findTarget() (emit.Target, error) {
	if (f.target == "") == (f.device == "") {
		return emit.Target{}, usagef("give either --target or --device")
	}
	t, unknown := emit.Named(f.target)
	if unknown == nil {
		return t, nil
	}
	d, err := device.Open(cmp.Or(f.device, f.target))
	switch {
	case errors.Is(err, device.ErrUnknown) && f.target != "":
		return t, usageError{unknown}
	case err != nil:
		return t, err
	}
	defer d.Close()
	return emit.Of(d)
}

func (f *compileFlags) compile(cmd *cobra.Command, j job, form emit.Form) error {
	unit, err := compile.Build(j.kernel, j.spec, j.options)
	if err != nil {
		return err
	}
	code, err := j.target.Write(unit, form)
	if err != nil {
		return err
	}
	return f.write(cmd, code)
}

// dump writes what the pass left even if a later one fails, since that is when it is most wanted.
func (f *compileFlags) dump(cmd *cobra.Command, j job, pass string) error {
	text, passes, err := j.target.Dump(j.kernel, j.spec, j.options, pass)
	switch {
	case text != nil:
		return errors.Join(f.write(cmd, text), err)
	case err != nil:
		return err
	}
	return usagef("--dump-after %s: this kernel's passes for %s are %s", pass, j.target.Name, strings.Join(passes, ", "))
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func (f *compileFlags) write(cmd *cobra.Command, content []byte) error {
	if f.output == "-" {
		_, err := cmd.OutOrStdout().Write(content)
		return err
	}
	return os.WriteFile(f.output, content, 0o666)
}

// describeLaunch reports whether the values are those of a launch, and not only constants and types.
func (v values) describeLaunch(k front.Kernel) bool {
	return v.recorded != nil || slices.ContainsFunc(k.Params(), func(p front.Param) bool {
		_, given := v.params[p.Name]
		return given && p.Class != front.Const
	})
}

// specialise returns what the compiler would learn from the launch, and the values of the IR's parameters.
func (v values) specialise(ctx context.Context, k front.Kernel, gridFlag string) (spec compile.Spec, _ []uint64, err error) {
	host, err := device.Open("interp")
	if err != nil {
		return spec, nil, err
	}
	defer host.Close()
	args, err := v.arguments(ctx, host, k)
	if err != nil {
		return spec, nil, err
	}
	grid, hasGrid := [3]int{1, 1, 1}, gridFlag != "" || v.recorded != nil
	if hasGrid {
		grid, err = v.grid(gridFlag, k, args)
	}
	if err != nil {
		return spec, nil, err
	}
	l, err := compile.Specialise(k, grid, device.Describe(args), v.types)
	if err != nil {
		return spec, nil, err
	}
	spec = l.Spec()
	if !hasGrid { // a made-up one would fail the kernel's assertions, or prove its accesses
		spec = compile.Spec{Binding: spec.Binding, Facts: spec.Facts, SmallGrid: true}
	}
	return spec, l.Values, nil
}

// binding returns the constants and types among the values.
func (v values) binding(k front.Kernel) (front.Binding, error) {
	b := front.Binding{Types: v.types, Consts: map[string]int32{}}
	for _, p := range k.Params() {
		text, given := v.params[p.Name]
		if _, typed := v.types[p.TypeParam]; p.TypeParam != "" && !typed {
			return b, usagef("%s needs %s=TYPE, such as %[2]s=float32", k.Name(), p.TypeParam)
		}
		switch {
		case p.Class != front.Const && given:
			return b, usagef("%s is no constant, and gets its value at launch", p.Name)
		case p.Class != front.Const:
			continue
		case !given:
			return b, usagef("%s needs %s=VALUE", k.Name(), p.Name)
		}
		arg, ok := parseNumber(text)
		if !ok {
			return b, usagef("%s=%s: want a number, true or false", p.Name, text)
		}
		bits, err := compile.Convert(arg.Elem, arg.Bits, p.Elem, false)
		if err != nil {
			return b, usagef("%s=%s: %w", p.Name, text, err)
		}
		b.Consts[p.Name] = int32(bits)
	}
	return b, nil
}
