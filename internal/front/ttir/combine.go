package ttir

import (
	"slices"

	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/lanes"
)

// scalarRegion lowers a region over scalars into a block that belongs to no op, for a [lanes] to copy from.
// The region takes each of the op's operands' elements, and gives each of its results' elements, as often as asked.
func scalarRegion(l *lowerer, op instance, params []ir.Type, yields int) *ir.Block {
	end := ending{op: op.Name + ".return"}
	for _, t := range op.Types {
		end.types = append(end.types, slices.Repeat([]*syntax.Type{l.types.Reshaped(t, ir.Shape{})}, yields)...)
	}
	return l.block(params, func(args []*ir.Value) []*ir.Value {
		l.certainFrom = syntax.AnyNumber // predication will run its ops for elements that never reach them
		return l.region(op.Regions[0], args, end)
	})
}

// tilesOf returns an op's operands, which must have one shape, and their element types.
func tilesOf(l *lowerer, op instance) (tiles []*ir.Value, elements []ir.Type) {
	tiles = l.plains(op.args)
	for i, tile := range tiles {
		if tile.Type.Shape != tiles[0].Type.Shape {
			l.fail("the shapes of %v and %v differ", op.args[0].typ, op.args[i].typ)
		}
		elements = append(elements, tile.Type.Element())
	}
	return tiles, elements
}

// combine emits a reduction or a scan. A combiner that the tile IR cannot hold, one with a loop or an assertion say, is
// applied to whole tiles in logarithmically many steps.
func combine(l *lowerer, op instance, code ir.Code, flags ir.Flags) (results []*ir.Value, axis int) {
	tiles, elements := tilesOf(l, op)
	axis = l.axis(op, tiles[0])
	combiner := scalarRegion(l, op, slices.Concat(elements, elements), 1)
	if got := ir.TypesOf(combiner.Yields); !slices.Equal(got, elements) {
		l.fail("combines %v into %v", elements, got)
	}
	apply := func(x, y []*ir.Value) []*ir.Value { return onLanes(l, combiner, slices.Concat(x, y)) }
	for inner := range combiner.All() {
		if lanes.BecomesElementwise(inner.Code) {
			continue
		}
		if code == ir.OpReduce {
			return reduceByHalves(l, tiles, axis, apply), axis
		}
		return scanByDoubling(l, tiles, axis, flags == ir.Reverse, apply), axis
	}
	return l.Combine(code, flags, axis, tiles, apply), axis
}

func reduce(l *lowerer, op instance) []*ir.Value {
	reduced, axis := combine(l, op, ir.OpReduce, 0)
	results := make([]*ir.Value, len(reduced))
	for i, x := range reduced {
		results[i] = withoutAxis(l, x, axis)
	}
	return results
}

func scan(l *lowerer, op instance) []*ir.Value {
	var flags ir.Flags
	if op.isSet("reverse") {
		flags = ir.Reverse
	}
	results, _ := combine(l, op, ir.OpScan, flags)
	return results
}

func sliceAll(l *lowerer, tiles []*ir.Value, axis, start, end int) []*ir.Value {
	parts := make([]*ir.Value, len(tiles))
	for i, tile := range tiles {
		parts[i] = l.Slice(tile, axis, start, end)
	}
	return parts
}

func concatAll(l *lowerer, axis int, first, second []*ir.Value) []*ir.Value {
	joined := make([]*ir.Value, len(first))
	for i := range first {
		joined[i] = l.Concat(axis, first[i], second[i])
	}
	return joined
}

func reduceByHalves(l *lowerer, tiles []*ir.Value, axis int, apply func(x, y []*ir.Value) []*ir.Value) []*ir.Value {
	for n := tiles[0].Type.Shape.Dim(axis); n > 1; n -= n / 2 {
		half := n / 2
		combined := apply(sliceAll(l, tiles, axis, 0, half), sliceAll(l, tiles, axis, half, 2*half))
		if n%2 == 1 {
			combined = concatAll(l, axis, combined, sliceAll(l, tiles, axis, n-1, n))
		}
		tiles = combined
	}
	return tiles
}

func scanByDoubling(l *lowerer, tiles []*ir.Value, axis int, reverse bool, apply func(x, y []*ir.Value) []*ir.Value) []*ir.Value {
	n := tiles[0].Type.Shape.Dim(axis)
	for distance := 1; distance < n; distance *= 2 {
		early, late := sliceAll(l, tiles, axis, 0, n-distance), sliceAll(l, tiles, axis, distance, n)
		if reverse {
			tiles = concatAll(l, axis, apply(late, early), sliceAll(l, tiles, axis, n-distance, n))
		} else {
			tiles = concatAll(l, axis, sliceAll(l, tiles, axis, 0, distance), apply(early, late))
		}
	}
	return tiles
}

// mapElementwise applies a region to pack neighbouring elements of each operand at a time.
func mapElementwise(l *lowerer, op instance) []*ir.Value {
	tiles, elements := tilesOf(l, op)
	shape, pack := tiles[0].Type.Shape, op.integer("pack")
	if pack < 1 || shape.Size()%pack != 0 || len(op.Regions[0].Blocks[0].Params) != pack*len(tiles) || len(op.Types) > MaxUnrolled/pack {
		l.fail("its block does not take %v in packs of %d", op.args[0].typ, pack)
	}
	if pack == 1 {
		return onLanes(l, scalarRegion(l, op, elements, 1), tiles)
	}
	var columns, results []*ir.Value
	var params []ir.Type
	for i, tile := range tiles {
		columns = append(columns, columnsOf(l, l.Reshape(tile, ir.ShapeOf(shape.Size()/pack, pack)))...)
		params = append(params, slices.Repeat(elements[i:i+1], pack)...)
	}
	for group := range slices.Chunk(onLanes(l, scalarRegion(l, op, params, pack), columns), pack) {
		results = append(results, l.Reshape(interleave(l, group), shape))
	}
	return results
}

// onLanes emits block for each element of args, which have one shape and may be scalars.
func onLanes(l *lowerer, block *ir.Block, args []*ir.Value) []*ir.Value {
	return lanes.Run(l.Builder, block, args, args[0].Type.Shape, l.fail)
}
