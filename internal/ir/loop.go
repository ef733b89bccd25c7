package ir

import "slices"

// The accessors here name the parts of an [OpFor]:
//
//	results = for Counter = From, To, Step, Carried = Init { Body; yield Next }
//
// The lists are the op's own, so a change to an element changes the loop.

// From returns a counted loop's first value of the counter.
func (op *Op) From() *Value { return op.counted().Args[0] }

// To returns the value that a counted loop's counter stays below.
func (op *Op) To() *Value { return op.counted().Args[1] }

// Step returns what each iteration adds to a counted loop's counter.
func (op *Op) Step() *Value { return op.counted().Args[2] }

// Bounds returns From, To and Step.
func (op *Op) Bounds() []*Value { return op.counted().Args[:3:3] }

// SetBounds changes From, To and Step.
func (op *Op) SetBounds(from, to, step *Value) { copy(op.Bounds(), []*Value{from, to, step}) }

// Init returns what a counted loop carries into its first iteration.
func (op *Op) Init() []*Value { return op.counted().Args[3:] }

// Body returns a counted loop's block.
func (op *Op) Body() *Block { return op.counted().Blocks[0] }

// Counter returns a counted loop's induction variable.
func (op *Op) Counter() *Value { return op.Body().Params[0] }

// Carried returns the parameters by which a counted loop's body gets the carried values.
func (op *Op) Carried() []*Value { return op.Body().Params[1:] }

// Next returns what a counted loop's body carries into the next iteration.
func (op *Op) Next() []*Value { return op.Body().Yields }

func (op *Op) counted() *Op {
	if op.Code != OpFor {
		panic("ir: the op is no counted loop")
	}
	return op
}

// ExtendLoop emits a counted loop like loop that carries more values. body emits the loop's ops through m, which maps its
// counter and carried values, and returns the next of the added values. The results of the old and the added are returned apart.
func (b *Builder) ExtendLoop(loop *Op, added []*Value, body func(added []*Value, m Mapping) []*Value) (old, after []*Value) {
	n := len(loop.Results)
	all := b.For(loop.From(), loop.To(), loop.Step(), slices.Concat(loop.Init(), added), func(i *Value, carried []*Value) []*Value {
		m, params := Mapping{}, append([]*Value{i}, carried[:n]...)
		m.Set(loop.Body().Params, params)
		annotate(params, loop.Body().Params)
		next := body(carried[n:], m)
		return slices.Concat(m.All(loop.Next()), next)
	})
	return all[:n], all[n:]
}
