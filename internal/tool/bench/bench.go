// Package bench times the kernels of package kernels on a suite of workloads, the way that the scripts in peers/ time
// Triton and PyTorch on the same.
//
// A workload has a table of candidates: tile sizes, warps and stages. They are compiled in parallel. Each then runs on
// an output full of NaN, which must all be overwritten, and samples of the result must match plain float64 Go. Those
// that pass are timed briefly, and the fastest get the peers' full measurement. Inputs are made and inspected by
// kernels, so that only the samples cross to the host.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/tune"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tool/bench/fixture"
	"github.com/tilego/tilego/kernels"
)

// Report is the figures of one run.
type Report struct {
	Device    string            `json:"device"`
	LaunchUS  float64           `json:"launch_us"`
	Workloads map[string]Result `json:"workloads"`
}

// Result is the fastest candidate of a workload.
type Result struct {
	MS        float64 `json:"ms"`
	CompileMS float64 `json:"compile_ms"`
	Rate      float64 `json:"rate"`
	Unit      string  `json:"unit"`
	Kernel    string  `json:"kernel"`
	Config    string  `json:"config"`
}

// Options choose what is run and shown.
type Options struct {
	Device     string
	Prefixes   []string      // of the workloads' names; none means all
	Candidates []string      // instead of the workloads' own
	Time       time.Duration // for which a finalist is timed, if not the usual
	Peers      Peers         // to compare with in the table
	Table      io.Writer     // takes a line for each workload
	Log        io.Writer     // takes a line for each candidate that fails,
	Verbose    bool          // or for each
}

// ErrUsage is the cause of an error in the Options.
var ErrUsage = errors.New("wrong usage")

// finalists is how many candidates get a full measurement. The peers give one to all, and the brief ones are a few percent off.
const finalists = 4

type runner struct {
	rig
	Options
	failures int
}

// Run times the suite for a device. A candidate that fails does not stop the others, but is an error at the end.
func Run(ctx context.Context, options Options) (Report, error) {
	report := Report{Workloads: map[string]Result{}}
	r, err := newRunner(ctx, options)
	if err != nil {
		return report, err
	}
	err = r.runSuite(&report)
	if !errors.Is(err, errHung) {
		err = cmp.Or(err, r.device.Close())
	}
	return report, err
}

func newRunner(ctx context.Context, options Options) (*runner, error) {
	loaded, err := loadKernels()
	if err != nil {
		return nil, err
	}
	r := &runner{rig: rig{ctx: ctx, kernels: loaded}, Options: options}
	r.device, err = device.Open(options.Device)
	return r, err
}

func loadKernels() (all []*device.Kernel, err error) {
	loaded, err := source.Load(kernels.Source())
	fixtures, fixtureErr := source.Load(fixture.Source())
	for _, k := range slices.Concat(loaded, fixtures) {
		all = append(all, device.NewKernel(k))
	}
	return all, cmp.Or(err, fixtureErr)
}

func (r *runner) runSuite(report *Report) error {
	suite := cpuSuite()
	if !r.device.OnHost() {
		suite = gpuSuite()
	}
	suite, err := r.choose(suite)
	if err != nil {
		return err
	}
	*report = r.newReport()
	if r.err != nil {
		return r.err
	}
	fmt.Fprintf(r.Table, "%s: a launch takes %.2f µs\n", report.Device, report.LaunchUS)
	for _, w := range suite {
		configs, _ := w.configs()
		result, err := r.measure(w, configs)
		if err != nil {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
		if result.MS > 0 {
			report.Workloads[w.Name] = result
			fmt.Fprintf(r.Table, "%-36s %10.4f ms %9.2f %-7s%s  compiled in %5.1f ms  %s %s\n", w.Name, result.MS, result.Rate, result.Unit,
				r.Peers.speeds(map[string]Result{w.Name: result}), result.CompileMS, result.Kernel, result.Config)
		}
	}
	if means := r.Peers.speeds(report.Workloads); means != "" {
		fmt.Fprintf(r.Table, "%-68s%s\n", "geometric mean", means)
	}
	if r.failures > 0 {
		return fmt.Errorf("%d candidates failed", r.failures)
	}
	return nil
}

// choose applies the options to a suite.
func (r *runner) choose(suite []Workload) (chosen []Workload, err error) {
	var names []string
	for _, w := range suite {
		names = append(names, w.Name)
		if len(r.Prefixes) > 0 && !slices.ContainsFunc(r.Prefixes, func(p string) bool { return strings.HasPrefix(w.Name, p) }) {
			continue
		}
		if len(r.Candidates) > 0 {
			w.candidates = r.Candidates
		}
		if _, err := w.configs(); err != nil {
			return nil, fmt.Errorf("%w: %s: %w", ErrUsage, w.Name, err)
		}
		chosen = append(chosen, w)
	}
	for _, prefix := range r.Prefixes {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
			return nil, fmt.Errorf("%w: no workload starts with %q; this device has %s", ErrUsage, prefix, strings.Join(names, ", "))
		}
	}
	return chosen, nil
}

func (w Workload) configs() (all []tune.Config, err error) {
	known := slices.Concat(w.settings, []string{tune.Warps, tune.Stages})
	for _, line := range w.candidates {
		configs, err := tune.ParseConfigs(line)
		if err != nil {
			return nil, err
		}
		for name := range configs[0] {
			if !slices.Contains(known, name) {
				return nil, fmt.Errorf("%q sets more than %s", line, strings.Join(known, ", "))
			}
		}
		all = append(all, configs...)
	}
	return all, nil
}

// measure returns the zero Result if every candidate fails, and an error only if the run cannot go on.
func (r *runner) measure(w Workload, configs []tune.Config) (Result, error) {
	r.source = rand.New(rand.NewPCG(1, 2))
	in, found := w.prepare(&r.rig), r.tensor(front.Elem{Kind: ir.I32}, 1)
	median, quick, full := r.timer()
	if r.Time > 0 {
		quick.measure, full.measure = min(quick.measure, r.Time/4), r.Time/time.Duration(full.rounds)
	}
	if r.err != nil {
		return Result{}, r.err
	}
	trials := make([]tune.Trial, len(configs))
	tune.InParallel(len(trials), func(i int) {
		trials[i].Config = configs[i]
		trials[i].Call, trials[i].Refused = r.bind(in.launch(configs[i]), configs[i])
	})
	var passed []tune.Trial
	for i, t := range trials {
		if t.Refused == nil {
			t.Refused = r.check(t.Call, in, found)
		}
		if t.Refused == nil {
			t.Time = median(t.Call, quick)
		}
		r.log(w, t)
		if r.err != nil {
			return r.retry(w, passed, configs[i+1:])
		}
		if t.Refused == nil {
			passed = append(passed, t)
		}
	}
	var result Result
	slices.SortStableFunc(passed, func(a, b tune.Trial) int { return cmp.Compare(a.Time, b.Time) })
	passed = passed[:min(finalists, len(passed))]
	if len(passed) > 0 {
		for round := range full.rounds {
			for i := range passed {
				if took := median(passed[i].Call, full); round == 0 || took < passed[i].Time {
					passed[i].Time = took
				}
			}
		}
		best := slices.MinFunc(passed, func(a, b tune.Trial) int { return cmp.Compare(a.Time, b.Time) })
		l := in.launch(best.Config)
		result = r.resultOf(w, best)
		result.Kernel, result.CompileMS = l.kernel, 1e3*r.compileTime(w.files, l, best.Config).Seconds()
	}
	r.release()
	return result, r.err
}

// retry starts a workload afresh without the candidate that faulted, since a GPU's context is then beyond use.
func (r *runner) retry(w Workload, passed []tune.Trial, untried []tune.Config) (Result, error) {
	if errors.Is(r.err, errHung) || r.ctx.Err() != nil {
		return Result{}, r.err
	}
	_ = r.device.Close() // it fails with the fault, which has been reported
	reopened, err := device.Open(r.Device)
	if err != nil {
		return Result{}, err
	}
	r.device, r.tensors, r.err = reopened, nil, nil
	var configs []tune.Config
	for _, t := range passed {
		configs = append(configs, t.Config)
	}
	return r.measure(w, append(configs, untried...))
}

func (r *runner) resultOf(w Workload, t tune.Trial) Result {
	prefix, scale := "G", 1e9
	if !r.device.OnHost() {
		prefix, scale = "T", 1e12
	}
	seconds := max(t.Time, time.Nanosecond).Seconds()
	return Result{MS: 1e3 * seconds, Rate: w.work / seconds / scale, Unit: prefix + w.counts + "/s", Config: t.Config.String()}
}

func (r *runner) log(w Workload, t tune.Trial) {
	if err := cmp.Or(t.Refused, r.err); err != nil {
		r.failures++
		fmt.Fprintf(r.Log, "  %s with %v: %v\n", w.Name, t.Config, err)
	} else if r.Verbose {
		result := r.resultOf(w, t)
		fmt.Fprintf(r.Log, "  %-34s %10.4f ms %9.2f %-7s  %v  %s\n", w.Name, result.MS, result.Rate, result.Unit, t.Config, t.Call.Resources())
	}
}
