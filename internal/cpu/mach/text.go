package mach

import "slices"

// Text is machine code being written, with the references to labels and constants that are yet to be filled in.
type Text struct {
	Bytes []byte

	f      *Func
	labels []int
	refs   []reference
}

type reference struct {
	at     int
	target int32
	isPool bool
}

// NewText returns an empty text for f.
func NewText(f *Func) *Text {
	return &Text{Bytes: make([]byte, 0, 8*len(f.Insts)+256), f: f, labels: slices.Repeat([]int{-1}, f.Labels)}
}

// Place puts a label at the end of the text.
func (t *Text) Place(label int64) { t.labels[label] = len(t.Bytes) }

// Placed returns where a label is, or −1 if it is still to come.
func (t *Text) Placed(label int64) int { return t.labels[label] }

// ReferToLabel notes that the bytes at a position lead to a label.
func (t *Text) ReferToLabel(at int, label int64) {
	t.refs = append(t.refs, reference{at: at, target: int32(label)})
}

// ReferToConst notes that the bytes at a position lead to a constant.
func (t *Text) ReferToConst(at int, index int32) {
	t.refs = append(t.refs, reference{at: at, target: index, isPool: true})
}

// Finish appends the constants in use, each aligned to its size, and has patch fill in every reference.
func (t *Text) Finish(stack int, patch func(code []byte, distance int)) Code {
	code := Code{Data: len(t.Bytes), Stack: stack}
	offsets := make([]int, len(t.f.Consts))
	for _, vectors := range []bool{true, false} {
		for _, ref := range t.refs {
			if !ref.isPool || offsets[ref.target] != 0 {
				continue
			}
			if bytes := t.f.Consts[ref.target]; len(bytes) > 8 == vectors {
				t.Bytes = append(t.Bytes, make([]byte, -len(t.Bytes)&(len(bytes)-1))...)
				offsets[ref.target], t.Bytes = len(t.Bytes), append(t.Bytes, bytes...)
			}
		}
	}
	for _, ref := range t.refs {
		if ref.isPool {
			patch(t.Bytes[ref.at:], offsets[ref.target]-ref.at)
		} else {
			patch(t.Bytes[ref.at:], t.labels[ref.target]-ref.at)
		}
	}
	code.Text = t.Bytes
	return code
}
