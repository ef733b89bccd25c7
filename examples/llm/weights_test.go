package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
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
	agrees(t, load(t, tilegotest.Open(t, ""), folder, exact), readReference(t, "tiny"))
}

func TestOwnHeadUntiesTheEmbeddings(t *testing.T) {
	folder := changed(t, "config.json", `{"tie_word_embeddings": true}`)
	agrees(t, load(t, tilegotest.Open(t, ""), folder, exact), readReference(t, "tiny"))
}

// withArray adds a file to the tiny model's folder, with one of its arrays under another name. Its own file gets the given name.
func withArray(t *testing.T, folder, own, from, to string) {
	whole := filepath.Join(folder, "model.safetensors")
	file, err := tensorfile.Open(whole)
	check(t, err)
	array, err := file.Array(from)
	check(t, err)
	check(t, tensorfile.Save(t.Context(), filepath.Join(folder, "other.safetensors"), array.Named(to)))
	check(t, file.Close())
	check(t, os.Rename(whole, filepath.Join(folder, own)))
}

func TestStaleFileBesideTheModel(t *testing.T) {
	folder := changed(t)
	withArray(t, folder, "model.safetensors", "model.embed_tokens.weight", "lm_head.weight")
	agrees(t, load(t, tilegotest.Open(t, ""), folder, exact), readReference(t, "tiny"))
}

func TestStrayArrays(t *testing.T) {
	for name, want := range map[string]string{
		"model.norm.weight":                      "model.norm.weight is in",
		"model.layers.0.self_attn.q_norm.weight": "q_norm.weight, which is no part",
	} {
		folder := changed(t)
		withArray(t, folder, "first.safetensors", "model.norm.weight", name)
		err := run(t.Context(), options{model: folder, prompt: "Hello", count: 1}, io.Discard, io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
