package graph_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
)

func Example() {
	dev, err := tilego.Open("")
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	g := graph.New()
	x := g.Input("x", graph.Float32, graph.Any, 2)
	w := g.Constant(graph.FromSlice([]float32{1, 0, 1, 0, 1, -1}, 2, 3))
	model, err := g.Compile(dev, x.MatMul(w).Add(1).ReLU())
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	out, err := model.Run(context.Background(), graph.FromSlice([]float32{1, 2, 3, 7}, 2, 2))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out[0])
	// Output: float32[2, 3]{2 3 0 4 8 0}
}
