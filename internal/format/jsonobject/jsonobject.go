// Package jsonobject edits a JSON object and leaves the rest of its text as it was: order, spacing, and the spelling of values.
package jsonobject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Object is the text of a JSON object, cut around its values. The zero Object is {}.
type Object struct {
	members []member
	places  map[string]int
	tail    string // from the last value on
}

type member struct {
	key   string
	lead  string // from the value before, or the start of the text, up to this value
	value json.RawMessage
}

// Parse reads an object whose keys all differ.
func Parse(text []byte) (*Object, error) {
	if !json.Valid(text) {
		return nil, json.Unmarshal(text, new(struct{}))
	}
	d := json.NewDecoder(bytes.NewReader(text))
	if open, err := d.Token(); err != nil || open != json.Delim('{') {
		return nil, errors.New("want a JSON object")
	}
	o, done := &Object{places: map[string]int{}}, 0
	for d.More() {
		var m member
		key, err := d.Token()
		if err == nil {
			err = d.Decode(&m.value)
		}
		if err != nil {
			return nil, err
		}
		end := int(d.InputOffset())
		m.key, m.lead, done = key.(string), string(text[done:end-len(m.value)]), end
		if o.Get(m.key) != nil {
			return nil, fmt.Errorf("the key %q comes twice", m.key)
		}
		o.places[m.key], o.members = len(o.members), append(o.members, m)
	}
	o.tail = string(text[done:])
	return o, nil
}

// All yields the keys and their values, in order.
func (o *Object) All() iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		for _, m := range o.members {
			if !yield(m.key, m.value) {
				return
			}
		}
	}
}

// Get returns the value of a key, or nil.
func (o *Object) Get(key string) json.RawMessage {
	if i, ok := o.places[key]; ok {
		return o.members[i].value
	}
	return nil
}

// Strings returns each value that is a string, and the text of any other.
func (o *Object) Strings() map[string]string {
	all := map[string]string{}
	for key, value := range o.All() {
		text := string(value)
		_ = json.Unmarshal(value, &text) // a value of another type leaves text alone
		all[key] = text
	}
	return all
}

// Set gives a key its value, which must be JSON. A new key comes last, and is spaced like the one before it.
func (o *Object) Set(key string, value json.RawMessage) {
	if i, ok := o.places[key]; ok {
		o.members[i].value = value
		return
	}
	name := string(Quote(key))
	lead := "{" + name + ":"
	if len(o.members) == 0 {
		o.places, o.tail = map[string]int{}, "}"
	} else {
		last := o.members[len(o.members)-1].lead
		indent, colon := last[strings.IndexAny(last, "{,")+1:strings.Index(last, `"`)], last[strings.LastIndex(last, `"`)+1:]
		lead = "," + indent + name + colon
	}
	o.places[key], o.members = len(o.members), append(o.members, member{key, lead, value})
}

// Text returns the object as JSON.
func (o *Object) Text() []byte {
	if o.tail == "" {
		return []byte("{}")
	}
	var text []byte
	for _, m := range o.members {
		text = append(append(text, m.lead...), m.value...)
	}
	return slices.Clip(append(text, o.tail...))
}

// Quote returns a string as JSON.
func Quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // which fails for no string
	return quoted
}
