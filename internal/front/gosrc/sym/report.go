package sym

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Limits that turn a runaway kernel into an error.
const (
	maxSteps  = 1 << 20 // ops, statements and parts of values in one build
	MaxDepth  = 100     // of inlined calls, and of slices in slices
	MaxParts  = 1 << 10 // of a struct or an array
	maxErrors = 50
)

// stop is a panic that unwinds the compiler.
type stop uint8

// The reasons to stop.
const (
	_            stop = iota
	BadStatement      // the statement has a mistake
	NewRank           // the build must start over
	GivenUp           // a limit was reached
)

// reporter knows where in the source a build is, and collects its mistakes.
type reporter struct {
	*ir.Builder
	*load.Program
	Frame     *Frame
	Operation string // the operator or the function under way

	Errors   []*diag.Error
	Failures int // abandoned statements, whether or not they gave a message
	Unknowns int // errors about a value that is not known when compiling
	Refused  int // errors from tl.StaticAssert
	Steps    int
	Stopped  stop
}

// Run calls build, and notes in Stopped if it was abandoned.
func (r *reporter) Run(build func()) {
	defer func() {
		if cause := recover(); cause != nil {
			reason, ours := cause.(stop)
			if !ours {
				panic(cause)
			}
			r.Stopped = reason
		}
	}()
	build()
}

// Errorf returns an error at the current place, which is never inside tl.
func (r *reporter) Errorf(format string, args ...any) *diag.Error {
	return diag.Errorf(r.Pos, format, args...)
}

// Fail records err, with the calls that led to it, and abandons the statement.
func (r *reporter) Fail(err *diag.Error) {
	const shown = 3
	calls := 0
	for f := r.Frame; f.Depth > 1 && calls < shown; f = f.Caller {
		if !f.Fn.Library {
			err.Note(f.Site, "%s is called here", f.Fn.Name)
			calls++
		}
	}
	if !slices.ContainsFunc(r.Errors, func(old *diag.Error) bool { return old.Pos == err.Pos }) {
		r.Errors = append(r.Errors, err)
	}
	panic(BadStatement)
}

// Failf is Fail for a plain message.
func (r *reporter) Failf(format string, args ...any) { r.Fail(r.Errorf(format, args...)) }

// FailUnknown is Fail for a value that had to be known when compiling. Unrolling a loop around it may help.
func (r *reporter) FailUnknown(err *diag.Error, v Value) {
	r.Unknowns++
	if v.Form == NumberForm && slices.Contains(r.Func.Body.Params, v.IR) && (v.IR.Type.Elem == ir.I32 || v.IR.Type.Elem == ir.I1) {
		mark := "tl.Const"
		if v.IR.Type.Elem == ir.I1 {
			mark = "tl.Flag"
		}
		r.Fail(diag.Advise(err, "declare the kernel's parameter %s as %s", v.IR.Name, mark))
	}
	if v.Form == NumberForm && (v.IR.Is(ir.OpFor) || v.IR.Is(ir.OpWhile)) {
		r.Fail(diag.Advise(err, "it comes from a loop that runs at run time: wrap that loop's bound in tl.Unroll"))
	}
	r.Fail(diag.Advise(err, "only constants, tl.Const and tl.Flag parameters, and what is computed from them alone are known"))
}

// failShapes reports what the typed builder refuses.
func (r *reporter) failShapes(err error) {
	switch shapes, ok := errors.AsType[*typed.ShapeError](err); {
	case !ok:
		r.Fail(diag.Advise(r.Errorf("%v", err), "loop over smaller tiles"))
	case shapes.A.Rank() != shapes.B.Rank():
		r.Fail(diag.Advise(r.Errorf("%s %v", r.Operation, err), "ranks are never promoted: add an axis with tl.ExpandDims, or count with tl.Rows and tl.Cols"))
	default:
		r.Fail(diag.Advise(r.Errorf("%s %v", r.Operation, err), "along each axis the sizes must be equal, or one of them 1"))
	}
}

// Spend counts one step of work, and gives up past the limit.
func (r *reporter) Spend() {
	r.Steps++
	if r.Steps > maxSteps {
		err := r.Errorf("%s is too large once its calls are inlined and its loops unrolled", r.Func.Name)
		r.Errors = append(r.Errors, diag.Advise(err, "let the longest loops run at run time: keep their counters out of sizes and array indices"))
		panic(GivenUp)
	}
}

// At makes pos the place of new ops and errors.
func (r *reporter) At(pos token.Pos) {
	if !r.Frame.Fn.Library {
		r.Pos = r.Position(pos)
	}
}

// Text returns an expression for a message, or the fallback if it is long or inside tl.
func (r *reporter) Text(e ast.Expr, fallback string) string {
	const longest = 40
	if e != nil && !r.Frame.Fn.Library {
		if text := types.ExprString(e); len(text) <= longest {
			return text
		}
	}
	return fallback
}

// Closure returns the function that v holds.
func (r *reporter) Closure(v Value) *Closure {
	if v.Form != FunctionForm {
		r.Failf("this calls a nil function")
	}
	return v.Static.(*Closure)
}
