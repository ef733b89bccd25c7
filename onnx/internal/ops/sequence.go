package ops

import "slices"

// A sequence here is a Go slice, whose length is known once shapes are.
var sequenceOps = table{
	"SequenceEmpty":      givesSequence(0, 0, "dtype", func(*Call) []value { return nil }),
	"SequenceConstruct":  givesSequence(1, many, "", (*Call).all),
	"SplitToSequence":    givesSequence(1, 2, "axis keepdims", splitToSequence),
	"SequenceInsert":     givesSequence(2, 3, "", sequenceInsert).with(takesSequence),
	"SequenceErase":      givesSequence(1, 2, "", sequenceErase).with(takesSequence),
	"SequenceAt":         op(2, 2, "", func(c *Call) value { return c.Sequence[c.position(1, len(c.Sequence)-1)] }).with(takesSequence),
	"SequenceLength":     op(1, 1, "", func(c *Call) value { return c.constantInts([]int{len(c.Sequence)}).Reshape() }).with(takesSequence),
	"ConcatFromSequence": op(1, 1, "axis new_axis", concatFromSequence).with(takesSequence),
}

func givesSequence(least, most int, attributes string, build func(*Call) []value) *Op {
	return tuple(least, most, 1, attributes, build).with(func(o *Op) { o.GivesSequence = true })
}

func takesSequence(o *Op) { o.TakesSequence = true }

// position returns a place in the sequence from an input, which is the last one allowed by default.
func (c *Call) position(input, last int) int {
	at := last
	if c.has(input) {
		at = c.knownInt(c.in(input))
	}
	if at < 0 {
		at += len(c.Sequence)
	}
	c.require(0 <= at && at <= last, "the position is outside a sequence of %d", len(c.Sequence))
	return at
}

func sequenceInsert(c *Call) []value {
	return slices.Insert(slices.Clone(c.Sequence), c.position(2, len(c.Sequence)), c.in(1))
}

func sequenceErase(c *Call) []value {
	at := c.position(1, len(c.Sequence)-1)
	return slices.Delete(slices.Clone(c.Sequence), at, at+1)
}

func splitToSequence(c *Call) []value {
	x := c.in(0)
	axis, each := c.axisOf(x, 0), 1
	if c.has(1) && c.in(1).Rank() > 0 {
		return c.cut(x, axis, c.known(c.in(1))...)
	}
	if c.has(1) {
		each = c.knownInt(c.in(1))
	}
	length := c.dim(x, axis)
	c.require(each > 0 && length/each <= maxList, "cannot split %v into parts of %d", x, each)
	var parts []value
	for start := 0; start < length; start += min(each, length) {
		part := x.Strided(axis, start, min(each, length-start), 1)
		if !c.has(1) {
			part = c.keepDims(part, axis)
		}
		parts = append(parts, part)
	}
	return parts
}

func concatFromSequence(c *Call) value {
	parts, axis := slices.Clone(c.Sequence), c.int("axis", 0)
	c.require(len(parts) > 0, "the sequence is empty")
	for i := 0; i < len(parts) && c.flag("new_axis"); i++ {
		parts[i] = parts[i].ExpandDims(axis)
	}
	return concat(axis, parts)
}
