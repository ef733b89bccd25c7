package diag

import "strings"

// Mark says that the text which a compiler wrote, from a byte on, comes from a place in the source.
type Mark struct {
	Offset int
	Pos    Pos
}

// Line is a line of such a text.
type Line struct {
	Text string
	Pos  Pos
}

// Lines splits a text, and gives each line the place of the last mark before it. The marks are in order.
func Lines(text string, marks []Mark) (lines []Line) {
	var at Mark
	for line := range strings.Lines(text) {
		for len(marks) > 0 && marks[0].Offset <= at.Offset {
			at.Pos, marks = marks[0].Pos, marks[1:]
		}
		lines, at.Offset = append(lines, Line{strings.TrimRight(line, "\r\n"), at.Pos}), at.Offset+len(line)
	}
	return lines
}
