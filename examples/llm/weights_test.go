package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tilego/tilego/tensorfile"
	"github.com/tilego/tilego/tilegotest"
)

func TestIndexChoosesTheFiles(t *testing.T) {
	folder := seeded(t, "tiny", "BF16")
	whole := filepath.Join(folder, "model.safetensors")
	file, err := tensorfile.Open(whole)
	check(t, err)
	var arrays []tensorfile.Array
	for _, name := range file.Names() {
		array, err := file.Array(name)
		check(t, err)
		arrays = append(arrays, array)
	}
	check(t, tensorfile.Create(t.Context(), whole+".index.json", nil, arrays...))
	check(t, file.Close())
	check(t, os.WriteFile(whole, []byte("not listed in the index"), 0o666))
	agrees(t, load(t, tilegotest.Open(t, ""), folder), readReference(t, "tiny"))
}
