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

// File is the choices of many searches. Its zero value is empty, and it is safe for use by many goroutines.
type File struct {
	mu      sync.Mutex
	choices map[string]Config // by Search.Key
}

// Bind returns the call of the candidate that f has chosen. If that is none of them, it searches and remembers.
func (f *File) Bind(ctx context.Context, s Search) (*device.Call, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	f.mu.Lock()
	choice, known := f.choices[s.Key()]
	f.mu.Unlock()
	for _, c := range s.Candidates {
		if known && maps.Equal(s.Choice(c.Config), choice) {
			return s.bind(c)
		}
	}
	_, best, err := s.Run(ctx)
	if err != nil {
		return nil, err
	}
	f.Set(s.Key(), s.Choice(best.Config))
	return best.Call, nil
}

// Set remembers a choice.
func (f *File) Set(key string, choice Config) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.choices == nil {
		f.choices = map[string]Config{}
	}
	f.choices[key] = maps.Clone(choice)
}

// Text returns the file, with its lines sorted so that it changes only where a choice does.
func (f *File) Text() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	text := []byte(magic + version + "\n")
	for _, key := range slices.Sorted(maps.Keys(f.choices)) {
		text = fmt.Appendln(text, strings.TrimSpace(key+separator+f.choices[key].String()))
	}
	return text
}

// Parse adds the choices in text, or none of them if it has a mistake. A text with only blanks and comments has none.
func (f *File) Parse(text []byte) error {
	choices, started := map[string]Config{}, false
	for i, line := range strings.Split(string(bytes.TrimPrefix(text, []byte("\ufeff"))), "\n") {
		var err error
		switch line = strings.Join(strings.Fields(line), " "); {
		case line == "" || line[0] == '#':
		case started:
			err = parseChoice(line, choices)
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
	for key, choice := range choices {
		f.Set(key, choice)
	}
	return nil
}

func parseChoice(line string, choices map[string]Config) error {
	fields := strings.Split(line, "|")
	if len(fields) != 4 {
		return fmt.Errorf("got %d fields, want DEVICE | KERNEL | ARGUMENTS | CHOICE", len(fields))
	}
	configs, err := ParseConfigs(fields[3])
	if err != nil {
		return err
	}
	if len(configs) > 1 {
		return fmt.Errorf("%q is more than one choice", strings.TrimSpace(fields[3]))
	}
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	choices[strings.Join(fields[:3], separator)] = configs[0]
	return nil
}
