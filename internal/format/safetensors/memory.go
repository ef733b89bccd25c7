package safetensors

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/tilego/tilego/internal/front"
)

// Tensor is an array in memory, of a type that kernels have.
type Tensor struct {
	Name  string
	Elem  front.Elem
	Shape []int64
	Data  []byte
}

// Read returns a file's tensors in the order of their data, which stays part of file.
func Read(file []byte) ([]Tensor, error) {
	h, err := ReadHeader(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
	if err != nil {
		return nil, err
	}
	tensors := make([]Tensor, len(h.Entries))
	for i, e := range h.Entries {
		elem, known := e.Elem()
		if !known {
			return nil, fmt.Errorf("tensor %q has the unsupported dtype %q", e.Name, e.DType)
		}
		tensors[i] = Tensor{e.Name, elem, e.Shape, file[h.Start+e.Offset:][:e.Size:e.Size]}
	}
	return tensors, nil
}

// Write writes tensors, whose names must differ.
func Write(w io.Writer, tensors []Tensor) error {
	entries, data := make([]Entry, len(tensors)), map[string][]byte{}
	for i, t := range tensors {
		entries[i] = Entry{Name: t.Name, DType: DType(t.Elem), Shape: t.Shape, Size: int64(len(t.Data))}
		if _, taken := data[t.Name]; taken || entries[i].DType == "" {
			return fmt.Errorf("cannot write tensor %q of %v: its name is taken, or safetensors has no such type", t.Name, t.Elem.Kind)
		}
		data[t.Name] = t.Data
	}
	var h Header
	if err := h.Put(entries); err != nil {
		return err
	}
	return h.Write(w, func(w io.Writer, e Entry) error {
		_, err := w.Write(data[e.Name])
		return err
	})
}

// Find returns the tensor with the given name, or nil.
func Find(tensors []Tensor, name string) *Tensor {
	if i := slices.IndexFunc(tensors, func(t Tensor) bool { return t.Name == name }); i >= 0 {
		return &tensors[i]
	}
	return nil
}
