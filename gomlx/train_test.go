package gomlx_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gomlx/compute"
	_ "github.com/gomlx/compute/gobackend"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/layers"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/loss"
	"github.com/gomlx/gomlx/ml/train/optimizer"

	"github.com/tilego/tilego/gomlx/internal/gpt"
)

// task is a model that classifies, and seeded batches that it can learn from.
type task struct {
	name  string
	model func(*model.Scope, *graph.Node) *graph.Node
	batch func(*rand.Rand) (inputs, labels *tensors.Tensor)
}

const classes = 10

// noisy returns examples in which each class raises every tenth element. Some labels are wrong, so the loss never vanishes.
func noisy(shape ...int) func(*rand.Rand) (inputs, labels *tensors.Tensor) {
	return func(random *rand.Rand) (_, _ *tensors.Tensor) {
		size := 1
		for _, n := range shape[1:] {
			size *= n
		}
		inputs, labels := make([]float32, shape[0]*size), make([]int32, shape[0])
		for i := range labels {
			labels[i] = random.Int32N(classes)
			for j := range size {
				inputs[i*size+j] = random.Float32() - 0.5
				if j%classes == int(labels[i]) {
					inputs[i*size+j]++
				}
			}
			if i%8 == 0 {
				labels[i] = random.Int32N(classes)
			}
		}
		return tensors.FromFlatDataAndDimensions(inputs, shape...), tensors.FromFlatDataAndDimensions(labels, shape[0], 1)
	}
}

func mlp(batch, inputs, width int) task {
	return task{"mlp", func(scope *model.Scope, x *graph.Node) *graph.Node {
		for i := range 2 {
			x = activation.Apply(activation.TypeRelu, layers.NewDense(scope.In("hidden%d", i), x, width).WithBias(true).Done())
			x = layers.DropoutStatic(scope.In("dropout%d", i), x, 0.1)
		}
		return layers.NewDense(scope.In("logits"), x, classes).WithBias(true).Done()
	}, noisy(batch, inputs)}
}

func convnet(batch, side, channels int) task {
	return task{"convnet", func(scope *model.Scope, x *graph.Node) *graph.Node {
		for i := range 2 {
			x = layers.Convolution(scope.In("conv%d", i), x).Channels(channels << i).KernelSize(3).PadSame().Done()
			x = graph.MaxPool(activation.Apply(activation.TypeRelu, x)).Window(2).Done()
		}
		return layers.NewDense(scope.In("logits"), graph.Reshape(x, batch, -1), classes).WithBias(true).Done()
	}, noisy(batch, side, side, 3)}
}

// transformer learns to count in threes, from starts that are more often small.
func transformer(name string, batch, length int, c gpt.Config) task {
	return task{name, c.Logits, func(random *rand.Rand) (_, _ *tensors.Tensor) {
		inputs, labels := make([]int32, batch*length), make([]int32, batch*length)
		for i := range inputs {
			inputs[i] = int32(random.IntN(1 + random.IntN(c.Vocabulary)))
			labels[i] = (inputs[i] + 3) % int32(c.Vocabulary)
		}
		return tensors.FromFlatDataAndDimensions(inputs, batch, length), tensors.FromFlatDataAndDimensions(labels, batch, length, 1)
	}}
}

type trainer struct {
	*train.Trainer
	task
	random *rand.Rand
}

func (k task) on(t testing.TB, b compute.Backend, rate float64) trainer {
	store := model.NewStore()
	t.Cleanup(store.Finalize)
	if err := store.SetRNGStateFromSeed(1); err != nil {
		t.Fatal(err)
	}
	adamW := optimizer.Adam().LearningRate(rate).WeightDecay(0.01).Done()
	return trainer{train.NewTrainer(b, store, k.model, loss.SparseCategoricalCrossEntropyLogits, adamW, nil, nil), k, rand.New(rand.NewPCG(1, 2))}
}

func (r trainer) next() train.Batch {
	inputs, labels := r.batch(r.random)
	return train.Batch{Inputs: []*tensors.Tensor{inputs}, Labels: []*tensors.Tensor{labels}}
}

// step returns the batch's loss.
func (r trainer) step(t testing.TB, batch train.Batch) float32 {
	metrics, err := r.TrainStep(batch)
	if err != nil {
		t.Fatalf("%+v", err)
	}
	result := tensors.ToScalar[float32](metrics[0])
	for _, metric := range metrics {
		metric.MustFinalizeAll()
	}
	return result
}

func (k task) losses(t *testing.T, b compute.Backend, steps int) []float32 {
	r, losses := k.on(t, b, 3e-3), make([]float32, steps)
	for i := range losses {
		losses[i] = r.step(t, r.next())
	}
	return losses
}

func openGo(t testing.TB) compute.Backend {
	b, err := compute.NewWithConfig("go")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Finalize)
	return b
}

var smallGPT = transformer("transformer", 4, 24, gpt.Config{Vocabulary: 50, Context: 32, Width: 32, Heads: 2, Layers: 2})

func follows(t *testing.T, got, want []float32, tolerance float64) {
	t.Helper()
	worst := 0.0
	for i := range want {
		worst = max(worst, math.Abs(float64(got[i]-want[i])))
	}
	t.Logf("from %g to %g, at most %.2g from the Go back end", got[0], got[len(got)-1], worst)
	if !(worst <= tolerance) || !(want[len(want)-1] < 0.9*want[0]) {
		t.Errorf("got the losses %v, want %v, which must fall", got, want)
	}
}

func TestLossesFollowTheGoBackEnd(t *testing.T) {
	for _, k := range []task{mlp(32, 40, 48), convnet(16, 8, 8), smallGPT} {
		t.Run(k.name, func(t *testing.T) {
			// The Go back end's fused ops approximate, and a transformer's loss then strays by 0.007 from what its plain ops give.
			fused := k.losses(t, openGo(t), 50)
			t.Setenv("GOMLX_FUSION", "false")
			want := k.losses(t, openGo(t), 50)
			t.Setenv("GOMLX_FUSION", "true")
			onDevices(t, func(t *testing.T, name string, b compute.Backend) {
				got := k.losses(t, b, 50)
				follows(t, got, want, 1e-4)
				follows(t, got, fused, 2e-2)
				if k.name == smallGPT.name {
					follows(t, k.losses(t, open(t, name+",bf16"), 50), want, 2e-2)
				}
			})
		})
	}
}
