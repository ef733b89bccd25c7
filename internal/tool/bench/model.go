package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/internal/device/tune"
)

// Model is a whole model as a workload.
type Model struct {
	Name, Config string
	Compile      func(*tilego.Device) (*graph.Model, error)
	Inputs       []*graph.Tensor
}

// RunModel times a model as the peers do: the median of whole calls, each waited for, with all tensors on the device.
// Its compile time is what the first answer takes beyond that.
func RunModel(ctx context.Context, options Options, m Model) (Report, error) {
	r, err := newRunner(ctx, options)
	if err != nil {
		return Report{}, err
	}
	result, err := r.timeModel(m)
	if err != nil {
		_ = r.device.Close() // it may fail with the same fault
		return Report{}, err
	}
	report := r.newReport()
	report.Workloads[m.Name] = result
	fmt.Fprintf(r.Table, "%s on %s: %.4f ms%s, and %.0f ms more for the first run\n", m.Name, report.Device, result.MS,
		r.Peers.speeds(report.Workloads), result.CompileMS)
	return report, cmp.Or(r.err, r.device.Close())
}

func (r *runner) newReport() Report {
	info := r.device.Info()
	return Report{strings.TrimSuffix(info.Model+", "+info.Target, ", "), 1e6 * r.launchTime().Seconds(), map[string]Result{}}
}

func (r *runner) timeModel(m Model) (Result, error) {
	dev := (*tilego.Device)(r.device)
	inputs, err := upload(r.ctx, dev, m.Inputs)
	if err != nil {
		return Result{}, err
	}
	start := time.Now()
	model, err := m.Compile(dev)
	if err != nil {
		return Result{}, err
	}
	defer model.Close()
	const warmUps, least, enough, atMost = 3, 20, 500 * time.Millisecond, 10 * time.Second
	var times []time.Duration
	for total := time.Duration(0); len(times) <= warmUps+2 || total < enough || len(times) <= warmUps+least && total < atMost; start = time.Now() {
		outputs, err := model.RunOnDevice(r.ctx, inputs...)
		err = cmp.Or(err, dev.Stream().Wait(r.ctx))
		for _, t := range outputs {
			err = errors.Join(err, t.Close())
		}
		if err != nil {
			return Result{}, err
		}
		times = append(times, time.Since(start))
		if len(times) > warmUps+1 {
			total += times[len(times)-1]
		}
	}
	first, median := times[0].Seconds(), max(tune.Median(times[1+warmUps:]), time.Nanosecond).Seconds()
	return Result{MS: 1e3 * median, CompileMS: 1e3 * max(first-median, 0), Rate: 1 / median, Unit: "runs/s", Kernel: m.Name, Config: m.Config}, nil
}

// upload returns copies of tensors on a device.
func upload(ctx context.Context, dev *tilego.Device, tensors []*graph.Tensor) ([]*graph.Tensor, error) {
	g, values := graph.New(), make([]graph.Value, len(tensors))
	for i, t := range tensors {
		values[i] = g.Input(fmt.Sprint(i), t.Elem(), t.Shape()...)
	}
	identity, err := g.Compile(dev, values...)
	if err != nil {
		return nil, err
	}
	defer identity.Close()
	return identity.RunOnDevice(ctx, tensors...)
}
