//go:build unix

package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const endless = `package k

import "github.com/tilego/tilego/tl"

func Wait(flag tl.Ptr[int32]) {
	for flag.Load() == 0 {
		flag.Add(1).Store(flag.Add(1).Load() + 1)
	}
}
`

func TestInterrupt(t *testing.T) {
	for _, words := range []string{"run --grid 1 --save flag=x.npy", "run --grid 8", "tune --grid 1 --warps 4,8 -o x.txt"} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			if err := os.WriteFile(filepath.Join(folder, "k.go"), []byte(endless), 0o666); err != nil {
				t.Fatal(err)
			}
			// On a busy machine the signal may come before the command catches signals.
			status, out := -1, ""
			for delay := 500 * time.Millisecond; status < 0 && delay < 10*time.Second; delay *= 4 {
				status, out = interrupt(t, folder, delay, strings.Fields(words+" --device cpu k.go flag=int32[2]"))
			}
			if files, _ := os.ReadDir(folder); status != failure || out != "tilego: interrupted\n" || len(files) != 1 {
				t.Errorf("got status %d, output %q and the files %v", status, out, files)
			}
		})
	}
}

// interrupt runs tilego, presses Ctrl-C after a delay, and returns the exit status, which is -1 if a signal ended it.
func interrupt(t *testing.T, folder string, delay time.Duration, args []string) (status int, out string) {
	ctx, cancel := context.WithTimeout(t.Context(), delay)
	defer cancel()
	command := exec.CommandContext(ctx, "tilego", args...)
	command.Dir, command.WaitDelay = folder, 20*time.Second
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	text, _ := command.CombinedOutput()
	return command.ProcessState.ExitCode(), string(text)
}
