package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/tool/gen"
)

func genCommand() *cobra.Command {
	var tuning string
	var onlyCheck bool
	cmd := &cobra.Command{
		Use:   "gen [DIR]",
		Short: "Write " + gen.FileName + ", which embeds a package's kernels and has a typed launcher for each",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := filepath.Join(append(args, ".")...)
			outputs, err := gen.Generate(dir, tuning)
			if err != nil {
				return err
			}
			for _, path := range slices.Sorted(maps.Keys(outputs)) {
				if err := updateGenerated(path, outputs[path], onlyCheck); err != nil {
					return err
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&tuning, "tuning", "", "embed this tuning `FILE`, named from the package's folder")
	cmd.Flags().BoolVar(&onlyCheck, "check", false, "write nothing, and fail if the output is stale")
	return cmd
}

// updateGenerated leaves alone a file that differs only in its line ends, and one that someone else wrote.
func updateGenerated(path string, text []byte, onlyCheck bool) error {
	old, err := os.ReadFile(path)
	old = bytes.TrimPrefix(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), []byte("\ufeff"))
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case bytes.Equal(old, text):
		return nil
	case len(old) > 0 && !bytes.Contains(old, []byte(gen.Header)):
		return fmt.Errorf("%s was not written by tilego gen; rename it", path)
	case onlyCheck:
		return fmt.Errorf("%s is stale; run go generate", path)
	}
	return os.WriteFile(path, text, 0o666)
}
