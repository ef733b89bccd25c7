package report

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Table holds what it takes to read one kernel's buffer. It never changes once built.
type Table struct {
	sites               []site
	printsAt, printRoom int // in words
}

// Size returns the number of bytes that the buffer must have. It must be aligned to 8 and zero before a launch.
func (t *Table) Size() int { return 8 * (t.printsAt + t.printRoom) }

// HeaderSize returns the number of bytes that Used needs. They stay zero while there is nothing to report.
func (t *Table) HeaderSize() int { return 8 * t.printsAt }

// Used returns how many bytes at the start of the buffer Decode needs, and the next launch needs cleared.
func (t *Table) Used(header []byte) int {
	return t.HeaderSize() + 8*int(min(words(header).at(claimedAt), uint64(t.printRoom)))
}

var errOverwritten = errors.New("the kernel overwrote the buffer of its prints and assertions; checked mode finds stray stores")

// Decode writes the printed lines to out, program by program, and returns the first failed assertion as a *Failure.
func (t *Table) Decode(buffer []byte, out io.Writer) error {
	w := words(buffer[:t.Used(buffer)])
	printErr := t.decodePrints(w, out)
	if w.at(failureAt) == 0 {
		return printErr
	}
	r, ok := t.record(w[8*failureAt:t.HeaderSize()], 1)
	if !ok {
		return errOverwritten
	}
	return &Failure{Pos: r.pos, Program: r.program, Message: r.line(0)}
}

func (t *Table) decodePrints(w words, out io.Writer) error {
	var records []record
	for rest := w[t.HeaderSize():]; len(rest) > 0 && rest.at(0) != 0; {
		r, ok := t.record(rest, printRoom)
		if !ok {
			return errOverwritten
		}
		records, rest = append(records, r), rest[8*r.words():]
	}
	slices.SortStableFunc(records, func(a, b record) int {
		return cmp.Or(a.program[2]-b.program[2], a.program[1]-b.program[1], a.program[0]-b.program[0])
	})
	text := bufio.NewWriter(out) // keeps its first error for Flush
	for _, r := range records {
		for i := range r.lines {
			_, _ = fmt.Fprintln(text, r.line(i))
		}
	}
	if dropped := w.at(droppedAt); dropped > 0 {
		_, _ = fmt.Fprintf(text, "(%d more lines were dropped: a launch has %d MiB for what it prints)\n", dropped, 8*t.printRoom>>20)
	}
	return text.Flush()
}

type words []byte

func (w words) at(i int) uint64 { return binary.LittleEndian.Uint64(w[8*i:]) }

// words returns the size of the site's record.
func (s site) words() int { return recordStart + s.lines*len(s.kinds) }

type record struct {
	site
	program [3]int
	values  words
}

// record reads the record at the start of w, which has at most maxLines lines.
func (t *Table) record(w words, maxLines int) (r record, ok bool) {
	index := w.at(0) - 1
	if index >= uint64(len(t.sites)) {
		return r, false
	}
	r.site = t.sites[index]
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
