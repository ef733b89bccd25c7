package tensorfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

// put writes a file in a new folder, and returns its path.
func put(t testing.TB, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(contents), 0o666))
	return path
}

func contents(path string) string { return string(must(os.ReadFile(path))) }

func open(t testing.TB, path string) *File {
	t.Helper()
	f, err := Open(path)
	check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// holds checks an array's elements, and its shape if that is given.
func holds[T int16 | int32 | uint8 | float32 | float64](t *testing.T, path, name string, want []T, shape ...int) {
	t.Helper()
	f, err := Open(path)
	check(t, err)
	defer f.Close()
	got, err := Read[T](f, name)
	check(t, err)
	if a := must(f.Array(name)); !slices.Equal(got, want) || shape != nil && !slices.Equal(a.Shape(), shape) {
		t.Errorf("%s in %s is %v %v, want %v %v", name, filepath.Base(path), a, got, shape, want)
	}
}

// npyText returns a .npy file with any header.
func npyText(major byte, header, data string) string {
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(header)))
	if major == 1 {
		length = length[:2]
	}
	return "\x93NUMPY" + string([]byte{major, 0}) + string(length) + header + data
}

func npyOf(descr, shape, data string) string {
	return npyText(1, "{'descr': '"+descr+"', 'fortran_order': False, 'shape': "+shape+", }\n", data)
}

// safetensorsText returns a safetensors file with any header.
func safetensorsText(header, data string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + data
}

// zipText returns a zip file. The names and contents of its members alternate.
func zipText(method uint16, comment string, members ...string) string {
	var text bytes.Buffer
	w := zip.NewWriter(&text)
	for pair := range slices.Chunk(members, 2) {
		must(must(w.CreateHeader(&zip.FileHeader{Name: pair[0], Method: method})).Write([]byte(pair[1])))
	}
	must(0, w.SetComment(comment))
	must(0, w.Close())
	return text.String()
}
