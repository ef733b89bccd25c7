package eval

import (
	"go/ast"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
)

// maxIterations bounds one unrolled loop.
const maxIterations = 1 << 12

// loop is what a for and a range statement share.
type loop struct {
	*compiler
	label string
	body  *ast.BlockStmt
}

// iterate runs the body once, unless a jump has ended the loop. start binds the loop's variables.
func (l loop) iterate(start func()) {
	scope := l.Scope
	l.Spend()
	l.IfAlive(func() {
		start()
		l.Enter(sym.IterationTarget, l.label)
		l.block(l.body.List, nil)
		l.Frame.Leave()
	})
	l.Scope = scope
}

// rollOrUnroll compiles a loop to run at run time. If its body then needs something to be known that is not, it
// tries unroll instead, which reports whether the number of iterations is known.
func (l loop) rollOrUnroll(roll func(), unroll func() bool) {
	start, scope, pos := l.Checkpoint(), l.Scope, l.Pos
	startOver := func() {
		l.RollBack(start)
		l.Scope, l.Pos = scope, pos
	}
	if l.UnrollAll && unroll() {
		return
	}
	startOver()
	l.Try(roll)
	if l.Unknowns == start.Unknowns {
		return
	}
	failed, mistakes := l.Checkpoint(), slices.Clone(l.Errors)
	startOver()
	if !unroll() {
		l.RollBack(start)
		l.Errors, l.Failures, l.Unknowns, l.Refused = mistakes, failed.Failures, failed.Unknowns, failed.Refused
	}
}

// repeat runs iterations one after the other, for as long as next reports that there are more.
func (l loop) repeat(next func(done int) bool) {
	failures, pos := l.Failures, l.Pos
	for done := 0; l.Failures == failures && !l.Alive().Value.Is(false) && next(done); done++ {
		l.Pos = pos
		if done == maxIterations {
			l.Fail(diag.Advise(l.Errorf("this loop must be unrolled, but makes more than %d iterations", maxIterations),
				"keep its counter out of sizes and array indices, so that it can run at run time"))
		}
	}
}

// asksToUnroll reports whether e holds a call of tl.Unroll.
func (l loop) asksToUnroll(e ast.Expr) bool {
	for node := range ast.Preorder(e) {
		if id, ok := node.(*ast.Ident); ok && id.Name == "Unroll" && l.InLibrary(l.Frame.Fn.Info.Uses[id]) {
			return true
		}
	}
	return false
}
