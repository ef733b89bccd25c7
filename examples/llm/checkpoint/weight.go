package checkpoint

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/graph"
)

// Weight is a matrix in a file, or a vector, which counts as one row. Taking parts of it and joining them reads nothing.
type Weight struct {
	shape       []int
	bits, group int     // of its codes, if it is quantised
	planes      []plane // its elements; or its codes, scales and perhaps offsets, as for graph.Dequantize
}

// plane is a matrix that is read some rows at a time.
type plane struct {
	elem  graph.Elem
	width int // the bytes of a row
	read  func(rows []byte, first int) error
}

// Shape returns the rows and columns, or a vector's length.
func (w Weight) Shape() []int { return slices.Clone(w.shape) }

// Elem returns the type of the elements, or zero if they are quantised.
func (w Weight) Elem() graph.Elem {
	if w.bits > 0 || w.planes == nil {
		return 0
	}
	return w.planes[0].elem
}

func (w Weight) rows() int {
	if len(w.shape) == 1 {
		return 1
	}
	return w.shape[0]
}

// Slice returns the part of w from start up to end along an axis. Columns that are quantised are cut only between their groups.
func (w Weight) Slice(axis, start, end int) (Weight, error) {
	last, group := len(w.shape)-1, max(w.group, 1)
	switch {
	case axis < 0 || axis > last || start < 0 || start >= end || end > w.shape[axis]:
		return w, fmt.Errorf("a weight of shape %v has no part from %d up to %d along axis %d", w.shape, start, end, axis)
	case axis == last && (start%group != 0 || end%group != 0):
		return w, fmt.Errorf("columns %d up to %d cut a group of %d quantised weights", start, end, group)
	}
	part := Weight{slices.Clone(w.shape), w.bits, w.group, slices.Clone(w.planes)}
	part.shape[axis] = end - start
	for i, p := range w.planes {
		if axis < last {
			part.planes[i].read = func(rows []byte, first int) error { return p.read(rows, start+first) }
			continue
		}
		from, to := p.width*start/w.shape[last], p.width*end/w.shape[last]
		part.planes[i] = p.mapped(p.elem, to-from, func(dst, row []byte) { copy(dst, row[from:]) })
	}
	return part, nil
}

// mapped returns the plane whose rows convert makes from those of p.
func (p plane) mapped(elem graph.Elem, width int, convert func(dst, row []byte)) plane {
	const batch = 1 << 18 // bytes, which the cache holds
	return plane{elem, width, func(rows []byte, first int) error {
		count := min(len(rows)/width, batch/p.width+1)
		room := make([]byte, count*p.width)
		for part := range slices.Chunk(rows, max(count, 1)*width) {
			if err := p.read(room[:len(part)/width*p.width], first); err != nil {
				return err
			}
			for i := range len(part) / width {
				convert(part[i*width:][:width], room[i*p.width:][:p.width])
			}
			first += count
		}
		return nil
	}}
}

// Stack returns the matrix whose rows are those of the parts, or false if they differ in their columns or type.
func Stack(parts ...Weight) (Weight, bool) {
	sameFormat := func(a, b plane) bool { return a.elem == b.elem && a.width == b.width }
	if len(parts) == 0 || parts[0].planes == nil {
		return Weight{}, false
	}
	w := Weight{[]int{0, parts[0].shape[len(parts[0].shape)-1]}, parts[0].bits, parts[0].group, slices.Clone(parts[0].planes)}
	parts = slices.Clone(parts)
	for _, part := range parts {
		if part.bits != w.bits || !slices.EqualFunc(part.planes, w.planes, sameFormat) {
			return Weight{}, false
		}
		w.shape[0] += part.rows()
	}
	for i, p := range w.planes {
		w.planes[i].read = func(rows []byte, first int) error {
			for _, part := range parts {
				if size := min((part.rows()-first)*p.width, len(rows)); size > 0 {
					if err := part.planes[i].read(rows[:size], first); err != nil {
						return err
					}
					rows = rows[size:]
				}
				first = max(first-part.rows(), 0)
			}
			return nil
		}
	}
	return w, true
}

// Value adds w to a graph, as floats of a type. If leading sizes are given, its rows are arranged in those.
func (w Weight) Value(g *graph.Graph, elem graph.Elem, leading ...int) graph.Value {
	if w.planes == nil {
		return g.Constant(nil)
	}
	if len(leading) == 0 {
		leading = w.shape[:len(w.shape)-1]
	}
	values := make([]graph.Value, len(w.planes))
	for i, p := range w.planes {
		values[i] = g.Constant(graph.FromReader(p.elem, p, 0, append(slices.Clone(leading), p.width/p.elem.Bytes())...))
	}
	if w.bits == 0 {
		return values[0].Convert(elem)
	}
	return graph.Dequantize(elem, w.bits, values[0], values[1], values[2:]...)
}

// ReadAt reads whole rows where they belong, and cuts the others.
func (p plane) ReadAt(dst []byte, offset int64) (n int, err error) {
	for n < len(dst) && err == nil {
		row, skipped := (int(offset)+n)/p.width, (int(offset)+n)%p.width
		size := (len(dst) - n) / p.width * p.width
		if skipped == 0 && size > 0 {
			err = p.read(dst[n:n+size], row)
		} else {
			whole := make([]byte, p.width)
			err = p.read(whole, row)
			size = copy(dst[n:], whole[skipped:])
		}
		if err == nil {
			n += size
		}
	}
	return n, err
}
