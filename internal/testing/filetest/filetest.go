// Package filetest runs tests that are txtar files, each of which shows one behaviour and its whole output:
//
//	Two transposes cancel.
//	-- passes --
//	clean
//	-- in --
//	func @f(%x: f32[4, 8]) { … }
//	-- want --
//	func @f(%x: f32[4, 8]) { … }
//
// `go test -update` rewrites each want. So that a wrong want still fails, a test also calls [SameMeaning].
package filetest

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/parse"
)

var update = flag.Bool("update", false, "rewrite the want section of each file in testdata")

// File is the sections of a test's file, by name.
type File map[string]string

// Func parses and verifies the section "in".
func (file File) Func(t *testing.T) *ir.Func {
	t.Helper()
	f, err := parse.Func("in", file["in"], nil)
	if err == nil {
		err = ir.Verify(f)
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// Verifier returns the watcher that fails a test at the first pass which leaves bad IR.
func Verifier(t testing.TB) ir.Watcher {
	return func(pass string, f *ir.Func) {
		if err := ir.Verify(f); err != nil {
			t.Fatalf("after %s: %v\n%s", pass, err, ir.Print(f))
		}
	}
}

// Run makes a subtest of each file that matches pattern, and compares what output returns with its section "want".
func Run(t *testing.T, pattern string, output func(*testing.T, File) string) {
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no files match %s (%v)", pattern, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) { runFile(t, path, output) })
	}
}

func runFile(t *testing.T, path string, output func(*testing.T, File) string) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := slices.IndexFunc(archive.Files, func(section txtar.File) bool { return section.Name == "want" })
	if want < 0 {
		t.Fatal(`the file has no section "want"`)
	}
	file := File{}
	for _, section := range archive.Files {
		file[section.Name] = strings.ReplaceAll(string(section.Data), "\r", "")
	}
	switch got := output(t, file); {
	case *update:
		archive.Files[want].Data = []byte(got)
		if err := os.WriteFile(path, txtar.Format(archive), 0o666); err != nil {
			t.Fatal(err)
		}
	case got != file["want"]:
		t.Errorf("got\n%swant\n%s", got, file["want"])
	}
}
