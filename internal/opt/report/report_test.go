package report_test

import (
	"cmp"
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
)

func TestFormat(t *testing.T) {
	for _, c := range []struct {
		format string
		kind   ir.Kind
		bits   uint64
		want   string
	}{
		{"%d", ir.I8, 0xfe, "-2"},
		{"%v", ir.I32, 0xfffffffe, "-2"},
		{"%5u", ir.I8, 0xfe, "  254"},
		{"%#04x", ir.I16, 0xfe, "0x00fe"},
		{"%v", ir.I1, 1, "true"},
		{"%d", ir.I1, 1, "1"},
		{"%v", ir.Ptr, 4096, "0x1000"},
		{"%v", ir.F32, uint64(math.Float32bits(0.1)), "0.1"},
		{"%.2f%%", ir.F16, 0x3e00, "1.50%"},
		{"%g", ir.F64, math.Float64bits(1e-300), "1e-300"},
	} {
		op := &ir.Op{Code: ir.OpPrint, Attr: ir.Text(c.format), Args: []*ir.Value{{Type: ir.Scalar(c.kind)}}}
		if got := report.Format(op, []uint64{c.bits}); got != c.want {
			t.Errorf("%s of %v %#x is %q, want %q", c.format, c.kind, c.bits, got, c.want)
		}
	}
}

var i32 = ir.Scalar(ir.I32)

// chatty prints a line, then a tile, and then asserts that the tile is below limit.
func chatty(rows, cols int, limit int64) *ir.Func {
	b := ir.NewBuilder(ir.NewFunc("chatty"))
	b.Pos = diag.Pos{File: "k.go", Line: 7}
	shape := ir.ShapeOf(rows, cols)
	program := b.Broadcast(b.Value(ir.OpProgramID, i32, ir.Axis(1)), shape)
	n := b.Arith(ir.OpAdd, b.Arith(ir.OpAdd, b.Iota(shape, 0), b.Iota(shape, 1)), program)
	b.Do(ir.OpPrint, ir.Text("start"))
	b.Do(ir.OpPrint, ir.Text("%d %v"), b.Arith(ir.OpNeg, n), b.Convert(ir.OpSToF, b.Iota(shape, 1), ir.BF16))
	b.Do(ir.OpAssert, ir.Text("%d in row %d"), b.Cmp(ir.Lt, n, b.Int(n.Type, limit)), n, b.Iota(shape, 0))
	b.Do(ir.OpPrint, ir.Text("end"))
	return b.Func
}

// log is what launches left behind.
type log struct {
	failure, prints []byte
	tables          report.Tables
}

// read prints the log, and returns the failure of the last launch.
func (l log) read(out io.Writer) error {
	return cmp.Or(l.tables.Print(l.prints, out), l.tables[len(l.tables)-1].Failure(l.failure))
}

// launch instruments the kernels, and runs them on one print buffer.
func launch(t *testing.T, grid [3]int, kernels ...*ir.Func) log {
	t.Helper()
	l := log{prints: make([]byte, report.PrintSize)}
	for i, f := range kernels {
		l.tables, l.failure = append(l.tables, report.Instrument(f)), make([]byte, report.FailureSize)
		if err := ir.Verify(f); err != nil {
			t.Fatal(err)
		}
		var leaked strings.Builder
		buffers := memory.Map{{Data: l.failure}, {Data: l.prints}}
		args := []uint64{buffers[0].Address(), buffers[1].Address(), uint64(i)}
		err := interp.Run(t.Context(), f, grid, args, buffers, interp.Options{Output: &leaked, Races: true})
		if err != nil || leaked.Len() > 0 {
			t.Fatalf("the instrumented kernel printed %q and gave %v", &leaked, err)
		}
	}
	return l
}

func TestBufferAgreesWithInterpreter(t *testing.T) {
	var want, got strings.Builder
	grid := [3]int{2, 2, 1}
	for _, f := range []*ir.Func{chatty(2, 3, 99), chatty(1, 1, 99)} {
		if err := interp.Run(t.Context(), f, grid, nil, nil, interp.Options{Output: &want}); err != nil {
			t.Fatal(err)
		}
	}
	l := launch(t, grid, chatty(2, 3, 99), chatty(1, 1, 99))
	if err := l.read(&got); err != nil || got.String() != want.String() || !strings.Contains(got.String(), "-4 2\nend\n") {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, &want)
	}
}

func TestFirstFailureWinsAndEndsItsProgram(t *testing.T) {
	const want = "k.go:7: program (0, 1, 0): 4 in row 1"
	grid := [3]int{1, 3, 1}
	if err := interp.Run(t.Context(), chatty(2, 3, 4), grid, nil, nil, interp.Options{}); err == nil || err.Error() != want {
		t.Errorf("the interpreter gives %v, want %s", err, want)
	}
	var out strings.Builder
	l := launch(t, grid, chatty(2, 3, 4))
	if failure, ok := errors.AsType[*report.Failure](l.read(&out)); !ok || failure.Error() != want {
		t.Errorf("got %v, want %s", failure, want)
	}
	if starts, ends := strings.Count(out.String(), "start"), strings.Count(out.String(), "end"); starts != 3 || ends != 1 {
		t.Errorf("%d programs started and %d ended, want 3 and 1", starts, ends)
	}
}

func TestFullBufferCountsDroppedLines(t *testing.T) {
	var out strings.Builder
	l := launch(t, [3]int{1, 1, 1}, chatty(512, 512, 9999))
	if err := l.read(&out); err == nil || !strings.HasPrefix(err.Error(), "262145 printed lines were dropped") || out.String() != "start\n" {
		t.Errorf("got %v and %q", err, &out)
	}
}

func TestOverwrittenBufferIsAnError(t *testing.T) {
	for _, at := range []int{0, 7, report.PrintHeaderSize, report.PrintHeaderSize + 7} {
		l := launch(t, [3]int{1, 1, 1}, chatty(1, 1, 99))
		if at < report.PrintHeaderSize {
			l.failure[at] = 0x77
		} else {
			l.prints[at] = 0x77
		}
		if err := l.read(&strings.Builder{}); err == nil || !strings.Contains(err.Error(), "overwrote") {
			t.Errorf("a stray byte at %d gives %v", at, err)
		}
	}
}

func TestQuietKernelIsLeftAlone(t *testing.T) {
	f := ir.NewFunc("quiet")
	if table := report.Instrument(f); table != nil || len(f.Body.Params) != 0 {
		t.Errorf("got table %v and %d parameters", table, len(f.Body.Params))
	}
}
