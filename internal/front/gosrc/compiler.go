package gosrc

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Limits that turn a runaway kernel into an error.
const (
	maxSteps  = 1 << 20 // ops, statements and parts of values in one build
	maxTrips  = 1 << 12 // of one unrolled loop
	maxDepth  = 100     // of inlined calls, and of slices in slices
	maxParts  = 1 << 10 // of a struct or an array
	maxErrors = 50
)

// compiler holds the state of one build.
type compiler struct {
	*ir.Builder
	typed *typed.Builder // emits through the same builder
	*program
	isKernel  bool
	operation string // the operator or the function under way, for messages

	frame   *frame
	scope   *variable // the innermost variable in scope
	born    int       // how many variables have been declared
	journal []change  // every assignment, with the value that it replaced
	reads   *[]*variable

	exited    bool // the current block has ended the program
	unrollAll bool // in a function of single elements, which can hold no loop
	rawLoads  int  // how many loads have gone through a Ptr of the user's

	errors   []*diag.Error
	failures int // abandoned statements, whether or not they gave a message
	unknowns int // errors about a value that is not known when compiling
	refused  int // errors from tl.StaticAssert
	steps    int
	stopped  stop
}

// stop is a panic that unwinds the compiler.
type stop uint8

const (
	_       stop = iota
	badStmt      // the statement has a mistake
	newRank      // the build must start over
	givenUp      // a limit was reached
)

func newCompiler(p *program, fn *function) *compiler {
	c := &compiler{typed: typed.NewBuilder(fn.name), program: p, frame: &frame{fn: fn}}
	c.Builder, c.typed.Fail, c.typed.Count = c.typed.IR, c.failShapes, c.step
	return c
}

func (c *compiler) run(build func()) {
	defer func() {
		if r := recover(); r != nil {
			reason, ours := r.(stop)
			if !ours {
				panic(r)
			}
			c.stopped = reason
		}
	}()
	build()
}

func (c *compiler) result() (*ir.Func, error) {
	if len(c.errors) > 0 {
		return nil, newErrors(c.errors, c.sources)
	}
	if c.failures > 0 || c.stopped != 0 {
		panic("gosrc: a statement was abandoned without an error")
	}
	return c.typed.Finish(), nil
}

// try runs part of the user's code, and reports whether it had no mistake of its own.
func (c *compiler) try(part func()) (ok bool) {
	if c.frame.fn.library {
		part() // a mistake inside tl is the caller's
		return true
	}
	frame, targets, scope, block, unrollAll, reads := c.frame, c.frame.targets, c.scope, c.Block, c.unrollAll, c.reads
	defer func() {
		if ok {
			return
		}
		if r := recover(); r != badStmt {
			panic(r)
		}
		c.frame, frame.targets, c.scope, c.Block, c.unrollAll, c.reads = frame, targets, scope, block, unrollAll, reads
		if c.failures++; len(c.errors) >= maxErrors {
			panic(givenUp)
		}
	}()
	part()
	return true
}

// errorf returns an error at the current place, which is never inside tl.
func (c *compiler) errorf(format string, args ...any) *diag.Error {
	return diag.Errorf(c.Pos, format, args...)
}

// fail records err, with the calls that led to it, and abandons the statement.
func (c *compiler) fail(err *diag.Error) {
	const shown = 3
	calls := 0
	for f := c.frame; f.depth > 1 && calls < shown; f = f.caller {
		if !f.fn.library {
			err.Note(f.site, "%s is called here", f.fn.name)
			calls++
		}
	}
	if !slices.ContainsFunc(c.errors, func(old *diag.Error) bool { return old.Pos == err.Pos }) {
		c.errors = append(c.errors, err)
	}
	panic(badStmt)
}

func (c *compiler) failf(format string, args ...any) { c.fail(c.errorf(format, args...)) }

// failUnknown is fail for a value that had to be known when compiling. Unrolling a loop around it may help.
func (c *compiler) failUnknown(err *diag.Error, v value) {
	c.unknowns++
	if v.form == numberForm && slices.Contains(c.Func.Body.Params, v.IR) && (v.IR.Type.Elem == ir.I32 || v.IR.Type.Elem == ir.I1) {
		mark := "tl.Const"
		if v.IR.Type.Elem == ir.I1 {
			mark = "tl.Flag"
		}
		c.fail(advise(err, "declare the kernel's parameter %s as %s", v.IR.Name, mark))
	}
	if v.form == numberForm && (v.IR.Is(ir.OpFor) || v.IR.Is(ir.OpWhile)) {
		c.fail(advise(err, "it comes from a loop that runs at run time: wrap that loop's bound in tl.Unroll"))
	}
	c.fail(advise(err, "only constants, tl.Const and tl.Flag parameters, and what is computed from them alone are known"))
}

func (c *compiler) step() {
	if c.steps++; c.steps > maxSteps {
		err := c.errorf("%s is too large once its calls are inlined and its loops unrolled", c.Func.Name)
		c.errors = append(c.errors, advise(err, "let the longest loops run at run time: keep their counters out of sizes and array indices"))
		panic(givenUp)
	}
}

// at makes pos the place of new ops and errors.
func (c *compiler) at(pos token.Pos) {
	if !c.frame.fn.library {
		c.Pos = c.position(pos)
	}
}

// checkpoint is a state to return to, in the current block.
type checkpoint struct{ ops, journal, errors, failures, unknowns, refused int }

func (c *compiler) checkpoint() checkpoint {
	return checkpoint{len(c.Block.Ops), len(c.journal), len(c.errors), c.failures, c.unknowns, c.refused}
}

func (c *compiler) rollBack(to checkpoint) {
	c.undo(to.journal)
	c.Block.Ops, c.errors, c.exited = c.Block.Ops[:to.ops], c.errors[:to.errors], false
	c.failures, c.unknowns, c.refused = to.failures, to.unknowns, to.refused
}

// integer returns a signed scalar.
func (c *compiler) integer(kind ir.Kind, n int64) value {
	return numberOf(c.typed.Int(typed.Elem{Kind: kind}, n))
}

func (c *compiler) boolean(holds bool) value { return numberOf(c.typed.Bool(holds)) }

// failShapes reports what the typed builder refuses.
func (c *compiler) failShapes(err error) {
	switch shapes, ok := errors.AsType[*typed.ShapeError](err); {
	case !ok:
		c.fail(advise(c.errorf("%v", err), "loop over smaller tiles"))
	case shapes.A.Rank() != shapes.B.Rank():
		c.fail(advise(c.errorf("%s %v", c.operation, err), "ranks are never promoted: add an axis with tl.ExpandDims, or count with tl.Rows and tl.Cols"))
	default:
		c.fail(advise(c.errorf("%s %v", c.operation, err), "along each axis the sizes must be equal, or one of them 1"))
	}
}

// text returns an expression for a message, or the fallback if it is long or inside tl.
func (c *compiler) text(e ast.Expr, fallback string) string {
	const longest = 40
	if e != nil && !c.frame.fn.library {
		if text := types.ExprString(e); len(text) <= longest {
			return text
		}
	}
	return fallback
}
