package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/onnx"
	"github.com/tilego/tilego/tensorfile"
)

func elemOf(e graph.Elem) front.Elem { return prim.Elem(e).Typed() }

func listPorts(ports []onnx.Port) string {
	words := make([]string, len(ports))
	for i, p := range ports {
		words[i] = p.String()
	}
	return strings.Join(words, ", ")
}

// modelInputs reads the words NAME=VALUE, and files whose arrays have the inputs' names. An input that none gives is nil.
func modelInputs(ctx context.Context, ports []onnx.Port, words []string) ([]*graph.Tensor, error) {
	inputs := make([]*graph.Tensor, len(ports))
	var files []place
	for _, word := range words {
		name, text, named := strings.Cut(word, "=")
		i := slices.IndexFunc(ports, func(p onnx.Port) bool { return p.Name == name })
		var err error
		switch p, _ := parsePlace(word); {
		case (i < 0 || !named) && p.keyed && p.key == "" && exists(p.path):
			files = append(files, p)
		case !named:
			err = usagef("%q is not NAME=VALUE, or a file of named arrays", word)
		case i < 0:
			err = usagef("the model has no input %s; it takes %s", name, listPorts(ports))
		case inputs[i] != nil:
			err = usagef("%s is given twice", name)
		default:
			inputs[i], err = parseInput(ctx, ports[i], text)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, p := range files {
		for i, port := range ports {
			if inputs[i] != nil {
				continue
			}
			p.key = port.Name
			t, err := p.read(ctx)
			if err != nil && !errors.Is(err, tensorfile.ErrNoArray) {
				return nil, err
			}
			inputs[i] = t
		}
	}
	return inputs, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (p place) read(ctx context.Context) (t *graph.Tensor, err error) {
	err = p.open(func(array tensorfile.Array, elem front.Elem) error {
		var data bytes.Buffer
		err := array.WriteElements(ctx, &data)
		t = graph.FromBytes(graph.Elem(prim.ElemOf(elem)), data.Bytes(), array.Shape()...)
		return err
	})
	return t, err
}

// parseInput reads a file of an array, a type and a shape for zeros, or numbers between commas, which the last free axis grows to hold.
func parseInput(ctx context.Context, port onnx.Port, text string) (*graph.Tensor, error) {
	if p, ok := parsePlace(text); ok {
		return p.read(ctx)
	}
	if zerosSyntax.MatchString(text) {
		elem, shape, err := parseZeros(text)
		if err != nil {
			return nil, err
		}
		return filled(graph.Elem(prim.ElemOf(elem)), 0, convertInts[int](shape))
	}
	var data []byte
	words, g := strings.Split(text, ","), graph.New()
	for _, word := range words {
		arg, ok := parseNumber(strings.TrimSpace(word))
		if !ok {
			return nil, usagef("%s: %q is no list of numbers, TYPE[SHAPE], %s", port.Name, text, placeUsage)
		}
		scalar, err := g.Scalar(port.Elem, number(arg.Elem, arg.Bits)).Known()
		if err != nil {
			return nil, usagef("%s: %s is no %v", port.Name, word, port.Elem)
		}
		element, _ := scalar.Bytes(ctx) // it is in the host's memory
		data = append(data, element...)
	}
	shape := smallest(port)
	for axis, size := range slices.Backward(port.Shape) {
		if size == graph.Any {
			shape[axis] = len(words) / max(prim.Product(shape), 1)
			break
		}
	}
	t := graph.FromBytes(port.Elem, data, shape...)
	if t.Err() != nil {
		return nil, usagef("%d numbers do not fill %v", len(words), port)
	}
	return t, nil
}

// smallest returns a port's shape with 1 for each size that may change.
func smallest(port onnx.Port) []int {
	shape := slices.Clone(port.Shape)
	for axis, size := range shape {
		if size == graph.Any {
			shape[axis] = 1
		}
	}
	return shape
}

func filled(elem graph.Elem, number int, shape []int) (*graph.Tensor, error) {
	t := prim.Type{Elem: prim.Elem(elem), Shape: shape}
	if err := t.Check(); err != nil {
		return nil, usageError{err}
	}
	if int64(t.Bytes()) > backend.MemoryLimit() {
		return nil, fmt.Errorf("%v: %w", t, tilego.ErrOutOfMemory)
	}
	return graph.FromBytes(elem, bytes.Repeat(prim.ScalarOf(t.Elem, t.Elem.Bits(float64(number))).Data, t.Len()), shape...), nil
}
