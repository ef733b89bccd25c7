// Package checkpoint reads a language model's files: a folder of Hugging Face's, or a GGUF file.
//
// A field that could change the answer is honoured, or refused by name. Weights go by their names in transformers, and stay in
// their files until a graph packs them.
package checkpoint

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/tilego/tilego/examples/llm/tokenizer"
)

// Checkpoint is the open files of a model. It is safe for use by many goroutines.
type Checkpoint struct {
	Config     Config
	Generation Generation

	weights   map[string]func() (Weight, error)
	tokenizer func() (*tokenizer.Tokenizer, error)
	files     []io.Closer
}

// Open opens a folder of Hugging Face's files, or a GGUF file, and checks that its weights are just those of its Config.
func Open(path string) (*Checkpoint, error) {
	c := &Checkpoint{weights: map[string]func() (Weight, error){}}
	open := c.openFolder
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		open = c.openGGUF
	}
	err := open(path)
	if err == nil {
		err = c.checkWeights()
	}
	if err != nil {
		_ = c.Close() // they were only read
		return nil, err
	}
	c.tokenizer = sync.OnceValues(c.tokenizer)
	return c, nil
}

// Tokenizer reads the model's tokenizer.
func (c *Checkpoint) Tokenizer() (*tokenizer.Tokenizer, error) { return c.tokenizer() }

// Weight returns a weight by its name in [Config.Weights].
func (c *Checkpoint) Weight(name string) (Weight, error) {
	if c.weights[name] == nil {
		return Weight{}, fmt.Errorf("the model's files lack %s", name)
	}
	return c.weights[name]()
}

// Close closes the files. A model reads its weights when it first needs them, so close that first.
func (c *Checkpoint) Close() (err error) {
	for _, file := range c.files {
		err = cmp.Or(err, file.Close())
	}
	return err
}

func (c *Checkpoint) checkWeights() error {
	if c.weights[fmt.Sprintf("model.layers.%d.input_layernorm.weight", c.Config.Layers)] != nil {
		return fmt.Errorf("the model's files have more layers than the %d of its configuration", c.Config.Layers)
	}
	unused := maps.Clone(c.weights)
	for name, shape := range c.Config.Weights() {
		w, err := c.Weight(name)
		if err != nil {
			return err
		}
		if !slices.Equal(w.shape, shape) {
			return fmt.Errorf("%s has shape %v, but the model's configuration implies %v", name, w.shape, shape)
		}
		delete(unused, name)
	}
	if len(unused) > 0 {
		return fmt.Errorf("the model's files have %s, which is no part of a %s model", slices.Min(slices.Collect(maps.Keys(unused))), c.Config.Type)
	}
	return nil
}
