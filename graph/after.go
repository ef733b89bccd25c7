package graph

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/library"
	"github.com/tilego/tilego/internal/graph/prim"
)

// After returns a copy of x that is made once some other values are ready. What is computed from it is not shared with what is
// computed from x, so a backward pass can work out again what it would cost too much memory to keep.
func (x Value) After(others ...Value) Value {
	return whenStatic(x.Elem(), x.Shape(), append([]Value{x}, others...), func(args []Value) Value {
		x := args[0]
		if x.node.Len() == 0 {
			return x
		}
		launch := &prim.Launch{Name: "After", Results: []prim.Type{x.typ()}, Bind: func(views []any) (any, error) {
			to, from := views[0].(device.View), views[len(views)-1].(device.View)
			return library.Call(func(s *tilego.Stream) error { return (*device.Stream)(s).Copy(to, from) }), nil
		}}
		return x.g.results(op(prim.Kernel, &prim.Attr{Launch: launch}, append(args[1:len(args):len(args)], x)...), launch.Results)[0]
	})
}
