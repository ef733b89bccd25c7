package sym

import (
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/load"
)

// Closure is a function value.
type Closure struct {
	Fn       *load.Function
	Types    *TypeBinding
	Scope    *Variable // what a function literal sees
	Receiver Value
	Entry    *load.Function // for a literal inside tl, the function that the user called
}

// Frame is one inlined call.
type Frame struct {
	Fn       *load.Function
	Types    *TypeBinding
	Results  []*Variable
	targets  []target  // what a jump can leave, outermost first
	Operands []operand // what the current statement has read, in no order with the calls to come

	Caller *Frame
	Site   diag.Pos
	Depth  int
	Entry  *load.Function // in tl, the function that the user called
}

// target is something that a jump can leave. While it is alive, so are the targets around it.
type target struct {
	kind  targetKind
	label string
	alive *Variable
}

type targetKind uint8

// The kinds of target.
const (
	FuncTarget      targetKind = iota // left by return
	LoopTarget                        // left by break
	SwitchTarget                      // left by break
	IterationTarget                   // one iteration of a loop, left by continue
)

// Leave ends the innermost target.
func (f *Frame) Leave() { f.targets = f.targets[:len(f.targets)-1] }

// operand is a variable, or a part of one, that an expression has read.
type operand struct {
	place Place
	value Value
}
