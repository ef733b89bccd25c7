package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/tool/bench"
)

type benchFlags struct {
	launchFlags
	compile compile.Options
	suite   bench.Options
	asJSON  bool
	against string
}

func benchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench [PREFIX... | FILE --grid X[,Y[,Z]] NAME=VALUE... | MODEL.onnx NAME=VALUE...]",
		Short: "Time the ready-made kernels on the benchmark suite, a kernel of your own, or a model",
		Long: "Time the workloads of the benchmark suite whose names start with the arguments, a kernel from a file, or a model.\n" +
			"Values are as for 'tilego run', but a kernel's TYPE[SHAPE] holds random data if its elements are floats or bytes.",
		Example: "  tilego bench kernels/softmax.go --kernel Softmax --grid 1024 'in=float32[1024,781]' 'out=float32[1024,781]' width=781\n" +
			"  tilego bench resnet50.onnx --precision bf16 'x=float32[128,3,224,224]'\n" +
			"  tilego bench -v --try 'bm=128 bn=128,256 bk=64 warps=8 stages=3,4' matmul-f16\n" +
			"  tilego bench -v --try 'bm=128 bn=128 warps=8 stages=2 plain=0,1' attention # FlashAttention, then Attention",
		RunE: f.run,
	}
	f.add(cmd)
	addCompileFlags(cmd, &f.compile)
	flags := cmd.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print JSON, and the table on standard error")
	flags.StringVar(&f.against, "against", "", "show speeds relative to those in the `FILE` that peers/gpu.py or peers/cpu.py wrote")
	flags.BoolVarP(&f.suite.Verbose, "verbose", "v", false, "print every candidate")
	flags.StringArrayVar(&f.suite.Candidates, "try", nil, "try all combinations of `'NAME=A,B ...'` instead of the suite's candidates; may be repeated")
	flags.DurationVar(&f.suite.Time, "time", 0, "time each of a workload's best candidates for this long (default 500ms on a CPU, 50ms on a GPU)")
	orModel(cmd, func(j *modelJob) error { return f.report(cmd, f.table(cmd), j.bench) })
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command, words []string) error {
	run, others, subject := f.runSuite, []string{"kernel", "grid", "warps", "stages", "checked", "unchecked", "verify"}, "a FILE"
	if len(words) > 0 && (filepath.Ext(words[0]) != "" || strings.ContainsAny(words[0], `/\`)) { // as no workload's name does
		run, others, subject = f.runFile, []string{"against", "verbose", "try", "time"}, "the suite"
	}
	for _, name := range others {
		if cmd.Flags().Changed(name) {
			return usagef("--%s is only for %s", name, subject)
		}
	}
	return run(cmd, words, f.table(cmd))
}

func (f *benchFlags) table(cmd *cobra.Command) io.Writer {
	if f.asJSON {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}

func (f *benchFlags) runSuite(cmd *cobra.Command, prefixes []string, table io.Writer) error {
	f.suite.Prefixes = prefixes
	return f.report(cmd, table, func(options bench.Options) (bench.Report, error) { return bench.Run(cmd.Context(), options) })
}

// report prints what run measures, in the suite's form.
func (f *benchFlags) report(cmd *cobra.Command, table io.Writer, run func(bench.Options) (bench.Report, error)) error {
	options := f.suite
	options.Device, options.Table, options.Log = f.device, table, cmd.ErrOrStderr()
	if f.against != "" {
		text, err := os.ReadFile(f.against)
		if err != nil {
			return err
		}
		options.Peers, err = bench.ParsePeers(text)
		if err != nil {
			return fmt.Errorf("%s: %w", f.against, err)
		}
	}
	report, err := run(options)
	if report.Device != "" {
		err = cmp.Or(err, f.printJSON(cmd, report))
	}
	return err
}

func (f *benchFlags) runFile(cmd *cobra.Command, words []string, table io.Writer) error {
	k, v, err := loadKernel(f.kernel, words)
	if err != nil {
		return err
	}
	d, err := device.Open(f.device)
	if err != nil {
		return err
	}
	defer d.Close()
	d.SetOutput(io.Discard)
	args, err := v.arguments(cmd.Context(), d, k)
	if err != nil {
		return err
	}
	grid, err := v.grid(f.grid, k, args)
	if err != nil {
		return err
	}
	call, err := device.NewKernel(k).Bind(d, grid, args, device.Options{Options: v.options(f.compile), Types: v.types})
	if err != nil {
		return err
	}
	var random []device.View
	for i, p := range k.Params() {
		if zerosSyntax.MatchString(v.params[p.Name]) {
			random = append(random, args[i].View)
		}
	}
	elapsed, err := bench.Time(cmd.Context(), d, call, random)
	if err != nil {
		return err
	}
	ms := 1e3 * elapsed.Seconds()
	fmt.Fprintf(table, "%s on %s: %.4f ms\n", k.Name(), d.Info().Model, ms)
	return cmp.Or(f.printJSON(cmd, map[string]any{"device": d.Info().Model, "kernel": k.Name(), "ms": ms}), d.Close())
}

func (f *benchFlags) printJSON(cmd *cobra.Command, report any) error {
	if !f.asJSON {
		return nil
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", " ")
	return encoder.Encode(report)
}
