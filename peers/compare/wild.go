package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// launch is a row that wild.py wrote.
type launch struct {
	Case, Kernel string
	Dots         int
	TritonUS     float64 `json:"triton_us"`
	TilegoUS     float64 `json:"tilego_us"`
}

func (l launch) speed() float64 { return l.TritonUS / l.TilegoUS }

// launches is the rows that were timed, the slowest first.
type launches []launch

func readLaunches(text []byte) (all launches, err error) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var l launch
		if err := decoder.Decode(&l); err != nil {
			return nil, err
		}
		if l.TilegoUS > 0 {
			all = append(all, l)
		}
	}
	if len(all) == 0 {
		return nil, errors.New("no launch was timed")
	}
	slices.SortStableFunc(all, func(a, b launch) int { return cmp.Compare(a.speed(), b.speed()) })
	return all, nil
}

func (all launches) markdown() string {
	text := "| Kernels | Number | × Triton, geometric mean | Lowest | Under 0.85 |\n| --- | ---: | ---: | ---: | ---: |\n"
	for _, group := range []struct {
		title string
		has   func(launch) bool
	}{
		{"all", func(launch) bool { return true }},
		{"with a dot", func(l launch) bool { return l.Dots > 0 }},
		{"that take Triton 10 µs or more", func(l launch) bool { return l.TritonUS >= 10 }},
	} {
		count, slow, logs, lowest := 0, 0, 0.0, math.Inf(1)
		for _, l := range all {
			if !group.has(l) {
				continue
			}
			count, logs, lowest = count+1, logs+math.Log(l.speed()), min(lowest, l.speed())
			if l.speed() < 0.85 {
				slow++
			}
		}
		if count > 0 {
			text += fmt.Sprintf("| %s | %d | %.2f | %.2f | %d |\n", group.title, count, math.Exp(logs/float64(count)), lowest, slow)
		}
	}
	return text
}

// svg draws a bar from 1 to each launch's speed, on a logarithmic scale.
func (all launches) svg() string {
	const left, step, perDoubling, plain, withDot = 50, 4, 80, "#0072b2", "#e69f00"
	highest, lowest := math.Ceil(math.Log2(max(all[len(all)-1].speed(), 2))), math.Floor(math.Log2(min(all[0].speed(), 0.5)))
	y := func(speed float64) float64 { return 40 + perDoubling*(highest-math.Log2(speed)) }
	right := max(left+step*len(all), 500)

	var text strings.Builder
	fmt.Fprintf(&text, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" font-family="sans-serif" font-size="12">`+"\n",
		right+10, y(math.Exp2(lowest))+15)
	text.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	fmt.Fprintf(&text, `<text x="%d" y="20">Each kernel's speed over Triton's, <tspan fill=%q>with a dot</tspan> or <tspan fill=%q>without</tspan></text>`+"\n",
		left, withDot, plain)
	for speed := math.Exp2(lowest); speed <= math.Exp2(highest); speed *= 2 {
		fmt.Fprintf(&text, `<path d="M%d %.0fH%d" stroke="#ccc"/><text x="5" y="%.0f">%g×</text>`+"\n", left, y(speed), right, y(speed)+4, speed)
	}
	for i, l := range all {
		colour := plain
		if l.Dots > 0 {
			colour = withDot
		}
		title := html.EscapeString(fmt.Sprintf("%s, %.60s", l.Case, l.Kernel))
		fmt.Fprintf(&text, `<rect x="%d" y="%.1f" width="%d" height="%.1f" fill=%q><title>%s: %.2f</title></rect>`+"\n",
			left+step*i, y(max(l.speed(), 1)), step-1, max(math.Abs(y(l.speed())-y(1)), 1), colour, title, l.speed())
	}
	return text.String() + "</svg>\n"
}
