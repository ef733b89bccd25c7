package gomlx

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	mlx "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/optimizer"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/graph"
)

// Rank is one process of a job that trains one model, each on its own part of every batch.
//
//	rank, err := gomlx.Join(ctx, "", collective.Options{})
//	defer rank.Backend.Finalize()
//	trainer := train.NewTrainer(rank.Backend, store, model, loss, rank.DataParallel(adam), nil, nil)
type Rank struct {
	Backend compute.Backend // whose Finalize closes the group
	Group   *collective.Group

	mean *Op
}

// Join opens a back end as [New] does, on this rank's own card, and joins the others as [collective.Join] does.
func Join(ctx context.Context, config string, options collective.Options) (*Rank, error) {
	b, err := open(config, collective.OpenDevice)
	if err != nil {
		return nil, err
	}
	group, err := collective.Join(ctx, b.(*backend).dev, options)
	if err != nil {
		b.Finalize()
		return nil, err
	}
	meanOfLast := func(_ *graph.Graph, args []graph.Value) []graph.Value {
		return []graph.Value{args[len(args)-1].Div(group.Size()).AllReduce(group, graph.Sum)} // divided first, so that F16 cannot overflow
	}
	return &Rank{b, group, NewOp(meanOfLast, meanOfLast)}, nil
}

// Mean returns the mean over all ranks of some floats, such as a metric. All ranks must run the graph together.
func (r *Rank) Mean(x *mlx.Node) *mlx.Node {
	if !x.DType().IsFloat() {
		panic(fmt.Errorf("tilego: a mean over ranks needs floats, not %s", x.Shape()))
	}
	return r.mean.Call(x)[0]
}

// DataParallel returns an optimiser that gives another the mean of all ranks' gradients. They are sent while the backward pass
// goes on. Before the first step every variable takes the value that it has on rank 0, but for the state of random numbers.
// From then on those that are not trained, such as a batch norm's averages, are each rank's own. A trainer that accumulates
// gradients must start with the same weights on all ranks, which is checked.
func (r *Rank) DataParallel(inner optimizer.Interface) optimizer.Interface {
	return &dataParallel{Interface: inner, rank: r}
}

type dataParallel struct {
	optimizer.Interface
	rank    *Rank
	started *model.Store // whose variables are the same on all ranks
}

func (o *dataParallel) UpdateGraph(scope *model.Scope, g *mlx.Graph, loss *mlx.Node) {
	o.update(scope, scope.BuildTrainableVariablesGradientsGraph(loss), loss.DType())
	o.once(scope.Store(), func(variables []*model.Variable) error {
		return o.rank.share(slices.DeleteFunc(variables, func(v *model.Variable) bool { return !v.InUseByGraph(g) }))
	})
}

// UpdateGraphWithGradients comes after gradients have been accumulated, when it is too late to copy the weights.
func (o *dataParallel) UpdateGraphWithGradients(scope *model.Scope, gradients []*mlx.Node, lossDType dtypes.DType) {
	o.update(scope, gradients, lossDType)
	o.once(scope.Store(), func(variables []*model.Variable) error {
		digest := sha256.New()
		for _, v := range slices.DeleteFunc(variables, func(v *model.Variable) bool { return !v.Trainable }) {
			t, err := v.Value()
			if err == nil {
				err = t.ConstBytes(func(data []byte) { digest.Write(data) })
			}
			if err != nil {
				return err
			}
		}
		return o.rank.agree(digest.Sum(nil), "weights; to accumulate gradients, give all ranks one seed or checkpoint")
	})
}

func (o *dataParallel) update(scope *model.Scope, gradients []*mlx.Node, lossDType dtypes.DType) {
	inner, ok := o.Interface.(train.OptimizeWithGradients)
	if !ok {
		panic(fmt.Errorf("tilego: a %T cannot be given gradients", o.Interface))
	}
	inner.UpdateGraphWithGradients(scope, each(gradients, o.rank.Mean), lossDType)
}

// once calls start with the variables in order, the first time that it sees a store.
func (o *dataParallel) once(store *model.Store, start func([]*model.Variable) error) {
	if o.started == store || o.rank.Group.Size() == 1 {
		return
	}
	err := store.InitializeVariables(o.rank.Backend, nil)
	if err == nil {
		err = start(slices.SortedFunc(store.IterVariables(), func(a, b *model.Variable) int { return strings.Compare(a.Path(), b.Path()) }))
	}
	if err != nil {
		panic(fmt.Errorf("tilego: starting from the same variables: %w", err))
	}
	o.started = store
}

// agree fails on all ranks unless they have one digest.
func (r *Rank) agree(digest []byte, what string) error {
	dev := r.Group.Device()
	all, err := tilego.FromSlice(dev, bytes.Repeat(digest, r.Group.Size()), r.Group.Size(), len(digest))
	if err != nil {
		return err
	}
	defer all.Close()
	own, err := all.At(r.Group.Rank())
	if err == nil {
		err = collective.AllGather(r.Group, dev.Stream(), all, own)
	}
	if err != nil {
		return err
	}
	got, err := all.ToSlice(context.Background(), dev.Stream())
	if err == nil && !bytes.Equal(got, bytes.Repeat(digest, r.Group.Size())) {
		return fmt.Errorf("the ranks have different %s", what)
	}
	return err
}

// share gives variables the values that they have on rank 0. Each rank keeps its own random numbers.
func (r *Rank) share(variables []*model.Variable) error {
	variables = slices.DeleteFunc(variables, func(v *model.Variable) bool {
		return strings.HasPrefix(v.Name(), model.RNGStateVariablePrefix) || v.Shape().Size() == 0
	})
	digest := sha256.New()
	for _, v := range variables {
		fmt.Fprintln(digest, v.Path(), v.Shape())
	}
	if err := r.agree(digest.Sum(nil), "names or shapes of variables"); err != nil {
		return err
	}
	for _, v := range variables {
		t, err := v.Value()
		if err == nil {
			var sent error
			err = t.MutableBytes(func(data []byte) { sent = r.broadcast(data) })
			err = cmp.Or(err, sent)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", v.Path(), err)
		}
	}
	return nil
}

func (r *Rank) broadcast(data []byte) error {
	x, err := tilego.FromSlice(r.Group.Device(), data)
	if err != nil {
		return err
	}
	defer x.Close()
	s := r.Group.Device().Stream()
	if err := collective.Broadcast(r.Group, s, x, 0); err != nil {
		return err
	}
	return x.Read(context.Background(), s, data) // the group has the deadline
}
