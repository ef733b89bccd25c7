package eval

import (
	"go/ast"
	"go/types"
	"math"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// rangeLoop is a range statement whose operand has been evaluated.
type rangeLoop struct {
	loop
	key, element    ast.Expr  // either may be nil
	count, sequence sym.Value // an integer has no sequence
}

func rangeStmt(c *compiler, s *ast.RangeStmt, label string) {
	l := rangeLoop{loop: loop{c, label, s.Body}, key: s.Key, element: s.Value}
	if _, isInteger := c.Frame.Fn.Info.TypeOf(s.X).Underlying().(*types.Basic); isInteger || c.typeOf(s.X).Form == sym.NumberForm {
		l.count = c.expr(s.X)
	} else {
		l.sequence = c.sequence(s.X)
		l.count = c.Integer(ir.I64, int64(len(l.sequence.Parts)))
	}
	c.At(s.X.Pos())
	if l.count.Form != sym.NumberForm {
		c.Failf("a kernel cannot range over a string")
	} else if l.count.Shape().Rank() > 0 {
		c.Fail(diag.Advise(c.Errorf("range needs a scalar, but %s has shape %v", c.Text(s.X, "the count"), l.count.Shape()),
			"loop up to tl.ReduceMax of it, and mask the elements that are done"))
	}
	c.At(s.Pos())
	c.Enter(sym.LoopTarget, label)
	defer c.Frame.Leave()

	if len(l.sequence.Parts) == 0 && !l.asksToUnroll(s.X) {
		l.rollOrUnroll(l.roll, l.unroll)
	} else if !l.unroll() {
		c.At(s.X.Pos())
		c.FailUnknown(c.Errorf("this loop cannot be unrolled, since its count is not known when compiling"), l.count)
	}
}

func (l rangeLoop) unroll() bool {
	n, known := l.count.Known()
	l.repeat(func(i int) bool {
		more := known && (int64(i) < n || n < 0 && l.count.Unsigned)
		if more {
			l.iterate(func() {
				assignAll(l.loop.compiler, []ast.Expr{l.key, l.element}, func() []sym.Value {
					index := sym.NumberOf(l.Typed.Int(l.count.Elem(), int64(i)))
					if l.element == nil {
						return []sym.Value{index}
					}
					return []sym.Value{index, l.ElementOf(l.sequence, i)}
				})
			})
		}
		return more
	})
	return known
}

// roll emits a counted loop, whose counter is signed and has at least 32 bits.
func (l rangeLoop) roll() {
	elem := l.count.Elem()
	wide := typed.Elem{Kind: max(elem.Kind, ir.I32)}
	if elem.Unsigned && elem.Kind == ir.I32 {
		wide.Kind = ir.I64
	}
	to := l.count.Number
	if elem.Unsigned && elem.Kind == ir.I64 { // no program lives to make 2⁶³ iterations
		to = l.Typed.Binary(typed.Min, to, l.Typed.Int(elem, math.MaxInt64))
	}
	l.CountedLoop(l.Typed.Int(wide, 0).IR, l.Typed.Convert(to, wide).IR, l.Typed.Int(wide, 1).IR, func(i *ir.Value) {
		l.iterate(func() {
			assignAll(l.loop.compiler, []ast.Expr{l.key}, func() []sym.Value { return []sym.Value{sym.NumberOf(l.Typed.Convert(typed.Of(i), elem))} })
		})
	})
}
