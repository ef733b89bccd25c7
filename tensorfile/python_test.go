package tensorfile

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tilego/tilego/internal/testing/testenv"
)

// python returns the first Python on PATH that has NumPy and safetensors.
func python(t *testing.T) string {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(folder, "python3")
		if exec.CommandContext(t.Context(), path, "-c", "import numpy, safetensors").Run() == nil {
			return path
		}
	}
	testenv.Missing(t, "no python3 on PATH has numpy and safetensors")
	return ""
}

// TestWithPython copies what the formats' own libraries wrote, into new files and into theirs, and has them judge.
func TestWithPython(t *testing.T) {
	interpreter, folder := python(t), t.TempDir()
	peer := func(step string) {
		if out, err := exec.CommandContext(t.Context(), interpreter, "testdata/peer.py", step, folder).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", step, err, out)
		}
	}
	peer("write")
	var all []Array
	for _, path := range must(filepath.Glob(filepath.Join(folder, "theirs", "*"))) {
		f := open(t, path)
		for _, name := range f.Names() {
			if a := must(f.Array(name)); a.foreign == "" {
				all = append(all, a.Named(filepath.Base(path)+":"+name))
			}
		}
	}
	for _, name := range []string{"new.npz", "new.safetensors", "old.npz", "old.safetensors"} {
		check(t, Save(t.Context(), filepath.Join(folder, name), all...))
	}
	peer("check")
}
