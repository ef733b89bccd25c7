// Package interp runs tile IR one op at a time, and so defines what every op means.
//
// A value is a row-major slice of elements, each held as package scalar holds it. Programs run one after another, x
// fastest, and each sees its own accesses in order, so barriers have nothing to do. Every access is checked against the
// launch's buffers:
//
//	add.go:9:2: load outside x: element 781, but x has 781 (program 3, 0, 0)
//
// Where the IR allows several results the interpreter gives a very accurate one: dots sum in f64, reductions combine
// as a balanced tree, and the flags that permit approximation are ignored.
//
// Two options help to find a kernel's bugs: the report of races between programs (race.go), and the trace of one
// program's values (trace.go).
package interp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Options are what a run does besides computing. The zero Options do nothing more.
type Options struct {
	Output io.Writer // takes what the kernel prints; nil discards it
	Races  bool      // fail if two programs touch one element, one of them writing, with nothing to order them

	Trace        io.Writer // takes the named values and the stores of TraceProgram, as they are computed
	TraceProgram [3]int

	Budget int // if positive, about how many elements a run computes before it ends with ErrBudget

	// Alloc gives the zeros that hold tiles and the search for races, until the run ends. Nil stands for Go's heap.
	Alloc func(bytes int64) ([]byte, error)

	// OnValue sees each value when it is computed, and must not keep the elements.
	OnValue func(v *ir.Value, elements []uint64)
	// OnAccess sees each element of a tile that is about to touch memory, and each barrier, with zeros.
	OnAccess func(op *ir.Op, element int, address uint64)
}

// ErrBudget ends a run that has used up its Budget.
var ErrBudget = errors.New("the run takes too long")

// Run runs the kernel f once for each program of the grid. It stops at the first error, or soon after ctx is done.
func Run(ctx context.Context, f *ir.Func, grid [3]int, args []uint64, buffers memory.Map, options Options) error {
	if slices.Min(grid[:]) < 1 {
		return nil
	}
	options.Races = options.Races && grid != [3]int{1, 1, 1}
	m, err := newMachine(ctx, f, grid, buffers, options)
	if err != nil {
		return err
	}
	scalars := make([][]uint64, len(args))
	for i := range args {
		scalars[i] = args[i : i+1]
	}
	for z := range grid[2] {
		for y := range grid[1] {
			for x := range grid[0] {
				if err := m.runProgram(f, [3]int{x, y, z}, scalars); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Call runs f as one program, on arguments that may be tiles, and returns what it yields.
func Call(ctx context.Context, f *ir.Func, args [][]uint64, buffers memory.Map, options Options) ([][]uint64, error) {
	m, err := newMachine(ctx, f, [3]int{1, 1, 1}, buffers, options)
	if err != nil {
		return nil, err
	}
	if err := m.runProgram(f, [3]int{}, args); err != nil {
		return nil, err
	}
	results := make([][]uint64, len(f.Body.Yields))
	for i, v := range f.Body.Yields {
		results[i] = slices.Clone(m.of(v))
	}
	return results, nil
}

// machine is the state of a run. Its tables are indexed by value ID, and filled on first use.
type machine struct {
	Options
	ctx           context.Context
	buffers       memory.Map
	grid, program [3]int
	races         *races

	tiles    arena
	values   [][]uint64
	meanings []scalar.Fn // of the elementwise op that gives the value
	sources  [][]int32   // for the result of an op that moves elements, where each comes from
	passing  []uint64    // values on their way to a block's parameters
	work     int         // elements computed since ctx was last asked
	spent    int         // and before that
	steps    int         // ops run, other than constants and ifs
}

func newMachine(ctx context.Context, f *ir.Func, grid [3]int, buffers memory.Map, options Options) (*machine, error) {
	if options.Alloc == nil {
		options.Alloc = onHeap
	}
	n := f.NumValues()
	m := &machine{Options: options, ctx: ctx, buffers: buffers, grid: grid, tiles: arena{alloc: options.Alloc}, work: workBetweenPolls}
	m.values, m.meanings, m.sources = make([][]uint64, n), make([]scalar.Fn, n), make([][]int32, n)
	if options.Races {
		m.races = newRaces(f, options.Alloc)
	}
	return m, m.tiles.reserve(tileBytes(f), "the kernel's tiles")
}

// tileBytes bounds what a machine keeps for f's values.
func tileBytes(f *ir.Func) (bytes int) {
	count := func(values []*ir.Value, each int) {
		for _, v := range values {
			bytes += each*v.Type.Shape.Size() + 8
		}
	}
	count(f.Body.Params, 8)
	for op := range f.All() {
		count(op.Results, 8+4) // elements and sources
		for _, block := range op.Blocks {
			count(block.Params, 8)
		}
	}
	return bytes
}

// errExit unwinds a program that ends early.
var errExit = errors.New("exit")

func (m *machine) runProgram(f *ir.Func, program [3]int, args [][]uint64) error {
	if len(args) != len(f.Body.Params) {
		return fmt.Errorf("%s takes %d arguments, not %d", f.Name, len(f.Body.Params), len(args))
	}
	m.program = program
	if m.races != nil {
		if err := m.races.reserve(); err != nil {
			return err
		}
		m.races.begin(program)
	}
	for i, param := range f.Body.Params {
		if len(args[i]) != len(m.of(param)) {
			return fmt.Errorf("argument %d of %s has %d elements, but is of type %v", i, f.Name, len(args[i]), param.Type)
		}
		copy(m.of(param), args[i])
	}
	if err := m.block(f.Body, diag.Pos{}); !errors.Is(err, errExit) {
		return err
	}
	return nil
}

// of returns v's elements, to be read or written.
func (m *machine) of(v *ir.Value) []uint64 {
	if m.values[v.ID] == nil {
		m.values[v.ID] = carve[uint64](&m.tiles, v.Type.Shape.Size())
	}
	return m.values[v.ID]
}

// integer returns a scalar read as signed.
func (m *machine) integer(v *ir.Value) int64 { return v.Type.Elem.Signed(m.of(v)[0]) }

// block runs a block whose parameters are set. It belongs to the op at pos.
func (m *machine) block(block *ir.Block, pos diag.Pos) error {
	if err := m.spend(1); err != nil {
		return err
	}
	m.computed(block.Params, pos)
	for _, op := range block.Ops {
		if err := execute(m, op); err != nil {
			return err
		}
		if op.Code != ir.OpConst && op.Code != ir.OpIf {
			m.steps++
		}
		m.computed(op.Results, op.Pos)
	}
	return nil
}

func (m *machine) computed(values []*ir.Value, pos diag.Pos) {
	for _, v := range values {
		if v.Type.Elem == ir.View {
			continue
		}
		m.work += len(m.values[v.ID])
		if m.OnValue != nil {
			m.OnValue(v, m.of(v))
		}
		if v.Name != "" {
			m.trace(pos, v.Name, v)
		}
	}
}

const workBetweenPolls = 1 << 14

// spend counts work, and now and then asks whether the run is cancelled.
func (m *machine) spend(work int) error {
	m.work += work
	if m.work < workBetweenPolls {
		return nil
	}
	m.spent, m.work = m.spent+m.work, 0
	if m.Budget > 0 && m.spent > m.Budget {
		return ErrBudget
	}
	return m.ctx.Err()
}

// errorf returns an error at op that names the running program.
func (m *machine) errorf(op *ir.Op, format string, args ...any) *diag.Error {
	return diag.Errorf(op.Pos, "%s (%s)", fmt.Sprintf(format, args...), programName(m.program))
}

func programName(id [3]int) string { return fmt.Sprintf("program %d, %d, %d", id[0], id[1], id[2]) }
