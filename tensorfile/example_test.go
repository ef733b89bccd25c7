package tensorfile_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tensorfile"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A tensor goes to a file and comes back.
func Example() {
	folder := must(os.MkdirTemp("", "tensorfile"))
	defer os.RemoveAll(folder)
	dev := must(tilego.Open(""))
	defer dev.Close()
	ctx, s, path := context.Background(), dev.Stream(), filepath.Join(folder, "x.npy")

	x := must(tilego.FromSlice(dev, []float32{1, 2, 3, 4, 5, 6}, 2, 3))
	if err := tensorfile.Save(ctx, path, tensorfile.FromTensor("x", s, x)); err != nil {
		log.Fatal(err)
	}

	f := must(tensorfile.Open(path))
	defer f.Close()
	y := must(tensorfile.Load[float32](ctx, s, f, "x"))
	fmt.Println(y.Shape(), must(tensorfile.Read[float32](f, "x")))
	// Output: [2 3] [1 2 3 4 5 6]
}

// Saving one array leaves the others, and the metadata.
func ExampleSave() {
	folder := must(os.MkdirTemp("", "tensorfile"))
	defer os.RemoveAll(folder)
	ctx, path := context.Background(), filepath.Join(folder, "model.safetensors")

	weight, bias := tensorfile.FromSlice("weight", make([]float32, 6), 2, 3), tensorfile.FromSlice("bias", make([]float32, 2))
	if err := tensorfile.Create(ctx, path, map[string]string{"license": "mit"}, weight, bias); err != nil {
		log.Fatal(err)
	}
	if err := tensorfile.Save(ctx, path, tensorfile.FromSlice("bias", make([]tilego.BF16, 2))); err != nil {
		log.Fatal(err)
	}

	f := must(tensorfile.Open(path))
	defer f.Close()
	for _, name := range f.Names() {
		fmt.Println(name, must(f.Array(name)))
	}
	fmt.Println(f.Metadata())
	// Output:
	// weight float32[2 3]
	// bias BF16[2]
	// map[license:mit]
}
