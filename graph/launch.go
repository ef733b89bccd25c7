package graph

import (
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Output stands for a result among the arguments of [Graph.Launch].
type Output struct {
	Elem  Elem
	Shape []int
}

// Launch adds a launch of a kernel of your own, in Go or from Triton, and returns a value for each [Output] among its
// arguments. The kernel must write all of those, and no other. It gets each [Value] as a row-major tensor, and any other
// argument as it is. Where the grid or a shape depends on an axis of any size, launch it within [Graph.Late].
func (g *Graph) Launch(kernel *tilego.Kernel, grid tilego.Grid, args ...any) []Value {
	var launch prim.Launch
	var nodes []*prim.Node
	var outputs, inputs []int // their places among args
	for i, arg := range args {
		switch arg := arg.(type) {
		case Value:
			nodes, inputs = append(nodes, g.use(arg)), append(inputs, i)
		case Output:
			t := typeOf(arg.Elem, arg.Shape)
			if t.Check() != nil || !t.IsStatic() {
				g.fail("an output cannot be %v of shape %v", arg.Elem, arg.Shape)
			}
			launch.Results, outputs = append(launch.Results, t), append(outputs, i)
		}
	}
	if kernel == nil || len(outputs) == 0 {
		g.fail("want a kernel and at least one Output")
		return g.results(Value{g: g}, launch.Results)
	}
	places, grid, args := append(outputs, inputs...), slices.Clone(grid), slices.Clone(args)
	launch.Name = kernel.Name()
	launch.Bind = func(views []any) (any, error) {
		bound := slices.Clone(args)
		for i, view := range views {
			bound[places[i]] = (*tilego.Tensor[uint8])(view.(device.View).Tensor()) // a launch goes by the view's own type
		}
		call, err := kernel.Bind(grid, bound...)
		return (*device.Call)(call), err
	}
	return g.results(g.node(prim.Kernel, &prim.Attr{Launch: &launch}, nodes...), launch.Results)
}
