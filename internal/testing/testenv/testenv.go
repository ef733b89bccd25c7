// Package testenv finds what tests need from outside the checkout, and skips those that must do without.
//
// Two environment variables steer it:
//
//	TILEGO_NEED_TOOLS=1  a missing tool fails the test and does not skip it; CI sets this
//	TILEGO_SHARED=DIR    the folder of large test data, if it is not the folder "shared" beside or above the checkout
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Thorough reports whether the run has every outside tool, and the time for larger spreads of cases, as in CI.
func Thorough() bool { return os.Getenv("TILEGO_NEED_TOOLS") != "" }

// Missing ends a test that lacks something which CI installs, such as a Python package or a driver's library.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if Thorough() {
		t.Fatalf("%s, and TILEGO_NEED_TOOLS is set", fmt.Sprintf(format, args...))
	}
	t.Skipf(format, args...)
}

// Tool returns the path of a program on PATH, or ends the test as [Missing] does.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not on PATH", name)
	}
	return path
}

// Shared returns the path of rel in the folder of large test data. Without that folder it skips the test, in CI too.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	if root := os.Getenv("TILEGO_SHARED"); root != "" {
		path := filepath.Join(root, rel)
		if _, err := os.Stat(path); err != nil {
			t.Fatalf("TILEGO_SHARED is set, but: %v", err)
		}
		return path
	}
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		path := filepath.Join(filepath.Dir(dir), "shared", rel)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	t.Skipf("no shared/%s beside the checkout; TILEGO_SHARED can name the folder that holds %[1]s", rel)
	return ""
}
