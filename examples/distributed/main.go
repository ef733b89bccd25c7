// Distributed fits a linear model by gradient descent, with the rows of the data split over the ranks of a job:
//
//	mpirun -n 2 go run ./examples/distributed
//
// No rank has enough rows to find the weights alone. Each checks that it has ended with the true ones.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/graph"
)

const rows, featuresPerRank, steps, rate = 256, 16, 60, 0.5

func main() {
	device := flag.String("device", "", "cpu or cuda; the default is this rank's card, if there is one")
	flag.Parse()
	if err := run(context.Background(), *device); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, device string) (err error) {
	dev, err := collective.OpenDevice(device)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }() // which closes the group too
	group, err := collective.Join(ctx, dev, collective.Options{})
	if err != nil {
		return err
	}
	features := featuresPerRank * group.Size()
	model, err := compileStep(group, features)
	if err != nil {
		return err
	}
	x, y := makeData(group.Rank(), features)
	var out []*graph.Tensor
	for range steps {
		out, err = model.Run(ctx, x, y)
		if err != nil {
			return err
		}
	}
	weights, err := graph.ToSlice[float32](ctx, out[0])
	if err != nil {
		return err
	}
	for i, w := range weights {
		if !(math.Abs(float64(w-trueWeight(i))) < 1e-3) {
			return fmt.Errorf("rank %d: weight %d is %v, want %v", group.Rank(), i, w, trueWeight(i))
		}
	}
	fmt.Printf("correct: rank %d of %d has found all %d weights\n", group.Rank(), group.Size(), features)
	return nil
}

// compileStep returns a step of descent, whose output is the new weights.
func compileStep(group *collective.Group, features int) (*graph.Model, error) {
	g := graph.New()
	x, y := g.Input("x", graph.Float32, rows, features), g.Input("y", graph.Float32, rows, 1)
	weights := g.State("weights", graph.FromSlice(make([]float32, features), features, 1))
	residuals := x.MatMul(weights.Get()).Sub(y)
	gradient := x.Transpose().MatMul(residuals).AllReduce(group, graph.Sum)
	weights.Set(weights.Get().Sub(gradient.Mul(rate / rows)))
	return g.Compile(group.Device(), weights.Get())
}

func trueWeight(feature int) float32 { return float32(feature%7) - 3 }

// makeData returns a rank's rows, in which only its own features are not zero.
func makeData(rank, features int) (x, y *graph.Tensor) {
	random := rand.New(rand.NewPCG(uint64(rank), 0))
	xs, ys := make([]float32, rows*features), make([]float32, rows)
	for row := range rows {
		for feature := rank * featuresPerRank; feature < (rank+1)*featuresPerRank; feature++ {
			xs[row*features+feature] = float32(random.NormFloat64())
			ys[row] += xs[row*features+feature] * trueWeight(feature)
		}
	}
	return graph.FromSlice(xs, rows, features), graph.FromSlice(ys, rows, 1)
}
