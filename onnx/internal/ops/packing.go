package ops

import (
	"math"
	"math/bits"

	"github.com/tilego/tilego/graph"
)

var packingOps = table{
	"Pack":   op(1, 1, "axis bits group_size output_type radix", pack),
	"Unpack": op(2, 2, "axis bits group_size radix", unpack),
}

// regroup reads the last axis as a stream of bits, lowest first, with so many in each element, and returns count Int64s of another width.
func (c *Call) regroup(x value, from, to, count int) value {
	stream := x.Convert(graph.Int64).ExpandDims(-1).ShiftRight(c.count(from)).And(1).MergeAxes(-2, -1)
	stream = c.frame(stream, -1, 0, count*to-c.dim(stream, -1), 0)
	return stream.SplitAxis(-1, count, to).ShiftLeft(c.count(to)).Sum(-1).Squeeze(-1)
}

// digits returns the radix of the codes, the worth of each code in a group, and the bits that a group takes.
func (c *Call) digits() (radix int, worths []int, width int) {
	if c.Attributes["bits"] != nil {
		width = min(c.size("bits", 0), 8)
		return 1 << width, []int{1}, width
	}
	radix, worth := c.size("radix", 0), 1
	for range c.size("group_size", 0) {
		c.require(radix > 1 && worth <= math.MaxInt64/radix, "a group does not fit in 63 bits")
		worths, worth = append(worths, worth), worth*radix
	}
	return radix, worths, bits.Len(uint(worth - 1))
}

func pack(c *Call) value {
	axis, word := c.int("axis", -1), c.elem("output_type", graph.Uint8)
	x := c.moveAxis(c.in(0), axis, -1).Convert(graph.Int64)
	_, worths, width := c.digits()
	count := ceilDiv(c.dim(x, -1), len(worths))
	groups := c.frame(x, -1, 0, count*len(worths)-c.dim(x, -1), 0).SplitAxis(-1, count, len(worths)).Mul(c.constantInts(worths)).Sum(-1).Squeeze(-1)
	return c.moveAxis(c.regroup(groups, width, 8*word.Bytes(), ceilDiv(count*width, 8*word.Bytes())).Convert(word), -1, axis)
}

func unpack(c *Call) value {
	axis, count := c.int("axis", -1), c.knownInt(c.in(1))
	radix, worths, width := c.digits()
	groups := c.regroup(c.moveAxis(c.in(0), axis, -1), 8*c.in(0).Elem().Bytes(), width, ceilDiv(count, len(worths)))
	codes := groups.ExpandDims(-1).Div(c.constantInts(worths)).Rem(radix).MergeAxes(-2, -1)
	return c.moveAxis(codes.Slice(-1, 0, count).Convert(graph.Uint8), -1, axis)
}
