// Command gpt trains a small GPT on the bytes of a text file.
//
//	go run ./examples/gpt -steps 2000 book.txt
//
// It keeps checkpoints and a plot of the loss in a folder, and a later run resumes from there, as after Ctrl-C.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/model/checkpoint"
	"github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/loss"
	"github.com/gomlx/gomlx/ml/train/optimizer"
	"github.com/schollz/progressbar/v3"

	_ "github.com/tilego/tilego/gomlx"
	"github.com/tilego/tilego/gomlx/internal/gpt"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process
	if err := run(ctx, os.Args[1:], os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "gpt:", err)
		os.Exit(1)
	}
}

type options struct {
	gpt.Config
	file, dir    string
	steps, batch int
	rate         float64
}

func parse(args []string, out io.Writer) (options, error) {
	o, flags := options{Config: gpt.Config{Vocabulary: 256}}, flag.NewFlagSet("gpt [flags] TEXT_FILE", flag.ContinueOnError)
	flags.SetOutput(out)
	flags.StringVar(&o.dir, "dir", "gpt-checkpoints", "the folder for checkpoints and loss.svg")
	flags.IntVar(&o.steps, "steps", 1000, "the step at which to stop, counting those of earlier runs")
	flags.IntVar(&o.batch, "batch", 16, "sequences in a step")
	flags.Float64Var(&o.rate, "rate", 1e-3, "the learning rate")
	flags.IntVar(&o.Context, "length", 128, "bytes in a sequence")
	flags.IntVar(&o.Width, "width", 128, "the size of an embedding")
	flags.IntVar(&o.Heads, "heads", 4, "heads of attention")
	flags.IntVar(&o.Layers, "layers", 4, "blocks of attention and an MLP")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() != 1:
		return o, errors.New("name one text file, after any flags; -h lists those")
	case min(o.steps, o.batch, o.Context, o.Width, o.Heads, o.Layers) < 1 || o.Width%o.Heads != 0 || !(o.rate > 0):
		return o, errors.New("all numbers must be positive, and the width a multiple of the heads")
	}
	o.file = flags.Arg(0)
	return o, nil
}

func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args, out)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(o.file)
	if err != nil {
		return err
	}
	if len(text) <= o.Context {
		return fmt.Errorf("%s has %d bytes, and a sequence needs %d", o.file, len(text), o.Context+1)
	}
	backend, err := compute.New()
	if err != nil {
		return err
	}
	defer backend.Finalize()
	if err := dropUnfinished(o.dir, out); err != nil {
		return err
	}
	store, checkpoints, err := o.resume()
	if err != nil {
		return err
	}
	defer store.Finalize()
	adamW := optimizer.Adam().LearningRate(o.rate).WeightDecay(0.01).Done()
	trainer := train.NewTrainer(backend, store, o.Logits, loss.SparseCategoricalCrossEntropyLogits, adamW, nil, nil)
	first := int(trainer.GlobalStep())
	losses, err := readLosses(o.dir, first)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "training with %s, from step %d\n", backend.Description(), first)

	saved := time.Now()
	save := func() error {
		saved = time.Now()
		return errors.Join(writeLosses(o.dir, losses), checkpoints.Save())
	}
	bar := progressbar.NewOptions(max(o.steps-first, 1), progressbar.OptionSetWriter(out), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("steps"))
	for step := first; step < o.steps && ctx.Err() == nil; step++ {
		metrics, err := trainer.TrainStep(o.sample(text, step))
		if err != nil {
			return err
		}
		losses = append(losses, tensors.ToScalar[float32](metrics[0]))
		if last := losses[len(losses)-1]; !(last < math.MaxFloat32) {
			return fmt.Errorf("the loss is %v at step %d, so nothing more is saved; resume with a lower -rate", last, step)
		}
		for _, metric := range metrics {
			err = errors.Join(err, metric.FinalizeAll())
		}
		bar.Describe(fmt.Sprintf("loss %.3f", losses[len(losses)-1]))
		err = errors.Join(err, bar.Add(1))
		if time.Since(saved) > time.Minute {
			err = errors.Join(err, save())
		}
		if err != nil {
			return err
		}
	}
	if int(trainer.GlobalStep()) > first {
		err = save()
	}
	fmt.Fprintf(out, "\nat step %d; the checkpoints and loss.svg are in %s\n", trainer.GlobalStep(), o.dir)
	return err
}

// dropUnfinished sets aside a checkpoint whose saving was cut short. GoMLX fills its description last, and would load no earlier one.
func dropUnfinished(dir string, out io.Writer) error {
	entries, _ := os.ReadDir(dir) // there is none before the first run
	for _, entry := range entries {
		if ok, _ := filepath.Match("checkpoint-*.json", entry.Name()); !ok {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		text, err := os.ReadFile(path)
		if err == nil && !json.Valid(text) {
			fmt.Fprintf(out, "%s is unfinished, and is set aside\n", path)
			err = os.Rename(path, path+".unfinished")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resume returns the variables of the last checkpoint, if there is one.
func (o options) resume() (*model.Store, *checkpoint.Handler, error) {
	store, sizes := model.NewStore(), fmt.Sprintf("-length %d -width %d -heads %d -layers %d", o.Context, o.Width, o.Heads, o.Layers)
	store.SetParam("sizes", sizes)
	store.SetParam(model.ParamInitialSeed, int64(1))
	checkpoints, err := checkpoint.Build(store).Dir(o.dir).Keep(2).Immediate().Done()
	if err != nil {
		return nil, nil, err
	}
	if saved := model.GetRootParamOr(store, "sizes", sizes); saved != sizes {
		return nil, nil, fmt.Errorf("the model in %s has %s; give those flags, or another -dir", o.dir, saved)
	}
	// A checkpoint has the learning rate too.
	return store, checkpoints, optimizer.LearningRateVar(store.RootScope(), dtypes.Float32, o.rate).SetValue(tensors.FromScalar(float32(o.rate)))
}

// sample returns random sequences, each with the bytes that come next. They depend only on the step, so that resuming changes nothing.
func (o options) sample(text []byte, step int) train.Batch {
	random := rand.New(rand.NewPCG(uint64(step), 0))
	var inputs, labels []int32
	for range o.batch {
		start := random.IntN(len(text) - o.Context)
		for i := range o.Context {
			inputs, labels = append(inputs, int32(text[start+i])), append(labels, int32(text[start+i+1]))
		}
	}
	return train.Batch{
		Inputs: []*tensors.Tensor{tensors.FromFlatDataAndDimensions(inputs, o.batch, o.Context)},
		Labels: []*tensors.Tensor{tensors.FromFlatDataAndDimensions(labels, o.batch, o.Context, 1)},
	}
}
