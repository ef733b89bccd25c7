//go:build unix

package arrayfile

import (
	"cmp"
	"os"
	"testing"
)

func TestReplaceKeepsLinksAndModes(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Symlink("target", "link"); err != nil {
		t.Fatal(err)
	}
	if err := Replace("link", []byte("old")); err != nil { // the target does not exist yet
		t.Fatal(err)
	}
	for _, mode := range []os.FileMode{0o600, 0o666} {
		if err := cmp.Or(os.Chmod("target", mode), Replace("link", []byte(mode.String()))); err != nil {
			t.Fatal(err)
		}
		_, linkErr := os.Readlink("link")
		data, readErr := os.ReadFile("target")
		info, err := os.Stat("target")
		if err := cmp.Or(linkErr, readErr, err); err != nil {
			t.Fatal(err)
		}
		if string(data) != mode.String() || info.Mode() != mode {
			t.Errorf("got %q with mode %v, want %v for both", data, info.Mode(), mode)
		}
	}
}
