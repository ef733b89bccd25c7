package tune

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
)

// entry is the winner of one search.
type entry struct {
	problem      string // "DEVICE | KERNEL | TENSORS"
	fixed, tuned Config // the settings that all candidates shared, and the winner's others
}

// key is the entry's line up to the choice. A new entry replaces one with the same key.
func (e entry) key() string {
	return strings.TrimSpace(strings.TrimSpace(e.problem) + " " + e.fixed.String())
}

// answers reports whether e chooses a candidate, given the entry that the candidate would get by winning.
func (e entry) answers(candidate entry, settings Config) bool {
	for name := range candidate.tuned {
		_, fixed := e.fixed[name]
		if _, tuned := e.tuned[name]; !fixed && !tuned {
			return false
		}
	}
	return e.problem == candidate.problem && settings.holds(e.fixed) && settings.holds(e.tuned)
}

// entries returns, for each candidate, the entry that it would get by winning, and its settings.
func (s Search) entries(deviceName string) (entries []entry, settings []Config) {
	named := Config{}
	for _, c := range s.Candidates {
		maps.Copy(named, c.Config)
		settings = append(settings, s.settings(c))
	}
	fixed := maps.Clone(settings[0])
	for _, values := range settings {
		maps.DeleteFunc(fixed, func(name string, value int) bool { return values[name] != value })
	}
	for i, c := range s.Candidates {
		e := entry{s.problem(deviceName, c), fixed, Config{}}
		// A constant that varies and that no Config names follows from those that are named.
		for name := range named {
			if _, same := fixed[name]; !same {
				e.tuned[name] = settings[i][name]
			}
		}
		entries = append(entries, e)
	}
	return entries, settings
}

// settings returns a candidate's values by name, whether they come from its Config, the options or its constants.
func (s Search) settings(c Candidate) Config {
	values := Config{}
	for i, p := range s.Kernel.Params() {
		if p.Class == front.Const && p.Name != "" {
			values[p.Name] = int(compile.Number(c.Args[i].Elem, c.Args[i].Bits))
		}
	}
	maps.Copy(values, c.Config)
	options := s.options(c)
	for name, value := range (Config{Warps: options.Warps, Stages: options.Stages}) {
		if value != 0 {
			values[name] = value
		}
	}
	return values
}

// deviceNames returns what a file calls a device. A CPU has a second name, by which older files know it, and
// so has a card whose driver limits its target.
func deviceNames(d *device.Device) []string {
	info := d.Info()
	name := strings.Join(strings.Fields(info.Model), " ")
	if info.Target == "" {
		return []string{name}
	}
	names := []string{name + ", " + info.Target}
	if card, _, limited := strings.Cut(info.Target, ":cuda"); limited {
		names = append(names, name+", "+card)
	}
	if isa := compile.CPUSet(info.Target); isa != nil {
		family := map[int]string{4: "arm64", 8: "amd64-avx2", 16: "amd64-avx512"}[isa.Lanes]
		names = append(names, fmt.Sprintf("%d-core CPU, %s", info.Units, family))
	}
	return names
}

// problem names the device, the kernel with the types that no tensor shows, and the tensors' layouts.
func (s Search) problem(deviceName string, c Candidate) string {
	var tensors []string
	for _, arg := range c.Args {
		if arg.Buffer != nil {
			tensors = append(tensors, arg.Layout())
		}
	}
	kernel := slices.Insert(s.hiddenTypes(c), 0, s.Kernel.Name())
	return strings.Join([]string{deviceName, strings.Join(kernel, " "), strings.Join(tensors, " ")}, separator)
}

// hiddenTypes returns a word such as "Acc=float32" for each type parameter that no tensor determines.
func (s Search) hiddenTypes(c Candidate) (words []string) {
	types, shown := map[string]front.Elem{}, map[string]bool{}
	// Backwards, since the first number of a type determines it, unless the options do.
	for i, p := range slices.Backward(s.Kernel.Params()) {
		types[p.TypeParam] = c.Args[i].Elem
		shown[p.TypeParam] = shown[p.TypeParam] || c.Args[i].Buffer != nil
	}
	maps.Copy(types, s.Options.Types)
	for _, p := range s.Kernel.TypeParams() {
		if elem, known := types[p.Name]; known && !shown[p.Name] {
			words = append(words, p.Name+"="+compile.ElemName(elem))
		}
	}
	return words
}
