package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/tool/gen"
)

func checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check PATH...",
		Short: "Type- and shape-check the kernels in files and folders",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			bad := 0
			for _, path := range paths {
				mistakes := check(filepath.Clean(strings.TrimSuffix(path, "...")))
				for _, err := range mistakes {
					fmt.Fprintln(cmd.OutOrStdout(), describe(err, ""))
				}
				bad += min(len(mistakes), 1)
			}
			if bad > 0 {
				return fmt.Errorf("mistakes in %d of %d paths", bad, len(paths))
			}
			return nil
		},
	}
}

func check(path string) (mistakes []error) {
	kernels, err := source.LoadPath(path)
	if err != nil {
		mistakes = append(mistakes, err)
	}
	if err := compile.Guard(path, "the checker", func() error { return gosrc.Check(kernels) }); err != nil {
		mistakes = append(mistakes, err)
	}
	if len(mistakes) > 0 {
		return mistakes
	}
	if err := gen.CheckCopies(path); err != nil {
		return []error{err}
	}
	return nil
}
