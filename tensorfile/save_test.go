package tensorfile

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tilego/tilego"
)

var keyedNames = []string{"x.npz", "x.safetensors", "x.safetensors.index.json"}

func TestSaveKeepsTheRestOfSafetensors(t *testing.T) {
	padded := func(header string, length int) string { return header + strings.Repeat(" ", length-8-len(header)) }
	const start = `{"z": {"dtype":"C64","shape":[1],"data_offsets":[0,8],"mine":1}, "__metadata__": {"b": "<1>", "a": [2]}`
	const old = start + `, "w": {"dtype":"U8","shape":[3],"data_offsets":[8,11]}}`
	const gaps = `{"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},"b":{"dtype":"U8","shape":[1],"data_offsets":[16,17]}`
	gap := strings.Repeat("\x00", 15)
	for _, test := range []struct {
		name, before string
		array        Array
		after        string
	}{
		{"the same size", safetensorsText(padded(old, 256), "complex!abc"), FromSlice("w", []uint8("xyz")), safetensorsText(padded(old, 256), "complex!xyz")},
		{"another size", safetensorsText(padded(old, 256), "complex!abc"), FromSlice("w", []uint8("x")),
			safetensorsText(padded(start+`, "w": {"dtype":"U8","shape":[1],"data_offsets":[8,9]}}`, 256), "complex!x")},
		{"wide elements stay aligned", safetensorsText(padded(old, 192), "complex!abc"), FromBytes("v", "int32", []byte("wide")),
			safetensorsText(padded(start+`, "w": {"dtype":"U8","shape":[3],"data_offsets":[12,15]}, "v": {"dtype":"I32","shape":[],"data_offsets":[8,12]}}`, 256),
				"complex!wideabc")},
		{"gaps stay", safetensorsText(padded(gaps+"}", 256), "a"+gap+"b"), FromSlice("c", []uint8("c")),
			safetensorsText(padded(gaps+`,"c":{"dtype":"U8","shape":[1],"data_offsets":[32,33]}}`, 256), "a"+gap+"b"+gap+"c")},
	} {
		path := put(t, "x.safetensors", test.before)
		check(t, Save(t.Context(), path, test.array))
		if got := contents(path); got != test.after {
			t.Errorf("%s:\n got %q\nwant %q", test.name, got, test.after)
		}
	}
}

func TestSaveKeepsTheRestOfNPZ(t *testing.T) {
	text := npyOf("<U1", "(1,)", "a\x00\x00\x00")
	path := put(t, "x.npz", zipText(zip.Deflate, "my comment", "w.npy", npyOf("|u1", "(1,)", "w"), "notes.txt", "mine", "text.npy", text))
	check(t, Save(t.Context(), path, FromSlice("new", []int32{1}), FromSlice("w", []float32{2, 3})))
	holds(t, path, "w", []float32{2, 3})
	holds(t, path, "new", []int32{1})

	archive := must(zip.OpenReader(path))
	defer archive.Close()
	got := []string{archive.Comment}
	for _, member := range archive.File {
		got = append(got, fmt.Sprint(member.Name, " ", member.Method))
	}
	got = append(got, string(must(io.ReadAll(must(archive.Open("notes.txt"))))), string(must(io.ReadAll(must(archive.Open("text.npy"))))))
	if want := []string{"my comment", "w.npy 8", "notes.txt 8", "text.npy 8", "new.npy 8", "mine", text}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestShards(t *testing.T) {
	defer func(usual int64) { shardBytes = usual }(shardBytes)
	shardBytes = 8
	folder := t.TempDir()
	path := filepath.Join(folder, "m.safetensors.index.json")
	first, second := filepath.Join(folder, "m-00001-of-00002.safetensors"), filepath.Join(folder, "m-00002-of-00002.safetensors")
	check(t, Create(t.Context(), path, map[string]string{"format": "pt"}, FromSlice("a", []int32{1}), FromSlice("b", []int32{2}), FromSlice("c", []int32{3})))

	windows := "\uFEFF" + strings.ReplaceAll(contents(path), "\n", "\r\n")
	check(t, os.WriteFile(path, []byte(windows), 0o666))
	check(t, Save(t.Context(), path, FromSlice("b", []int32{4, 5}), FromSlice("d", []uint8{6})))
	holds(t, first, "a", []int32{1})
	holds(t, first, "b", []int32{4, 5})
	holds(t, second, "d", []uint8{6})
	holds(t, path, "c", []int32{3})
	const last = `"c": "m-00002-of-00002.safetensors"`
	want := strings.NewReplacer(`"total_size": 12`, `"total_size": 17`, last, last+",\r\n    \"d"+last[2:]).Replace(windows)
	if got := contents(path); got != want {
		t.Errorf("got the index %q, want %q", got, want)
	}
	if got := open(t, first).Metadata()["format"]; got != "pt" {
		t.Errorf("a shard has the format %q", got)
	}

	// A new shard in place of a missing one would hide that its other arrays are gone.
	check(t, os.Remove(second))
	fails(t, Save(t.Context(), path, FromSlice("e", []int32{1})), "m-00002-of-00002.safetensors")
}

func TestArraysMoveBetweenFiles(t *testing.T) {
	from := open(t, put(t, "x.safetensors", safetensorsText(`{"z":{"dtype":"C64","shape":[1],"data_offsets":[0,8]}}`, "complex!")))
	to := filepath.Join(t.TempDir(), "y.safetensors")
	check(t, Save(t.Context(), to, must(from.Array("z")).Named("y")))
	if got := contents(to); !strings.Contains(got, `"y":{"dtype":"C64"`) || !strings.HasSuffix(got, "complex!") {
		t.Errorf("got %q", got)
	}
	fails(t, Save(t.Context(), to+".npz", must(from.Array("z"))), "C64, which tilego lacks")
}

func TestSaveAtOnce(t *testing.T) {
	for _, name := range keyedNames {
		path := filepath.Join(t.TempDir(), name)
		var writers sync.WaitGroup
		const count = 8
		for i := range int32(count) {
			writers.Go(func() {
				if err := Save(t.Context(), path, FromSlice(fmt.Sprint(i), []int32{i})); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		for i := range int32(count) {
			holds(t, path, fmt.Sprint(i), []int32{i})
		}
	}
}

func TestFailedSaveLeavesTheFile(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	good := FromSlice("w", []int32{1})
	broken := good.Named("v")
	broken.write = func(context.Context, io.Writer) error { return errors.New("the device is lost") }
	for _, name := range keyedNames {
		path := filepath.Join(t.TempDir(), name)
		check(t, Save(t.Context(), path, FromSlice("w", []int32{7})))
		before := contents(path)
		fails(t, Save(t.Context(), path, good, broken), "the device is lost")
		fails(t, Save(ended, path, good), "canceled")
		fails(t, Save(t.Context(), path, good, good), `two arrays are called "w"`)
		fails(t, Save(t.Context(), path, FromSlice("w", []int32{1}, 2, 2)), "got 4 bytes, but int32[2 2] takes 16")
		fails(t, Save(t.Context(), path, Array{}), "zero Array")
		holds(t, path, "w", []int32{7})
		if contents(path) != before {
			t.Errorf("%s has changed", name)
		}

		path = put(t, name, "not what its name says")
		if err := Save(t.Context(), path, good); err == nil || contents(path) != "not what its name says" {
			t.Errorf("a foreign %s: got error %v and %q", name, err, contents(path))
		}
	}
	path := filepath.Join(t.TempDir(), "x")
	fails(t, Save(t.Context(), path+".npy", good, good.Named("v")), "holds one array, not 2")
	fails(t, Save(t.Context(), path+".npz", FromSlice("w", make([]tilego.BF16, 1))), "NumPy has no type BF16")
	fails(t, Create(t.Context(), path+".npz", map[string]string{"a": "b"}, good), "no metadata")
	fails(t, Save(t.Context(), path+".safetensors", good.Named("__metadata__")), "cannot be called")
	if left := must(os.ReadDir(filepath.Dir(path))); len(left) > 0 {
		t.Errorf("failures left %v", left)
	}
}
