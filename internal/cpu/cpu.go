// Package cpu compiles tile IR for a processor's vector units, and runs it on all cores.
//
// It only joins its parts: package lower makes vector loops of tiles, native makes machine code of those, and pool
// spreads a launch's programs over the workers.
package cpu

import (
	"context"

	"github.com/tilego/tilego/internal/cpu/lower"
	"github.com/tilego/tilego/internal/cpu/native"
	"github.com/tilego/tilego/internal/cpu/pool"
	"github.com/tilego/tilego/internal/cpu/prepare"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Supported returns the instruction sets that this processor runs, best first.
func Supported() []*vec.ISA { return native.Host() }

// Name returns what the processor calls itself, or nothing.
func Name() string { return native.Name() }

// Usable says why this process cannot run code for the [Supported] sets, or returns nil.
func Usable() error { return native.Usable() }

// Options say who sees the stages of a compilation.
type Options = lower.Options

// Kernel is a kernel in executable memory. Many goroutines may run it at once.
type Kernel struct {
	code    *native.Code
	scratch int
}

// Compile compiles f, which has been optimised and which it leaves as it is, for one of the [Supported] sets.
func Compile(f *ir.Func, isa *vec.ISA, o Options) (*Kernel, error) {
	program, err := lower.Lower(f, isa, o)
	if err != nil {
		return nil, err
	}
	code, err := native.Compile(program.Func, isa, o.Watch)
	if err != nil {
		return nil, err
	}
	return &Kernel{code, program.Scratch}, nil
}

// Divide returns a function whose programs each do a part of one of f's, for a grid whose first axis is parts times as
// long. It returns nil unless f has products that allow that and are large enough to gain by it.
func Divide(f *ir.Func, parts int) *ir.Func { return prepare.Divide(f, parts) }

// MayDivide reports whether [Divide] is worth trying on f.
func MayDivide(f *ir.Func) bool { return prepare.WorthDividing(f, 2) }

// Run runs the kernel once for each program of the grid. If ctx ends first, the programs stop where they are, within
// some 20 ms, and Run returns its cause.
func (k *Kernel) Run(ctx context.Context, grid [3]int, args []uint64) error {
	return pool.Run(ctx, k.code, k.scratch, grid, args)
}

// Start runs a grid of one program on the calling goroutine, until it ends or the Go scheduler first preempts it, which
// takes at most some 20 ms. In that case rest is not nil, and must be called exactly once, by any goroutine, to finish
// the launch as Run would; a context that has ended abandons it. Start does not keep args.
func (k *Kernel) Start(args []uint64) (rest func(context.Context) error, err error) {
	return pool.Start(k.code, k.scratch, args)
}

// Close frees the kernel's code, which must not be running.
func (k *Kernel) Close() error { return k.code.Close() }

// Code is a kernel compiled for any instruction set, to be looked at or exported.
type Code struct {
	Bytes   []byte // a function as package mach describes it, followed by its constants
	Data    int    // where in Bytes the constants start
	Scratch int    // the bytes of scratch memory that a worker needs
}

// Generate is like Compile for a set that this processor need not have.
func Generate(f *ir.Func, isa *vec.ISA, o Options) (*Code, error) {
	program, err := lower.Lower(f, isa, o)
	if err != nil {
		return nil, err
	}
	code, err := native.Assemble(program.Func, isa, o.Watch)
	if err != nil {
		return nil, err
	}
	return &Code{code.Text, code.Data, program.Scratch}, nil
}

// Listing returns the vector IR from which [Generate] makes its code.
func Listing(f *ir.Func, isa *vec.ISA, o Options) ([]byte, error) {
	program, err := lower.Lower(f, isa, o)
	if err != nil {
		return nil, err
	}
	return []byte(ir.Print(program.Func)), nil
}
