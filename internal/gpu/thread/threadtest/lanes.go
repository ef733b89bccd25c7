package threadtest

import (
	"math"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Lanes uses the intrinsics by which one warp's lanes pack, move and share data.
func Lanes(t *target.Target) Sample {
	a := &answers{Builder: New(1, 2048, "bytes", "cells", "out"), lanes: t.WarpSize}
	a.shuffles()
	a.packing(t)
	a.accesses()
	if t.AsyncCopy {
		a.shortCopy()
	}
	if t.MatrixLoad {
		a.matrices(t)
	}
	cells := a.atomics(t)
	if t.Elect {
		a.expect("electing", a.Arith(ir.OpPopCount, a.Ballot(a.Elect(), a.lanes)), func(int) int { return 1 })
	}
	bytes := make([]byte, 16*a.lanes)
	for i := range bytes {
		bytes[i] = byte(i)
	}
	return a.sample("lanes", bytes, make([]byte, cells))
}

func (a *answers) shuffles() {
	inWarp := func(source, lane int) int {
		if source < 0 || source >= a.lanes {
			return lane
		}
		return source
	}
	for _, k := range []ir.Kind{ir.I8, ir.I32, ir.I64} {
		x, n := a.Resize(ir.OpSExt, a.Arith(ir.OpNeg, a.Thread), k), a.I32(5)
		a.expect("shuffle.xor", a.Shuffle(thread.ShuffleXor, x, n), func(lane int) int { return -(lane ^ 5) })
		a.expect("shuffle.up", a.Shuffle(thread.ShuffleUp, x, n), func(lane int) int { return -inWarp(lane-5, lane) })
		a.expect("shuffle.down", a.Shuffle(thread.ShuffleDown, x, n), func(lane int) int { return -inWarp(lane+5, lane) })
		a.expect("shuffle.index", a.Shuffle(thread.ShuffleIndex, x, a.Linear(a.Thread, 3, 0)), func(lane int) int { return -(lane * 3 % a.lanes) })
	}
	a.expect("ballot", a.Ballot(a.Is(ir.Lt, a.Thread, 3), a.lanes), func(int) int { return 7 })
}

func (a *answers) packing(t *target.Target) {
	const pattern = 0x0102030405060708
	product := a.Arith(ir.OpMul, a.Convert(ir.OpZExt, a.Thread, ir.I64), a.Int(ir.Scalar(ir.I64), pattern))
	for _, pair := range [][2]ir.Kind{{ir.I16, ir.I8}, {ir.I32, ir.I8}, {ir.I32, ir.F16}, {ir.I64, ir.I16}, {ir.I64, ir.F32}} {
		parts, width := a.Unpack(a.Convert(ir.OpNarrow, product, pair[0]), pair[1]), pair[1].Bits()
		a.expect("rotating by pack and unpack", a.Pack(append(parts[1:], parts[0])...), func(lane int) int {
			whole := pair[0].Wrap(uint64(lane * pattern))
			return int(whole>>width | whole<<(pair[0].Bits()-width))
		})
	}
	x := a.Convert(ir.OpSToF, a.Linear(a.Thread, 37, 0), ir.F32)
	for _, k := range t.Arithmetic.Converted {
		a.expect("converting a pair", a.ConvertPair(k, x, a.Arith(ir.OpNeg, x)), func(lane int) int {
			return int(scalar.FromFloat(k, float64(lane*37)) | scalar.FromFloat(k, -float64(lane*37))<<k.Bits())
		})
	}
}

// accesses passes each width of access from global memory through shared memory to the next lane.
func (a *answers) accesses() {
	mine, even := a.Linear(a.Thread, 16, 0), a.Is(ir.Eq, a.With(ir.OpAnd, a.Thread, 1), 0)
	flags := []thread.Flags{0, thread.Volatile, thread.Streaming, thread.ReadOnly, thread.Streaming | thread.ReadOnly}
	for k := ir.I8; k <= ir.I64; k++ {
		for n := 1; n <= 4 && n*k.Bytes() <= 16; n *= 2 {
			fills := []*ir.Value{a.Int(ir.Scalar(k), -3), a.Int(ir.Scalar(k), -3), a.Int(ir.Scalar(k), -3), a.Int(ir.Scalar(k), -3)}
			a.StoreShared(mine, nil, a.LoadGlobal(flags[(int(k)+n)%len(flags)], k, n, a.At(0, mine, 0), even, fills[:n]...)...)
			a.SyncWarp()
			got := a.LoadShared(k, n, a.With(ir.OpXor, mine, 16), a.Is(ir.Lt, a.Thread, a.lanes-2))
			a.SyncWarp()
			a.expect("a wide access", got[n-1], func(lane int) (bits int) {
				if lane >= a.lanes-2 {
					return 0
				}
				if lane%2 == 0 {
					return -3
				}
				for i := range k.Bytes() {
					bits |= ((lane-1)*16 + (n-1)*k.Bytes() + i) & 0xFF << (8 * i)
				}
				return bits
			})
		}
	}
	a.StoreShared(a.I32(1024), nil, a.I32(0))
	a.Barrier()
	a.AtomicShared(a.I32(1024), even, a.Thread)
	a.Barrier()
	a.expect("a shared sum", a.LoadShared(ir.I32, 1, a.I32(1024), nil)[0], func(int) int { return a.lanes / 2 * (a.lanes/2 - 1) })
}

func (a *answers) shortCopy() {
	mine := a.Linear(a.Thread, 16, 0)
	a.AsyncCopy(0, 8, mine, a.At(0, mine, 0), a.With(ir.OpAnd, a.Thread, 3), nil)
	a.AsyncCommit()
	a.AsyncWait(0)
	a.expect("a short copy", a.LoadShared(ir.I64, 1, mine, nil)[0], func(lane int) int {
		return (lane*16&0xFF*0x010101 + 0x020100) & (1<<(lane%4*8) - 1)
	})
}

// matrices moves four matrices whose elements are their own indices.
func (a *answers) matrices(t *target.Target) {
	row, pair := a.Linear(a.Thread, 16, 0), func(low, high int) int { return low | high<<16 }
	var words []*ir.Value
	for i := range 4 {
		words = append(words, a.Linear(a.Thread, pair(8, 8), pair(2*i, 2*i+1)))
	}
	a.StoreShared(row, nil, words...)
	a.SyncWarp()
	transposed := func(matrix int) func(int) int {
		return func(lane int) int { return pair(64*matrix+lane%4*16+lane/4, 64*matrix+lane%4*16+8+lane/4) }
	}
	for _, n := range []int{1, 2, 4} {
		words = a.LoadMatrix(n, false, row)
		a.expect("matrix.load", words[n-1], func(lane int) int { return pair(64*(n-1)+2*lane, 64*(n-1)+2*lane+1) })
		a.expect("matrix.load transposed", a.LoadMatrix(n, true, row)[n-1], transposed(n-1))
		if t.MatrixStore {
			other := a.With(ir.OpAdd, row, 512)
			a.StoreMatrix(true, other, words...)
			a.SyncWarp()
			a.expect("matrix.store transposed", a.LoadMatrix(n, false, other)[n-1], transposed(n-1))
			a.SyncWarp()
		}
	}
}

// atomics updates a cell of each lane's own twice, and then swaps it out. It returns the bytes that the cells take.
func (a *answers) atomics(t *target.Target) (bytes int) {
	for k := ir.I16; k <= ir.F64; k++ {
		for update := ir.Exchange; update <= ir.UMax; update++ {
			if !t.HasAtomic(update, k) {
				continue
			}
			how := ir.Atomic{Update: update, Order: ir.Order(update % 4), Scope: ir.Scope(update % 3)}
			cell, x, y := a.At(1, a.Linear(a.Thread, 8, 0), bytes), edge(k, 4), edge(k, 5)
			a.CAS(ir.Atomic{}, cell, nil, a.Const(ir.Scalar(k), 0), a.Const(ir.Scalar(k), x))
			a.Atomic(how, cell, nil, a.Const(ir.Scalar(k), y))
			old := a.Atomic(how, cell, a.Is(ir.Ne, a.Thread, 0), a.Const(ir.Scalar(k), y))
			a.expect("atomic "+update.String()+" of "+k.String(), old, func(lane int) int {
				return min(lane, 1) * int(scalar.Update(update, k)(x, y, 0))
			})
			bytes += 8 * a.lanes
		}
	}
	return bytes
}

// Loops has loops and ifs whose lanes part ways, counters near overflow, and carried values that swap.
func Loops(gpu *target.Target) Sample {
	a := &answers{Builder: New(64/gpu.WarpSize, 0, "out"), lanes: gpu.WarpSize}
	count := func(from, to, step *ir.Value) *ir.Value {
		return a.For(from, to, step, []*ir.Value{a.I32(0)}, func(_ *ir.Value, n []*ir.Value) []*ir.Value {
			return []*ir.Value{a.With(ir.OpAdd, n[0], 1)}
		})[0]
	}
	nearTop := a.Linear(a.Thread, -1, math.MaxInt32)
	a.expect("iterations near overflow", count(nearTop, a.I32(math.MaxInt32), a.I32(5)), func(t int) int { return (t + 4) / 5 })
	a.expect("iterations over the whole range", count(a.I32(math.MinInt32), nearTop, a.I32(1<<30)), func(int) int { return 4 })
	a.expect("iterations by any step", count(a.I32(0), a.I32(20), a.With(ir.OpSub, a.Thread, 3)), func(t int) int {
		if t <= 3 {
			return 0
		}
		return (20 + t - 4) / (t - 3)
	})
	rotated := a.For(a.I32(0), a.Thread, a.I32(1), []*ir.Value{a.I32(0), a.I32(1), a.I32(2)}, func(_ *ir.Value, v []*ir.Value) []*ir.Value {
		return append(v[1:], v[0])
	})
	a.expect("rotating carried values", rotated[2], func(t int) int { return (t + 2) % 3 })

	collatz := a.While([]*ir.Value{a.With(ir.OpAdd, a.Thread, 1), a.I32(0)}, func(v []*ir.Value) []*ir.Value {
		return append([]*ir.Value{a.Is(ir.Ne, v[0], 1)}, v...)
	}, func(v []*ir.Value) []*ir.Value {
		next := a.If(a.Is(ir.Eq, a.With(ir.OpAnd, v[0], 1), 0),
			func() []*ir.Value { return []*ir.Value{a.With(ir.OpLShr, v[0], 1)} },
			func() []*ir.Value { return []*ir.Value{a.Linear(v[0], 3, 1)} })
		return append(next, a.With(ir.OpAdd, v[1], 1))
	})
	a.expect("steps of a while", collatz[1], func(t int) (steps int) {
		for n := t + 1; n != 1; steps++ {
			n = [2]int{n / 2, 3*n + 1}[n%2]
		}
		return steps
	})

	a.Repeat(40, nil, func(i *ir.Value, _ []*ir.Value) []*ir.Value {
		a.When(a.Cmp(ir.Eq, i, a.Thread), func() { a.Do(ir.OpExit, nil) })
		return nil
	})
	a.expect("surviving an exit", a.I32(1), func(t int) int { return t / 40 })
	return a.sample("loops")
}

// Exchange passes values between the two programs of a cluster, and through an mbarrier that follows async copies.
func Exchange() Sample {
	const mbar, copied = 512, 256
	a := &answers{Builder: New(1, 1024, "bytes", "out"), lanes: 32}
	a.Kernel.Cluster = 2
	mine, rank, leads := a.Linear(a.Thread, 4, 0), a.ClusterRank(), a.Is(ir.Eq, a.Thread, 0)
	other := a.With(ir.OpXor, rank, 1)
	a.MbarrierInit(a.I32(mbar), leads, 32)
	a.ClusterBarrier()
	a.StoreShared(mine, nil, a.Arith(ir.OpAdd, a.Thread, a.Linear(rank, 100, 0)))
	a.AsyncCopy(0, 4, a.With(ir.OpAdd, mine, copied), a.At(0, mine, 0), nil, nil)
	a.AsyncCommit()
	a.AsyncWait(0)
	a.MbarrierArrive(a.I32(mbar), nil)
	a.MbarrierWait(a.I32(mbar), a.I32(0))
	a.ClusterBarrier()
	a.When(a.Is(ir.Eq, rank, 0), func() {
		a.expect("a remote load", a.LoadRemote(ir.I32, 1, mine, nil, other)[0], func(lane int) int { return 100 + lane })
		a.expect("an announced copy", a.LoadShared(ir.I8, 1, a.I32(copied+5), nil)[0], func(int) int { return 9 })
	})
	a.ClusterBarrier()
	bytes := make([]byte, 128)
	bytes[5] = 9
	return a.sample("exchange", bytes)
}
