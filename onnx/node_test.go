package onnx_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/onnx"
	"github.com/tilego/tilego/onnx/internal/proto"
)

var all = flag.Bool("all", false, "run every node test on every device, and not a sample on the slow ones")

// folderOf returns the folder that an environment variable names, or ends the test.
func folderOf(t testing.TB, variable, script string) string {
	t.Helper()
	dir := os.Getenv(variable)
	if dir == "" {
		testenv.Missing(t, "%s is not set to a folder that %s wrote", variable, script)
	}
	return dir
}

// excused reads testdata/not_passed.txt, which has a reason on a line and then the cases to which it applies, indented.
func excused(t *testing.T) (failing, onEvaluator map[string]bool) {
	text, err := os.ReadFile("testdata/not_passed.txt")
	if err != nil {
		t.Fatal(err)
	}
	failing, onEvaluator = map[string]bool{}, map[string]bool{}
	names := failing
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "Only the evaluator") {
			names = onEvaluator
		}
		if strings.HasPrefix(line, "\t") {
			for name := range strings.FieldsSeq(line) {
				names[name] = true
			}
		}
	}
	return failing, onEvaluator
}

// TestNodes runs ONNX's own tests, with their tolerances. On the evaluator, those that are excused must still fail.
func TestNodes(t *testing.T) {
	root := folderOf(t, "TILEGO_ONNX_TESTS", "testdata/cases.py")
	cases, err := os.ReadDir(root)
	if err != nil {
		t.Fatal(err)
	}
	cases = slices.DeleteFunc(cases, func(e os.DirEntry) bool { return !e.IsDir() })
	excuses, onEvaluator := excused(t)
	devices(t, "interp,cpu,sim:sm_90", func(t *testing.T, device string, dev *tilego.Device) {
		step := 1
		if strings.HasPrefix(device, "sim") && !*all {
			step = 16
		}
		for i, c := range cases {
			if i%step != 0 || excuses[c.Name()] && device != "interp" {
				continue
			}
			t.Run(c.Name(), func(t *testing.T) {
				t.Parallel()
				isExcused := excuses[c.Name()] || onEvaluator[c.Name()] && device == "interp"
				err := runCase(t.Context(), dev, filepath.Join(root, c.Name()))
				switch {
				case err != nil && isExcused:
					t.Skip(err)
				case err != nil:
					t.Error(err)
				case isExcused:
					t.Error("it passes; take it out of testdata/not_passed.txt")
				}
			})
		}
	})
}

func readTensors(dir, kind string, count int) ([]*graph.Tensor, error) {
	tensors := make([]*graph.Tensor, count)
	for i := range tensors {
		data, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("%s_%d.pb", kind, i)))
		if err != nil {
			return nil, err
		}
		message, err := proto.ReadTensor(data)
		if err != nil {
			return nil, err
		}
		tensors[i], err = message.Decode()
		if err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

func runCase(ctx context.Context, dev *tilego.Device, dir string) error {
	file, err := onnx.Load(os.DirFS(dir), "model.onnx")
	if err != nil {
		return err
	}
	inputs, err := readTensors(dir, "input", len(file.Inputs()))
	if err != nil {
		return err
	}
	want, err := readTensors(dir, "output", len(file.Outputs()))
	if err != nil {
		return err
	}
	var relative, absolute float64
	text, err := os.ReadFile(filepath.Join(dir, "tolerance"))
	if err == nil {
		_, err = fmt.Sscan(string(text), &relative, &absolute)
	}
	if err != nil {
		return err
	}
	model, err := file.Compile(dev)
	if err != nil {
		return err
	}
	defer model.Close()
	got, err := model.Run(ctx, inputs...)
	for i := range got {
		if got[i].Elem() == graph.BF16 { // as ONNX's runner has it
			relative = max(relative, 1.0/64)
		}
		err = errors.Join(err, compare(got[i], want[i], relative, absolute))
	}
	return err
}
