package gosrc

import "slices"

// operand is a variable, or a part of one, that an expression has read.
type operand struct {
	place place
	value value
}

// operand reads a place for an expression.
func (c *compiler) operand(p place) value {
	v := c.load(p)
	if !c.frame.fn.library {
		c.frame.operands = append(c.frame.operands, operand{p, v})
	}
	return v
}

// checkOrder refuses a call that has changed what its statement read earlier, as in x + increment(&x).
// Go does not say which of the two comes first, and its compiler seldom goes from left to right.
func (c *compiler) checkOrder() {
	for _, read := range c.frame.operands {
		if !c.identical(read.value, c.load(read.place)) {
			err := c.errorf("this call changes %s, which its statement also reads, and Go leaves the order of the two open", read.place.variable.name())
			c.fail(advise(err, "make the call in a statement of its own"))
		}
	}
}

// identical reports whether two values are the same in every leaf.
func (c *compiler) identical(a, b value) bool {
	if a.form != b.form || a.IR != b.IR || a.static != b.static || len(a.parts) != len(b.parts) {
		return false
	}
	return len(a.parts) == 0 || &a.parts[0] == &b.parts[0] || slices.EqualFunc(a.parts, b.parts, c.identical)
}
