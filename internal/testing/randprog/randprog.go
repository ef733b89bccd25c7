// Package randprog makes random kernels on which every device must agree bit for bit, and shrinks those on which one fails.
//
// A kernel is a run of statements. Each picks its operands from a pool of the values in scope, which may hold anything,
// and adds its results to the pool. Whatever the IR leaves open is guarded where a value is used, not where it is made: a
// divisor is kept from zero, an index is masked or reduced into its buffer, a store's addresses are distinct and within
// its program's own region, and floats that are summed in any order are small whole numbers. So any pooled value can be
// replaced by a constant and the kernel is still well defined, which is how [Shrink] works.
//
// Left out are print, assert and inline assembly, whose effects are not in memory, and approximate results.
package randprog

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Program is a kernel with its launch.
type Program struct {
	Func *ir.Func
	Grid [3]int

	// Warps and Stages are options to compile it with, where zero leaves the choice to the target.
	Warps, Stages int
	Hinted        bool // they are only hints, as Triton's are
	Checked       bool // whether to compile it with checks, none of which should fail

	buffers []*buffer
	args    []argument
	pooled  map[*ir.Value]bool
}

type buffer struct {
	name string
	kind ir.Kind
	data []byte
}

// argument is a scalar's bits, or a pointer that many bytes into a buffer.
type argument struct {
	buffer int // −1 for a scalar
	bits   uint64
}

// Generate returns the program with the given seed. One seed in four, from 3, gives a nest of matrix products, and
// every second of those goes through pointers. In every fifth the rows are unaligned.
func Generate(seed uint64) *Program {
	p := &Program{Func: ir.NewFunc(fmt.Sprintf("random%d", seed)), pooled: map[*ir.Value]bool{}}
	g := &generator{Program: p, Builder: ir.NewBuilder(p.Func), random: rand.New(rand.NewPCG(seed, 0)), arrays: map[arrayKey]*array{}}
	p.Warps, p.Stages, p.Checked = pick(g, 0, 0, 1, 1, 2, 2, 4, 4, 4, 4, 8, 8, 16), pick(g, 0, 0, 1, 2, 2, 3, 4, 5), g.chance(10)
	p.Hinted = seed%5 < 2
	g.grid()
	if seed%4 == 3 {
		nestKernel(g, seed%8 == 7, seed%20 == 15)
	} else {
		g.kernel()
	}
	return p
}

// Device runs a kernel, which it may change.
type Device func(f *ir.Func, grid [3]int, args []uint64, buffers memory.Map) error

// Run launches a copy of the kernel on copies of its buffers, and returns those.
func (p *Program) Run(device Device) (memory.Map, error) {
	const alignment = 256
	var buffers memory.Map
	for _, b := range p.buffers {
		room := memory.Buffer{Name: b.name, Data: make([]byte, len(b.data)+2*alignment)}
		room.Data = room.Data[-room.Address()%alignment:][:len(b.data)]
		copy(room.Data, b.data)
		buffers = append(buffers, room)
	}
	args := make([]uint64, len(p.args))
	for i, arg := range p.args {
		args[i] = arg.bits
		if arg.buffer >= 0 {
			args[i] += buffers[arg.buffer].Address()
		}
	}
	return buffers, device(p.Func.Clone(), p.Grid, args, buffers)
}

// Compare returns an error that names the first element on which two runs differ. Any NaN equals any other.
func (p *Program) Compare(got, want memory.Map) error {
	for i, b := range p.buffers {
		if string(got[i].Data) == string(want[i].Data) {
			continue
		}
		isNaN := func(x uint64) bool { return b.kind.IsFloat() && math.IsNaN(scalar.ToFloat(b.kind, x)) }
		for at := range len(b.data) / b.kind.Bytes() {
			if x, y := element(got[i].Data, b.kind, at), element(want[i].Data, b.kind, at); x != y && (!isNaN(x) || !isNaN(y)) {
				return fmt.Errorf("%s[%d] is %#x, want %#x", b.name, at, x, y)
			}
		}
	}
	return nil
}

func element(data []byte, kind ir.Kind, at int) uint64 {
	var wide [8]byte
	copy(wide[:], data[at*kind.Bytes():][:kind.Bytes()])
	return binary.LittleEndian.Uint64(wide[:])
}

// Launch describes the grid, the options and the arguments.
func (p *Program) Launch() string {
	text := fmt.Sprintf("grid %v, %d warps, %d stages, hinted %t, checked %t", p.Grid, p.Warps, p.Stages, p.Hinted, p.Checked)
	for i, param := range p.Func.Body.Params {
		switch arg := p.args[i]; {
		case arg.buffer < 0:
			text += fmt.Sprintf(", %s = %d", param.Name, param.Type.Elem.Signed(arg.bits))
		case arg.bits > 0 || p.buffers[arg.buffer].name != param.Name:
			text += fmt.Sprintf(", %s = %s + %d bytes", param.Name, p.buffers[arg.buffer].name, arg.bits)
		}
	}
	return text
}
