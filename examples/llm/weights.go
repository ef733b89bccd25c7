package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/nlpodyssey/safetensors"

	"github.com/tilego/tilego"
)

// weight is a *tilego.Tensor of the type that the file has.
type weight any

type weights struct {
	embedding, norm, head weight
	layers                []layer
}

type layer struct{ attentionNorm, qkv, out, mlpNorm, gate, up, down weight }

// stored is an array in a safetensors file.
type stored struct {
	safetensors.TensorInfo
	data *io.SectionReader
}

// loader moves arrays from files to a device. After a failure, which err keeps, it does nothing.
type loader struct {
	ctx    context.Context
	dev    *tilego.Device
	arrays map[string]stored
	buffer []byte
	err    error
}

// part is an array that makes up some rows of a matrix.
type part struct {
	name string
	rows int
}

func loadWeights(ctx context.Context, dev *tilego.Device, folder string, c config) (w weights, err error) {
	l := &loader{ctx: ctx, dev: dev, arrays: map[string]stored{}}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return w, err
	}
	for _, entry := range entries {
		// macOS keeps a file's attributes in one named ._FILE.
		if filepath.Ext(entry.Name()) != ".safetensors" || strings.HasPrefix(entry.Name(), "._") {
			continue
		}
		file, err := os.Open(filepath.Join(folder, entry.Name()))
		if err != nil {
			return w, err
		}
		defer file.Close()
		if err := l.index(file); err != nil {
			return w, fmt.Errorf("%s is no safetensors file, or is damaged: %w", file.Name(), err)
		}
	}
	if len(l.arrays) == 0 {
		return w, fmt.Errorf("%s has no safetensors files", folder)
	}
	if _, found := l.arrays[fmt.Sprintf("model.layers.%d.input_layernorm.weight", c.Layers)]; found {
		return w, fmt.Errorf("the safetensors files have more layers than the %d of config.json", c.Layers)
	}

	w.embedding, w.norm = l.stack("model.", c.Width, part{"embed_tokens", c.Vocabulary}), l.stack("model.", c.Width, part{"norm", 1})
	if w.head = w.embedding; !c.Tied {
		w.head = l.stack("", c.Width, part{"lm_head", c.Vocabulary})
	}
	q, kv := c.Heads*c.HeadSize, c.Groups*c.HeadSize
	for i := 0; i < c.Layers && l.err == nil; i++ {
		in := fmt.Sprintf("model.layers.%d.", i)
		w.layers = append(w.layers, layer{
			attentionNorm: l.stack(in, c.Width, part{"input_layernorm", 1}),
			qkv:           l.stack(in+"self_attn.", c.Width, part{"q_proj", q}, part{"k_proj", kv}, part{"v_proj", kv}),
			out:           l.stack(in+"self_attn.", q, part{"o_proj", c.Width}),
			mlpNorm:       l.stack(in, c.Width, part{"post_attention_layernorm", 1}),
			gate:          l.stack(in+"mlp.", c.Width, part{"gate_proj", c.Inner}),
			up:            l.stack(in+"mlp.", c.Width, part{"up_proj", c.Inner}),
			down:          l.stack(in+"mlp.", c.Inner, part{"down_proj", c.Width}),
		})
	}
	return w, l.err
}

// index notes where a file's arrays are. It reads only the header, so that the weights are never in memory twice.
func (l *loader) index(file *os.File) error {
	var length int64
	if err := binary.Read(file, binary.LittleEndian, &length); err != nil {
		return err
	}
	var header safetensors.Metadata
	if err := json.NewDecoder(io.LimitReader(file, length)).Decode(&header); err != nil {
		return err
	}
	for name, info := range header.Tensors() {
		start, end := int64(info.DataOffsets[0]), int64(info.DataOffsets[1])
		l.arrays[name] = stored{*info, io.NewSectionReader(file, 8+length+start, end-start)}
	}
	return nil
}

// stack returns the matrix whose rows are those of the parts.
func (l *loader) stack(prefix string, cols int, parts ...part) (w weight) {
	if l.err != nil {
		return nil
	}
	var names []string
	var readers []io.Reader
	var dtype safetensors.DType
	rows := 0
	for i, p := range parts {
		name, shape := prefix+p.name+".weight", []uint64{uint64(p.rows), uint64(cols)}
		array, found := l.arrays[name]
		if len(array.Shape) == 1 && p.rows == 1 {
			shape = shape[1:]
		}
		switch {
		case !found:
			l.err = fmt.Errorf("the safetensors files lack %s", name)
		case !slices.Equal(array.Shape, shape):
			l.err = fmt.Errorf("%s has shape %v, but config.json implies %v", name, array.Shape, shape)
		case i > 0 && array.DType != dtype:
			l.err = fmt.Errorf("%s is of type %v, but %s of type %v", name, array.DType, names[0], dtype)
		}
		names, readers, dtype, rows = append(names, name), append(readers, array.data), array.DType, rows+p.rows
	}
	if l.err != nil {
		return nil
	}
	var err error
	switch data := io.MultiReader(readers...); dtype {
	case safetensors.BF16:
		w, err = upload[tilego.BF16](l, data, rows, cols)
	case safetensors.F16:
		w, err = upload[tilego.F16](l, data, rows, cols)
	case safetensors.F32:
		w, err = upload[float32](l, data, rows, cols)
	default:
		err = fmt.Errorf("type %v is none of BF16, F16 and F32", dtype)
	}
	if err != nil {
		l.err = fmt.Errorf("reading %s: %w", strings.Join(names, ", "), err)
	}
	return w
}

// upload copies a matrix a few rows at a time.
func upload[T tilego.Float](l *loader, data io.Reader, rows, cols int) (*tilego.Tensor[T], error) {
	const piece = 256
	matrix, err := tilego.Zeros[T](l.dev, rows, cols)
	if err != nil {
		return nil, err
	}
	for start := 0; start < rows; start += piece {
		view, err := matrix.Slice(0, start, min(start+piece, rows))
		if err != nil {
			return nil, err
		}
		size := view.Len() * binary.Size(*new(T))
		l.buffer = slices.Grow(l.buffer[:0], size)[:size]
		if _, err := io.ReadFull(data, l.buffer); err != nil {
			return nil, fmt.Errorf("the file is cut short: %w", err)
		}
		if err := view.Write(l.ctx, l.dev.Stream(), unsafe.Slice((*T)(unsafe.Pointer(&l.buffer[0])), view.Len())); err != nil {
			return nil, err
		}
	}
	return matrix, nil
}
