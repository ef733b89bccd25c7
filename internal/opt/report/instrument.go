package report

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
)

// Places and sizes, in words.
const (
	claimedAt   = 0
	droppedAt   = 1
	printsAt    = PrintHeaderSize / 8
	printRoom   = PrintSize/8 - printsAt
	recordStart = 4 // after the site and the program id
	failureRoom = FailureSize/8 - recordStart
)

var word = ir.Scalar(ir.I64)

// Instrument rewrites f's prints and asserts, and appends a parameter: the pointer to the failure record. A kernel that
// prints gets two more: the pointer to the print buffer, and an i32 tag that its records will carry. If there is nothing to
// rewrite, Instrument returns nil. Its accesses need no barriers, so it is best run after the optimiser.
func Instrument(f *ir.Func) *Table {
	t, asserts, spins := &Table{}, false, []*ir.Op(nil)
	for op := range f.All() {
		if op.Code == ir.OpPrint || op.Code == ir.OpAssert {
			t.sites = append(t.sites, siteOf(op))
			t.prints, asserts = t.prints || op.Code == ir.OpPrint, asserts || op.Code == ir.OpAssert
		} else if Spins(op) {
			spins = append(spins, op)
		}
	}
	if len(t.sites) == 0 {
		return nil
	}
	failure := addBuffer(f, "failure")
	var prints, tag *ir.Value
	if t.prints {
		prints, tag = addBuffer(f, "prints"), f.AddParam("tag", ir.Scalar(ir.I32))
	}
	number := int64(0)
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpPrint && op.Code != ir.OpAssert {
			return
		}
		number++
		if op.Code == ir.OpPrint {
			tagged := r.Arith(ir.OpShl, r.Convert(ir.OpZExt, tag, ir.I64), r.Int(word, 32))
			writer{&r.Builder, prints, r.Arith(ir.OpOr, tagged, r.Int(word, number))}.print(op)
		} else {
			writer{&r.Builder, failure, r.Int(word, number)}.assert(op)
		}
		r.Replace(op)
	})
	if asserts {
		t.spins = len(spins) > 0
		for _, loop := range spins {
			watch(f, loop, failure)
		}
	}
	return t
}

// addBuffer appends a pointer to words that lie apart from all arguments, or else each of those would count as written.
func addBuffer(f *ir.Func, name string) *ir.Value {
	apart := &ir.Hint{Alias: 1}
	for _, param := range f.Body.Params {
		if param.Hint != nil {
			apart.Alias = max(apart.Alias, param.Hint.Alias+1)
		}
	}
	buffer := f.AddParam(name, ir.PointerTo(ir.I64))
	buffer.Hint = apart
	return buffer
}

// writer emits the code of one site.
type writer struct {
	*ir.Builder
	buffer, site *ir.Value
}

func (w writer) print(op *ir.Op) {
	s := siteOf(op)
	size := w.Int(word, int64(s.words()))
	start := w.count(claimedAt, size)
	fits := w.Cmp(ir.Le, w.Arith(ir.OpAdd, start, size), w.Int(word, printRoom))
	w.If(fits, func() []*ir.Value {
		record := w.Arith(ir.OpAddPtr, w.after(w.buffer, printsAt), start)
		w.Store(record, w.site, nil)
		w.storeProgram(record)
		for i, v := range op.Args {
			row := w.rowMajor(v.Type.Shape)
			row = w.Arith(ir.OpMul, row, w.Int(row.Type, int64(len(op.Args))))
			w.Store(w.Arith(ir.OpAddPtr, w.Broadcast(w.after(record, recordStart+i), v.Type.Shape), row), w.widen(v), nil)
		}
		return nil
	}, func() []*ir.Value {
		w.count(droppedAt, w.Int(word, int64(s.lines)))
		return nil
	})
}

func (w writer) assert(op *ir.Op) {
	ok := op.Args[0]
	w.If(w.ReduceAll(ir.OpOr, w.Not(ok)), func() []*ir.Value {
		record, zero := w.buffer, w.Int(word, 0)
		holder := w.Value(ir.OpCAS, word, ir.Atomic{}, record, zero, w.site, w.Bool(ir.Shape{}, true))
		w.If(w.Cmp(ir.Eq, holder, zero), func() []*ir.Value {
			w.storeProgram(record)
			w.storeFirstFailed(w.after(record, recordStart), ok, shown(op))
			return nil
		}, nil)
		if !op.Has(ir.Continues) {
			w.Do(ir.OpExit, nil)
		}
		return nil
	}, nil)
}

// storeFirstFailed writes at p the element of each value where ok is first false.
func (w writer) storeFirstFailed(p, ok *ir.Value, values []*ir.Value) {
	if len(values) == 0 {
		return
	}
	shape := ok.Type.Shape
	index := w.rowMajor(shape)
	first := w.ReduceAll(ir.OpSMin, w.Select(ok, w.Int(index.Type, math.MaxInt32), index))
	there := w.Cmp(ir.Eq, index, w.Broadcast(first, shape))
	for i, v := range values {
		w.Store(w.Broadcast(w.after(p, i), shape), w.widen(v), there)
	}
}

func (w writer) storeProgram(record *ir.Value) {
	for axis := range 3 {
		w.Store(w.after(record, 1+axis), w.widen(w.Value(ir.OpProgramID, ir.Scalar(ir.I32), ir.Axis(axis))), nil)
	}
}

// count adds n to a word of the buffer, and returns what that held.
func (w writer) count(at int, n *ir.Value) *ir.Value {
	return w.Value(ir.OpAtomic, word, ir.Atomic{Update: ir.Add}, w.after(w.buffer, at), n, w.Bool(ir.Shape{}, true))
}

func (w writer) after(p *ir.Value, words int) *ir.Value {
	return w.Arith(ir.OpAddPtr, p, w.Int(word, int64(words)))
}

// widen returns v's bits as words.
func (w writer) widen(v *ir.Value) *ir.Value {
	return w.Convert(ir.OpZExt, w.Convert(ir.OpBitcast, v, ir.IntKind(v.Type.Elem.Bits())), ir.I64)
}

// rowMajor numbers the elements of a shape.
func (w writer) rowMajor(shape ir.Shape) *ir.Value {
	t := ir.Scalar(ir.I32).WithShape(shape)
	index := w.Int(t, 0)
	for axis := range shape.Rank() {
		index = w.Arith(ir.OpAdd, index, w.Arith(ir.OpMul, w.Iota(shape, axis), w.Int(t, int64(shape.Stride(axis)))))
	}
	return index
}
