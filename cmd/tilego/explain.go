package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/tool/emit"
	"github.com/tilego/tilego/internal/tool/explain"
)

func explainCommand() *cobra.Command {
	f := compileFlags{emit: string(emit.Assembly)}
	cmd := &cobra.Command{
		Use:   "explain FILE --target T [NAME=VALUE...] -o OUT.html",
		Short: "Show how a kernel is compiled, as a web page",
		Long: "Write one HTML page with a kernel's source, its IR and its code side by side, the layout of each tile, and\n" +
			"the shared memory and pipelining chosen. The arguments are those of 'tilego compile'.",
		Example: "  tilego explain kernels/softmax.go --kernel Softmax --target sm_90 T=F16 width=4096 -o softmax.html",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, words []string) error {
			unit, err := f.build(words)
			if err != nil {
				return err
			}
			stages, err := emit.Explain(unit, f.target)
			if err != nil {
				return err
			}
			var page bytes.Buffer
			if err := explain.Write(&page, unit.Name(), f.target, stages, readSource); err != nil {
				return err
			}
			return f.write(cmd, page.Bytes())
		},
	}
	f.add(cmd)
	return cmd
}

// readSource reads only what can be a kernel's source, since Triton IR may name any file as its origin.
func readSource(file string) ([]byte, error) {
	if !slices.Contains([]string{".go", ".py", ".ttir"}, filepath.Ext(file)) {
		return nil, fmt.Errorf("%s is not shown", file)
	}
	return os.ReadFile(file)
}
