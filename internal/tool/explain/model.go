package explain

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tilego/tilego/graph"
)

// Model is what the graph compiler made of a model.
type Model struct {
	Name, Device string
	Kernels      []graph.Kernel
}

// Group is the kernels that have the same ops and shapes, as those of equal layers do.
type Group struct {
	graph.Kernel // the first, with the counts and times of all
	First        int
	Share        float64 // of the whole time, in per cent
}

// Total returns the time of all kernels.
func (m Model) Total() (total time.Duration) {
	for _, k := range m.Kernels {
		total += k.Time
	}
	return total
}

// Groups returns the groups, slowest first.
func (m Model) Groups() (groups []Group) {
	places, total := map[string]int{}, max(m.Total(), 1)
	for i, k := range m.Kernels {
		key := k.String() + k.Source
		if _, ok := places[key]; !ok {
			places[key], groups = len(groups), append(groups, Group{Kernel: k, First: i})
		} else {
			groups[places[key]].Count += k.Count
			groups[places[key]].Time += k.Time
		}
		groups[places[key]].Share += 100 * float64(k.Time) / float64(total)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(b.Time, a.Time) })
	return groups
}

// origins returns the nodes of the model that a kernel's ops come from.
func origins(k graph.Kernel) (names []string) {
	for _, op := range k.Ops {
		if op.Origin != "" && !slices.Contains(names, op.Origin) {
			names = append(names, op.Origin)
		}
	}
	return names
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.3f ms", 1e3*d.Seconds()) }

// Text lists the groups.
func (m Model) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s on %s: %d kernels take %s, each launched by itself\n", m.Name, m.Device, len(m.Kernels), milliseconds(m.Total()))
	for _, g := range m.Groups() {
		fmt.Fprintf(&b, "%5.1f%% %11s %4d× %v\n", g.Share, milliseconds(g.Time), g.Count, g.Kernel)
		if names := origins(g.Kernel); len(names) > 0 {
			fmt.Fprintf(&b, "%25sfrom %s\n", "", strings.Join(slices.Compact([]string{names[0], names[len(names)-1]}), " to "))
		}
		if g.Reason != "" {
			fmt.Fprintf(&b, "%25sfusion stops: %s\n", "", g.Reason)
		}
	}
	return b.String()
}

//go:embed model.html
var modelPage string

// The drawing has a row for each kernel, and on their left an arc for each result that one reads from another.
const (
	rowHeight = 44
	arcsWidth = 120
)

type modelRow struct {
	graph.Kernel
	Arcs   []string // SVG paths
	Bar    float64  // in per cent of the slowest
	Source int      // the first row with the same
}

// WritePage writes one HTML file that loads nothing else.
func (m Model) WritePage(w io.Writer) error {
	page, err := template.New("").Funcs(template.FuncMap{"ms": milliseconds}).Parse(modelPage)
	if err != nil {
		return err
	}
	slowest, rows, sources := time.Duration(1), make([]modelRow, len(m.Kernels)), map[string]int{}
	for i, k := range slices.Backward(m.Kernels) {
		slowest, sources[k.Source] = max(slowest, k.Time), i
	}
	for i, k := range m.Kernels {
		rows[i] = modelRow{Kernel: k, Bar: 100 * float64(k.Time) / float64(slowest), Source: sources[k.Source]}
		for _, from := range k.Reads {
			top, bottom, bend := from*rowHeight+rowHeight*2/3, i*rowHeight+rowHeight/3, arcsWidth-min(14*(i-from), arcsWidth*5/4)
			rows[i].Arcs = append(rows[i].Arcs, fmt.Sprintf("M%d %dC%d %[2]d %[3]d %d %[1]d %[4]d", arcsWidth, top, bend, bottom))
		}
	}
	return page.Execute(w, struct {
		Model
		Rows                     []modelRow
		RowHeight, Width, Height int
	}{m, rows, rowHeight, arcsWidth, rowHeight * len(rows)})
}
