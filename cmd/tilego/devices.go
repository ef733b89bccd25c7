package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/device"
)

func devicesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "devices",
		Short: "List the devices, best first, and say why each missing kind is missing",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, info := range device.List() {
				switch {
				case info.Missing != nil:
					fmt.Fprintf(table, "%s\tmissing: %v\n", info.Name, info.Missing)
				case info.Target == "":
					fmt.Fprintf(table, "%s\t%s\n", info.Name, info.Model)
				default:
					fmt.Fprintf(table, "%s\t%s (target %s)\n", info.Name, info.Model, info.Target)
				}
			}
			return table.Flush()
		},
	}
}
