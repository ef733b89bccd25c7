package report

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tilego/tilego/internal/diag"
)

// Sizes in bytes. Both buffers are aligned to 8.
const (
	FailureSize     = 512
	SiteSize        = 8 // at the start of a failure record
	PrintSize       = 4 << 20
	PrintHeaderSize = 16
)

// Table holds what it takes to read one kernel's records. It never changes once built.
type Table struct {
	sites  []site
	prints bool
	spins  bool
}

// Prints reports whether the kernel takes a print buffer and a tag.
func (t *Table) Prints() bool { return t.prints }

// Spins reports whether the kernel has loops that end once its failure record is claimed.
func (t *Table) Spins() bool { return t.spins }

// Params returns how many parameters [Instrument] appended.
func (t *Table) Params() int {
	if t.prints {
		return 3
	}
	return 1
}

// Assertions returns the place and the format of each site's message, in the order of their numbers.
func (t *Table) Assertions() (messages []string) {
	for _, s := range t.sites {
		messages = append(messages, diag.Errorf(s.pos, "%s", s.text).Error())
	}
	return messages
}

var errOverwritten = errors.New("a kernel overwrote the record of prints and assertions; checked mode finds stray stores")

// Failed reports whether a launch wrote its failure record.
func Failed(data []byte) bool { return words(data).at(0) != 0 }

// Failure returns the *Failure that a launch left in its record, or nil.
func (t *Table) Failure(data []byte) error {
	if !Failed(data) {
		return nil
	}
	r, ok := t.record(data[:FailureSize], 1)
	if !ok || r.tag != 0 {
		return errOverwritten
	}
	return &Failure{Pos: r.pos, Program: r.program, Message: r.line(0)}
}

// Tables has the table of each kernel that shares a print buffer, by its tag.
type Tables []*Table

// Printed returns how many bytes at the start of a print buffer are in use, and must be zero again before the next launch.
func Printed(header []byte) int {
	return PrintHeaderSize + 8*int(min(words(header).at(claimedAt), printRoom))
}

// Print writes the lines of a print buffer to out. They come by tag and then by program, so tags that count launches give
// the order of a run on one thread.
func (t Tables) Print(buffer []byte, out io.Writer) error {
	w := words(buffer[:Printed(buffer)])
	var records []record
	for rest := w[PrintHeaderSize:]; len(rest) > 0 && rest.at(0) != 0; {
		tag := rest.at(0) >> 32
		if tag >= uint64(len(t)) {
			return errOverwritten
		}
		r, ok := t[tag].record(rest, printRoom)
		if !ok {
			return errOverwritten
		}
		records, rest = append(records, r), rest[8*r.words():]
	}
	slices.SortStableFunc(records, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.tag, b.tag), a.program[2]-b.program[2], a.program[1]-b.program[1], a.program[0]-b.program[0])
	})
	text := bufio.NewWriter(out) // keeps its first error for Flush
	for _, r := range records {
		for i := range r.lines {
			_, _ = fmt.Fprintln(text, r.line(i))
		}
	}
	if dropped := w.at(droppedAt); dropped > 0 {
		return cmp.Or(text.Flush(), fmt.Errorf("%d printed lines were dropped, since the %d MiB for prints between two waits were full", dropped, PrintSize>>20))
	}
	return text.Flush()
}

type words []byte

func (w words) at(i int) uint64 { return binary.LittleEndian.Uint64(w[8*i:]) }

// words returns the size of the site's record.
func (s site) words() int { return recordStart + s.lines*len(s.kinds) }

type record struct {
	site
	tag     int32
	program [3]int
	values  words
}

// record reads the record at the start of w, which has at most maxLines lines.
func (t *Table) record(w words, maxLines int) (r record, ok bool) {
	r.tag = int32(w.at(0) >> 32)
	index := uint32(w.at(0)) - 1
	if index >= uint32(len(t.sites)) {
		return r, false
	}
	r.site = t.sites[index]
	r.lines = min(r.lines, maxLines)
	if 8*r.words() > len(w) {
		return r, false
	}
	r.program, r.values = [3]int{int(w.at(1)), int(w.at(2)), int(w.at(3))}, w[8*recordStart:]
	return r, true
}

func (r record) line(i int) string {
	elements := make([]uint64, len(r.kinds))
	for j := range elements {
		elements[j] = r.values.at(i*len(elements) + j)
	}
	return r.format(elements)
}
