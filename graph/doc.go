// Package graph compiles expressions on whole tensors into fused kernels, for any device.
//
//	g := graph.New()
//	x := g.Input("x", graph.Float32, graph.Any, 384) // any number of rows
//	y := x.MatMul(g.Constant(w)).Add(g.Constant(b)).GELU().Softmax(-1)
//	model, err := g.Compile(dev, y)
//	out, err := model.Run(ctx, graph.FromSlice(rows, n, 384))
//
// Ops broadcast as in NumPy, and never change an element type by themselves. A negative axis counts from the end.
// An op has no error of its own: the first mistake is kept, and [Graph.Compile] returns it with its Go line and the shapes.
//
// A [Model] makes a plan for each set of input shapes. What needs the sizes as Go numbers, or a shape that depends on
// data, goes in [Graph.Late].
//
// A Graph is for one goroutine at a time. A Model is safe for many.
package graph
