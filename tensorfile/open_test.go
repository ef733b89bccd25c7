package tensorfile

import (
	"archive/zip"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryFormOfNPY(t *testing.T) {
	const little, big, columns = "\x01\x00\x02\x00\x03\x00\x04\x00\x05\x00\x06\x00", "\x00\x01\x00\x02\x00\x03\x00\x04\x00\x05\x00\x06",
		"\x00\x01\x00\x04\x00\x02\x00\x05\x00\x03\x00\x06"
	const usual = "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }\n"
	for name, text := range map[string]string{
		"version 1":          npyText(1, usual, little),
		"version 2":          npyText(2, usual+strings.Repeat(" ", 1<<16), little),
		"version 3":          npyText(3, usual, little),
		"big-endian":         npyOf(">i2", "(2, 3)", big),
		"and column-major":   npyText(1, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n", columns),
		"Python 2":           npyText(1, "{u'descr': u'<i2', u'fortran_order': False, u'shape': (2L, 3L), }\n", little),
		"another key order":  npyText(1, `{"shape":(2,3,),"fortran_order":False,"descr":"<i2"}`, little),
		"the type's letter":  npyOf("<h", "(2, 3)", little),
		"the type's name":    npyOf("int16", "(2, 3)", little),
		"the machine's ends": npyOf("=i2", "(2, 3)", little),
	} {
		t.Run(name, func(t *testing.T) {
			want := []int16{1, 2, 3, 4, 5, 6}
			holds(t, put(t, "X.NPY", text), "", want, 2, 3)
			holds(t, put(t, "x.npz", zipText(zip.Deflate, "", "notes.txt", "mine", "a/b.npy", text, "__MACOSX/a/._b.npy", "")), "", want, 2, 3)
		})
	}
}

func TestAnyByteButZeroIsTrue(t *testing.T) {
	got := must(Read[bool](open(t, put(t, "x.npy", npyOf("|b1", "(3,)", "\x00\x01\xfe"))), "x"))
	if string(bytesOf(got)) != "\x00\x01\x01" {
		t.Errorf("got the bytes %v", bytesOf(got))
	}
}

func TestOddSafetensors(t *testing.T) {
	path := put(t, "x.safetensors", safetensorsText(`{
		"last": {"dtype": "U8", "shape": [2], "data_offsets": [10, 12], "note": "mine"},
		"complex": {"dtype": "C64", "shape": [1], "data_offsets": [0, 8]},
		"__metadata__": {"dtype": "F32", "epochs": 3, "of": {"a": [1]}, "é": "\u00e9\n"},
		"nibbles": {"dtype": "F4", "shape": [2], "data_offsets": [8, 9]},
		"empty": {"dtype": "F64", "shape": [0, 4], "data_offsets": [0, 0]},
		"scalar": {"dtype": "U8", "shape": [], "data_offsets": [9, 10]}}   `, "complex!n\x07\x08\x09"))
	holds(t, path, "last", []uint8{8, 9}, 2)
	holds(t, path, "scalar", []uint8{7}, []int{}...)
	holds(t, path, "empty", []float64{}, 0, 4)

	f := open(t, path)
	if want := []string{"empty", "complex", "nibbles", "scalar", "last"}; !slices.Equal(f.Names(), want) {
		t.Errorf("got the names %q", f.Names())
	}
	if want := map[string]string{"dtype": "F32", "epochs": "3", "of": `{"a": [1]}`, "é": "é\n"}; !maps.Equal(f.Metadata(), want) {
		t.Errorf("got the metadata %q", f.Metadata())
	}
	_, err := Read[float32](f, "complex")
	fails(t, err, `"complex" has elements of type C64, not float32`)
	if _, err := f.Array("absent"); !errors.Is(err, ErrNoArray) {
		t.Errorf("got %v for an absent array", err)
	}
}

func TestIndexOpensOnlyTheShardsThatItNeeds(t *testing.T) {
	path := put(t, "m.safetensors.index.json", "\uFEFF{\r\n"+`"weight_map": {"a": "one.safetensors", "b": "absent.safetensors"}}`)
	check(t, Save(t.Context(), filepath.Join(filepath.Dir(path), "one.safetensors"), FromSlice("a", []int32{7})))
	holds(t, path, "a", []int32{7})
	if _, err := open(t, path).Array("b"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v for an absent shard", err)
	}
}

// readAll reads every array of a file whose type tilego has.
func readAll(t *testing.T, path string) error {
	f, err := Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	for _, name := range f.Names() {
		a, err := f.Array(name)
		if err == nil && a.foreign == "" {
			err = f.blame(a.WriteElements(t.Context(), io.Discard))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestBadFiles(t *testing.T) {
	entry := func(shape, offsets string) string {
		return `"w":{"dtype":"U8","shape":` + shape + `,"data_offsets":` + offsets + `}`
	}
	zipped := zipText(zip.Store, "", "w.npy", npyOf("|u1", "(4,)", "data"))
	for _, test := range []struct{ name, text, want string }{
		{"x.txt", "", "want a name that ends in .npy"},
		{"x.npy", "", "not a .npy file"},
		{"x.npy", npyText(4, "{}", ""), "version 4.0"},
		{"x.npy", "\x93NUMPY\x02\x00\xff\xff\xff\xff", "the limit is"},
		{"x.npy", npyText(1, "{'descr': '<f4'}", "")[:14], "the header is cut short"},
		{"x.npy", npyOf("<f4", "(-1,)", ""), "the header is damaged"},
		{"x.npy", npyOf("<f4", "(1000000000000,)", "abcd"), "has 4 bytes of data"},
		{"x.npy", npyOf("<f4", "(4611686018427387904, 4)", ""), "shape"},
		{"x.npy", npyOf("|u1", "(1,)", "\r\n"), "has 2 bytes of data"},
		{"x.npz", zipped[:len(zipped)-9], "cut short"},
		{"x.npz", strings.Replace(zipped, "data", "date", 1), "checksum"},
		{"x.safetensors", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
		{"x.safetensors", "<!doctype html>", "not a safetensors file"},
		{"x.safetensors", safetensorsText("[]", ""), "want a JSON object"},
		{"x.safetensors", safetensorsText("{"+entry("[4]", "[0,4]")+"}", "abc"), "cut short"},
		{"x.safetensors", safetensorsText("{"+entry("[4]", "[0,4]")+"}", "abcde"), "after its last tensor"},
		{"x.safetensors", safetensorsText("{"+entry("[3]", "[0,4]")+"}", "abcd"), "its shape [3] needs 3"},
		{"x.safetensors", safetensorsText("{"+entry("[4]", "[4,0]")+"}", "abcd"), "impossible offsets"},
		{"x.safetensors", safetensorsText("{"+entry("[4294967296,4294967296]", "[0,0]")+"}", ""), "impossible shape"},
		{"x.safetensors", safetensorsText("{"+entry("[1]", "[0,1]")+","+entry("[1]", "[1,2]")+"}", "ab"), `"w" comes twice`},
		{"x.safetensors", safetensorsText("{"+entry("[2]", "[0,2]")+`,"v`+entry("[1]", "[1,2]")[1:]+"}", "ab"), "overlaps"},
		{"x.index.json", "{\n\n\"weight_map\": {,}}", "line 3"},
		{"x.index.json", "\xff\xfe{\x00}\x00", "UTF-16"},
		{"x.index.json", "{}", "no weight_map"},
		{"x.index.json", `{"weight_map": {"w": "../w.safetensors"}}`, "in the folder of the index"},
		{"x.index.json", `{"weight_map": {"w": "pytorch_model.bin"}}`, "no .safetensors file"},
	} {
		path := put(t, test.name, test.text)
		err := readAll(t, path)
		fails(t, err, test.want)
		fails(t, err, path)
	}
}

// TestDamage changes bytes at random. What still opens must also take another array and give it back.
func TestDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"x.npy", "x.npz", "x.safetensors"} {
		path := filepath.Join(t.TempDir(), name)
		check(t, Create(t.Context(), path, nil, FromSlice("w", []int16{1, 2, 3, 4, 5, 6}, 2, 3)))
		whole := contents(path)
		for range 200 {
			damaged := []byte(whole)
			damaged[random.IntN(len(damaged))] = "\x00\xff09-,[({\"' "[random.IntN(12)]
			check(t, os.WriteFile(path, damaged, 0o666))
			if readAll(t, path) == nil && Save(t.Context(), path, FromSlice("x", []int32{7})) == nil {
				holds(t, path, "x", []int32{7})
			}
		}
	}
}
