// Package arrayfile moves arrays between a device and the files that the command line names: FILE.npy, or
// FILE.safetensors:KEY.
package arrayfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/safetensors"
	"github.com/tilego/tilego/internal/front"
)

// Array is an array in the host's memory, little-endian.
type Array struct {
	Elem        front.Elem
	Shape       []int64
	Data        []byte
	ColumnMajor bool
}

// Upload returns a row-major copy of a. An array with no axes gets one.
func (a Array) Upload(d *device.Device) (device.View, error) {
	if len(a.Shape) == 0 {
		a.Shape = []int64{1}
	}
	v, err := d.NewView(a.Elem, a.Shape)
	if err != nil {
		return v, err
	}
	order := make([]int, len(a.Shape))
	for axis := range order {
		order[axis] = axis
	}
	if a.ColumnMajor {
		slices.Reverse(order)
	}
	return v, v.Permute(order).Write(a.Data)
}

// Download returns a copy of v.
func Download(v device.View) (Array, error) {
	a := Array{Elem: v.Elem, Shape: v.Sizes, Data: make([]byte, v.Len()*int64(v.Elem.Kind.Bytes()))}
	return a, v.Read(a.Data)
}

// Place is where an array is kept.
type Place struct {
	Path  string
	Key   string // in a safetensors file; may be empty if that has one tensor
	keyed bool
}

// ParsePlace reports whether text names an array's file, and which.
func ParsePlace(text string) (Place, bool) {
	const extension = ".safetensors"
	if at := strings.LastIndex(text, extension+":"); at >= 0 {
		return Place{text[:at+len(extension)], text[at+len(extension)+1:], true}, true
	}
	ending := strings.ToLower(filepath.Ext(text))
	return Place{Path: text, keyed: ending == extension}, ending == extension || ending == ".npy"
}

// Read returns the array at p.
func (p Place) Read() (Array, error) {
	data, err := os.ReadFile(p.Path)
	if err != nil {
		return Array{}, err
	}
	decode := decodeNPY
	if p.keyed {
		decode = p.pick
	}
	a, err := decode(data)
	if err != nil {
		return a, fmt.Errorf("%s: %w", p.Path, err)
	}
	return a, nil
}

func (p Place) pick(data []byte) (Array, error) {
	tensors, err := safetensors.Read(data)
	if err != nil {
		return Array{}, err
	}
	var keys []string
	for _, t := range tensors {
		if t.Name == p.Key || p.Key == "" && len(tensors) == 1 {
			return Array{Elem: t.Elem, Shape: t.Shape, Data: t.Data}, nil
		}
		keys = append(keys, t.Name)
	}
	return Array{}, fmt.Errorf("no tensor %q; write FILE.safetensors:KEY with one of %s", p.Key, strings.Join(keys, ", "))
}

// Takes reports whether elements of a type can be written to p.
func (p Place) Takes(elem front.Elem) (err error) {
	if !p.keyed {
		_, err = numpyType(elem)
	}
	return err
}

// Write puts a row-major array at p. The other tensors of a safetensors file stay.
func (p Place) Write(a Array) error {
	encode := encodeNPY
	if p.keyed {
		encode = p.merge
	}
	data, err := encode(a)
	if err != nil {
		return fmt.Errorf("%s: %w", p.Path, err)
	}
	return Replace(p.Path, data)
}

func (p Place) merge(a Array) ([]byte, error) {
	var tensors []safetensors.Tensor
	old, err := os.ReadFile(p.Path)
	if err == nil {
		tensors, err = safetensors.Read(old)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	tensors = slices.DeleteFunc(tensors, func(t safetensors.Tensor) bool { return t.Name == p.Key })
	var file bytes.Buffer
	err = safetensors.Write(&file, append(tensors, safetensors.Tensor{Name: p.Key, Elem: a.Elem, Shape: a.Shape, Data: a.Data}))
	return file.Bytes(), err
}

// Replace writes a file so that a failure leaves the old one whole, which may be the only copy of an input.
// It follows links and keeps the file's permissions.
func Replace(path string, data []byte) error {
	if err := replace(path, data); err != nil {
		return fmt.Errorf("writing %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}

func replace(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o666)
	old, err := os.Lstat(path)
	exists := err == nil
	if exists {
		mode = old.Mode()
	}
	if !mode.IsRegular() { // a pipe, a device or a link to nothing, which has no contents to lose
		return os.WriteFile(path, data, 0o666)
	}
	partial := path + ".partial"
	err = os.WriteFile(partial, data, mode)
	if err == nil && exists {
		err = os.Chmod(partial, mode) // the umask may have taken bits away
	}
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}
