package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tilego/tilego/internal/device"
)

const (
	magic     = "tilego tuning "
	version   = "1"
	separator = " | "
	bom       = "\uFEFF"
)

// File is the choices of many searches, and the text that they came from. Its zero value is empty, and it is safe for use by
// many goroutines.
type File struct {
	mu      sync.Mutex
	entries map[string]entry // by key
	lines   []line           // as their author wrote them
}

// line is a line of a file's text.
type line struct {
	text   string // with its line ending
	header bool
	entry  *entry // nil for a comment, a blank line or the header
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
	for _, name := range deviceNames(s.Stream.Device()) {
		if c, known := f.find(s, name); known {
			return s.bind(c)
		}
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
func (f *File) find(s Search, deviceName string) (found Candidate, known bool) {
	candidates, settings := s.entries(deviceName)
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
	entries, _ := s.entries(deviceNames(s.Stream.Device())[0])
	e := entries[slices.IndexFunc(s.Candidates, func(c Candidate) bool { return maps.Equal(c.Config, winner) })]
	f.mu.Lock()
	defer f.mu.Unlock()
	f.set(e)
}

func (f *File) set(e entry) {
	if f.entries == nil {
		f.entries = map[string]entry{}
	}
	f.entries[e.key()] = e
}

// Text returns the file. All that was parsed is as it was written, but for choices that have changed. New entries follow,
// sorted so that the order of the searches does not show.
func (f *File) Text() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	lines, added, started := make([]string, len(f.lines)), maps.Clone(f.entries), false
	for i, l := range slices.Backward(f.lines) { // of two lines with one key, the later counts
		lines[i], started = l.text, started || l.header
		if l.entry == nil {
			continue
		}
		if now, counts := added[l.entry.key()]; counts && !maps.Equal(now.tuned, l.entry.tuned) {
			lines[i] = withChoice(l.text, now.tuned)
		}
		delete(added, l.entry.key())
	}
	var more []string
	if !started {
		more = append(more, magic+version)
	}
	for _, key := range slices.Sorted(maps.Keys(added)) {
		more = append(more, strings.TrimSpace(key+separator+added[key].tuned.String()))
	}
	return []byte(appendLines(strings.Join(lines, ""), more))
}

// withChoice returns an entry's line with another choice, and the same spaces around that.
func withChoice(text string, choice Config) string {
	start := strings.LastIndex(text, "|") + 1
	old := strings.TrimSpace(text[start:])
	return text[:start] + strings.Replace(text[start:], old, choice.String(), 1)
}

var (
	lineEnding = regexp.MustCompile(`\r\n?|\n`)
	wholeLine  = regexp.MustCompile(`[^\r\n]*(?:\r\n?|\n)|[^\r\n]+`)
)

// appendLines adds lines that end as the first of text does.
func appendLines(text string, lines []string) string {
	if len(lines) == 0 {
		return text
	}
	ending := cmp.Or(lineEnding.FindString(text), "\n")
	if text != "" && text != bom && strings.TrimRight(text, "\r\n") == text {
		text += ending
	}
	return text + strings.Join(lines, ending) + ending
}

// Parse adds the choices in text, or none of them if it has a mistake. A text with only blanks and comments has none.
// The first text gives f its layout, and later ones add their choices and new comments to that.
func (f *File) Parse(text []byte) error {
	lines, err := parseLines(string(text))
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range lines {
		if l.entry != nil {
			f.set(*l.entry)
		}
	}
	if len(f.lines) > 0 {
		lines, err = parseLines(merge(f.lines, lines))
	}
	if err == nil {
		f.lines = lines
	}
	return err
}

// merge returns the text of old, followed by the header, entries and comments of more that it lacks.
func merge(old, more []line) string {
	var text strings.Builder
	known := map[string]bool{"": true}
	for _, l := range old {
		text.WriteString(l.text)
		known[l.identity()] = true
	}
	var added []string
	for _, l := range more {
		if !known[l.identity()] {
			added = append(added, strings.TrimSpace(strings.TrimPrefix(l.text, bom)))
		}
	}
	return appendLines(text.String(), added)
}

// identity is the same for two lines of which a file needs only one.
func (l line) identity() string {
	if l.entry != nil {
		return l.entry.key()
	}
	return squeeze(l.text)
}

// squeeze leaves only single spaces between a line's words.
func squeeze(text string) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(text, bom)), " ")
}

func parseLines(text string) (lines []line, err error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("the tuning file is not UTF-8 text; if it is in UTF-16, save it again")
	}
	started := false
	for i, written := range wholeLine.FindAllString(text, -1) {
		l := line{text: written}
		switch words := squeeze(written); {
		case words == "" || words[0] == '#':
		case started:
			l.entry = new(entry)
			*l.entry, err = parseEntry(words)
		case words == magic+version:
			l.header, started = true, true
		case strings.HasPrefix(words, magic):
			err = fmt.Errorf("the file has version %s, and this tilego reads version %s", words[len(magic):], version)
		default:
			err = fmt.Errorf("want the header %q", magic+version)
		}
		if err != nil {
			return nil, fmt.Errorf("tuning file, line %d: %w", i+1, err)
		}
		lines = append(lines, l)
	}
	return lines, nil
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
	e.fixed, err = parseConfig(strings.Join(fixed, " "))
	if err == nil {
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
