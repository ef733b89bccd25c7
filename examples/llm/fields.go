package main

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

// A field of a model's files that could change the answer is either honoured or refused by name. This file reads and refuses.

func readJSON(path string, into ...any) error {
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

// readOptional is readJSON for a file that may be absent.
func readOptional(path string, into ...any) (found bool, err error) {
	err = readJSON(path, into...)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// fields is a JSON object.
type fields map[string]any

// neutral lists fields that are not supported, each with the value at which it changes nothing, as JSON. So does null.
type neutral map[string]string

// refuse returns an error that names the first of the listed fields that would change something.
func (f fields) refuse(unsupported neutral) error {
	for _, name := range slices.Sorted(maps.Keys(unsupported)) {
		text, _ := json.Marshal(f[name]) // it came from JSON
		if f[name] != nil && string(text) != unsupported[name] {
			return fmt.Errorf("%s is %.60s, and only %s is supported", name, text, unsupported[name])
		}
	}
	return nil
}

// only is refuse, and also refuses any field that is neither listed nor among the known names, which spaces separate.
func (f fields) only(known string, unsupported neutral) error {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if _, listed := unsupported[name]; !listed && f[name] != nil && !slices.Contains(strings.Fields(known), name) {
			return fmt.Errorf("the field %s is not supported", name)
		}
	}
	return f.refuse(unsupported)
}

// decodeOnly decodes a JSON object whose fields pass only.
func decodeOnly(text []byte, into any, known string, unsupported neutral) error {
	var all fields
	if err := json.Unmarshal(text, &all); err != nil {
		return err
	}
	if err := all.only(known, unsupported); err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// within says where an error, if there is one, was found.
func within(place string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", place, err)
}

// ids is a number or a list of them.
type ids []int32

func (l *ids) UnmarshalJSON(text []byte) error {
	if text[0] == 'n' {
		return nil
	}
	if text[0] != '[' {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return json.Unmarshal(text, (*[]int32)(l))
}
