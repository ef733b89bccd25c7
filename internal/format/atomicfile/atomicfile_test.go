package atomicfile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appending(text string) Edit {
	return func(w io.Writer, old *io.SectionReader) error {
		_, err := io.Copy(w, io.MultiReader(old, strings.NewReader(text)))
		return err
	}
}

// holds checks a file, and that it is alone in its folder.
func holds(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	check(t, err)
	entries, err := os.ReadDir(filepath.Dir(path))
	check(t, err)
	if string(got) != want || len(entries) != 1 {
		t.Errorf("got %q among %v, want %q alone", got, entries, want)
	}
}

const (
	roleVariable = "ATOMICFILE_TEST_ROLE"
	appends      = 20
)

// TestMain lets the tests start this program as another writer.
func TestMain(m *testing.M) {
	role, path, _ := strings.Cut(os.Getenv(roleVariable), " ")
	var err error
	switch role {
	case "append":
		for i := 0; i < appends && err == nil; i++ {
			err = Update(context.Background(), path, appending("x"))
		}
	case "stall":
		err = Update(context.Background(), path, func(io.Writer, *io.SectionReader) error {
			fmt.Println("locked")
			time.Sleep(time.Minute)
			return errors.New("nobody killed the writer")
		})
	default:
		m.Run()
	}
	if err != nil {
		panic(err)
	}
}

func writer(t *testing.T, role, path string) *exec.Cmd {
	program, err := os.Executable()
	check(t, err)
	command := exec.CommandContext(t.Context(), program)
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"="+role+" "+path), os.Stderr
	return command
}

func TestProcessesTakeTurns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	writers := make([]*exec.Cmd, 4)
	for i := range writers {
		writers[i] = writer(t, "append", path)
		check(t, writers[i].Start())
	}
	for _, w := range writers {
		check(t, w.Wait())
	}
	holds(t, path, strings.Repeat("x", len(writers)*appends))
}

func TestKilledWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	check(t, Update(t.Context(), path, appending("a")))
	stalled := writer(t, "stall", path)
	out, err := stalled.StdoutPipe()
	check(t, err)
	check(t, stalled.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	check(t, err)

	impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := Update(impatient, path, appending("never")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v while another process had the lock", err)
	}
	check(t, stalled.Process.Kill())
	_ = stalled.Wait()
	check(t, Update(t.Context(), path, appending("b")))
	if got, _ := os.ReadFile(path); string(got) != "ab" {
		t.Errorf("got %q", got)
	}
}

func TestFailureLeavesTheFile(t *testing.T) {
	path, failure := filepath.Join(t.TempDir(), "file"), errors.New("no more")
	check(t, Update(t.Context(), path, appending("a")))
	err := Update(t.Context(), path, func(w io.Writer, _ *io.SectionReader) error {
		_, err := w.Write(make([]byte, 2<<20))
		return errors.Join(err, failure)
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	holds(t, path, "a")
}

func TestLinksAndPermissionsStay(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such permissions, and makes links only for administrators")
	}
	path, link := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "link")
	relative, err := filepath.Rel(filepath.Dir(link), path)
	check(t, err)
	check(t, os.Symlink(relative, link))
	check(t, Update(t.Context(), link, appending("a")))
	check(t, os.Chmod(path, 0o662))
	check(t, Update(t.Context(), link, appending("b")))
	holds(t, path, "ab")
	info, err := os.Stat(path)
	check(t, err)
	if info.Mode() != 0o662 {
		t.Errorf("the mode is %v", info.Mode())
	}
}
