// Package fields reads a model's JSON files. A field that could change the answer is either honoured or refused by name.
package fields

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// Read decodes a file into each of some values.
func Read(path string, into ...any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%w; a model's folder has config.json, tokenizer.json and safetensors files", err)
	}
	for _, value := range into {
		if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), value); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// ReadOptional is Read for a file that may be absent.
func ReadOptional(path string, into ...any) (found bool, err error) {
	err = Read(path, into...)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Object is a JSON object.
type Object map[string]any

// Neutral lists fields that are not supported, each with the value at which it changes nothing, as JSON. So does null.
type Neutral map[string]string

// Refuse returns an error that names the first of the listed fields that would change something.
func (f Object) Refuse(unsupported Neutral) error {
	for _, name := range slices.Sorted(maps.Keys(unsupported)) {
		text, _ := json.Marshal(f[name]) // it came from JSON
		if f[name] != nil && string(text) != unsupported[name] {
			return fmt.Errorf("%s is %.60s, and only %s is supported", name, text, unsupported[name])
		}
	}
	return nil
}

// Only is Refuse, and also refuses any field that is neither listed nor among the known names, which spaces separate.
func (f Object) Only(known string, unsupported Neutral) error {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if _, listed := unsupported[name]; !listed && f[name] != nil && !slices.Contains(strings.Fields(known), name) {
			return fmt.Errorf("the field %s is not supported", name)
		}
	}
	return f.Refuse(unsupported)
}

// DecodeOnly decodes a JSON object whose fields pass Only.
func DecodeOnly(text []byte, into any, known string, unsupported Neutral) error {
	var all Object
	if err := json.Unmarshal(text, &all); err != nil {
		return err
	}
	if err := all.Only(known, unsupported); err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// Within says where an error, if there is one, was found.
func Within(place string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", place, err)
}
