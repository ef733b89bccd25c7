package main

import (
	"context"
	"fmt"
	"regexp"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/tensorfile"
)

// place is where an array is kept: FILE.npy, or a file of several arrays and a key, which may be empty.
type place struct {
	path, key string
	isNumPy   bool
	keyed     bool
}

const placeUsage = "FILE.npy, FILE.npz:KEY, FILE.safetensors:KEY or FILE.index.json:KEY"

var (
	keyedSyntax = regexp.MustCompile(`(?is)^(.*\.(?:(npz)|safetensors|index\.json))(?::(.*))?$`)
	npySyntax   = regexp.MustCompile(`(?i)\.npy$`)
)

func parsePlace(text string) (place, bool) {
	if parts := keyedSyntax.FindStringSubmatch(text); parts != nil {
		return place{path: parts[1], key: parts[3], isNumPy: parts[2] != "", keyed: true}, true
	}
	return place{path: text, isNumPy: true}, npySyntax.MatchString(text)
}

// open calls use with the array at p, while its file is open.
func (p place) open(use func(tensorfile.Array, front.Elem) error) error {
	file, err := tensorfile.Open(p.path)
	if err != nil {
		return err
	}
	defer file.Close()
	array, err := file.Array(p.key)
	if err != nil && p.key == "" && len(file.Names()) > 1 {
		err = fmt.Errorf("%w; name one, as in %s:%s", err, p.path, file.Names()[0])
	}
	if err != nil {
		return err
	}
	elem, err := compile.ParseElem(array.Type())
	if err != nil {
		return fmt.Errorf("%s: kernels take no elements of type %s", p.path, array.Type())
	}
	if err := use(array, elem); err != nil {
		return fmt.Errorf("%s: %w", p.path, err)
	}
	return nil
}

// upload returns a copy of the array at p, and its shape. The copy of an array with no axes has one.
func (p place) upload(ctx context.Context, d *device.Device) (view device.View, shape []int, err error) {
	err = p.open(func(array tensorfile.Array, elem front.Elem) (err error) {
		shape = array.Shape()
		sizes := convertInts[int64](shape)
		if len(sizes) == 0 {
			sizes = []int64{1}
		}
		view, err = d.NewView(elem, sizes)
		if err != nil {
			return err
		}
		return array.WriteElements(ctx, &bufferWriter{buffer: view.Buffer})
	})
	return view, shape, err
}

// bufferWriter fills a device's buffer from its start.
type bufferWriter struct {
	buffer *device.Buffer
	offset int64
}

func (w *bufferWriter) Write(data []byte) (int, error) {
	if err := w.buffer.Write(w.offset, data); err != nil {
		return 0, err
	}
	w.offset += int64(len(data))
	return len(data), nil
}

func download(v device.View) ([]byte, error) {
	data := make([]byte, v.Len()*int64(v.Elem.Kind.Bytes()))
	return data, v.Read(data)
}

func arrayOf(name string, elem front.Elem, data []byte, shape []int) tensorfile.Array {
	return tensorfile.FromBytes(name, compile.ElemName(elem), data, shape...)
}

func convertInts[To, From int | int64](list []From) []To {
	converted := make([]To, len(list))
	for i, n := range list {
		converted[i] = To(n)
	}
	return converted
}
