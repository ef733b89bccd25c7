package prove

import "github.com/tilego/tilego/internal/ir"

// Obligation is what a proof must show: that an access stays in its buffer, or that a condition holds.
type Obligation struct {
	Op *ir.Op

	// Of an access.
	Pointer, Mask *ir.Value
	Origin        *ir.Value // the parameter that Pointer always derives from, or nil
	Index         *ir.Value // if the address may wrap: how many elements it is from its origin

	OK *ir.Value // the condition, for any other op

	Given []Assumption // that hold where Op is reached
	Loops []*ir.Op     // the counted loops around it, outermost first
}

// Assumption says that all elements of a condition are true, or that all are false.
type Assumption struct {
	Cond  *ir.Value
	Holds bool
}

func (c *Obligation) subject() *ir.Value {
	if c.Pointer != nil {
		return c.Pointer
	}
	return c.OK
}

// Buffer is the addresses from Start up to End.
type Buffer struct{ Start, End *ir.Value }

// AddBuffer appends to f the two parameters that give a pointer's buffer.
func AddBuffer(f *ir.Func, pointer *ir.Value) Buffer {
	return Buffer{f.AddParam(pointer.Name+"_start", long), f.AddParam(pointer.Name+"_end", long)}
}
