package child_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/tilego/tilego/internal/child"
)

// A copy of the test starts a child that holds a pipe, which closes when both have ended.
func TestNoChildOutlivesASIGTERM(t *testing.T) {
	if os.Getenv("TILEGO_PARENT") != "" {
		t.Fatal(child.Run("sh", []string{"-c", "echo started; exec sleep 60"}, func(c *exec.Cmd) { c.Stdout = os.Stdout }))
	}
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNoChildOutlivesASIGTERM$")
	parent.Env, parent.Stdout = append(os.Environ(), "TILEGO_PARENT=1"), write
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = write.Close(), read.SetReadDeadline(time.Now().Add(30*time.Second))
	if line, err := bufio.NewReader(read).ReadString('\n'); line != "started\n" {
		t.Fatalf("got %q, %v", line, err)
	}
	_, _ = parent.Process.Signal(syscall.SIGTERM), parent.Wait()
	if _, err := io.ReadAll(read); err != nil {
		t.Errorf("the child lives on: %v", err)
	}
}
