package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// readLosses returns those of the steps that a checkpoint has done.
func readLosses(dir string, steps int) (losses []float32, err error) {
	text, err := os.ReadFile(filepath.Join(dir, "loss.txt"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	lines := strings.Fields(string(text))
	for _, line := range lines[:min(steps, len(lines))] {
		loss, err := strconv.ParseFloat(line, 32)
		if err != nil {
			return nil, fmt.Errorf("loss.txt: %w", err)
		}
		losses = append(losses, float32(loss))
	}
	return losses, nil
}

// writeLosses writes a line for each step, and the plot.
func writeLosses(dir string, losses []float32) error {
	var text strings.Builder
	for _, loss := range losses {
		fmt.Fprintln(&text, loss)
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "loss.txt"), []byte(text.String()), 0o666),
		os.WriteFile(filepath.Join(dir, "loss.svg"), []byte(plot(losses)), 0o666))
}

// plot returns the losses as SVG, with at most a point for each pixel.
func plot(losses []float32) string {
	const left, top, width, height = 50, 20, 600, 300
	highest := 1.0
	for _, loss := range losses {
		if loss < 100 { // and so not NaN
			highest = max(highest, math.Ceil(float64(loss)))
		}
	}
	y := func(loss float64) float64 { return top + height*(1-min(loss/highest, 1)) }
	var svg strings.Builder
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" width="680" height="365" font-family="sans-serif" font-size="12" text-anchor="middle">` + "\n")
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	for level := 0.0; level <= highest; level += math.Ceil(highest / 10) {
		fmt.Fprintf(&svg, `<path d="M%d %.1fh%d" stroke="#ddd"/><text x="%d" y="%.1f">%g</text>`+"\n", left, y(level), width, left-12, y(level)+4, level)
	}
	for i := range 5 {
		fmt.Fprintf(&svg, `<text x="%d" y="%d">%d</text>`+"\n", left+i*width/4, top+height+18, i*len(losses)/4)
	}
	fmt.Fprintf(&svg, `<text x="%d" y="%d">step</text>`+"\n", left+width/2, top+height+36)
	fmt.Fprintf(&svg, `<text transform="translate(18 %d) rotate(-90)">loss, nats a byte</text>`+"\n", top+height/2)
	svg.WriteString(`<polyline fill="none" stroke="#1f6fb2" stroke-width="1.5" points="`)
	for start, each := 0, len(losses)/width+1; start < len(losses); start += each {
		end, sum := min(start+each, len(losses)), 0.0
		for _, loss := range losses[start:end] {
			sum += float64(loss)
		}
		if !math.IsNaN(sum) {
			fmt.Fprintf(&svg, "%.1f,%.1f ", left+width*float64(end)/float64(len(losses)), y(sum/float64(end-start)))
		}
	}
	return svg.String() + "\"/>\n</svg>\n"
}
