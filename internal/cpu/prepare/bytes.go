package prepare

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// MultiplyBytes leaves bytes four to a lane where their products are summed along a row. Otherwise each would take a lane.
//
//	sum((i32(w)&15 − 8) · i32(x))  =>  sum(quads(words(w)&0x0f0f0f0f, words(x)) − quads(0x08080808, words(x)))
func MultiplyBytes(f *ir.Func, isa *vec.ISA) {
	found := false
	for op := range f.All() {
		found = found || sumsProducts(op)
	}
	if !found || !isa.DotBytes && !isa.DotSmallQuads {
		return
	}
	opt.Clean(f) // so that the facts see unit strides
	m := byteMultiplier{isa: isa, facts: analysis.Analyze(f), loaded: map[*ir.Value]*ir.Value{}}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		m.Builder = &r.Builder
		switch {
		case op.Code == ir.OpLoad: // here, since the sum may come after a store
			m.loadWords(op)
		case sumsProducts(op):
			x := op.Args[0]
			if sums := m.accumulate(r.Int(ir.Type{Elem: ir.I32, Shape: inWords(x.Type.Shape)}, 0), x); sums != nil {
				r.Replace(op, r.Reduce(ir.OpAdd, sums, op.Axis()))
			}
		}
	})
	opt.Clean(f)
}

func sumsProducts(op *ir.Op) bool {
	if op.Code != ir.OpReduce {
		return false
	}
	x := op.Args[0]
	code, ok := op.Combiner()
	return ok && code == ir.OpAdd && x.Type.Elem == ir.I32 && op.Axis() == x.Type.Shape.Rank()-1 && fillsWords(x) && (x.Is(ir.OpMul) || x.Is(ir.OpAdd))
}

func fillsWords(v *ir.Value) bool {
	return v.Type.IsTile() && v.Type.Shape.Dim(v.Type.Shape.Rank()-1)%4 == 0
}

func inWords(shape ir.Shape) ir.Shape {
	return shape.WithDim(shape.Rank()-1, shape.Dim(shape.Rank()-1)/4)
}

type byteMultiplier struct {
	*ir.Builder
	isa    *vec.ISA
	facts  *analysis.Facts
	loaded map[*ir.Value]*ir.Value // the words of each load of bytes that can be read so
}

// quads is a tile of integers, each four neighbours of which are the bytes of a word plus a bias.
type quads struct {
	words *ir.Value // which broadcast to the tile's shape in words
	most  int64     // the greatest byte if they are unsigned, or else signed
	bias  int64
}

const signed = -1

// eachByte applies a binary op to words and to a word with n in each byte.
func (m byteMultiplier) eachByte(code ir.Code, words *ir.Value, n int64) *ir.Value {
	return m.Arith(code, words, m.Int(words.Type, n&255*0x01010101))
}

// every4 returns one of each four neighbours in the rows of v.
func (m byteMultiplier) every4(v *ir.Value, place int) *ir.Value {
	shape := inWords(v.Type.Shape)
	split := m.Reshape(v, ir.ShapeOf(append(shape.Dims(), 4)...))
	return m.Reshape(m.Slice(split, shape.Rank(), place, place+1), shape)
}

func (m byteMultiplier) loadWords(load *ir.Op) {
	v, pointers := load.Result(), load.Args[0]
	if v.Type.Elem != ir.I8 || !fillsWords(v) || load.Has(ir.Volatile) || v.Type.Shape.Rank() == ir.MaxRank {
		return
	}
	last := v.Type.Shape.Rank() - 1
	fill, constant := load.Args[2].ConstInt()
	if !constant || m.facts.Of(pointers).Contiguity[last] < 4 || m.facts.Of(load.Mask()).Constancy[last] < 4 {
		return
	}
	first := m.every4(pointers, 0)
	t := first.Type
	t.Pointee = ir.I32
	words := ir.Type{Elem: ir.I32, Shape: t.Shape}
	args := []*ir.Value{m.Value(ir.OpBitcast, t, nil, first), m.every4(load.Mask(), 0), m.Int(words, fill&255*0x01010101)}
	m.loaded[v] = m.Emit(&ir.Op{Code: ir.OpLoad, Flags: load.Flags, Args: args}, words)[0]
}

// accumulate adds to sums each four neighbours of a sum of products of bytes. It returns nil if v is not that.
func (m byteMultiplier) accumulate(sums, v *ir.Value) *ir.Value {
	switch {
	case sums == nil:
	case v.Is(ir.OpAdd):
		return m.accumulate(m.accumulate(sums, v.Def.Args[0]), v.Def.Args[1])
	case v.Is(ir.OpMul):
		x, okX := m.quadsOf(v.Def.Args[0], false)
		y, okY := m.quadsOf(v.Def.Args[1], false)
		if !okX || !okY {
			return nil
		}
		if x.most == signed && (y.most != signed || x.words.Type.Shape.Size() < y.words.Type.Shape.Size()) || !y.fitsSigned() {
			x, y = y, x
		}
		if y.fitsSigned() {
			return m.multiply(sums, x, m.toSigned(y))
		}
	}
	return nil
}

func (q quads) fitsSigned() bool {
	return q.most == signed && q.bias == 0 || q.most != signed && q.bias >= -128 && q.most+q.bias <= 127
}

func (m byteMultiplier) toSigned(q quads) *ir.Value {
	if q.bias == 0 {
		return q.words
	}
	return m.eachByte(ir.OpXor, m.eachByte(ir.OpAdd, q.words, 128+q.bias), 128) // in which no byte carries
}

// multiply adds to sums the products of x and the signed bytes in y. If either is repeated for all rows, that should be y,
// since what depends on y alone is then worked out once.
func (m byteMultiplier) multiply(sums *ir.Value, x quads, y *ir.Value) *ir.Value {
	op := vec.DotSmallQuads
	switch {
	case m.isa.DotBytes:
		op = vec.DotBytes
	case m.isa.DotQuads:
		op = vec.DotQuads
	}
	dot := func(sums, x, y *ir.Value) *ir.Value {
		shape := sums.Type.Shape
		return m.Value(ir.OpIntrinsic, sums.Type, matmul.Quads{Op: op}, sums, m.Broadcast(x, shape), m.Broadcast(y, shape))
	}
	switch {
	case op == vec.DotBytes && x.most > 127:
		x = quads{m.eachByte(ir.OpXor, x.words, 128), signed, x.bias + 128}
	case op == vec.DotQuads && x.most == signed:
		x = quads{m.eachByte(ir.OpXor, x.words, 128), 255, x.bias - 128}
	}
	if x.bias != 0 {
		totals := dot(m.Int(y.Type, 0), m.Int(y.Type, 0x01010101), y)
		sums = m.Arith(ir.OpAdd, sums, m.Broadcast(m.Arith(ir.OpMul, totals, m.Int(y.Type, x.bias)), sums.Type.Shape))
	}
	if op != vec.DotSmallQuads || x.most != signed && x.most <= vec.MaxSmallQuad {
		return dot(sums, x.words, y)
	}
	// The top bit of each byte is multiplied apart from the others.
	if x.most != signed {
		return dot(dot(sums, m.eachByte(ir.OpAnd, x.words, 127), y), m.eachByte(ir.OpAnd, x.words, 128), y)
	}
	top := dot(m.Int(sums.Type, 0), m.eachByte(ir.OpAnd, y, 128), x.words)
	return m.Arith(ir.OpSub, dot(sums, m.eachByte(ir.OpAnd, y, 127), x.words), top)
}

// quadsOf returns a tile of i32 as words, if it is loaded bytes that are masked, shifted or offset. Other bytes are put
// together one by one, which pays only if they are repeated.
func (m byteMultiplier) quadsOf(v *ir.Value, repeated bool) (q quads, ok bool) {
	switch {
	case v.Def == nil || !fillsWords(v):
		return q, false
	case v.Is(ir.OpBroadcast):
		return m.quadsOf(v.Def.Args[0], true)
	case v.Is(ir.OpReshape):
		q, ok = m.quadsOf(v.Def.Args[0], repeated)
		if ok {
			q.words = m.Reshape(m.Broadcast(q.words, inWords(v.Def.Args[0].Type.Shape)), inWords(v.Type.Shape))
		}
		return q, ok
	case (v.Is(ir.OpSExt) || v.Is(ir.OpZExt)) && v.Def.Args[0].Type.Elem == ir.I8:
		if wide := extended(m.Builder, v.Def.Code, v.Def.Args[0], m.facts); hasConstant(wide) {
			return m.quadsOf(wide, repeated)
		}
		q = quads{words: m.wordsOf(v.Def.Args[0], repeated), most: signed}
		if v.Is(ir.OpZExt) {
			q.most = 255
		}
		return q, q.words != nil
	case !hasConstant(v):
		return q, false
	}
	q, ok = m.quadsOf(v.Def.Args[0], repeated)
	switch n, _ := v.Def.Args[1].ConstInt(); {
	case !ok:
	case v.Is(ir.OpAdd):
		return quads{q.words, q.most, q.bias + n}, true
	case q.bias != 0:
	case v.Is(ir.OpAnd) && 0 <= n && n <= 255:
		return quads{words: m.eachByte(ir.OpAnd, q.words, n), most: n}, true
	case (v.Is(ir.OpLShr) || v.Is(ir.OpAShr)) && q.most != signed && 0 < n && n < 8:
		return quads{words: m.eachByte(ir.OpAnd, m.Arith(ir.OpLShr, q.words, m.Int(q.words.Type, n)), 255>>n), most: q.most >> n}, true
	}
	return q, false
}

// wordsOf returns the words of a tile of bytes, or nil.
func (m byteMultiplier) wordsOf(v *ir.Value, repeated bool) *ir.Value {
	words := m.loaded[v]
	switch {
	case words != nil:
		return words
	case v.Is(ir.OpBroadcast) && fillsWords(v.Def.Args[0]):
		return m.wordsOf(v.Def.Args[0], true)
	case v.Is(ir.OpReshape) && fillsWords(v.Def.Args[0]):
		if words := m.wordsOf(v.Def.Args[0], repeated); words != nil {
			return m.Reshape(m.Broadcast(words, inWords(v.Def.Args[0].Type.Shape)), inWords(v.Type.Shape))
		}
	case repeated && v.Type.Shape.Rank() < ir.MaxRank:
		words = m.Int(ir.Type{Elem: ir.I32, Shape: inWords(v.Type.Shape)}, 0)
		for place := range 4 {
			part := m.Convert(ir.OpZExt, m.every4(v, place), ir.I32)
			words = m.Arith(ir.OpOr, words, m.Arith(ir.OpShl, part, m.Int(part.Type, int64(8*place))))
		}
	}
	return words
}
