package gosrc

import "go/ast"

// window is the static part of a slice that is cut from an array. Its parts are the addresses of the array's elements.
type window struct{}

// sequence evaluates an array or a slice. A pointer to an array gives a window on it.
func (c *compiler) sequence(e ast.Expr) value {
	v := c.expr(e)
	if t := c.typeOf(e).source; t != nil && pointee(t) != t {
		c.at(e.Pos())
		return c.windowOn(c.follow(v))
	}
	c.checkSequence(v, e)
	return v
}

func (c *compiler) checkSequence(v value, e ast.Expr) {
	if v.form != recordForm && v.form != listForm && v.form != nilForm {
		c.at(e.Pos())
		c.failf("a kernel can take apart only arrays and slices, and %s is neither", c.text(e, "this"))
	}
}

func (c *compiler) windowOn(array place) value {
	parts := make([]value, len(c.load(array).parts))
	c.steps += len(parts) / 16
	for i := range parts {
		parts[i] = addressOf(array.part(i))
	}
	return value{form: listForm, parts: parts, static: window{}}
}

// elementOf returns what a sequence holds now at index i.
func (c *compiler) elementOf(sequence value, i int) value {
	if sequence.static == (window{}) {
		return c.load(c.follow(sequence.parts[i]))
	}
	return sequence.parts[i]
}

// snapshot turns the windows in a value into lists of what they hold now.
func (c *compiler) snapshot(v value) value { return c.snapshotAt(v, 0) }

func (c *compiler) snapshotAt(v value, depth int) value {
	if v.form != listForm && v.form != recordForm {
		return v
	}
	if c.step(); depth > maxDepth {
		c.failf("a kernel cannot use a slice that holds itself")
	}
	parts := make([]value, len(v.parts))
	for i := range parts {
		parts[i] = c.snapshotAt(c.elementOf(v, i), depth+1)
	}
	return value{form: v.form, parts: parts}
}

// elementPlace is place for an index expression.
func (c *compiler) elementPlace(e *ast.IndexExpr) place {
	whole := c.indirect(c.place(e.X))
	sequence := c.load(whole)
	c.checkSequence(sequence, e.X)
	if sequence.form == listForm {
		c.operand(whole)
	}
	i := c.index(e.Index, len(sequence.parts))
	switch {
	case sequence.form == recordForm:
		return whole.part(i)
	case sequence.static == (window{}):
		return c.follow(sequence.parts[i])
	}
	element := c.newVariable("the element", sequence.parts[i])
	element.readOnly = true
	return place{variable: element}
}

// index evaluates an index that must be below limit.
func (c *compiler) index(e ast.Expr, limit int) int {
	v := c.expr(e)
	c.at(e.Pos())
	n, ok := v.Known()
	switch {
	case v.Shape().Rank() > 0:
		c.fail(advise(c.errorf("an array cannot be indexed by a tile, and %s has shape %v", c.text(e, "the index"), v.Shape()),
			"look values up in a tile with tl.Gather, or in a tensor with Load"))
	case !ok:
		c.failUnknown(c.errorf("the index of an array must be known when compiling, but %s is not", c.text(e, "this one")), v)
	case n < 0 || n >= int64(limit):
		c.failf("index %d is out of range for length %d", n, limit)
	}
	return int(n)
}

func (c *compiler) sliceExpr(e *ast.SliceExpr) value {
	whole := c.place(e.X)
	v := c.load(whole)
	switch v.form {
	case recordForm, addressForm:
		v = c.windowOn(c.indirect(whole))
	case listForm:
		c.operand(whole)
	case stringForm:
		c.at(e.Pos())
		c.failf("a kernel cannot slice a string")
	}
	low, high := 0, len(v.parts)
	if e.Low != nil {
		low = c.index(e.Low, len(v.parts)+1)
	}
	if e.High != nil {
		high = c.index(e.High, len(v.parts)+1)
	}
	if low > high || e.Max != nil && c.index(e.Max, maxParts+1) < high {
		c.failf("the bounds of this slice are out of order")
	}
	v.parts = v.parts[low:high]
	return v
}
