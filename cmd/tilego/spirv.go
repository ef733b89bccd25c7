package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/format/spirv"
)

func spirvCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "spirv FILE.spv [-o OUT]",
		Short: "Validate a SPIR-V module, and print it or encode it again",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			data, err := os.ReadFile(args[0])
			if err != nil {
				return err
			}
			module, err := spirv.Decode(data)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			text, err := module.Text()
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", args[0], err)
			case output == "":
				_, err = io.WriteString(cmd.OutOrStdout(), text)
				return err
			case output == "-":
				_, err = cmd.OutOrStdout().Write(module.Encode())
				return err
			}
			return os.WriteFile(output, module.Encode(), 0o666)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "encode the module to `FILE`, or - for standard output, in its own byte order")
	return cmd
}
