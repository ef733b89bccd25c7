// Package mach is the part of code generation that every instruction set shares.
//
// [Compile] takes a function of the vector IR through these steps, each linear in its length:
//
//	structure   parameters become loads, every loop a do-while, and accesses that the target lacks go lane by lane
//	expand      package legal expands the arithmetic that the target declines
//	simplify    what is left of masks, pointers, divisions and conversions becomes ops that are one instruction or a few
//	halves      a vector of a 64-bit kind becomes two values, so that every value fits a register
//	select      the target turns ops into instructions on virtual registers, and the unused ones are dropped
//	allocate    virtual registers become real ones, and the structured control flow becomes branches
//	encode      the target writes the bytes
//
// A kind of 8 or 16 bits sits in the low bits of a 32-bit lane or of a general register, and the bits above it mean
// nothing, so narrowing is free. The same goes for a scalar i32. A scalar i1 is a whole register that is 0 or 1.
//
// The code is a function of the C calling convention (System V, or AAPCS64) with one argument, the call block. It is
// position-independent, holds its constants, and calls nothing.
//
// It polls a word at the start of each program and in each loop that may run long. If the word is negative it pauses:
// it saves its registers in its frame, sets CallPaused, and returns. Called again with the same stack pointer and the
// stack untouched, it goes on from there. To read the clock it pauses whatever the word is.
package mach

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/legal"
)

// The call block is an array of 64-bit words at these indices. The code runs CallCount programs, at least one, from
// CallID on, with the first axis fastest, and leaves those words changed.
const (
	CallScratch = 0 // the address of the scratch memory
	CallCount   = 1
	CallID      = 2  // three words
	CallGrid    = 5  // three words
	CallPoll    = 8  // the address of the word to poll
	CallPaused  = 9  // zero at first and at the end
	CallTime    = 10 // nanoseconds, which the caller sets at each pause
	CallArgs    = 11 // a word for each parameter
)

// Code is a compiled function.
type Code struct {
	Text  []byte // instructions from the entry point on, then constants; best placed at a multiple of 64
	Data  int    // where in Text the constants start
	Stack int    // the most bytes of stack that it uses
}

// Target is an instruction set's side of code generation.
type Target interface {
	// Native reports whether Select takes op, which is elementwise or an access. What it must take is what package
	// legal asks of a back end, but for the divisions of vectors and the ops that simplify expands.
	Native(op *ir.Op) bool
	// Saturates reports whether the conversion of a float to an integer saturates by itself.
	Saturates() bool
	// Select emits the instructions of an op that is neither a constant nor control flow.
	Select(s *Selector, op *ir.Op)
	// Test emits instructions of which the last sets the flags, and returns the condition under which cond holds.
	Test(s *Selector, cond *ir.Value) Cond
	// Registers lists by class the numbers of the registers to allocate, the preferred first.
	Registers() [NumClasses][]uint8
	// Encode writes an allocated function, with its prologue and its loop over programs.
	Encode(f *Func) (Code, error)
}

// Compile turns f, which it consumes, into machine code. watch sees the steps that leave vector IR.
func Compile(f *ir.Func, isa *vec.ISA, target Target, watch ir.Watcher) (Code, error) {
	var err error
	ir.RunPasses(f, []ir.Pass{
		{Name: "structure", Run: func(f *ir.Func) { structure(f, isa, target) }},
		{Name: "expand", Run: func(f *ir.Func) { err = legal.Legalize(f, target.Native) }},
		{Name: "simplify", Run: func(f *ir.Func) { simplify(f, isa, target) }},
		{Name: "halves", Run: func(f *ir.Func) { split(f, isa) }},
	}, watch)
	if err != nil {
		return Code{}, err
	}
	selected := selectInstructions(f, isa, target)
	removeUnused(selected)
	allocate(selected, target.Registers())
	assignSlots(selected, isa)
	placeSaves(selected, isa)
	return target.Encode(selected)
}
