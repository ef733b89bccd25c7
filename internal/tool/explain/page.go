package explain

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/ir"
)

var (
	//go:embed page.html
	pageText string
	//go:embed page.js
	script string
)

// page is what the template prints. Each of its lines that comes from a source line carries a number for that line, and the
// script marks those with the same number. The script also draws the pictures of layouts, from their bits.
type page struct {
	Kernel, Target string
	Script         template.JS
	Summary        string
	Remarks        []string // the notes that are beside no line
	Panes          []pane
	Tiles          []tile
	Buffers        []buffer
	Rings          []lower.Ring

	files []string
}

type pane struct {
	Title string
	Lines []line
}

type line struct {
	Text, Note   string
	Number, Link int
	Remarks      []string
}

type tile struct {
	Name, Type, Place string
	Link              int
	Shape             []int
	layout.Layout
}

type buffer struct {
	lower.Buffer
	Link        int
	Left, Width float64 // in per cent of the shared memory
}

// WritePage writes the report as a web page. read gives a source file, or an error for one that is not to be shown.
func (r *Report) WritePage(w io.Writer, read func(file string) ([]byte, error)) error {
	e := r.stages
	p := &page{Kernel: r.kernel, Target: r.target, Summary: r.summary(), Script: template.JS(script), Rings: e.Choices.Rings}
	p.addSource(e.Written, read)
	for _, note := range r.notes {
		p.addNote(note)
	}
	p.addPane("Tile IR, optimised", e.Tile)
	if e.GPU != nil {
		p.addPane("Thread IR", e.Thread)
	} else {
		p.addPane("Vector IR", e.Thread)
	}
	p.addPane("Code for "+r.target, e.Target)
	if k := e.Kernel; k != nil {
		for _, b := range e.Choices.Buffers {
			share := 100 / float64(k.SharedBytes)
			p.Buffers = append(p.Buffers, buffer{b, p.link(b.Pos), share * float64(b.Offset), share * float64(b.Bytes)})
		}
	}
	for _, placed := range e.Choices.Tiles {
		if placed.Value.Def.Pos.Line > 0 {
			p.addTile(placed)
		}
	}
	slices.SortStableFunc(p.Tiles, func(a, b tile) int { return a.Link - b.Link })
	return template.Must(template.New("page").Parse(pageText)).Execute(w, p)
}

// link returns a number for a source line, or 0 for none.
func (p *page) link(pos diag.Pos) int {
	const linesPerFile = 1 << 20
	if pos.Line == 0 {
		return 0
	}
	if !slices.Contains(p.files, pos.File) {
		p.files = append(p.files, pos.File)
	}
	return slices.Index(p.files, pos.File)*linesPerFile + int(pos.Line)
}

// addSource shows the lines of each file from the first that is compiled to the last, with the tiles that they name.
func (p *page) addSource(f *ir.Func, read func(string) ([]byte, error)) {
	used, shapes := map[string][]int{}, map[int][]string{}
	for op := range f.All() {
		if op.Pos.Line == 0 {
			continue
		}
		used[op.Pos.File] = append(used[op.Pos.File], int(op.Pos.Line))
		at := p.link(op.Pos)
		for _, v := range op.Results {
			if note := v.Name + " " + v.Type.String(); v.Name != "" && v.Type.IsTile() && v.Type.Elem != ir.View && !slices.Contains(shapes[at], note) {
				shapes[at] = append(shapes[at], note)
			}
		}
	}
	source := pane{Title: "Source"}
	for _, file := range p.files {
		text, err := read(file)
		if err != nil {
			source.Lines = append(source.Lines, line{Note: err.Error()})
			continue
		}
		source.Lines = append(source.Lines, line{Note: file})
		for i, l := range diag.Lines(strings.TrimPrefix(string(text), "\uFEFF"), nil) {
			if number := i + 1; number >= slices.Min(used[file])-1 && number <= slices.Max(used[file])+1 {
				at := p.link(diag.Pos{File: file, Line: int32(number)})
				source.Lines = append(source.Lines, line{Text: l.Text, Note: strings.Join(shapes[at], ", "), Number: number, Link: at})
			}
		}
	}
	p.Panes = append(p.Panes, source)
}

// addNote puts a note under its source line, or at the top if the page lacks that.
func (p *page) addNote(note compile.Note) {
	source, at := p.Panes[0].Lines, p.link(note.Pos)
	switch i := slices.IndexFunc(source, func(l line) bool { return l.Link == at }); {
	case at == 0:
		p.Remarks = append(p.Remarks, note.Text)
	case i < 0:
		p.Remarks = append(p.Remarks, fmt.Sprintf("%s:%d: %s", note.Pos.File, note.Pos.Line, note.Text))
	default:
		source[i].Remarks = append(source[i].Remarks, note.Text)
	}
}

func (p *page) addPane(title string, listing []diag.Line) {
	lines := make([]line, len(listing))
	for i, l := range listing {
		lines[i] = line{Text: l.Text, Link: p.link(l.Pos)}
	}
	if len(lines) > 0 {
		p.Panes = append(p.Panes, pane{title, lines})
	}
}

// addTile keeps one tile of each shape and layout for each source line, and prefers one with a name.
func (p *page) addTile(placed lower.Placement) {
	v := placed.Value
	t := tile{Name: v.Name, Type: v.Type.String(), Place: fmt.Sprint("line ", v.Def.Pos.Line), Link: p.link(v.Def.Pos), Layout: placed.Layout}
	for axis := range v.Type.Shape.Rank() {
		t.Shape = append(t.Shape, v.Type.Shape.Dim(axis))
	}
	same := slices.IndexFunc(p.Tiles, func(old tile) bool {
		return old.Link == t.Link && slices.Equal(old.Shape, t.Shape) && old.Equal(t.Layout)
	})
	switch {
	case same >= 0 && v.Name != "":
		p.Tiles[same] = t
	case same < 0:
		if t.Name == "" {
			t.Name = "(" + v.Def.Code.String() + ")"
		}
		p.Tiles = append(p.Tiles, t)
	}
}
