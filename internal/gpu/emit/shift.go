package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// shiftRows has each thread read a run of a row from shared memory with the vector after it, and shift those down.
func shiftRows(e *emitter, op *ir.Op, axis int) {
	v, in := op.Result(), plan.ShiftLayout(e.plan.Config, op)
	body, wroteBody := stage(e, op.Args[0], plan.Operand{Axis: axis})
	tail, wroteTail := stage(e, op.Args[1], plan.Operand{Axis: axis})
	if wroteBody || wroteTail {
		e.Sync()
	}
	shape, bits := body.Shape, v.Type.Elem.Bits()
	run := layout.Without(shape.Axis(axis), in.Threads())
	start, next := e.places(v, in).Start(axis), vectorAfter(e, body, tail, in, axis)
	rowBits := shape.Into(layout.ShapeOf(op.Args[2]))
	ofRows := in.Map(rowBits, layout.ShapeOf(op.Args[2]).Bits())
	shifts, counts, read := e.in(op.Args[2], ofRows), e.in(op.Args[3], ofRows), body.Reader(e.Builder, in)

	x := e.fill(v, in, func(int) *ir.Value { return nil })
	for reg := 0; reg < in.Len(); reg += 1 << len(run) {
		first, row := in.Index(reg), x.Values[reg:][:1<<len(run)]
		for i := range row {
			row[i] = read(first | layout.Deposit(i, run))
		}
		words := slices.Concat(tile.ToWords(e.Builder, row...), next(first))
		words = shiftWords(e, words, e.Imm(ir.OpMul, shifts.At(layout.Deposit(first, rowBits)), bits))
		kept := e.Imm(ir.OpMul, e.Arith(ir.OpSub, counts.At(layout.Deposit(first, rowBits)), start), bits)
		copy(row, tile.FromWords(e.Builder, fillBeyond(e, words, kept, e.scalar(op.Args[4])), v.Type))
	}
	e.Release(body.Buffer)
	e.Release(tail.Buffer)
	e.set(v, x)
}

// vectorAfter returns a function that loads the words after the run which starts at a register's index. For the last
// run of a row they are in the tail.
func vectorAfter(e *emitter, body, tail tile.Shared, in layout.Layout, axis int) func(index int) []*ir.Value {
	along, toTail := body.Shape.Axis(axis), body.Shape.Into(tail.Shape)
	threads, length := slices.Clone(in.Threads()), 1<<len(layout.Without(along, in.Threads()))
	for i, bit := range threads {
		if slices.Contains(along, bit) {
			threads[i] = layout.None
		}
	}
	rows := layout.Layout{Lanes: threads}.Map(toTail, tail.Shape.Bits()).Lanes
	end := e.AddImm(e.ThreadPart(in, along), length)
	following := body.Window(e.Builder, axis, e.Imm(ir.OpAnd, end, body.Shape[axis]-1), tail.Shape[axis])
	inBody, inTail := following.Addresses(e.Builder, following.Of(rows)), tail.Addresses(e.Builder, tail.Of(rows))
	return func(index int) []*ir.Value {
		row := layout.Deposit(index, toTail)
		addr := inTail(row)
		if length < body.Shape[axis] {
			addr = e.Select(e.CmpImm(ir.Lt, end, body.Shape[axis]), inBody(row), addr)
		}
		return e.LoadShared(ir.I32, e.Target.VectorBytes/4, addr, nil)
	}
}

// shiftWords shifts a long number down by fewer bits than a vector has, and drops the last vector's worth of words.
func shiftWords(e *emitter, words []*ir.Value, bits *ir.Value) []*ir.Value {
	for step := e.Target.VectorBytes / 8; step > 0; step /= 2 {
		skips := e.CmpImm(ir.Ne, e.Imm(ir.OpAnd, bits, 32*step), 0)
		for i := range len(words) - step {
			words[i] = e.Select(skips, words[i+step], words[i])
		}
		words = words[:len(words)-step]
	}
	rest := e.Convert(ir.OpZExt, e.Imm(ir.OpAnd, bits, 31), ir.I64)
	for i := range len(words) - 1 {
		words[i] = e.Convert(ir.OpNarrow, e.Arith(ir.OpLShr, e.Pack(words[i], words[i+1]), rest), ir.I32)
	}
	return words[:len(words)-1]
}

// fillBeyond keeps the given number of bits of some words, and puts copies of an element after them. Few rows need that.
func fillBeyond(e *emitter, words []*ir.Value, kept, fill *ir.Value) []*ir.Value {
	fills := tile.ToWords(e.Builder, slices.Repeat([]*ir.Value{fill}, 4/fill.Type.Elem.Bytes())...)[0]
	return e.If(e.CmpImm(ir.Lt, kept, 32*len(words)), func() (filled []*ir.Value) {
		e.WithoutHoisting(func() {
			for i, word := range words {
				beyond := e.Arith(ir.OpShl, e.I32(-1), e.Imm(ir.OpSMax, e.AddImm(kept, -32*i), 0))
				filled = append(filled, e.Arith(ir.OpXor, word, e.Arith(ir.OpAnd, e.Arith(ir.OpXor, word, fills), beyond)))
			}
		})
		return filled
	}, func() []*ir.Value { return words })
}
