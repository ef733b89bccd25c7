package compile

import (
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// Signature describes k's parameters, as in "[T F16|float32](x Tensor[T], by T, block Const)".
// Generated launchers record it, so the text for a kernel must stay the same from one release to the next.
func Signature(k front.Kernel) string {
	var typeParams, params []string
	for _, p := range k.TypeParams() {
		var allowed []string
		for _, elem := range p.Allowed {
			allowed = append(allowed, ElemName(elem))
		}
		slices.Sort(allowed)
		typeParams = append(typeParams, p.Name+" "+strings.Join(allowed, "|"))
	}
	for _, p := range k.Params() {
		params = append(params, p.Name+" "+paramType(p))
	}
	signature := "(" + strings.Join(params, ", ") + ")"
	if len(typeParams) == 0 {
		return signature
	}
	return "[" + strings.Join(typeParams, ", ") + "]" + signature
}

func paramType(p front.Param) string {
	elem := p.TypeParam
	if elem == "" {
		elem = ElemName(p.Elem)
	}
	switch {
	case p.Class == front.Tensor:
		return "Tensor[" + elem + "]"
	case p.Class == front.Pointer:
		return "Ptr[" + elem + "]"
	case p.Class == front.Const && p.Elem.Kind == ir.I1:
		return "Flag"
	case p.Class == front.Const:
		return "Const"
	}
	return elem
}
