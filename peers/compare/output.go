package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// digits rounds to three significant digits, but keeps all before the point.
func digits(x float64) string {
	if math.IsNaN(x) || x <= 0 {
		return "–"
	}
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(x)))), x)
}

func ratio(x float64) string {
	if math.IsNaN(x) {
		return "–"
	}
	return fmt.Sprintf("%.2f", x)
}

func (c comparison) markdown() string {
	var text strings.Builder
	line := func(cells ...string) { text.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

	titles, means := []string{"Workload", "Unit"}, make([]string, 2+len(c.columns))
	for _, col := range c.columns {
		titles = append(titles, col.title)
	}
	for _, b := range c.baselines {
		titles, means = append(titles, "× "+b.title), append(means, "**"+ratio(c.geometricMean(b).value)+"**")
	}
	titles = append(titles, "Compile, ms")
	if c.has(tritonCompile) {
		titles = append(titles, "Triton's, to PTX")
	}
	line(titles...)
	line(append([]string{"---", "---"}, slices.Repeat([]string{"---:"}, len(titles)-2)...)...)

	for _, r := range c.rows {
		cells := []string{"`" + r.name + "`", r.unit}
		for _, col := range c.columns {
			cells = append(cells, digits(r.get(work)/r.get(col.key)))
		}
		for _, b := range c.baselines {
			cells = append(cells, ratio(r.speed(ours, b)))
		}
		line(append(cells, digits(r.get("compile_ms")), digits(r.get(tritonCompile)))[:len(titles)]...)
	}
	means[0] = fmt.Sprintf("**Geometric mean of %d**", c.geometricMean(c.baselines[0]).count)
	line(append(means, "", "")[:len(titles)]...)

	fmt.Fprintf(&text, "\nOn %s. A launch takes %s µs", c.device, digits(median(c.launches[0])))
	if len(c.launches[1]) > 0 {
		fmt.Fprintf(&text, ", and Triton's %s µs", digits(median(c.launches[1])))
	}
	return text.String() + ".\n"
}

// The chart's measures, in pixels.
const (
	labelWidth, plotWidth, margin = 270, 480, 50
	top, barHeight, gap           = 60, 9, 10
)

// svg draws a bar for each column of each workload, as its speed over the first baseline's.
func (c comparison) svg() string {
	base, longest := c.baselines[0], 1.0
	for _, r := range c.rows {
		for _, col := range c.columns {
			if speed := r.speed(col.key, base); speed > longest {
				longest = speed
			}
		}
	}
	rowHeight := barHeight*len(c.columns) + gap
	bottom := top + rowHeight*len(c.rows)

	var text strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`, labelWidth+plotWidth+margin, bottom+20)
	add(`<rect width="100%%" height="100%%" fill="white"/>`)
	add(`<text x="10" y="20" font-size="14">Speed relative to %s, on %s (longer is faster)</text>`, base.title, html.EscapeString(c.device))
	for i, col := range c.columns {
		x := labelWidth + i*plotWidth/len(c.columns)
		add(`<rect x="%d" y="35" width="10" height="10" fill="%s"/><text x="%d" y="44">%s</text>`, x, col.colour, x+13, col.title)
	}
	one := labelWidth + plotWidth/longest
	add(`<line x1="%.1f" x2="%[1].1f" y1="%d" y2="%d" stroke="#555" stroke-dasharray="3"/>`, one, top-5, bottom)
	add(`<text x="%.1f" y="%d" text-anchor="middle">1×</text>`, one, bottom+13)
	for i, r := range c.rows {
		y := top + i*rowHeight
		add(`<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, y+(rowHeight-gap)/2+4, html.EscapeString(r.name))
		for j, col := range c.columns {
			speed := r.speed(col.key, base)
			if math.IsNaN(speed) {
				continue
			}
			length := plotWidth * speed / longest
			add(`<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, labelWidth, y+j*barHeight, length, barHeight-1, col.colour)
			if col.key == ours {
				add(`<text x="%.1f" y="%d" font-size="10">%s×</text>`, labelWidth+length+4, y+barHeight-1, ratio(speed))
			}
		}
	}
	return text.String() + "</svg>\n"
}
