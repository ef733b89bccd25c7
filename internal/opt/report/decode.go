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

// The sizes of the buffer, which is aligned to 8 bytes, and of its header, which is zero while there is nothing to report.
const (
	Size       = 4 << 20
	HeaderSize = 8 * printsAt
)

// Table holds what it takes to read one kernel's records. It never changes once built.
type Table struct{ sites []site }

// Assertions returns the place and the format of each site's message, in the order of their numbers.
func (t *Table) Assertions() (messages []string) {
	for _, s := range t.sites {
		messages = append(messages, diag.Errorf(s.pos, "%s", s.text).Error())
	}
	return messages
}

// Tables returns the table of the kernel that was launched with a tag, or nil.
type Tables func(tag int32) *Table

// Used returns how many bytes at the start of the buffer Decode needs, and must be zero again before the next launch.
func Used(header []byte) int {
	return HeaderSize + 8*int(min(words(header).at(claimedAt), printRoom))
}

var errOverwritten = errors.New("the kernel overwrote the buffer of its prints and assertions; checked mode finds stray stores")

// Decode writes the printed lines to out, and returns the first failed assertion as a *Failure. Lines come by tag and
// then by program, so tags that count launches give the order of a run on one thread.
func Decode(buffer []byte, t Tables, out io.Writer) error {
	w := words(buffer[:Used(buffer)])
	printErr := t.decodePrints(w, out)
	if w.at(failureAt) == 0 {
		return printErr
	}
	r, ok := t.record(w[8*failureAt:HeaderSize], 1)
	if !ok {
		return errOverwritten
	}
	return &Failure{Pos: r.pos, Program: r.program, Message: r.line(0)}
}

func (t Tables) decodePrints(w words, out io.Writer) error {
	var records []record
	for rest := w[HeaderSize:]; len(rest) > 0 && rest.at(0) != 0; {
		r, ok := t.record(rest, printRoom)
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
		_, _ = fmt.Fprintf(text, "(%d more lines were dropped: the %d MiB for prints between two waits were full)\n", dropped, Size>>20)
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
func (t Tables) record(w words, maxLines int) (r record, ok bool) {
	r.tag = int32(w.at(0) >> 32)
	table, index := t(r.tag), uint32(w.at(0))-1
	if table == nil || index >= uint32(len(table.sites)) {
		return r, false
	}
	r.site = table.sites[index]
	if r.lines = min(r.lines, maxLines); 8*r.words() > len(w) {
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
