package ir

import (
	"math"
	"slices"
)

// Body emits the ops of a block, given its parameters, and returns what it yields.
type Body func(params []*Value) []*Value

// NewBlock builds a block with parameters of the given types.
func (b *Builder) NewBlock(params []Type, body Body) *Block {
	outer, pos := b.Block, b.Pos
	block := b.Func.NewBlock(params...)
	b.Block = block
	block.Yields = slices.Clone(body(slices.Clone(block.Params)))
	b.Block, b.Pos = outer, pos
	return block
}

// For emits a counted loop and returns the carried values. Like While and If, it gives a list that the caller may change.
func (b *Builder) For(from, to, step *Value, init []*Value, body func(i *Value, carried []*Value) []*Value) []*Value {
	args := append([]*Value{from, to, step}, init...)
	block := b.NewBlock(TypesOf(args[2:]), func(params []*Value) []*Value { return body(params[0], params[1:]) })
	return slices.Clone(b.Emit(&Op{Code: OpFor, Args: args, Blocks: []*Block{block}}, TypesOf(init)...))
}

// While emits a loop whose test yields the condition and then the values for the body, which are also the results.
func (b *Builder) While(init []*Value, test, body Body) []*Value {
	head := b.NewBlock(TypesOf(init), test)
	passed := TypesOf(head.Yields[1:])
	return slices.Clone(b.Emit(&Op{Code: OpWhile, Args: slices.Clone(init), Blocks: []*Block{head, b.NewBlock(passed, body)}}, passed...))
}

// If emits a choice and returns what the chosen branch yields. A nil branch is empty.
func (b *Builder) If(cond *Value, then, otherwise func() []*Value) []*Value {
	blocks := []*Block{{}, {}}
	for i, branch := range []func() []*Value{then, otherwise} {
		if branch != nil {
			blocks[i] = b.NewBlock(nil, func([]*Value) []*Value { return branch() })
		}
	}
	return slices.Clone(b.Emit(&Op{Code: OpIf, Args: []*Value{cond}, Blocks: blocks}, TypesOf(blocks[0].Yields)...))
}

// Combine emits an OpReduce or an OpScan of tiles along axis.
func (b *Builder) Combine(code Code, flags Flags, axis int, tiles []*Value, combine func(x, y []*Value) []*Value) []*Value {
	var elements, results []Type
	for _, tile := range tiles {
		t := tile.Type
		if code == OpReduce {
			t.Shape = t.Shape.WithDim(axis, 1)
		}
		elements, results = append(elements, t.Element()), append(results, t)
	}
	combiner := b.NewBlock(slices.Concat(elements, elements), func(params []*Value) []*Value {
		return combine(params[:len(tiles):len(tiles)], params[len(tiles):])
	})
	return b.Emit(&Op{Code: code, Flags: flags, Attr: Axis(axis), Args: slices.Clone(tiles), Blocks: []*Block{combiner}}, results...)
}

// Reduce combines x along axis with one binary op.
func (b *Builder) Reduce(with Code, x *Value, axis int) *Value {
	return b.Combine(OpReduce, 0, axis, []*Value{x}, func(x, y []*Value) []*Value {
		return []*Value{b.Arith(with, x[0], y[0])}
	})[0]
}

// ReduceAll combines all of x into a scalar with one binary op.
func (b *Builder) ReduceAll(with Code, x *Value) *Value {
	for axis := x.Type.Shape.Rank() - 1; axis >= 0; axis-- {
		x = b.Reduce(with, x, axis)
	}
	return b.Reshape(x, Shape{})
}

// Combiner returns the binary op with which a reduction or a scan of one tile combines, if it is that simple.
func (op *Op) Combiner() (code Code, ok bool) {
	block := op.Blocks[0]
	if len(op.Args) != 1 || len(block.Ops) != 1 || block.Yields[0] != block.Ops[0].Result() {
		return OpInvalid, false
	}
	code, args := block.Ops[0].Code, block.Ops[0].Args
	return code, code.Commutes() && len(args) == 2 && slices.Contains(args, block.Params[0]) && slices.Contains(args, block.Params[1])
}

// Identity returns the element of kind k that leaves any other unchanged under code. Narrow floats get none.
func Identity(code Code, k Kind) (bits uint64, ok bool) {
	if k.IsInt() {
		ones := k.Wrap(math.MaxUint64)
		bits, ok = map[Code]uint64{
			OpAdd: 0, OpOr: 0, OpXor: 0, OpUMax: 0, OpMul: 1, OpAnd: ones, OpUMin: ones, OpSMin: ones >> 1, OpSMax: ones>>1 + 1,
		}[code]
		return bits, ok
	}
	x, ok := map[Code]float64{
		OpAdd: math.Copysign(0, -1), OpMul: 1, OpMin: math.Inf(1), OpMax: math.Inf(-1), OpMinNum: math.NaN(), OpMaxNum: math.NaN(),
	}[code]
	if k == F32 {
		return uint64(math.Float32bits(float32(x))), ok
	}
	return math.Float64bits(x), ok && k == F64
}

// Combiners returns the blocks of f's reductions and scans, which may hold only elementwise ops on scalars.
func (f *Func) Combiners() map[*Block]bool {
	combiners := map[*Block]bool{}
	for op := range f.All() {
		if op.Code == OpReduce || op.Code == OpScan {
			combiners[op.Blocks[0]] = true
		}
	}
	return combiners
}
