// Command tilego checks, compiles, runs, tunes and times tile kernels. docs/command-line.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/tool/bench"
)

// Exit statuses.
const (
	failure    = 1
	wrongUsage = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		stop() // so that a second interrupt ends the process at once
		time.Sleep(gracePeriod)
		fmt.Fprintln(os.Stderr, "tilego: interrupted")
		os.Exit(failure)
	})
	os.Exit(execute(ctx))
}

// gracePeriod is how long an interrupted command has to close its device and remove partial files. Only the end of the
// process stops a compilation, or a kernel on a GPU.
const gracePeriod = 2 * time.Second

func execute(ctx context.Context) int {
	started := false
	root := &cobra.Command{
		Use:           "tilego",
		Short:         "Check, compile, run, tune and time tile kernels and ONNX models",
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          func(*cobra.Command, []string) error { return usagef("no command given") },
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateRequiredFlags()
			started = err == nil
			return err
		},
	}
	root.AddCommand(devicesCommand(), checkCommand(), genCommand(), runCommand(), compileCommand(), exportCommand())
	root.AddCommand(explainCommand(), spirvCommand(), replayCommand(), tuneCommand(), benchCommand())
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, describe(err, "tilego: "))
	if _, usage := errors.AsType[usageError](err); usage || !started || errors.Is(err, device.ErrUnknown) || errors.Is(err, bench.ErrUsage) {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return wrongUsage
	}
	return failure
}

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// describe shows mistakes in Go kernels with their source lines, and puts prefix before other errors.
func describe(err error, prefix string) string {
	if mistakes, ok := errors.AsType[*gosrc.Errors](err); ok {
		return mistakes.Detailed()
	}
	return prefix + err.Error()
}

const deviceUsage = "the device, as `NAME` in 'tilego devices' (default: the best GPU, else cpu)"
