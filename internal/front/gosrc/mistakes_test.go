package gosrc_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/tools/txtar"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/ir"
)

var update = flag.Bool("update", false, "rewrite what the file tests want")

// report returns what `tilego check` has to say about some files.
func report(files fs.FS) (text string) {
	kernels, err := gosrc.Load(files)
	for _, err := range []error{err, gosrc.Check(kernels)} {
		if mistakes, ok := errors.AsType[*gosrc.Errors](err); ok {
			text += mistakes.Detailed() + "\n"
		} else if err != nil {
			text += err.Error() + "\n"
		}
	}
	return text
}

var mark = regexp.MustCompile(` // ERROR "(.*)"`)

func mistakeFiles(t testing.TB) map[string]*txtar.Archive {
	t.Helper()
	names, _ := filepath.Glob("testdata/mistakes/*.txt")
	if len(names) == 0 {
		t.Fatal("no file tests")
	}
	archives := map[string]*txtar.Archive{}
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		archives[name] = archive
	}
	return archives
}

// TestMistakes compares the whole report with each file's want. So that -update cannot bless a wrong one,
// the mistakes must also be on just those lines that are marked, and match the marks.
func TestMistakes(t *testing.T) {
	for name, archive := range mistakeFiles(t) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			source, want := archive.Files[0].Data, &archive.Files[1]
			got := report(fstest.MapFS{"k.go": {Data: mark.ReplaceAll(source, nil)}})
			for i, line := range strings.Split(string(source), "\n") {
				pattern, marked := fmt.Sprintf(`(?m)^k\.go:%d:\d+: .*`, i+1), mark.FindStringSubmatch(line)
				if marked != nil {
					pattern += marked[1]
				}
				if regexp.MustCompile(pattern).MatchString(got) != (marked != nil) {
					t.Errorf("line %d is not reported as marked:\n%s", i+1, got)
				}
			}
			if *update {
				want.Data = []byte(got)
				if err := os.WriteFile(name, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if got != string(want.Data) {
				t.Errorf("got\n%s\nwant\n%s", got, want.Data)
			}
		})
	}
}

// FuzzBuild checks that any source gives either an error or valid IR.
func FuzzBuild(f *testing.F) {
	for _, archive := range mistakeFiles(f) {
		if !strings.Contains(string(archive.Files[1].Data), "too large once") {
			f.Add(archive.Files[0].Data)
		}
	}
	f.Add(plainSource)
	f.Fuzz(func(t *testing.T, source []byte) {
		files := fstest.MapFS{"k.go": {Data: source}}
		if library, err := gosrc.LoadLibrary(files); err == nil {
			for name := range plainGo {
				if fn, err := library.Build(name); err == nil {
					verified(t)(fn, nil)
				}
			}
		}
		kernels, _ := gosrc.Load(files)
		for _, k := range kernels {
			binding := front.Binding{Types: map[string]front.Elem{}, Consts: map[string]int32{}}
			for _, param := range k.Params() {
				binding.Types[param.TypeParam], binding.Consts[param.Name] = front.Elem{Kind: ir.F32}, 16
			}
			if fn, err := k.Build(binding); err == nil {
				verified(t)(fn, nil)
			}
		}
	})
}
