package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/tool/explain"
)

func explainCommand() *cobra.Command {
	var f compileFlags
	cmd := &cobra.Command{
		Use:   "explain {FILE --target T | MODEL.onnx} [NAME=VALUE...] [-o OUT.html]",
		Short: "Say how a kernel or a model is compiled, and why not to faster code",
		Long: "Print how each line of a kernel is done, why faster ways were refused, and where registers will spill. The page of -o\n" +
			"also has the source, the IR and the code side by side, the layout of each tile, and the shared memory.\n" + compileValues + "\n\n" +
			"For a model, run it and list its kernels, with what each has fused, its time, and why it fused no more. The page draws the graph.",
		Example: "  tilego explain kernels/softmax.go --kernel Softmax --target sm_90 T=F16 width=4096 -o softmax.html",
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.explain,
	}
	f.add(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write a web page to `FILE`, or with - to standard output in place of the text")
	orModel(cmd, f.explainModel)
	return cmd
}

func (f *compileFlags) explain(cmd *cobra.Command, words []string) error {
	j, err := f.prepare(cmd.Context(), words)
	if err != nil {
		return err
	}
	unit, err := compile.Build(j.kernel, j.spec, j.options)
	if err != nil {
		return err
	}
	stages, err := j.target.Explain(unit, j.values...)
	if err != nil {
		return err
	}
	report := explain.New(unit.Name(), j.target.Name, stages)
	return f.show(cmd, report.Text(), func(w io.Writer) error { return report.WritePage(w, readSource) })
}

// show prints the text and writes the page, as -o says.
func (f *compileFlags) show(cmd *cobra.Command, text string, writePage func(io.Writer) error) (err error) {
	if f.output != "-" {
		_, err = io.WriteString(cmd.OutOrStdout(), text)
	}
	if err != nil || f.output == "" {
		return err
	}
	var page bytes.Buffer
	if err := writePage(&page); err != nil {
		return err
	}
	return f.write(cmd, page.Bytes())
}

// readSource reads only what can be a kernel's source, since Triton IR may name any file as its origin.
func readSource(file string) ([]byte, error) {
	if !slices.Contains([]string{".go", ".py", ".ttir"}, filepath.Ext(file)) {
		return nil, fmt.Errorf("%s is not shown", file)
	}
	return os.ReadFile(file)
}
