package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/format/safetensors"
	"github.com/tilego/tilego/internal/opt/report"
	"github.com/tilego/tilego/internal/tool/replay"
	"github.com/tilego/tilego/tensorfile"
)

type replayFlags struct {
	device, out string
	source      bool
	jobs        int
	options     device.Options
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:     "replay LAUNCH.zip...",
		Short:   "Run launch files, and judge the results against the recorded ones",
		Example: "  tilego replay --device cpu launches/*.zip",
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.run,
	}
	addCompileFlags(cmd, &f.options.Options)
	flags := cmd.Flags()
	flags.StringVar(&f.device, "device", "", deviceUsage)
	flags.BoolVar(&f.source, "source", false, "use the IR from before Triton's passes")
	flags.StringVar(&f.out, "out", "", "write each launch's buffers, as they are afterwards, to `DIR`/NAME.safetensors")
	flags.IntVarP(&f.jobs, "jobs", "j", 0, "how many files to run at once (default: one for each core)")
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, paths []string) error {
	if f.jobs < 0 {
		return usagef("--jobs is %d, want 1 or more", f.jobs)
	}
	d, err := device.Open(f.device)
	if err != nil {
		return err
	}
	defer d.Close()
	d.SetOutput(cmd.OutOrStdout())
	if err := f.prepareOut(paths); err != nil {
		return err
	}

	failed := 0
	for i, verdict := range f.start(cmd.Context(), d, paths) {
		switch err := <-verdict; {
		case cmd.Context().Err() != nil:
			return cmd.Context().Err()
		case err != nil:
			failed++
			fmt.Fprintf(cmd.OutOrStdout(), "FAIL %s: %s\n", paths[i], strings.ReplaceAll(strings.TrimPrefix(err.Error(), paths[i]+": "), "\n", "\n\t"))
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "ok   %s\n", paths[i])
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d launches failed on %s", failed, len(paths), d.Info().Name)
	}
	return d.Close()
}

// start replays the files in the background, and returns where each one's verdict will arrive.
func (f *replayFlags) start(ctx context.Context, d *device.Device, paths []string) []chan error {
	verdicts := make([]chan error, len(paths))
	for i := range verdicts {
		verdicts[i] = make(chan error, 1)
	}
	running := make(chan struct{}, cmp.Or(f.jobs, runtime.GOMAXPROCS(0)))
	go func() {
		for i, path := range paths {
			running <- struct{}{}
			go func() {
				verdicts[i] <- f.replay(ctx, d, path)
				<-running
			}()
		}
	}()
	return verdicts
}

func (f *replayFlags) replay(ctx context.Context, d *device.Device, path string) error {
	file, err := launch.Open(path)
	if err != nil {
		return err
	}
	if d.Info().Native && !f.options.Checked && !f.options.Unchecked {
		if err := f.rehearse(ctx, file); err != nil {
			return err
		}
	}
	buffers, err := replay.Run(ctx, file, d, f.source, f.options)
	if err != nil {
		return err
	}
	if f.out != "" {
		err = writeBuffers(ctx, f.outPath(path), buffers)
	}
	return errors.Join(file.Judge(buffers), err)
}

func writeBuffers(ctx context.Context, path string, buffers []safetensors.Tensor) error {
	arrays := make([]tensorfile.Array, len(buffers))
	for i, b := range buffers {
		arrays[i] = arrayOf(b.Name, b.Elem, b.Data, convertInts[int](b.Shape))
	}
	return tensorfile.Create(ctx, path, nil, arrays...)
}

// rehearse finds a launch that would reach into this process's memory, as one can by an address made from an integer. Its
// other failures are left to the real run. Triton's kernels may divide by zero in lanes that they mask.
func (f *replayFlags) rehearse(ctx context.Context, file *launch.File) error {
	d, err := device.Open("cpu")
	if err != nil {
		return err
	}
	d.SetOutput(io.Discard)
	var options device.Options
	options.Checked, options.ZeroDivisors = true, true
	_, err = replay.Run(ctx, file, d, f.source, options)
	if _, faulted := errors.AsType[*report.Failure](err); !faulted {
		err = nil
	}
	return errors.Join(err, d.Close())
}

// prepareOut makes the folder for --out, unless one launch's buffers would replace another's there.
func (f *replayFlags) prepareOut(paths []string) error {
	if f.out == "" {
		return nil
	}
	writers := map[string]string{}
	for _, path := range paths {
		out := f.outPath(path)
		if other, taken := writers[out]; taken {
			return usagef("--out: both %s and %s would be written to %s", other, path, out)
		}
		writers[out] = path
	}
	return os.MkdirAll(f.out, 0o777)
}

func (f *replayFlags) outPath(path string) string {
	return filepath.Join(f.out, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))+".safetensors")
}
