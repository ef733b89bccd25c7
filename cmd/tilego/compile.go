package main

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/tool/emit"
)

type compileFlags struct {
	kernel, target, emit, output string
	options                      compile.Options
}

func compileCommand() *cobra.Command {
	var f compileFlags
	cmd := &cobra.Command{
		Use:   "compile FILE --target T [NAME=VALUE...] -o OUT",
		Short: "Compile a kernel for a target, with no device",
		Long: "Compile a kernel from a .go file, a .ttir file or a launch file. Values set constants and type parameters.\n" +
			"Unless a launch file says otherwise, tensors count as aligned, row-major and apart, with rows of a multiple of 16 elements.",
		Example: "  tilego compile kernels/softmax.go --kernel Softmax --target sm_90 T=F16 width=4096 -o softmax.ptx",
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.run,
	}
	f.add(cmd)
	cmd.Flags().StringVar(&f.emit, "emit", string(emit.Binary), "the `FORM` to write: ir, thread, asm or bin")
	return cmd
}

func (f *compileFlags) add(cmd *cobra.Command) {
	addCompileFlags(cmd, &f.options)
	flags := cmd.Flags()
	flags.StringVar(&f.kernel, "kernel", "", kernelUsage)
	flags.StringVar(&f.target, "target", "", "the target `T`: "+strings.Join(emit.Targets(), ", "))
	flags.StringVarP(&f.output, "output", "o", "-", "the `FILE` to write, or - for standard output")
	_ = cmd.MarkFlagRequired("target")
}

func (f *compileFlags) run(cmd *cobra.Command, words []string) error {
	unit, err := f.build(words)
	if err != nil {
		return err
	}
	code, err := emit.Write(unit, f.target, emit.Form(f.emit))
	if err != nil {
		return err
	}
	return f.write(cmd, code)
}

func (f *compileFlags) build(words []string) (*compile.Unit, error) {
	if err := emit.Check(f.target, emit.Form(f.emit)); err != nil {
		return nil, usageError{err}
	}
	if isSameFile(words[0], f.output) {
		return nil, usagef("-o %s would overwrite the kernel's source", f.output)
	}
	k, v, err := loadKernel(f.kernel, words)
	if err != nil {
		return nil, err
	}
	spec, err := v.spec(k)
	if err != nil {
		return nil, err
	}
	return compile.Build(k, spec, v.options(f.options))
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

// spec returns all that is known of the launches of k.
func (v values) spec(k front.Kernel) (compile.Spec, error) {
	if v.recorded == nil {
		binding, err := v.binding(k)
		return compile.Spec{Binding: binding}, err
	}
	host, err := device.Open("interp")
	if err != nil {
		return compile.Spec{}, err
	}
	defer host.Close()
	args, err := v.arguments(context.Background(), host, k)
	if err != nil {
		return compile.Spec{}, err
	}
	grid, _ := v.grid("", k, args)
	l, err := compile.Specialise(k, grid, device.Describe(args), nil)
	return l.Spec(), err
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
