package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/tool/bench"
)

func benchCommand() *cobra.Command {
	var options bench.Options
	var asJSON bool
	var against string
	cmd := &cobra.Command{
		Use:   "bench [PREFIX...]",
		Short: "Time the ready-made kernels on the benchmark suite",
		Example: "  tilego bench -v --try 'bm=128 bn=128,256 bk=64 warps=8 stages=3,4' matmul-f16\n" +
			"  tilego bench -v --try 'bm=128 bn=128 warps=8 stages=2 plain=0,1' attention # FlashAttention, then Attention",
		RunE: func(cmd *cobra.Command, prefixes []string) error {
			options.Prefixes, options.Table, options.Log = prefixes, cmd.OutOrStdout(), cmd.ErrOrStderr()
			if asJSON {
				options.Table = options.Log
			}
			if against != "" {
				text, err := os.ReadFile(against)
				if err != nil {
					return err
				}
				options.Peers, err = bench.ParsePeers(text)
				if err != nil {
					return fmt.Errorf("%s: %w", against, err)
				}
			}
			report, err := bench.Run(cmd.Context(), options)
			if asJSON && report.Device != "" {
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", " ")
				err = cmp.Or(err, encoder.Encode(report))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Device, "device", "", deviceUsage)
	flags.BoolVar(&asJSON, "json", false, "print JSON, and the table on standard error")
	flags.StringVar(&against, "against", "", "show speeds relative to those in the `FILE` that peers/gpu.py or peers/cpu.py wrote")
	flags.BoolVarP(&options.Verbose, "verbose", "v", false, "print every candidate")
	flags.StringArrayVar(&options.Candidates, "try", nil, "try all combinations of `'NAME=A,B ...'` instead of the suite's candidates; may be repeated")
	return cmd
}
