package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/tune"
	"github.com/tilego/tilego/internal/format/atomicfile"
	"github.com/tilego/tilego/internal/front"
)

type tuneFlags struct {
	launchFlags
	warps, stages, output string
}

func tuneCommand() *cobra.Command {
	var f tuneFlags
	cmd := &cobra.Command{
		Use:   "tune FILE --grid X[,Y[,Z]] NAME=VALUE... [-o TUNING]",
		Short: "Find a kernel's fastest tile sizes, warps and stages",
		Long:  "Time a kernel with every combination of the values that are lists of integers, such as bm=64,128.\nOther values are as for 'tilego run'.",
		Example: "  tilego tune kernels/matmul.go --grid '1024/bm*1024/bn' 'c=float32[1024,1024]' a=a.npy b=b.npy \\\n" +
			"    bm=64,128 bn=64,128 bk=32,64 fast=false --warps 4,8 -o tuning.txt",
		Args: cobra.MinimumNArgs(1),
		RunE: f.run,
	}
	f.add(cmd)
	cmd.Flags().StringVar(&f.warps, tune.Warps, "", "the numbers of warps to try, as a `LIST`")
	cmd.Flags().StringVar(&f.stages, tune.Stages, "", "the numbers of stages to try, as a `LIST`")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "add the choice to this tuning `FILE`")
	return cmd
}

func (f *tuneFlags) run(cmd *cobra.Command, words []string) error {
	k, v, err := loadKernel(f.kernel, words)
	if err != nil {
		return err
	}
	if err := checkTuning(f.output); err != nil {
		return err
	}
	d, err := device.Open(f.device)
	if err != nil {
		return err
	}
	defer d.Close()
	search := tune.Search{Stream: d.Stream(), Kernel: device.NewKernel(k), Options: device.Options{Types: v.types}, Progress: showProgress}
	search.Candidates, err = f.candidates(cmd.Context(), d, k, v)
	if err != nil {
		return err
	}
	trials, best, err := search.Run(cmd.Context())
	if err != nil {
		return err
	}
	slices.SortStableFunc(trials, func(a, b tune.Trial) int { return cmp.Compare(b.Time, a.Time) })
	for _, t := range trials {
		if t.Refused != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "skipped %v: %v\n", t.Config, t.Refused)
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "%10.4f ms  %v\n", 1e3*t.Time.Seconds(), t.Config)
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "best: %v\n", best.Config)
	if f.output != "" {
		err = addTuning(cmd.Context(), f.output, search, best.Config)
	}
	return cmp.Or(err, d.Close())
}

// checkTuning finds a file that cannot be added to before the search does its work.
func checkTuning(path string) error {
	// Reading a terminal or a pipe would wait for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usagef("-o %s: want a regular file, since tune reads it and adds to it", path)
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := cmp.Or(err, new(tune.File).Parse(text)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// addTuning reads the file anew, since others may have added to it during the search.
func addTuning(ctx context.Context, path string, search tune.Search, winner tune.Config) error {
	return atomicfile.Update(ctx, path, func(w io.Writer, old *io.SectionReader) error {
		var file tune.File
		text, err := io.ReadAll(old)
		if err := cmp.Or(err, file.Parse(text)); err != nil {
			return err
		}
		file.Remember(search, winner)
		_, err = w.Write(file.Text())
		return err
	})
}

func (f *tuneFlags) candidates(ctx context.Context, d *device.Device, k front.Kernel, v values) ([]tune.Candidate, error) {
	var lists []string
	for _, p := range k.Params() {
		if value := v.params[p.Name]; (p.Class == front.Const || p.Class == front.Scalar) && strings.Contains(value, ",") {
			lists, v.params[p.Name] = append(lists, p.Name+"="+value), "0"
		}
	}
	for _, flag := range [][2]string{{tune.Warps, f.warps}, {tune.Stages, f.stages}} {
		if flag[1] != "" {
			lists = append(lists, flag[0]+"="+flag[1])
		}
	}
	if len(lists) == 0 {
		return nil, usagef("nothing to tune: give a list, such as block=256,1024 or --warps 4,8")
	}
	configs, err := tune.ParseConfigs(strings.Join(lists, " "))
	if err != nil {
		return nil, usageError{err}
	}
	args, err := v.arguments(ctx, d, k)
	if err != nil {
		return nil, err
	}
	candidates := make([]tune.Candidate, len(configs))
	for i, config := range configs {
		c := tune.Candidate{Config: config, Args: slices.Clone(args)}
		for place, p := range k.Params() {
			if value, tuned := config[p.Name]; tuned {
				c.Args[place] = integer(value)
			}
		}
		c.Grid, err = v.grid(f.grid, k, c.Args)
		if err != nil {
			return nil, err
		}
		candidates[i] = c
	}
	return candidates, nil
}

// showProgress draws a bar if standard error is a terminal, and wipes it at the end.
func showProgress(done, total int) {
	if info, err := os.Stderr.Stat(); err != nil || info.Mode()&fs.ModeCharDevice == 0 {
		return
	}
	const width = 40
	bar := fmt.Sprintf("[%-*s] %d/%d", width, strings.Repeat("#", width*done/total), done, total)
	if done == total {
		bar = strings.Repeat(" ", len(bar)) + "\r"
	}
	fmt.Fprint(os.Stderr, "\r"+bar)
}
