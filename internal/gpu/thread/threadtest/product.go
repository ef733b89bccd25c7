package threadtest

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// matrix holds small whole numbers, which every kind represents and sums exactly.
type matrix [][]int

func randomMatrix(rows, cols int, seed uint64) matrix {
	random, m := rand.New(rand.NewPCG(seed, 0)), make(matrix, rows)
	for i := range m {
		for range cols {
			m[i] = append(m[i], random.IntN(7)-3)
		}
	}
	return m
}

func elementOf(k ir.Kind, n int) uint64 {
	if k.IsInt() {
		return k.Wrap(uint64(n))
	}
	return scalar.FromFloat(k, float64(n))
}

func (m matrix) bytes(k ir.Kind, transposed bool) []byte {
	rows, cols := len(m), len(m[0])
	data := make([]byte, rows*cols*k.Bytes())
	for i, row := range m {
		for j, n := range row {
			at := i*cols + j
			if transposed {
				at = j*rows + i
			}
			copy(data[at*k.Bytes():], binary.LittleEndian.AppendUint64(nil, elementOf(k, n))[:k.Bytes()])
		}
	}
	return data
}

// checkProduct returns a check that the output is a·bᵀ.
func checkProduct(a, b matrix, k ir.Kind) func([]byte) error {
	return func(out []byte) error {
		for i := range a {
			for j := range b {
				sum := 0
				for d, x := range a[i] {
					sum += x * b[j][d]
				}
				var got [8]byte
				copy(got[:k.Bytes()], out[(i*len(b)+j)*k.Bytes():])
				if got, want := binary.LittleEndian.Uint64(got[:]), elementOf(k, sum); got != want {
					return fmt.Errorf("element (%d, %d) is %#x, want %#x", i, j, got, want)
				}
			}
		}
		return nil
	}
}

// offset returns the bytes from a matrix's start to an element of this thread's fragment.
func (b *Builder) offset(f target.Fragment, element, rowBytes, colBytes int) *ir.Value {
	row, col := f.At(0, element)
	sum := b.I32(row*rowBytes + col*colBytes)
	for bit, base := range slices.Concat(f.Lanes, f.Warps) {
		set := b.With(ir.OpAnd, b.With(ir.OpLShr, b.Thread, bit), 1)
		sum = b.Arith(ir.OpAdd, sum, b.With(ir.OpMul, set, base[0]*rowBytes+base[1]*colBytes))
	}
	return sum
}

func (b *Builder) zeros(k ir.Kind, n int) []*ir.Value {
	return slices.Repeat([]*ir.Value{b.Const(ir.Scalar(k), 0)}, n)
}

// WarpProduct multiplies with a warp's instruction, fed through two stages of async copies.
func WarpProduct(m target.Matrix) Sample {
	const steps, rowBytes, stageBytes, operandB = 4, 32, 1024, 512
	b := New(1, 2*stageBytes, "a", "b", "out")
	size := m.A.Bytes()
	row, half := b.With(ir.OpLShr, b.Thread, 1), b.Linear(b.With(ir.OpAnd, b.Thread, 1), 16, 0)
	stage := func(step *ir.Value) *ir.Value { return b.Linear(b.With(ir.OpAnd, step, 1), stageBytes, 0) }
	fetch := func(step *ir.Value) {
		from := b.Arith(ir.OpAdd, b.Arith(ir.OpAdd, b.Linear(row, steps*rowBytes, 0), half), b.Linear(step, rowBytes, 0))
		to := b.Arith(ir.OpAdd, stage(step), b.Linear(b.Thread, 16, 0))
		for operand, rows := range []int{m.M, m.N} {
			on := b.Arith(ir.OpAnd, b.Is(ir.Lt, row, rows), b.Is(ir.Lt, step, steps))
			b.AsyncCopy(0, 16, b.With(ir.OpAdd, to, operand*operandB), b.At(operand, from, 0), nil, on)
		}
		b.AsyncCommit()
	}
	word := ir.I32
	if m.A == ir.F64 {
		word = ir.F64
	}
	fragment := func(base *ir.Value, f target.Fragment, rowStep, colStep int) (words []*ir.Value) {
		for e := 0; e < 1<<len(f.Elements); e += word.Bytes() / size {
			words = append(words, b.LoadShared(word, 1, b.Arith(ir.OpAdd, base, b.offset(f, e, rowStep, colStep)), nil)...)
		}
		return words
	}
	fetch(b.I32(0))
	acc := b.Repeat(steps, b.zeros(m.C, m.M*m.N/32), func(step *ir.Value, acc []*ir.Value) []*ir.Value {
		fetch(b.With(ir.OpAdd, step, 1))
		b.AsyncWait(1)
		b.Barrier()
		x, y := fragment(stage(step), m.FragA, rowBytes, size), fragment(b.With(ir.OpAdd, stage(step), operandB), m.FragB, size, rowBytes)
		b.Barrier()
		return b.MMA(m.Product, x, y, acc)
	})
	return b.productSample(m, steps, acc)
}

// plainProduct multiplies with a warp's instruction, whose operands come straight from global memory.
func plainProduct(m target.Matrix) Sample {
	const steps = 4
	b := New(1, 0, "a", "b", "out")
	size := m.A.Bytes()
	rowBytes := steps * m.K * size
	acc := b.Repeat(steps, b.zeros(m.C, 1<<len(m.FragC.Elements)), func(step *ir.Value, acc []*ir.Value) []*ir.Value {
		fragment := func(param int, f target.Fragment, rowStep, colStep int) (words []*ir.Value) {
			var elements []*ir.Value
			for e := range 1 << len(f.Elements) {
				offset := b.Arith(ir.OpAdd, b.Linear(step, m.K*size, 0), b.offset(f, e, rowStep, colStep))
				elements = append(elements, b.LoadGlobal(0, m.A, 1, b.At(param, offset, 0), nil)...)
			}
			if m.A == ir.F64 {
				return elements
			}
			for word := range slices.Chunk(elements, 4/size) {
				words = append(words, b.Pack(word...))
			}
			return words
		}
		return b.MMA(m.Product, fragment(0, m.FragA, rowBytes, size), fragment(1, m.FragB, size, rowBytes), acc)
	})
	return b.productSample(m, steps, acc)
}

// productSample ends a kernel whose warp has summed products in acc.
func (b *Builder) productSample(m target.Matrix, steps int, acc []*ir.Value) Sample {
	for e, sum := range acc {
		b.StoreGlobal(thread.Streaming, b.At(2, b.offset(m.FragC, e, m.N*m.C.Bytes(), m.C.Bytes()), 0), nil, sum)
	}
	x, y := randomMatrix(m.M, steps*m.K, 1), randomMatrix(m.N, steps*m.K, 2)
	buffers := [][]byte{x.bytes(m.A, false), y.bytes(m.B, false), make([]byte, m.M*m.N*m.C.Bytes())}
	return Sample{"mma." + m.String(), b.Kernel, [3]int{1, 1, 1}, buffers, checkProduct(x, y, m.C)}
}

// Pipeline chooses a form of [GroupProduct].
type Pipeline struct {
	Swizzle   int
	Flags     thread.Flags // which operands are transposed
	Registers bool         // whether A goes through registers
	Cluster   int          // programs that share B
	Overlap   bool         // it waits for the launch before it
}

// The shared memory of a pipeline: two stages of a tile of A and one of B, the result, and the mbarriers.
// A tile is 64 rows of 128 bytes, kept as panels as wide as the swizzle.
const (
	side, tileRow, tileBytes = 64, 128, side * tileRow
	resultAt                 = 4 * tileBytes
	fullAt                   = resultAt + side*side*4
	emptyAt                  = fullAt + 16
	pipelineSteps            = 5
)

type pipeline struct {
	*Builder
	Pipeline
	m     target.Matrix
	panel int // bytes in a row of a panel
}

// GroupProduct multiplies with a warp group's instruction, fed by another warp's tensor loads. The sum is over a
// length that leaves the last tile ragged.
func GroupProduct(m target.Matrix, form Pipeline) Sample {
	m, _ = m.Widened(side)
	form.Cluster = max(form.Cluster, 1)
	p := &pipeline{New(8, emptyAt+16, "a", "b", "out"), form, m, max(form.Swizzle, 16)}
	p.Kernel.Cluster, p.Kernel.MaxRegisters = form.Cluster, 128
	depth := (pipelineSteps*tileRow - 48) / m.A.Bytes()
	x, y := randomMatrix(side*form.Cluster, depth, 1), randomMatrix(side, depth, 2)
	p.addMap(m.A, len(x), depth, p.transposes(0), p.panel/m.A.Bytes(), form.Swizzle)
	p.addMap(m.B, side, depth, p.transposes(1), p.panel/m.A.Bytes(), form.Swizzle)
	p.addMap(m.C, len(x), side, false, side, 0)

	leads := p.Is(ir.Eq, p.Thread, 0)
	p.PrefetchMap(0, leads)
	for stage := range 2 {
		p.MbarrierInit(p.I32(fullAt+8*stage), leads, 1)
		p.MbarrierInit(p.I32(emptyAt+8*stage), leads, 4*form.Cluster)
	}
	p.FenceMbarrierInit()
	p.meet()
	if form.Overlap {
		p.LaunchWait()
		p.LaunchNext()
	}
	p.If(p.Is(ir.Lt, p.Thread, 128), p.consume, p.produce)
	if form.Cluster > 1 {
		p.meet()
	}
	buffers := [][]byte{x.bytes(m.A, p.transposes(0)), y.bytes(m.B, p.transposes(1)), make([]byte, len(x)*side*4)}
	return Sample{fmt.Sprintf("wgmma.%v%v", m.Product, form), p.Kernel, [3]int{1, 1, 1}, buffers, checkProduct(x, y, m.C)}
}

func (p *pipeline) meet() {
	if p.Cluster > 1 {
		p.ClusterBarrier()
	} else {
		p.Barrier()
	}
}

func (p *pipeline) transposes(operand int) bool { return p.Flags&(thread.TransposedA<<operand) != 0 }

func (p *pipeline) addMap(k ir.Kind, rows, cols int, transposed bool, boxCols, swizzle int) {
	if transposed {
		rows, cols = cols, rows
	}
	width := thread.Fixed(int64(cols))
	p.Kernel.TensorMaps = append(p.Kernel.TensorMaps, thread.TensorMap{
		Base: len(p.Kernel.TensorMaps), Elem: k, Sizes: []thread.Quantity{width, thread.Fixed(int64(rows))},
		Strides: []thread.Quantity{width}, Box: []int{boxCols, side}, Swizzle: swizzle,
	})
}

// staged returns the address of the given step's part of two that start at base.
func (p *pipeline) staged(step *ir.Value, base, size int) *ir.Value {
	return p.Linear(p.With(ir.OpAnd, step, 1), size, base)
}

func (p *pipeline) parity(step *ir.Value) *ir.Value {
	return p.With(ir.OpAnd, p.With(ir.OpLShr, step, 1), 1)
}

func (p *pipeline) firstRow() *ir.Value {
	return p.Linear(p.Value(ir.OpProgramID, ir.Scalar(ir.I32), ir.Axis(0)), side, 0)
}

func (p *pipeline) produce() []*ir.Value {
	p.ShrinkRegisters(40)
	p.When(p.Is(ir.Eq, p.Thread, 128), func() {
		p.Repeat(pipelineSteps, nil, func(step *ir.Value, _ []*ir.Value) []*ir.Value {
			p.MbarrierWait(p.staged(step, emptyAt, 8), p.With(ir.OpXor, p.parity(step), 1))
			p.MbarrierExpect(p.staged(step, fullAt, 8), nil, p.I32(2*tileBytes))
			p.loadTile(0, step, p.firstRow())
			p.loadTile(1, step, p.I32(0))
			return nil
		})
	})
	return nil
}

func (p *pipeline) loadTile(operand int, step, first *ir.Value) {
	size, full := p.m.A.Bytes(), p.staged(step, fullAt, 8)
	for bytes := 0; bytes < tileRow; bytes += p.panel {
		col, row := p.Linear(step, tileRow/size, 0), first
		if p.transposes(operand) {
			col, row = row, col
		}
		to, col := p.staged(step, operand*tileBytes+bytes*side, 2*tileBytes), p.With(ir.OpAdd, col, bytes/size)
		if operand == 1 && p.Cluster > 1 {
			p.TensorMulticast(operand, to, p.Is(ir.Eq, p.ClusterRank(), 0), full, p.Int(ir.Scalar(ir.I16), 1<<p.Cluster-1), col, row)
		} else {
			p.TensorLoad([]thread.Flags{thread.Streaming, 0}[operand], operand, to, nil, full, col, row)
		}
	}
}

// describe returns the descriptor of the nth 32 bytes along K of a tile.
func (p *pipeline) describe(operand int, step *ir.Value, n int) *ir.Value {
	offset, leading, stride := 32*n/p.panel*p.panel*side+32*n%p.panel, side*p.panel, 8*p.panel
	if p.transposes(operand) {
		offset = 16 * n * p.panel
		if p.Swizzle == 0 {
			leading, stride = stride, leading
		}
	}
	tile := p.Descriptor(p.staged(step, operand*tileBytes, 2*tileBytes), leading, stride, p.Swizzle)
	return p.Arith(ir.OpAdd, tile, p.Int(tile.Type, int64(offset/16)))
}

// fragment is describe for A in registers.
func (p *pipeline) fragment(step *ir.Value, n int) []*ir.Value {
	row := p.Arith(ir.OpAdd, p.Linear(p.With(ir.OpLShr, p.Thread, 5), 16, 0), p.With(ir.OpAnd, p.Thread, 15))
	addr := p.Arith(ir.OpAdd, p.Linear(row, p.panel, 32*n/p.panel*p.panel*side+32*n%p.panel), p.With(ir.OpAnd, p.Thread, 16))
	addr = p.Arith(ir.OpXor, addr, p.With(ir.OpAnd, p.With(ir.OpLShr, addr, 3), p.Swizzle-16))
	return p.LoadMatrix(4, false, p.Arith(ir.OpAdd, addr, p.staged(step, 0, 2*tileBytes)))
}

func (p *pipeline) consume() []*ir.Value {
	p.GrowRegisters(216)
	acc := p.Repeat(pipelineSteps, p.zeros(p.m.C, side/2), func(step *ir.Value, acc []*ir.Value) []*ir.Value {
		p.MbarrierWait(p.staged(step, fullAt, 8), p.parity(step))
		var operands [tileRow / 32][]*ir.Value
		for n := range operands {
			operands[n] = []*ir.Value{p.describe(0, step, n)}
			if p.Registers {
				operands[n] = p.fragment(step, n)
			}
		}
		acc = p.GroupFence(acc...)
		for n, a := range operands {
			acc = p.GroupMMA(p.m.Product, p.Flags, nil, a, p.describe(1, step, n), acc)
		}
		p.GroupCommit()
		overlap := 1
		if p.Registers {
			overlap = 0
			p.FenceProxy()
		}
		acc = p.GroupWait(overlap, acc...)
		p.releaseStage(p.With(ir.OpSub, step, overlap))
		return acc
	})
	for e, sum := range p.GroupWait(0, acc...) {
		p.StoreShared(p.With(ir.OpAdd, p.offset(p.m.FragC, e, side*4, 4), resultAt), nil, sum)
	}
	p.FenceProxy()
	p.BarrierSync(p.I32(1), 128)
	p.When(p.Is(ir.Lt, p.Thread, 32), func() {
		p.TensorStore(2, p.I32(resultAt), p.Elect(), p.I32(0), p.firstRow())
		p.BulkCommit()
		p.BulkWait(0, true)
	})
	return nil
}

// releaseStage arrives once for each warp, in every program of the cluster.
func (p *pipeline) releaseStage(step *ir.Value) {
	lane, empty := p.With(ir.OpAnd, p.Thread, 31), p.staged(step, emptyAt, 8)
	on := p.Arith(ir.OpAnd, p.Is(ir.Ge, step, 0), p.Is(ir.Lt, lane, p.Cluster))
	if p.Cluster > 1 {
		p.MbarrierRemote(empty, on, lane)
	} else {
		p.MbarrierArrive(empty, on)
	}
}
