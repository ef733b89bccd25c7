package export

import (
	"maps"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	h "github.com/tilego/tilego/internal/tool/export/hostir"
)

// packedFunction builds the function that takes tagged values, and a typed function for each choice of types.
type packedFunction struct {
	*exporter
	f               *h.Func
	context         *h.Value
	tagged, tensors []*h.Value // by parameter, and then for the grid
}

func buildPacked(e *exporter) (*h.Func, error) {
	f := &h.Func{Name: e.symbol + "_packed"}
	p := &packedFunction{exporter: e, f: f, context: f.Param("context", h.Type{Kind: h.Context})}
	args, count := packedParams(f)
	names := e.argumentNames()
	f.Check(f.Call("check_count", h.TextOf(e.Kernel.Name()), args, count, h.IntOf(len(names)), h.TextOf(strings.Join(names, ", "))))
	next := 0
	for _, param := range e.withGrid() {
		var tagged, tensor *h.Value
		if e.isArgument(param) {
			tagged = f.Op(h.Arg, args, h.IntOf(next))
			next++
		}
		if slices.Contains(compile.Rules(param), compile.IsTensor) {
			f.Check(f.Call("check_tensor", h.TextOf(e.what(param)), tagged, h.TextOf(compile.IsTensor.Remedy(param, param.Elem))))
			tensor = f.Op(h.TensorOf, tagged)
			f.Check(f.Call("check_device", h.TextOf(e.what(param)), tensor, h.Literal(h.Int, e.platform.device), p.context))
		}
		p.tagged, p.tensors = append(p.tagged, tagged), append(p.tensors, tensor)
	}
	return f, p.chooseTypes(e.symbol, slices.Sorted(maps.Keys(e.Bindings[0].Types)), e.Bindings)
}

func packedParams(f *h.Func) (args, count *h.Value) {
	args = f.Param("args", h.Type{Kind: h.Args})
	return args, f.Op(h.Integer, f.Param("count", h.NumberOf(front.Elem{Kind: ir.I32})))
}

// chooseTypes branches on the first of the type parameters. A typed function's name has those that were a choice.
func (p *packedFunction) chooseTypes(name string, typeParams []string, bindings []front.Binding) (err error) {
	if len(typeParams) == 0 {
		return p.callTyped(name, bindings)
	}
	groups, i := choices(bindings, typeOf(typeParams[0])), p.paramOfType(typeParams[0])
	if i < 0 {
		return p.chooseTypes(name, typeParams[1:], bindings)
	}
	for _, c := range groups {
		suffix := ""
		if len(groups) > 1 {
			suffix = "_" + compile.ElemName(c.value)
		}
		p.f.If([]*h.Value{p.f.Call("has_elem", p.tensors[i], h.ElemOf(c.value), h.BoolOf(p.params[i].Signless))}, func() {
			err = p.chooseTypes(name+suffix, typeParams[1:], c.bindings)
		})
		if err != nil {
			return err
		}
	}
	p.f.Return(p.f.Call("wrong_elem", h.TextOf(p.what(p.params[i])), p.tensors[i], h.TextOf(wanted(groups, compile.ElemName))))
	return nil
}

func (p *packedFunction) callTyped(name string, bindings []front.Binding) error {
	t, err := buildTyped(p.exporter, name, bindings)
	if err != nil {
		return err
	}
	f, args := p.f, []*h.Value{p.context}
	for i, param := range p.withGrid() {
		if p.tagged[i] == nil {
			continue
		}
		elem, tensor := elemOf(param, bindings[0]), p.tensors[i]
		if param.Class == front.Tensor {
			param.Rank = t.first.ranks[i]
		}
		p.checkRules(i, param, elem)
		switch {
		case param.Class == front.Tensor:
			args = append(args, f.As(t.args[i].value.Type, h.Data, tensor), f.Op(h.Shape, tensor), f.Op(h.Strides, tensor))
		case param.Class == front.Pointer:
			if !p.Options.Unchecked {
				f.Check(f.Call("check_bounded", h.TextOf(p.what(param)), tensor))
			}
			args = append(args, f.As(t.args[i].value.Type, h.Data, tensor), f.Call("count", tensor))
		case i < len(p.params):
			args = append(args, f.As(h.NumberOf(elem), h.Scalar, p.tagged[i]))
		default:
			args = append(args, f.Op(h.Integer, f.As(h.NumberOf(elem), h.Scalar, p.tagged[i])))
		}
	}
	f.Return(f.Invoke(t.f, args...))
	return nil
}

// checkRules emits the checks of one argument that depend on the choice of types.
func (p *packedFunction) checkRules(i int, param front.Param, elem front.Elem) {
	f, what, signless := p.f, h.TextOf(p.what(param)), h.BoolOf(param.Signless)
	for _, rule := range compile.Rules(param) {
		switch remedy := h.TextOf(rule.Remedy(param, elem)); rule {
		case compile.IsNumber:
			f.Check(f.Call("check_number", what, p.tagged[i], remedy))
			f.Check(f.Call("check_fits", what, p.tagged[i], h.ElemOf(elem), signless))
		case compile.HasElem:
			f.Check(f.Call("check_elem", what, p.tensors[i], h.ElemOf(elem), signless, remedy))
		case compile.HasRank:
			f.Check(f.Call("check_rank", what, p.tensors[i], h.IntOf(param.Rank), remedy))
		case compile.IsTensor, compile.IsAligned: // before the choice, and in the typed function
		default:
			panic("export: no check for a rule")
		}
	}
}

// ffiFunction returns the function that tvm-ffi looks for. Its caller has set the result to none.
func ffiFunction(name string, packed *h.Func) *h.Func {
	f := &h.Func{Name: "__tvm_ffi_" + name}
	f.Param("self", h.Type{Kind: h.Address})
	args, count := packedParams(f)
	f.Param("result", h.Type{Kind: h.Address})
	f.Return(f.Call("call_from_ffi", h.Literal(h.Packed, packed.Name), args, count))
	return f
}
