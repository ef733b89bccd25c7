package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tensorfile"
)

// weight is a *tilego.Tensor of the type that the file has.
type weight any

type weights struct {
	embedding, norm, head weight
	layers                []layer
}

type layer struct{ attentionNorm, qkv, out, mlpNorm, gate, up, down weight }

// loader moves arrays from files to a device. After a failure, which err keeps, it does nothing.
type loader struct {
	ctx    context.Context
	stream *tilego.Stream
	files  map[string]*tensorfile.File // by the name of each array in them
	unused map[string]bool
	err    error
}

// part is an array that makes up some rows of a matrix.
type part struct {
	name string
	rows int
}

// weightFiles returns a folder's index, or else its model.safetensors, or else all its safetensors files.
func weightFiles(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if name == "adapter_config.json" {
			return nil, fmt.Errorf("%s has an adapter_config.json, and adapters are not supported; merge it into the weights", folder)
		}
		if filepath.Ext(strings.TrimSuffix(name, ".index.json")) == ".safetensors" && !strings.HasPrefix(name, "._") { // macOS keeps attributes in ._FILE
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	for _, name := range []string{"model.safetensors.index.json", "model.safetensors"} {
		if path := filepath.Join(folder, name); slices.Contains(paths, path) {
			return []string{path}, nil
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no safetensors files", folder)
	}
	return paths, nil
}

func loadWeights(ctx context.Context, dev *tilego.Device, folder string, c config) (w weights, err error) {
	paths, err := weightFiles(folder)
	if err != nil {
		return w, err
	}
	l := &loader{ctx: ctx, stream: dev.Stream(), files: map[string]*tensorfile.File{}, unused: map[string]bool{}}
	for _, path := range paths {
		file, err := tensorfile.Open(path)
		if err != nil {
			return w, err
		}
		defer file.Close()
		for _, name := range file.Names() {
			if l.files[name] != nil {
				return w, fmt.Errorf("%s is in %s and in another file, and no model.safetensors.index.json says which to use", name, path)
			}
			l.files[name], l.unused[name] = file, true
		}
	}
	if _, found := l.files[fmt.Sprintf("model.layers.%d.input_layernorm.weight", c.Layers)]; found {
		return w, fmt.Errorf("the safetensors files have more layers than the %d of config.json", c.Layers)
	}

	w.embedding, w.norm = l.stack("model.", c.Width, part{"embed_tokens", c.Vocabulary}), l.stack("model.", c.Width, part{"norm", 1})
	w.head = w.embedding
	if !c.Tied || l.differ("lm_head.weight", "model.embed_tokens.weight") { // as in transformers, a head of its own unties them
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
	for _, name := range slices.Sorted(maps.Keys(l.unused)) {
		if l.err == nil && !strings.HasSuffix(name, "rotary_emb.inv_freq") { // which old files have, and transformers ignores
			l.err = fmt.Errorf("the safetensors files have %s, which is no part of a Llama model", name)
		}
	}
	return w, l.err
}

// differ reports whether the files have an array of the first name that is no copy of the second.
func (l *loader) differ(name, original string) bool {
	if l.err != nil || l.files[name] == nil {
		return false
	}
	delete(l.unused, name)
	return l.digest(name) != l.digest(original)
}

func (l *loader) digest(name string) string {
	sum := sha256.New()
	array, err := l.files[name].Array(name)
	if err == nil {
		err = array.WriteElements(l.ctx, sum)
	}
	l.err = cmp.Or(l.err, err)
	return fmt.Sprint(array, sum.Sum(nil))
}

// stack returns the matrix whose rows are those of the parts.
func (l *loader) stack(prefix string, cols int, parts ...part) (w weight) {
	arrays := make([]tensorfile.Array, len(parts))
	for i := 0; i < len(parts) && l.err == nil; i++ {
		arrays[i], l.err = l.find(prefix+parts[i].name+".weight", parts[i].rows, cols)
	}
	if l.err != nil {
		return nil
	}
	switch first := arrays[0]; first.Type() {
	case "BF16":
		w, l.err = upload[tilego.BF16](l, arrays, parts, cols)
	case "F16":
		w, l.err = upload[tilego.F16](l, arrays, parts, cols)
	case "float32":
		w, l.err = upload[float32](l, arrays, parts, cols)
	default:
		l.err = fmt.Errorf("%s is of type %s, which is none of BF16, F16 and float32", first.Name(), first.Type())
	}
	return w
}

// find returns an array that has the given shape. One row may also be a vector.
func (l *loader) find(name string, rows, cols int) (array tensorfile.Array, err error) {
	file, found := l.files[name]
	if !found {
		return array, fmt.Errorf("the safetensors files lack %s", name)
	}
	delete(l.unused, name)
	array, err = file.Array(name)
	shape := []int{rows, cols}
	if rows == 1 && len(array.Shape()) == 1 {
		shape = shape[1:]
	}
	if err == nil && !slices.Equal(array.Shape(), shape) {
		err = fmt.Errorf("%s has shape %v, but config.json implies %v", name, array.Shape(), shape)
	}
	return array, err
}

// upload loads each array into its rows of a new matrix.
func upload[T tilego.Float](l *loader, arrays []tensorfile.Array, parts []part, cols int) (*tilego.Tensor[T], error) {
	rows := 0
	for _, p := range parts {
		rows += p.rows
	}
	matrix, err := tilego.Zeros[T](l.stream.Device(), rows, cols)
	if err != nil {
		return nil, err
	}
	start := 0
	for i, array := range arrays {
		view, err := matrix.Slice(0, start, start+parts[i].rows)
		if err == nil {
			view, err = view.Reshape(array.Shape()...)
		}
		if err == nil {
			err = tensorfile.LoadInto(l.ctx, l.stream, l.files[array.Name()], array.Name(), view)
		}
		if err != nil {
			return nil, err
		}
		start += parts[i].rows
	}
	return matrix, nil
}
