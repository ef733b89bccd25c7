package gosrc_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/tools/txtar"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/ir"
)

const module = `
-- go.mod --
module example.com/app
-- main.go --
package main

import (
	"fmt"
	"time"

	"example.com/app/lib/scale"
	"example.com/app/store"
	lang "github.com/tilego/tilego/tl"
)

const (
	offset  = 4
	timeout = 3 * time.Second
)

func fill(out lang.Ptr[int32]) { put(out, scale.Twice(base())+scale.Factor) }

func put(out lang.Ptr[int32], x int32) { out.Store(x) }

func Each(tiles lang.Tiles[int32]) { tiles.Store(0, 0) }

func main() {
	go fmt.Println(store.Open(), timeout, map[string]int{})
}
-- helpers.go --
package main

func base() int32 { return offset + 1 }
-- lib/scale/scale.go --
package scale

import "os"

const Factor = 100

func Twice[T int32 | float32](x T) T { return 2 * x }

func Home() string { return os.Getenv("HOME") }
-- store/store.go --
package store

func Open() chan int { return undefined }
`

func filesOf(t testing.TB, archive string) fs.FS {
	t.Helper()
	files, err := txtar.FS(txtar.Parse([]byte(archive)))
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestKernelsBesideHostCode(t *testing.T) {
	files, dir := filesOf(t, module), t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	for name, load := range map[string]func() ([]front.Kernel, error){
		"one file system": func() ([]front.Kernel, error) { return gosrc.Load(files) },
		"two file systems": func() ([]front.Kernel, error) {
			top, lib, _ := strings.Cut(module, "-- lib/scale/")
			return gosrc.Load(filesOf(t, top), filesOf(t, "-- "+lib))
		},
		"a folder": func() ([]front.Kernel, error) { return gosrc.LoadPaths(dir + "/...") },
		"a file":   func() ([]front.Kernel, error) { return gosrc.LoadPaths(filepath.Join(dir, "main.go")) },
	} {
		t.Run(name, func(t *testing.T) {
			kernels, err := load()
			if err != nil || len(kernels) != 1 || kernels[0].Name() != "fill" {
				t.Fatalf("got %d kernels and %v, want only fill", len(kernels), err)
			}
			store := opsOf(verified(t)(kernels[0].Build(front.Binding{})), ir.OpStore)[0]
			if got, _ := store.Args[1].ConstInt(); got != 110 {
				t.Errorf("it stores %d, want 110", got)
			}
		})
	}
}

func TestParams(t *testing.T) {
	k := loadOne(t, `type half tl.F16
func K[T tl.Number](x tl.Tensor[T], p tl.Ptr[tl.F16], h half, s T, n uint8, i int32, size tl.Const, b bool, flag tl.Flag) {}`)
	want := []front.Param{
		{Name: "x", Class: front.Tensor, TypeParam: "T"},
		{Name: "p", Class: front.Pointer, Elem: front.Elem{Kind: ir.F16}},
		{Name: "h", Class: front.Scalar, Elem: front.Elem{Kind: ir.F16}},
		{Name: "s", Class: front.Scalar, TypeParam: "T"},
		{Name: "n", Class: front.Scalar, Elem: front.Elem{Kind: ir.I8, Unsigned: true}},
		{Name: "i", Class: front.Scalar, Elem: front.Elem{Kind: ir.I32}},
		{Name: "size", Class: front.Const, Elem: front.Elem{Kind: ir.I32}},
		{Name: "b", Class: front.Scalar, Elem: front.Elem{Kind: ir.I1}},
		{Name: "flag", Class: front.Const, Elem: front.Elem{Kind: ir.I1}},
	}
	if got := k.Params(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const source = `package k; import "github.com/tilego/tilego/tl"; func K(n int32) { _ = tl.Arange(n)
	tl.Printf(` + "`two\nlines`" + `); _ = "é"; _ = tl.Rows(2) + tl.Arange(2)
}
`
	want := report(fstest.MapFS{"k.go": {Data: []byte(source)}})
	if strings.Count(want, "^") != 2 {
		t.Fatalf("want two mistakes, got\n%s", want)
	}
	for name, saved := range map[string]string{"CRLF": strings.ReplaceAll(source, "\n", "\r\n"), "BOM": "\uFEFF" + source} {
		if got := report(fstest.MapFS{"k.go": {Data: []byte(saved)}}); got != want {
			t.Errorf("with %s:\n%s\nwant\n%s", name, got, want)
		}
	}
	if got := report(fstest.MapFS{"k.go": {Data: []byte("\xff\xfep\x00a\x00")}}); got != "k.go: the file is in UTF-16, but Go source must be UTF-8\n" {
		t.Errorf("with UTF-16: %s", got)
	}
}

func TestMissingPath(t *testing.T) {
	if _, err := gosrc.LoadPaths(filepath.Join(t.TempDir(), "none.go")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
