package mathlib

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

//go:embed source/*.go
var source embed.FS

var loaded = sync.OnceValues(func() (*gosrc.Library, error) {
	folder, err := fs.Sub(source, "source")
	if err != nil {
		return nil, err
	}
	return gosrc.LoadLibrary(folder)
})

// bodies compiles each function when it is first needed.
var bodies = sync.OnceValue(func() map[string]func() (*ir.Func, error) {
	all := map[string]func() (*ir.Func, error){}
	for _, name := range Names() {
		for _, kind := range []ir.Kind{ir.F32, ir.F64} {
			all[fileName(name, kind)] = sync.OnceValues(func() (*ir.Func, error) { return compile(name, kind) })
		}
	}
	return all
})

func compile(name string, kind ir.Kind) (*ir.Func, error) {
	library, err := loaded()
	if err != nil {
		return nil, err
	}
	var exported strings.Builder
	for part := range strings.SplitSeq(name, "_") {
		exported.WriteString(strings.ToUpper(part[:1]) + part[1:])
	}
	f, err := library.Build(exported.String(), front.Elem{Kind: kind})
	if err != nil {
		return nil, err
	}
	for op := range f.All() {
		op.Flags &^= ir.Fusable
	}
	opt.Clean(f)
	return f, nil
}

func fileName(name string, kind ir.Kind) string { return name + "." + kind.String() + ".ir" }

// maxIterations bounds the loops that have a bound, so that they can be unrolled.
var maxIterations = map[string]int{"fmod.f32.ir": 14, "fmod.f64.ir": 43}

// Setting says what the place of a call allows.
type Setting struct {
	Straight bool // only elementwise ops, as in a combiner, which is an error for the functions that loop without a bound

	// A special function unit gives reciprocals and square roots to one ULP, in one instruction. The library asks for them with
	// FastDiv, for a divisor whose reciprocal is normal or may count as zero, and FastSqrt. Without one, they are exact.
	SFU bool
}

// Inline emits the named function for args, which have one shape and whose floats are f32 or f64.
func Inline(b *ir.Builder, name string, args []*ir.Value, setting Setting) (*ir.Value, error) {
	signature, _ := Lookup(name)
	file := fileName(name, signature.Float(args))
	f, err := bodies()[file]()
	if err != nil {
		return nil, err
	}
	in := inliner{Builder: b, shape: args[0].Type.Shape, Setting: setting, iterations: maxIterations[file], values: make([]*ir.Value, f.NumValues())}
	result := in.block(f.Body, args)[0]
	if in.unbounded {
		return nil, fmt.Errorf("%s loops, so the combiner of a reduction or a scan cannot call it", name)
	}
	return result, in.err
}

// inliner copies a function on scalars at the shape of a tile. The library's code has no effects, so an element may run
// down a branch or round a loop that it does not take, as long as a select then drops what it got there.
type inliner struct {
	*ir.Builder
	Setting
	shape      ir.Shape
	iterations int
	values     []*ir.Value // by the ID in the library's function
	unbounded  bool
	err        error
}

func (in *inliner) block(block *ir.Block, args []*ir.Value) []*ir.Value {
	in.set(block.Params, args)
	for _, op := range block.Ops {
		in.set(op.Results, in.op(op, in.all(op.Args)))
	}
	return in.all(block.Yields)
}

func (in *inliner) set(values, copies []*ir.Value) {
	for i, v := range values {
		in.values[v.ID] = copies[i]
	}
}

func (in *inliner) all(values []*ir.Value) []*ir.Value {
	copies := make([]*ir.Value, len(values))
	for i, v := range values {
		copies[i] = in.values[v.ID]
	}
	return copies
}

func (in *inliner) op(op *ir.Op, args []*ir.Value) []*ir.Value {
	switch op.Code {
	case ir.OpIf:
		return in.branch(op, args[0])
	case ir.OpWhile:
		return in.loop(op, args)
	case ir.OpConst:
		return []*ir.Value{in.Const(op.Result().Type.WithShape(in.shape), uint64(op.Attr.(ir.Bits)))}
	case ir.OpMath:
		// The library's bounds rest on its own functions, so a back end's instruction never stands in for these.
		result, err := Inline(in.Builder, string(op.Attr.(ir.Text)), args, in.Setting)
		if err != nil {
			in.err, result = err, in.Const(op.Result().Type.WithShape(in.shape), 0)
		}
		return []*ir.Value{result}
	}
	flags := op.Flags
	switch {
	case !in.SFU:
		flags &^= ir.Approx
	case op.Code == ir.OpDiv && op.Has(ir.Approx):
		return []*ir.Value{in.Arith(ir.OpMul, args[0], Call(in.Builder, "rcp", ir.Approx, args[1]))}
	}
	return in.Emit(&ir.Op{Code: op.Code, Flags: flags, Attr: op.Attr, Args: args}, op.Result().Type.WithShape(in.shape))
}

// branch takes the else block to be the usual way, and enters the then block only if some element needs it.
func (in *inliner) branch(op *ir.Op, cond *ir.Value) []*ir.Value {
	usual := in.block(op.Blocks[1], nil)
	mixed := func() []*ir.Value { return in.choose(cond, in.block(op.Blocks[0], nil), usual) }
	if in.Straight {
		return mixed()
	}
	return in.If(in.ReduceAll(ir.OpOr, cond), mixed, func() []*ir.Value { return usual })
}

// loop runs until every element has left it. One that has keeps its carried values, and so fails the test again.
func (in *inliner) loop(op *ir.Op, carried []*ir.Value) []*ir.Value {
	test, body := op.Blocks[0], op.Blocks[1]
	if in.Straight {
		in.unbounded = in.unbounded || in.iterations == 0
		for range in.iterations {
			tested := in.block(test, carried)
			carried = in.choose(tested[0], in.block(body, tested[1:]), carried)
		}
		return in.block(test, carried)[1:]
	}
	n := len(carried)
	return in.While(carried, func(params []*ir.Value) []*ir.Value {
		tested := in.block(test, params)
		return append(append([]*ir.Value{in.ReduceAll(ir.OpOr, tested[0])}, params...), tested...)
	}, func(passed []*ir.Value) []*ir.Value {
		return in.choose(passed[n], in.block(body, passed[n+1:]), passed[:n])
	})[n+1:]
}

func (in *inliner) choose(cond *ir.Value, x, y []*ir.Value) []*ir.Value {
	chosen := make([]*ir.Value, len(x))
	for i := range chosen {
		chosen[i] = in.Select(cond, x[i], y[i])
	}
	return chosen
}
