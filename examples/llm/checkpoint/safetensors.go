package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilego/tilego/examples/llm/tokenizer"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/tensorfile"
)

func (c *Checkpoint) openFolder(folder string) (err error) {
	c.tokenizer = func() (*tokenizer.Tokenizer, error) { return tokenizer.Read(folder) }
	c.Config, err = ReadConfig(folder)
	if err != nil {
		return err
	}
	c.Generation, err = readGeneration(folder)
	if err != nil {
		return err
	}
	paths, err := weightFiles(folder)
	if err != nil {
		return err
	}
	for _, path := range paths {
		file, err := tensorfile.Open(path)
		if err != nil {
			return err
		}
		c.files = append(c.files, file)
		for _, name := range file.Names() {
			if c.weights[name] != nil {
				return fmt.Errorf("%s is in %s and in another file, and no model.safetensors.index.json says which to use", name, path)
			}
			if !strings.HasSuffix(name, "rotary_emb.inv_freq") { // which old files have, and transformers ignores
				c.weights[name] = func() (Weight, error) { return weightIn(file, name) }
			}
		}
	}
	return c.untie()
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

func weightIn(file *tensorfile.File, name string) (Weight, error) {
	array, err := file.Array(name)
	if err != nil {
		return Weight{}, err
	}
	elem, ok := map[string]graph.Elem{"BF16": graph.BF16, "F16": graph.F16, "float32": graph.Float32}[array.Type()]
	if !ok {
		return Weight{}, fmt.Errorf("%s is of type %s, which is none of BF16, F16 and float32", name, array.Type())
	}
	w, width := Weight{shape: array.Shape()}, elem.Bytes()
	if len(w.shape) > 0 {
		width *= w.shape[len(w.shape)-1]
	}
	w.planes = []plane{inFile(elem, width, array.Section())}
	return w, nil
}

func inFile(elem graph.Elem, width int, r io.ReaderAt) plane {
	return plane{elem, width, func(rows []byte, first int) error {
		if n, err := r.ReadAt(rows, int64(first)*int64(width)); n < len(rows) {
			return err
		}
		return nil
	}}
}

// untie does as transformers does with a model that is tied, but has a head of its own: it uses that, unless it is a copy.
func (c *Checkpoint) untie() error {
	if !c.Config.Tied || c.weights[Head] == nil {
		return nil
	}
	head, err := c.Weight(Head)
	if err != nil {
		return err
	}
	table, err := c.Weight(Embedding)
	if err != nil {
		return err
	}
	c.Config.Tied = len(head.shape) == 2 && slices.Equal(head.shape, table.shape) && head.Elem() == table.Elem() && head.shape[1] > 0
	a, b := make([]byte, head.planes[0].width), make([]byte, table.planes[0].width)
	for row := 0; c.Config.Tied && row < head.rows(); row++ {
		if err := errors.Join(head.planes[0].read(a, row), table.planes[0].read(b, row)); err != nil {
			return err
		}
		c.Config.Tied = bytes.Equal(a, b)
	}
	if c.Config.Tied {
		delete(c.weights, Head)
	}
	return nil
}
