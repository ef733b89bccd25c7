package safetensors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tilego/tilego/internal/format/jsonobject"
)

// maxAlignment is a page. A file that has more has it by chance.
const maxAlignment = 4096

// SetMetadata replaces the file's metadata.
func (h *Header) SetMetadata(metadata map[string]string) {
	text, _ := json.Marshal(metadata) // which fails for no strings
	h.object.Set(metadataKey, text)
}

// Put adds entries, each in place of any that has its name, and sets the offsets.
//
// An array that keeps its size keeps its place, and others go last. In a file with gaps, every array is aligned as the old
// ones were. The format's own library opens no such file, so in any other they are aligned by putting wide elements first.
func (h *Header) Put(entries []Entry) error {
	fresh := map[string]Entry{}
	for _, e := range entries {
		if e.Name == metadataKey || !utf8.ValidString(e.Name) {
			return fmt.Errorf("a tensor in a safetensors file cannot be called %q", e.Name)
		}
		fresh[e.Name] = e
	}
	var order []Entry
	kept := 0
	for _, old := range h.Entries {
		e, replaced := fresh[old.Name]
		switch {
		case !replaced:
			order = append(order, old)
		case e.Size == old.Size && e.width() <= old.width():
			e.Offset, kept = old.Offset, kept+1
			order = append(order, e)
			delete(fresh, e.Name)
		}
	}
	for _, e := range entries {
		if _, unplaced := fresh[e.Name]; unplaced {
			order = append(order, e)
		}
	}

	if kept < len(entries) {
		layOut(order, h.gapAlignment())
	}
	h.Entries = order
	return nil
}

func layOut(entries []Entry, alignment int64) {
	aligned := place(entries, alignment)
	if !aligned {
		slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(b.width(), a.width()) })
		place(entries, alignment)
	}
}

// gapAlignment returns what the gaps between arrays align them to, or 1 if there are none.
func (h *Header) gapAlignment() int64 {
	offsets, end, gaps := int64(maxAlignment), int64(0), false
	for _, e := range h.Entries {
		if e.Size > 0 {
			offsets, gaps, end = offsets|e.Offset, gaps || e.Offset > end, e.Offset+e.Size
		}
	}
	if !gaps {
		return 1
	}
	return lowestBit(offsets)
}

// place lays entries out in order, and reports whether each starts at a multiple of its width.
func place(entries []Entry, alignment int64) (aligned bool) {
	end, aligned := int64(0), true
	for i, e := range entries {
		start := roundUp(end, alignment)
		entries[i].Offset, end = start, start+e.Size
		aligned = aligned && start%e.width() == 0
	}
	return aligned
}

// width returns the alignment that e's elements need. It comes from the size, so that it serves for unknown types too.
func (e Entry) width() int64 {
	count, _ := e.count()
	if count == 0 || e.Size%count != 0 {
		return 1
	}
	return lowestBit(e.Size/count | 8)
}

func lowestBit(n int64) int64 { return n & -n }

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// Write writes the file, and calls data for the bytes of each entry.
func (h *Header) Write(w io.Writer, data func(io.Writer, Entry) error) error {
	text, err := h.encode()
	if err != nil {
		return err
	}
	if _, err := w.Write(text); err != nil {
		return err
	}
	end := int64(0)
	for _, e := range h.Entries {
		if _, err := w.Write(make([]byte, max(e.Offset-end, 0))); err != nil {
			return err
		}
		if err := data(w, e); err != nil {
			return err
		}
		end = max(end, e.Offset+e.Size)
	}
	return nil
}

// encode keeps the order of the old header and the fields that we do not know, and ends as aligned as that did.
func (h *Header) encode() ([]byte, error) {
	for _, e := range h.Entries {
		fields, err := jsonobject.Parse(h.object.Get(e.Name))
		if err != nil { // the entry is new
			fields = &jsonobject.Object{}
		}
		fields.Set("dtype", jsonobject.Quote(e.DType))
		fields.Set("shape", list(e.Shape...))
		fields.Set("data_offsets", list(e.Offset, e.Offset+e.Size))
		h.object.Set(e.Name, fields.Text())
	}
	text := h.object.Text()
	end := roundUp(max(int64(8+len(text)), h.Start), 8)
	if h.Start > 0 {
		end = roundUp(end, lowestBit(h.Start|maxAlignment))
	}
	if end-8 > maxHeader {
		return nil, fmt.Errorf("the header would have %d bytes, and the limit is %d", end-8, maxHeader)
	}
	padding := strings.Repeat(" ", int(end)-8-len(text))
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(end-8)), text, []byte(padding)), nil
}

func list(numbers ...int64) json.RawMessage {
	return json.RawMessage(strings.ReplaceAll(fmt.Sprint(numbers), " ", ","))
}
