package main

import (
	"encoding/binary"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tilego/tilego/examples/llm/checkpoint"
	"github.com/tilego/tilego/tensorfile"
)

var keep = flag.String("keep", "", "leave the seeded models in this `folder`, for reference.py")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// kept is seeded in BF16, and also leaves a copy in the folder of -keep, over that of an earlier run.
func kept(t testing.TB, name string) string {
	t.Helper()
	folder := seeded(t, name, "BF16")
	if *keep == "" {
		return folder
	}
	check(t, os.MkdirAll(filepath.Join(*keep, name), 0o777))
	entries, err := os.ReadDir(folder)
	check(t, err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(*keep, name, entry.Name()), content, 0o666))
	}
	return folder
}

// seeded returns a copy of a folder of testdata, with weights that are the same on every machine.
func seeded(t testing.TB, name, dtype string) string {
	t.Helper()
	folder := t.TempDir()
	check(t, os.CopyFS(folder, os.DirFS(filepath.Join("testdata", name))))
	c, err := checkpoint.ReadConfig(folder)
	check(t, err)

	source, arrays := rand.NewPCG(1, 2), []tensorfile.Array{}
	add := func(name string, shape ...int) {
		count := 1
		for _, n := range shape {
			count *= n
		}
		centre, scale := float32(1), float32(0.25) // a gain
		if len(shape) == 2 {
			centre, scale = 0, float32(3/math.Sqrt(float64(shape[1])))
		}
		var data []byte
		for range count {
			upper := uint16(math.Float32bits(centre+float32(scale*float32(int8(source.Uint64()))/128)) >> 16)
			if dtype == "float32" {
				data = append(data, 0, 0)
			}
			data = binary.LittleEndian.AppendUint16(data, upper)
		}
		arrays = append(arrays, tensorfile.FromBytes(name, dtype, data, shape...))
	}
	for name, shape := range c.Weights() {
		add(name, shape...)
	}
	check(t, tensorfile.Create(t.Context(), filepath.Join(folder, "model.safetensors"), map[string]string{"format": "pt"}, arrays...))
	return folder
}
