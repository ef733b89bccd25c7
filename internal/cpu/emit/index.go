package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
)

// index names the elements of a tile that are wanted: one, or a chunk of a row. It caches what has been computed of them.
type index struct {
	coords    []coord          // by squeezed axis: of the element, or of the start of the row
	chunk     *chunk           // nil for one element
	direction affine.Direction // from lane to lane

	first   *index
	sources map[*affine.Map]scoped[*index]
	values  map[*ir.Value]scoped[vectors]
}

// chunk is the part of a row that one iteration of an innermost loop handles.
type chunk struct {
	lanes    int
	count    int       // of vectors
	position coord     // from the coordinates of the index
	absolute coord     // from the start of the whole row
	live     *ir.Value // the lanes that are within the row, or nil for all
	run      *run      // in a main loop: what its accesses take for granted
}

func (c *chunk) each(vector func(u int) *ir.Value) vectors {
	x := make(vectors, c.count)
	for u := range x {
		x[u] = vector(u)
	}
	return x
}

// vector returns the position of one of the chunk's vectors.
func (c *chunk) vector(u int) coord { return c.position.plus(u * c.lanes) }

// vectors holds the elements that an index names: a vector for each of the chunk's, or one value for them all, which is a
// scalar if the lanes agree too.
type vectors []*ir.Value

func (x vectors) at(u int) *ir.Value { return x[u%len(x)] }

func (x vectors) isUniform() bool { return x[0].Type.IsScalar() }

// alongRow returns the index of a chunk of the row that starts at the given coordinates.
func alongRow(start []coord, c *chunk) *index {
	return &index{coords: start, chunk: c, direction: affine.Direction{Axis: len(start) - 1, By: 1}}
}

// start returns the index of the one element at which the row starts.
func (at *index) start() *index {
	if at.chunk == nil {
		return at
	}
	if at.first == nil {
		at.first = &index{coords: at.coords}
	}
	return at.first
}

// moved returns at with one coordinate replaced.
func (at *index) moved(axis int, to coord) *index {
	return &index{coords: withCoord(at.coords, axis, to), chunk: at.chunk, direction: at.direction}
}

func withCoord(coords []coord, axis int, to coord) []coord {
	coords = slices.Clone(coords)
	coords[axis] = to
	return coords
}

// through returns the elements of an op's first argument that at names in its result, given the op's map.
func (at *index) through(b *builder, m *affine.Map) *index {
	if m.IsIdentity() {
		return at
	}
	if known := at.sources[m]; known.usable() {
		return known.value
	}
	from := &index{coords: make([]coord, len(m.Offsets))}
	for axis, offset := range m.Offsets {
		from.coords[axis].n = offset
	}
	for axis, d := range m.Directions {
		if d.By != 0 {
			from.coords[d.Axis] = b.advance(from.coords[d.Axis], at.coords[axis], d.By)
		}
	}
	if d := m.Follow(at.direction); d.By != 0 {
		from.chunk, from.direction = at.chunk, d
	}
	if at.sources == nil {
		at.sources = map[*affine.Map]scoped[*index]{}
	}
	at.sources[m] = scoped[*index]{from, b.scope()}
	return from
}
