package tune

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tilego/tilego/internal/device"
)

const (
	magic     = "tilego tuning "
	version   = "1"
	separator = " | "
)

// The places for comments that are not above an entry. Neither can be an entry's key.
const top, bottom = "top", "bottom"

// File is the choices of many searches. Its zero value is empty, and it is safe for use by many goroutines.
type File struct {
	mu       sync.Mutex
	entries  map[string]entry  // by key
	comments map[string]string // by the key of the entry below them, or top or bottom
}

// Bind returns the call of the candidate that f has chosen. If that is none of them, it searches and remembers.
func (f *File) Bind(ctx context.Context, s Search) (*device.Call, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	// If a lone candidate were remembered, it would win every later search without a contest.
	if len(s.Candidates) == 1 {
		return s.bind(s.Candidates[0])
	}
	if c, known := f.find(s); known {
		return s.bind(c)
	}
	_, best, err := s.Run(ctx)
	if err != nil {
		return nil, err
	}
	f.Remember(s, best.Config)
	return best.Call, nil
}

// find returns the candidate that an entry chooses. If several do, the entry of this very search counts, or else the
// one that tuned most.
func (f *File) find(s Search) (found Candidate, known bool) {
	candidates, settings := s.entries()
	f.mu.Lock()
	defer f.mu.Unlock()
	most := -1
	for _, key := range slices.Sorted(maps.Keys(f.entries)) {
		e := f.entries[key]
		for i, c := range candidates {
			switch {
			case !e.answers(c, settings[i]):
			case key == c.key():
				return s.Candidates[i], true
			case len(e.tuned) > most:
				found, most = s.Candidates[i], len(e.tuned)
			}
		}
	}
	return found, most >= 0
}

// Remember notes that the candidate with this Config won s.
func (f *File) Remember(s Search, winner Config) {
	entries, _ := s.entries()
	e := entries[slices.IndexFunc(s.Candidates, func(c Candidate) bool { return maps.Equal(c.Config, winner) })]
	f.add(map[string]entry{e.key(): e}, nil)
}

func (f *File) add(entries map[string]entry, comments map[string]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.entries == nil {
		f.entries, f.comments = map[string]entry{}, map[string]string{}
	}
	maps.Copy(f.entries, entries)
	maps.Copy(f.comments, comments)
}

// Text returns the file, with its entries sorted so that it changes only where a choice does.
func (f *File) Text() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	text := []byte(f.comments[top] + magic + version + "\n")
	for _, key := range slices.Sorted(maps.Keys(f.entries)) {
		text = fmt.Appendln(text, f.comments[key]+strings.TrimSpace(key+separator+f.entries[key].tuned.String()))
	}
	return append(text, f.comments[bottom]...)
}

// Parse adds the choices in text, or none of them if it has a mistake. A text with only blanks and comments has none.
func (f *File) Parse(text []byte) error {
	entries, comments, started := map[string]entry{}, map[string]string{}, false
	pending := ""
	placeComments := func(place string) {
		if pending != "" {
			comments[place], pending = comments[place]+pending, ""
		}
	}
	for i, written := range strings.Split(string(bytes.TrimPrefix(text, []byte("\ufeff"))), "\n") {
		var err error
		switch line := strings.Join(strings.Fields(written), " "); {
		case line == "":
		case line[0] == '#':
			pending += strings.TrimSpace(written) + "\n"
			if !started {
				placeComments(top)
			}
		case started:
			var e entry
			e, err = parseEntry(line)
			entries[e.key()] = e
			placeComments(e.key())
		case line == magic+version:
			started = true
		case strings.HasPrefix(line, magic):
			err = fmt.Errorf("the file has version %s, and this tilego reads version %s", line[len(magic):], version)
		default:
			err = fmt.Errorf("want the header %q", magic+version)
		}
		if err != nil {
			return fmt.Errorf("tuning file, line %d: %w", i+1, err)
		}
	}
	placeComments(bottom)
	f.add(entries, comments)
	return nil
}

func parseEntry(line string) (e entry, err error) {
	fields := strings.Split(line, "|")
	if len(fields) != 4 {
		return e, fmt.Errorf("got %d fields, want DEVICE | KERNEL | ARGUMENTS | CHOICE", len(fields))
	}
	var tensors, fixed []string
	for word := range strings.FieldsSeq(fields[2]) {
		if strings.Contains(word, "=") {
			fixed = append(fixed, word)
		} else {
			tensors = append(tensors, word)
		}
	}
	e.problem = strings.Join([]string{strings.TrimSpace(fields[0]), strings.TrimSpace(fields[1]), strings.Join(tensors, " ")}, separator)
	if e.fixed, err = parseConfig(strings.Join(fixed, " ")); err == nil {
		e.tuned, err = parseConfig(fields[3])
	}
	return e, err
}

func parseConfig(text string) (Config, error) {
	configs, err := ParseConfigs(text)
	if err != nil {
		return nil, err
	}
	if len(configs) > 1 {
		return nil, fmt.Errorf("%q is more than one choice", strings.TrimSpace(text))
	}
	return configs[0], nil
}
