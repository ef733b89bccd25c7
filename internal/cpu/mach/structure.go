package mach

import (
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// expander emits what stands for one op.
type expander struct {
	*vec.Builder
	target Target
}

// rewrite replaces each op for which rule returns true by the values returned.
func rewrite(f *ir.Func, isa *vec.ISA, target Target, rule func(b expander, op *ir.Op) ([]*ir.Value, bool)) {
	b := expander{vec.NewBuilder(nil, isa), target}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		b.Builder.Builder = &r.Builder
		if values, ok := rule(b, op); ok {
			r.Replace(op, values...)
		}
	})
}

func one(v *ir.Value) ([]*ir.Value, bool) { return []*ir.Value{v}, v != nil }

func (b expander) i32(n int) *ir.Value { return b.Int(ir.Scalar(ir.I32), int64(n)) }
func (b expander) i64(n int) *ir.Value { return b.Int(ir.Scalar(ir.I64), int64(n)) }

// structure leaves f with no parameters, no loop but the do-while, and no access that the target lacks.
// A do-while is a while whose second block only passes its parameters on.
func structure(f *ir.Func, isa *vec.ISA, target Target) {
	launch := readCall(f, isa)
	pollOuterLoops(f.Body)
	startWithPoll(f.Body)
	rewrite(f, isa, target, func(b expander, op *ir.Op) ([]*ir.Value, bool) {
		switch op.Code {
		case ir.OpProgramID:
			return one(launch.id[op.Axis()])
		case ir.OpNumPrograms:
			return one(launch.grid[op.Axis()])
		case ir.OpClock:
			b.Do(ir.OpIntrinsic, vec.Intrinsic{Op: vec.Pause})
			return one(b.LoadVolatile(op.Result().Type, vec.Address{Base: launch.call, Disp: 8 * CallTime}, nil))
		case ir.OpFor:
			return b.countedLoop(op), true
		case ir.OpWhile:
			return b.whileLoop(op), true
		}
		if vec.Of(op).Op == vec.Scratch {
			return one(launch.scratch)
		}
		return b.access(op)
	})
}

// pollOuterLoops puts a poll in every loop that holds another, and reports whether the block holds a loop.
func pollOuterLoops(block *ir.Block) (hasLoop bool) {
	for _, op := range block.Ops {
		nests := false
		for _, inner := range op.Blocks {
			nests = pollOuterLoops(inner) || nests
		}
		hasLoop = hasLoop || nests || op.IsLoop()
		if op.IsLoop() && nests {
			startWithPoll(op.Blocks[0])
		}
	}
	return hasLoop
}

func startWithPoll(block *ir.Block) {
	if len(block.Ops) == 0 || vec.Of(block.Ops[0]).Op != vec.Poll {
		block.Ops = slices.Insert(block.Ops, 0, &ir.Op{Code: ir.OpIntrinsic, Attr: vec.Intrinsic{Op: vec.Poll}})
	}
}

type launchValues struct {
	id, grid      [3]*ir.Value
	call, scratch *ir.Value
}

// readCall starts f with the loads from the call block, and with the step to the next program's ID.
func readCall(f *ir.Func, isa *vec.ISA) (launch launchValues) {
	body := f.Body.Ops
	f.Body.Ops = nil
	b := expander{Builder: vec.NewBuilder(ir.NewBuilder(f), isa)}
	call := b.Intrinsic(vec.Call, ir.Scalar(ir.I64))
	word := func(index int) vec.Address { return vec.Address{Base: call, Disp: 8 * index} }

	i32 := ir.Scalar(ir.I32)
	for axis := range 3 {
		launch.id[axis] = b.Load(i32, word(CallID+axis), nil)
	}
	var step func(axis int)
	step = func(axis int) {
		next := b.Arith(ir.OpAdd, launch.id[axis], b.i32(1))
		b.Store(word(CallID+axis), next, nil)
		if axis < 2 {
			b.If(b.Cmp(ir.Eq, next, b.Load(i32, word(CallGrid+axis), nil)), func() []*ir.Value {
				b.Store(word(CallID+axis), b.i32(0), nil)
				step(axis + 1)
				return nil
			}, nil)
		}
	}
	step(0)
	for axis := range 3 {
		launch.grid[axis] = b.Load(i32, word(CallGrid+axis), nil)
	}
	launch.call, launch.scratch = call, b.Load(call.Type, word(CallScratch), nil)
	for i, param := range f.Body.Params {
		param.Def = b.Load(param.Type, word(CallArgs+i), nil).Def
		param.Def.Results[0] = param
	}
	f.Body.Params, f.Body.Ops = nil, append(f.Body.Ops, body...)
	return launch
}

// repeat emits the do-while whose body yields the condition and then its next parameters, which are also the results.
func (b expander) repeat(init []*ir.Value, body *ir.Block) []*ir.Value {
	pass := b.Func.NewBlock(ir.TypesOf(init)...)
	pass.Yields = slices.Clone(pass.Params)
	return b.Emit(&ir.Op{Code: ir.OpWhile, Args: slices.Clone(init), Blocks: []*ir.Block{body, pass}}, ir.TypesOf(init)...)
}

func (b expander) doWhile(init []*ir.Value, body ir.Body) []*ir.Value {
	return b.repeat(init, b.NewBlock(ir.TypesOf(init), body))
}

// within makes emit append to block.
func (b expander) within(block *ir.Block, emit func()) {
	outer := b.Block
	b.Block = block
	emit()
	b.Block = outer
}

func (b expander) countedLoop(op *ir.Op) []*ir.Value {
	from, to, step, init, body := op.From(), op.To(), op.Step(), op.Init(), op.Body()
	loop := func() []*ir.Value {
		pred, stop := b.loopEnd(from, to, step)
		b.within(body, func() {
			next := b.Arith(ir.OpAdd, op.Counter(), step)
			body.Yields = append([]*ir.Value{b.Cmp(pred, next, stop), next}, body.Yields...)
		})
		return b.repeat(append([]*ir.Value{from}, init...), body)[1:]
	}
	var runs *ir.Value
	for _, pair := range [][2]*ir.Value{{from, to}, {b.Int(step.Type, 0), step}} {
		low, lowKnown := pair[0].ConstInt()
		high, highKnown := pair[1].ConstInt()
		switch {
		case lowKnown && highKnown && low >= high:
			return init
		case lowKnown && highKnown:
		case runs == nil:
			runs = b.Cmp(ir.Gt, pair[1], pair[0])
		default:
			runs = b.Arith(ir.OpAnd, runs, b.Cmp(ir.Gt, pair[1], pair[0]))
		}
	}
	if runs == nil {
		return loop()
	}
	return b.If(runs, loop, func() []*ir.Value { return init })
}

// loopEnd returns how to compare the next counter of a loop that runs at all. Where that counter may wrap, the loop
// stops at the very value that it wraps to.
func (b expander) loopEnd(from, to, step *ir.Value) (ir.Pred, *ir.Value) {
	t := step.Type
	by, stepKnown := step.ConstInt()
	end, endKnown := to.ConstInt()
	if stepKnown && (by == 1 || endKnown && t.Elem.Signed(uint64(end+by)) > end) {
		return ir.Lt, to
	}
	last := b.Arith(ir.OpSub, to, b.Int(t, 1))
	span := b.Arith(ir.OpSub, last, from)
	var beyond *ir.Value
	if stepKnown && bits.OnesCount64(uint64(by)) == 1 {
		beyond = b.Arith(ir.OpAnd, span, b.Int(t, by-1))
	} else {
		beyond = b.Arith(ir.OpURem, span, step)
	}
	return ir.Ne, b.Arith(ir.OpAdd, b.Arith(ir.OpSub, last, beyond), step)
}

// whileLoop puts the body under an if, and carries what the test passes beside the loop's own values.
func (b expander) whileLoop(op *ir.Op) []*ir.Value {
	test, body := op.Blocks[0], op.Blocks[1]
	again, passed, init := test.Yields[0], test.Yields[1:], slices.Clone(op.Args)
	if len(body.Ops) == 0 && slices.Equal(body.Params, body.Yields) {
		return b.repeat(init, test)
	}
	b.within(test, func() {
		next := b.If(again, func() []*ir.Value { return b.Inline(body, passed, ir.Mapping{}) }, func() []*ir.Value { return test.Params })
		test.Yields = slices.Concat([]*ir.Value{again}, next, passed)
	})
	for _, v := range passed {
		test.Params, init = append(test.Params, b.Func.NewValue(v.Type)), append(init, b.Const(v.Type, 0))
	}
	return b.repeat(init, test)[len(op.Args):]
}
