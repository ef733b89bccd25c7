package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/arrayfile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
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
		Use:   "run FILE --grid X[,Y[,Z]] NAME=VALUE...",
		Short: "Launch a kernel once",
		Long: "Launch a kernel once. A value is a number, true, false, FILE.npy, FILE.safetensors:KEY, or TYPE[SHAPE] for zeros.\n" +
			"Without --save, the arrays that changed are shown.",
		Example: "  tilego run kernels/softmax.go --kernel Softmax --grid 4 in=x.npy 'out=float32[4,781]' width=781 --save out=y.npy",
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.run,
	}
	f.add(cmd)
	addCompileFlags(cmd, &f.compile)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.saves, "save", nil, "write an array afterwards, as `NAME=FILE`; may be repeated")
	flags.StringVar(&f.trace, "trace", "", "print each source line's values in program `X[,Y[,Z]]`, on device interp")
	flags.Lookup("trace").NoOptDefVal = "0"
	flags.BoolVar(&f.allowRaces, "allow-races", false, "let programs meet at an element without atomics, on device interp")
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
	d.SetOutput(cmd.OutOrStdout())
	args, err := v.arguments(d, k)
	if err != nil {
		return err
	}
	grid, err := v.grid(f.grid, k, args)
	if err != nil {
		return err
	}
	finish, err := f.planOutput(cmd.OutOrStdout(), k, args)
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
	if f.device = cmp.Or(f.device, "interp"); f.device != "interp" {
		return nil, usagef("--trace needs device interp")
	}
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
func (f *runFlags) planOutput(out io.Writer, k front.Kernel, args []device.Arg) (func() error, error) {
	type step struct {
		view device.View
		take func(arrayfile.Array) error
	}
	var steps []step
	for _, save := range f.saves {
		name, file, _ := strings.Cut(save, "=")
		i := slices.Index(paramNames(k), name)
		place, ok := arrayfile.ParsePlace(file)
		if i < 0 || args[i].Buffer == nil || !ok {
			return nil, usagef("--save %s: want an array's name, and FILE.npy or FILE.safetensors[:KEY]", save)
		}
		if err := place.Takes(args[i].Elem); err != nil {
			return nil, usagef("--save %s: %w", save, err)
		}
		place.Key = cmp.Or(place.Key, name)
		steps = append(steps, step{args[i].View, place.Write})
	}
	for i, arg := range args {
		if arg.Buffer == nil || len(f.saves) > 0 {
			continue
		}
		before, err := arrayfile.Download(arg.View)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step{arg.View, func(after arrayfile.Array) (err error) {
			if !bytes.Equal(before.Data, after.Data) {
				_, err = fmt.Fprintf(out, "%s = %s\n", k.Params()[i].Name, summary(after))
			}
			return err
		}})
	}
	return func() error {
		for _, s := range steps {
			array, err := arrayfile.Download(s.view)
			if err == nil {
				err = s.take(array)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// summary shows an array's first elements.
func summary(a arrayfile.Array) string {
	const most = 16
	words := []string{compile.ElemName(a.Elem) + fmt.Sprint(a.Shape)}
	for element := range slices.Chunk(a.Data, a.Elem.Kind.Bytes()) {
		if len(words) > most {
			words = append(words, "…")
			break
		}
		var word [8]byte
		copy(word[:], element)
		words = append(words, fmt.Sprint(number(a.Elem, binary.LittleEndian.Uint64(word[:]))))
	}
	return strings.Join(words, " ")
}

func number(elem front.Elem, bits uint64) any {
	switch {
	case elem.Kind == ir.I1:
		return bits != 0
	case elem.Kind == ir.F64:
		return compile.Number(elem, bits)
	case elem.Kind.IsFloat():
		return float32(compile.Number(elem, bits))
	case elem.Unsigned:
		return bits
	}
	return elem.Kind.Signed(bits)
}
