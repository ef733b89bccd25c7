//go:build unix

package main

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"testing"
	"time"
)

// TestSecondInterrupt runs main in a child, which is stuck reading its config.json from a pipe.
func TestSecondInterrupt(t *testing.T) {
	if folder := os.Getenv("LLM_TEST_FOLDER"); folder != "" {
		os.Args = []string{"llm", "-model", folder, "Hello"}
		flag.CommandLine = flag.NewFlagSet("llm", flag.ExitOnError)
		main()
		return
	}
	if signal.Ignored(os.Interrupt) {
		t.Skip("the child would ignore interrupts, as this process does")
	}
	path := filepath.Join(t.TempDir(), "config.json")
	check(t, exec.CommandContext(t.Context(), "mkfifo", path).Run())
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestSecondInterrupt$")
	child.Env = append(os.Environ(), "LLM_TEST_FOLDER="+filepath.Dir(path))
	check(t, child.Start())
	go func() {
		pipe, err := os.OpenFile(path, os.O_WRONLY, 0) // waits for the child to open it
		if err != nil {
			return
		}
		defer pipe.Close()
		for child.Process.Signal(os.Interrupt) == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	if err := child.Wait(); err == nil || err.Error() != "signal: interrupt" {
		t.Errorf("got %v, want the child to end by the interrupt", err)
	}
}
