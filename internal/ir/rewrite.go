package ir

// Rewriter is the builder that a rule gets from [Rewrite]. It stands just before the op under the rule.
type Rewriter struct {
	Builder
	replacement Mapping
	replaced    *Op
}

// Rewrite applies rule to f's ops in order, each after the ops in its blocks and with its arguments already replaced.
// An op stays unless the rule calls Replace. Ops that the rule emits are not visited.
//
// While the rule runs, the blocks around its op hold only the ops visited so far. So whatever walks one of them, as every
// analysis of the whole function does, panics: analyse first, and then rewrite.
func Rewrite(f *Func, rule func(r *Rewriter, op *Op)) {
	r := &Rewriter{Builder: Builder{Func: f}, replacement: Mapping{}}
	r.block(f.Body, rule)
}

// Replace drops the op under the rule, and makes the uses of its results use values.
func (r *Rewriter) Replace(op *Op, values ...*Value) {
	r.replaced = op
	for i, result := range op.Results {
		r.replacement[result] = values[i]
	}
}

func (r *Rewriter) block(block *Block, rule func(*Rewriter, *Op)) {
	old := block.Ops
	block.Ops, block.partial = make([]*Op, 0, len(old)), true
	for _, op := range old {
		r.replacement.apply(op.Args)
		for _, inner := range op.Blocks {
			r.block(inner, rule)
		}
		r.Block, r.Pos = block, op.Pos
		rule(r, op)
		if r.replaced != op {
			block.Ops = append(block.Ops, op)
		}
	}
	r.replacement.apply(block.Yields)
	block.partial = false
}

// MustBeWhole panics if f is in the middle of a [Rewrite]. An analysis that does not go through [Func.All] calls it first.
func (f *Func) MustBeWhole() { f.Body.mustBeWhole() }

func (b *Block) mustBeWhole() {
	if b.partial {
		panic("ir: a block is analysed while it is being rewritten")
	}
}

// Mapping says which value stands for which in a copy. A value that it lacks stands for itself.
type Mapping map[*Value]*Value

// Of returns what stands for v.
func (m Mapping) Of(v *Value) *Value {
	if copied, ok := m[v]; ok {
		return copied
	}
	return v
}

// All returns what stands for each of values, in a new slice.
func (m Mapping) All(values []*Value) []*Value {
	copies := make([]*Value, len(values))
	for i, v := range values {
		copies[i] = m.Of(v)
	}
	return copies
}

// Set lets each of copies stand for the value at the same place in values.
func (m Mapping) Set(values, copies []*Value) {
	for i, v := range values {
		m[v] = copies[i]
	}
}

// ReplaceUses makes op, and all that is inside it, use what m gives.
func (op *Op) ReplaceUses(m Mapping) {
	m.apply(op.Args)
	for _, block := range op.Blocks {
		block.ReplaceUses(m)
	}
}

// ReplaceUses makes the ops in b, at any depth, and its yields use what m gives.
func (b *Block) ReplaceUses(m Mapping) {
	for _, op := range b.Ops {
		op.ReplaceUses(m)
	}
	m.apply(b.Yields)
}

func (m Mapping) apply(values []*Value) {
	for i, v := range values {
		values[i] = m.Of(v)
	}
}

// Copy emits a copy of op and its blocks over the values that m gives, and adds its results to m.
// The copy keeps the op's position, if it has one.
func (b *Builder) Copy(op *Op, m Mapping) []*Value {
	copied := &Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: m.All(op.Args)}
	pos := b.Pos
	if op.Pos.Known() {
		b.Pos = op.Pos
	}
	for _, block := range op.Blocks {
		copied.Blocks = append(copied.Blocks, b.copyBlock(block, m))
	}
	results := b.Emit(copied, TypesOf(op.Results)...)
	annotate(copied.Results, op.Results)
	m.Set(op.Results, results)
	b.Pos = pos
	return results
}

// Inline emits a copy of block's ops with args for its parameters, and returns what the copy yields.
func (b *Builder) Inline(block *Block, args []*Value, m Mapping) []*Value {
	m.Set(block.Params, args)
	for _, op := range block.Ops {
		b.Copy(op, m)
	}
	return m.All(block.Yields)
}

func (b *Builder) copyBlock(block *Block, m Mapping) *Block {
	return b.NewBlock(TypesOf(block.Params), func(params []*Value) []*Value {
		annotate(params, block.Params)
		return b.Inline(block, params, m)
	})
}

func annotate(copies, values []*Value) {
	for i, v := range values {
		copies[i].Name, copies[i].Hint = v.Name, v.Hint
	}
}

// Clone returns a copy of f that shares nothing mutable with it, and whose value IDs have no gaps.
func (f *Func) Clone() *Func {
	f.MustBeWhole()
	clone := NewFunc(f.Name)
	clone.Body = NewBuilder(clone).copyBlock(f.Body, make(Mapping, f.numValues))
	return clone
}

// TakeBody moves all of f to a new function and returns that. It leaves f with copies of its parameters and no ops, for a
// pass that builds it anew.
func (f *Func) TakeBody() *Func {
	old := *f
	*f = *NewFunc(f.Name)
	f.Body = f.NewBlock(TypesOf(old.Body.Params)...)
	annotate(f.Body.Params, old.Body.Params)
	return &old
}
