package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/internal/tool/bench"
	"github.com/tilego/tilego/internal/tool/explain"
	"github.com/tilego/tilego/onnx"
)

// isModel reports whether the words of a command line start with an ONNX file.
func isModel(words []string) bool {
	return len(words) > 0 && strings.EqualFold(filepath.Ext(words[0]), ".onnx")
}

var precisions = map[string]graph.Precision{"exact": graph.Exact, "tf32": graph.TF32, "bf16": graph.RoundToBF16, "f16": graph.RoundToF16}

// modelFlags are the flags that apply to a model. A command has those that make sense for it.
var modelFlags = []string{"device", "precision", "save", "json", "against", "output"}

// orModel makes a command for kernels take a model too.
func orModel(cmd *cobra.Command, verb func(*modelJob) error) {
	precision, forKernels := cmd.Flags().String("precision", "exact", "of a model's float32 products, as `NAME`: exact, tf32, bf16 or f16"), cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, words []string) (err error) {
		if !isModel(words) {
			if cmd.Flags().Changed("precision") {
				return usagef("--precision is for a MODEL.onnx")
			}
			return forKernels(cmd, words)
		}
		cmd.Flags().Visit(func(f *pflag.Flag) {
			if !slices.Contains(modelFlags, f.Name) {
				err = usagef("--%s is for a kernel, not a model", f.Name)
			}
		})
		j := &modelJob{cmd: cmd, path: words[0], precision: *precision, device: cmd.Flag("device").Value.String()}
		if _, ok := precisions[j.precision]; !ok {
			err = usagef("--precision %s: want exact, tf32, bf16 or f16", j.precision)
		}
		if err == nil {
			err = j.load(words[1:])
		}
		if err != nil {
			return err
		}
		return verb(j)
	}
}

// modelJob is a model with its inputs.
type modelJob struct {
	cmd                     *cobra.Command
	path, device, precision string
	file                    *onnx.Model
	inputs                  []*graph.Tensor
}

func (j *modelJob) load(words []string) (err error) {
	defer j.showProgress("reading " + j.path)()
	if _, err := os.Stat(j.path); err != nil {
		return err // with the path as it was typed
	}
	j.file, err = onnx.Load(os.DirFS(filepath.Dir(j.path)), filepath.Base(j.path))
	if err != nil {
		return err
	}
	j.inputs, err = modelInputs(j.cmd.Context(), j.file.Inputs(), words)
	for i, port := range j.file.Inputs() {
		switch {
		case err != nil || j.inputs[i] != nil:
		case j.cmd.Name() == "run":
			err = usagef("the model needs %s=VALUE; it takes %s", port.Name, listPorts(j.file.Inputs()))
		default:
			j.inputs[i], err = filled(port.Elem, 1, smallest(port))
			fmt.Fprintf(j.cmd.ErrOrStderr(), "tilego: %s is not given, and is taken as %v\n", port, j.inputs[i])
		}
	}
	return err
}

// showProgress says every few seconds what is being done, until its result is called.
func (j *modelJob) showProgress(doing string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done, start := make(chan struct{}), time.Now()
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(3 * time.Second):
				fmt.Fprintf(j.cmd.ErrOrStderr(), "tilego: %s, %.0f s\n", doing, time.Since(start).Seconds())
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func (j *modelJob) compile(dev *tilego.Device) (*graph.Model, error) {
	return j.file.CompileWith(dev, graph.Options{Precision: precisions[j.precision]})
}

// name is the file's, or its folder's if the file has the usual one.
func (j *modelJob) name() string {
	path, _ := filepath.Abs(j.path)
	if name := strings.TrimSuffix(filepath.Base(j.path), filepath.Ext(j.path)); name != "model" {
		return name
	}
	return filepath.Base(filepath.Dir(path))
}

// firstRun compiles and runs the model, and then calls use while the device is still open.
func (j *modelJob) firstRun(use func(*tilego.Device, *graph.Model, []*graph.Tensor) error) error {
	dev, err := tilego.Open(j.device)
	if err != nil {
		return err
	}
	defer dev.Close()
	model, err := j.compile(dev)
	if err != nil {
		return err
	}
	stop := j.showProgress("compiling and running")
	outputs, err := model.Run(j.cmd.Context(), j.inputs...)
	stop()
	if err != nil {
		return err
	}
	return use(dev, model, outputs)
}

func (f *runFlags) runModel(j *modelJob) error {
	ports := j.file.Outputs()
	var saves []save
	var sources []int
	for _, flag := range f.saves {
		name, file, _ := strings.Cut(flag, "=")
		i := slices.IndexFunc(ports, func(p onnx.Port) bool { return p.Name == name })
		if i < 0 {
			return usagef("--save %s: the model gives %s", flag, listPorts(ports))
		}
		s, err := parseSave(flag, name, file, elemOf(cmp.Or(ports[i].Elem, graph.Float32)), saves)
		if err != nil {
			return err
		}
		saves, sources = append(saves, s), append(sources, i)
	}
	return j.firstRun(func(_ *tilego.Device, _ *graph.Model, outputs []*graph.Tensor) error {
		for k, i := range sources {
			saves[k].elem, saves[k].shape = elemOf(outputs[i].Elem()), outputs[i].Shape()
			saves[k].read = func() ([]byte, error) { return outputs[i].Bytes(j.cmd.Context()) }
		}
		for i := 0; i < len(outputs) && len(saves) == 0; i++ {
			if _, err := fmt.Fprintf(j.cmd.OutOrStdout(), "%s = %v\n", ports[i].Name, outputs[i]); err != nil {
				return err
			}
		}
		return saveAll(j.cmd.Context(), saves)
	})
}

func (j *modelJob) bench(options bench.Options) (bench.Report, error) {
	defer j.showProgress("compiling and timing")()
	return bench.RunModel(j.cmd.Context(), options, bench.Model{Name: j.name(), Config: "precision=" + j.precision, Compile: j.compile, Inputs: j.inputs})
}

func (f *compileFlags) explainModel(j *modelJob) error {
	if isSameFile(j.path, f.output) {
		return usagef("-o %s would overwrite the model", f.output)
	}
	return j.firstRun(func(dev *tilego.Device, model *graph.Model, _ []*graph.Tensor) error {
		if dev.Info().Target == "" {
			return usagef("device %s compiles no kernels", dev.Info().Name)
		}
		stop := j.showProgress("timing each kernel")
		kernels, err := model.Explain(j.cmd.Context(), j.inputs...)
		stop()
		if err != nil {
			return err
		}
		report := explain.Model{Name: j.name(), Device: dev.Info().Name, Kernels: kernels}
		return f.show(j.cmd, report.Text(), report.WritePage)
	})
}
