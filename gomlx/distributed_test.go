package gomlx_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomlx/gomlx/core/autodiff"
	mlx "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/loss"
	"github.com/gomlx/gomlx/ml/train/optimizer"

	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/gomlx"
	"github.com/tilego/tilego/internal/testing/ranktest"
)

// share returns one of two halves of a batch of tokens.
func share(whole *tensors.Tensor, half int) *tensors.Tensor {
	data, shape := tensors.MustCopyFlatData[int32](whole), slices.Clone(whole.Shape().Dimensions)
	shape[0] /= 2
	return tensors.FromFlatDataAndDimensions(data[half*len(data)/2:][:len(data)/2], shape...)
}

func TestTwoRanksFollowOneWithTwiceTheBatch(t *testing.T) {
	const steps = 50
	for _, device := range ranktest.Devices() {
		t.Run(device, func(t *testing.T) {
			if (ranktest.Job{Ranks: 2, Device: device}).Run(t) == nil {
				return
			}
			rank := must(gomlx.Join(t.Context(), device, collective.Options{Timeout: time.Minute}))
			defer rank.Backend.Finalize()
			me, store := rank.Group.Rank(), model.NewStore()
			defer store.Finalize()
			must(0, store.SetRNGStateFromSeed(int64(1+me))) // only rank 0 starts with the weights of the other run
			adamW := rank.DataParallel(optimizer.Adam().LearningRate(3e-3).WeightDecay(0.01).Done())
			r := trainer{
				train.NewTrainer(rank.Backend, store, smallGPT.model, loss.SparseCategoricalCrossEntropyLogits, adamW, nil, nil),
				smallGPT, rand.New(rand.NewPCG(1, 2)),
			}
			own := make([]float32, steps)
			for i := range own {
				batch := r.next()
				batch.Inputs[0], batch.Labels[0] = share(batch.Inputs[0], me), share(batch.Labels[0], me)
				own[i] = r.step(t, batch)
			}
			got := tensors.MustCopyFlatData[float32](must(mlx.CallOnce(rank.Backend, rank.Mean, own)))
			if me == 0 {
				follows(t, got, smallGPT.losses(t, rank.Backend, steps), 1e-4)
			}

			slope := must(mlx.CallOnce(rank.Backend, func(x *mlx.Node) *mlx.Node {
				return autodiff.Gradient(mlx.MulScalar(rank.Mean(x), 1+2*me), x)[0]
			}, float32(5)))
			if got := tensors.ToScalar[float32](slope); got != 2 {
				t.Errorf("the gradient of a mean is %v, want that of 1 and 3", got)
			}
			if device == "cpu" {
				accumulatingNeedsOneSeed(t, rank)
				dropoutDiffers(t, rank)
			}
		})
	}
}

func accumulatingNeedsOneSeed(t *testing.T, rank *gomlx.Rank) {
	var errs []error
	k := mlp(4, 10, 8)
	for _, seed := range []int{0, rank.Group.Rank()} {
		store := model.NewStore()
		defer store.Finalize()
		must(0, store.SetRNGStateFromSeed(int64(1+seed)))
		sgd := rank.DataParallel(optimizer.StochasticGradientDescent())
		r := trainer{train.NewTrainer(rank.Backend, store, k.model, loss.SparseCategoricalCrossEntropyLogits, sgd, nil, nil), k, rand.New(rand.NewPCG(1, 2))}
		must(0, r.AccumulateGradients(2))
		r.step(t, r.next())
		_, err := r.TrainStep(r.next())
		errs = append(errs, err)
	}
	if errs[0] != nil || errs[1] == nil || !strings.Contains(errs[1].Error(), "different weights") {
		t.Errorf("with one seed and with two, got the errors %v", errs)
	}
}

func dropoutDiffers(t *testing.T, rank *gomlx.Rank) {
	k, store := mlp(4, 10, 8), model.NewStore()
	defer store.Finalize()
	must(0, store.SetRNGStateFromSeed(int64(1+rank.Group.Rank())))
	sgd := rank.DataParallel(optimizer.StochasticGradientDescent())
	r := trainer{train.NewTrainer(rank.Backend, store, k.model, loss.SparseCategoricalCrossEntropyLogits, sgd, nil, nil), k, rand.New(rand.NewPCG(1, 2))}
	r.step(t, r.next())
	apart := must(model.CallOnce(rank.Backend, store, func(scope *model.Scope, x *mlx.Node) *mlx.Node {
		drawn := scope.RandomUniform(x.Graph(), x.Shape())
		return mlx.Sub(drawn, rank.Mean(drawn))
	}, float32(0)))
	if tensors.ToScalar[float32](apart) == 0 {
		t.Error("the ranks draw the same random numbers")
	}
}
