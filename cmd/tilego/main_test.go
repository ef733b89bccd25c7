package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tilego/tilego/internal/format/launch"
	o "github.com/tilego/tilego/internal/testing/onnxtest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"tilego": main}) }

func TestScripts(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOT", root)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "npy": writeNPY, "onnx": writeModel, "regrid": regrid},
	})
}

// exits STATUS ARG… runs tilego, which must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("tilego", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// regrid FROM TO PROGRAMS copies a launch file with another grid.
func regrid(ts *testscript.TestScript, _ bool, args []string) {
	file, err := launch.Open(ts.MkAbs(args[0]))
	ts.Check(err)
	file.Grid[0], err = strconv.Atoi(args[2])
	ts.Check(err)
	var zipped bytes.Buffer
	ts.Check(file.Write(&zipped))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), zipped.Bytes(), 0o666))
}

// npy FILE DESCR FORTRAN SHAPE NUMBER… writes the numbers as float32s after such a header.
func writeNPY(ts *testscript.TestScript, _ bool, args []string) {
	header := "{'descr': '" + args[1] + "', 'fortran_order': " + args[2] + ", 'shape': " + args[3] + ", }\n"
	file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	var order binary.AppendByteOrder = binary.LittleEndian
	if args[1][0] == '>' {
		order = binary.BigEndian
	}
	for _, text := range args[4:] {
		x, err := strconv.ParseFloat(text, 32)
		ts.Check(err)
		file = order.AppendUint32(file, math.Float32bits(float32(x)))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), file, 0o666))
}

// onnx FILE writes a model of one layer.
func writeModel(ts *testscript.TestScript, _ bool, args []string) {
	model := o.Model(13, o.Graph(
		o.Input("x", o.Float, -1, 2), o.Weight("w", o.Float, []float32{1, -2, 3, -4}, 2, 2),
		o.Node("MatMul", "x w", "p"), o.Node("Relu", "p", "y"), o.Node("ReduceSum", "y", "total"),
		o.Output("y", o.Float, -1, 2), o.Output("total", o.Float, 1, 1),
	))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), model, 0o666))
}
