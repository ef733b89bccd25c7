package launch_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/format/safetensors"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tool/replay"
)

// kernel sets p[n] = p[0] + x.
const kernel = `tt.func public @k(%p: !tt.ptr<f32>, %n: i32, %x: f32) {
	%old = tt.load %p : !tt.ptr<f32>
	%new = arith.addf %old, %x : f32
	%q = tt.addptr %p, %n : !tt.ptr<f32>, i32
	tt.store %q, %new : !tt.ptr<f32>
	tt.return
}`

func floats(values ...float32) []safetensors.Tensor {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return []safetensors.Tensor{{Name: "p", Elem: front.Elem{Kind: ir.F32}, Shape: []int64{int64(len(values))}, Data: data}}
}

func sample() *launch.File {
	args := []launch.Arg{{Name: "p", Type: "*fp32", Buffer: "p", Offset: 4}, {Name: "n", Type: "i32", Value: "-1"}, {Name: "x", Type: "fp32", Value: "0.5"}}
	return &launch.File{
		Name:   "k.zip",
		Header: launch.Header{Format: launch.Format, Kernel: "k", Grid: []int{1}, Fusion: true, Args: args},
		IR:     []byte(kernel), Before: floats(1, 2), After: floats(2.5, 2),
	}
}

// repacked returns the sample's bytes after edit has seen each member. An empty name drops it.
func repacked(t testing.TB, edit func(name, text string) (string, string)) []byte {
	t.Helper()
	var written, edited bytes.Buffer
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(sample().Write(&written))
	in, err := zip.NewReader(bytes.NewReader(written.Bytes()), int64(written.Len()))
	must(err)
	out := zip.NewWriter(&edited)
	for _, member := range in.File {
		r, err := member.Open()
		must(err)
		data, err := io.ReadAll(r)
		must(err)
		if name, text := edit(member.Name, string(data)); name != "" {
			w, err := out.Create(name)
			must(err)
			_, err = io.WriteString(w, text)
			must(err)
		}
	}
	must(out.Close())
	return edited.Bytes()
}

func unchanged(name, text string) (string, string) { return name, text }

func run(t *testing.T, on string, data []byte, options device.Options) error {
	t.Helper()
	dev, err := device.Open(on)
	if err != nil {
		t.Skip(err)
	}
	defer dev.Close()
	f, err := launch.Read("k.zip", data)
	if err != nil {
		return err
	}
	buffers, err := replay.Run(t.Context(), f, dev, false, options)
	if err != nil {
		return err
	}
	return f.Judge(buffers)
}

func TestWriteThenRead(t *testing.T) {
	got, err := launch.Read("k.zip", repacked(t, unchanged))
	if err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v and error %v, want %+v", got, err, sample())
	}
}

func TestRepackedByHand(t *testing.T) {
	data := repacked(t, func(name, text string) (string, string) {
		if !strings.HasSuffix(name, ".safetensors") {
			text = "\uFEFF" + strings.ReplaceAll(strings.Replace(text, `"grid"`, `"later": 1, "grid"`, 1), "\n", "\r\n")
		}
		return `folder\` + name, text
	})
	if err := run(t, "interp", data, device.Options{}); err != nil {
		t.Error(err)
	}
}

func TestFaults(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{`"format": 1`, `"format": 2`, "k.zip/launch.json: the format is 2"},
		{`"format": 1`, `"format": "1"`, `k.zip/launch.json:2:14: the field "format" cannot be this string`},
		{`"k",`, `"k"`, "k.zip/launch.json:4:2: invalid character"},
		{`"k",`, `"other",`, `there is no kernel "other"`},
		{"[\n  1\n ]", "[-1]", "the grid is [-1]"},
		{`"tolerance": null`, `"tolerance": -1`, "the tolerance is -1"},
		{`"*fp32"`, `"*fp33"`, `argument 1, "p": unknown type "*fp33"`},
		{`"*fp32"`, `"*fp16"`, "argument p: got a tensor of F16, want float32"},
		{`"*fp32"`, `"tensordesc<fp32[4]>"`, "a descriptor needs a shape"},
		{`"buffer": "p"`, `"buffer": "q"`, `has no buffer "q"`},
		{`"offset": 4`, `"offset": 12`, "the offset 12 is outside the 8 bytes"},
		{`"-1"`, `"4294967296"`, `"4294967296" is no value of type i32`},
		{`"0.5"`, `"0,5"`, `"0,5" is no value of type fp32`},
		{`"0.5"`, `"0.75"`, "p[0] is 2.75 (0x40300000), want 2.5 (0x40200000) (1 of 2 elements are wrong)"},
		{"arith.addf", "arith.add", `k.zip/kernel.ttir:3:9: unknown op "arith.add"`},
		{`"F32"`, `"F33"`, "k.zip/before.safetensors: "},
		{"after.safetensors", "", "k.zip/after.safetensors: the launch file lacks this member"},
		{"after.safetensors", "launch.json", "two members of this name"},
		{`"format"`, strings.Repeat(" ", launch.MaxHeader), "the limit is 1048576"},
	} {
		err := run(t, "interp", repacked(t, func(name, text string) (string, string) {
			return strings.Replace(name, test.old, test.new, 1), strings.Replace(text, test.old, test.new, 1)
		}), device.Options{})
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("with %.20q for %q: got error %v, want %q", test.new, test.old, err, test.want)
		}
	}
}

func TestGuardsShowAStrayStore(t *testing.T) {
	data := repacked(t, func(name, text string) (string, string) { return name, strings.Replace(text, `"-1"`, `"1"`, 1) })
	if err := run(t, "cpu", data, device.Options{Options: compile.Options{Unchecked: true}}); !strings.Contains(fmt.Sprint(err), `wrote just outside buffer "p"`) {
		t.Errorf("got error %v", err)
	}
}

func TestCutShort(t *testing.T) {
	data := repacked(t, unchanged)
	for end := range data {
		if _, err := launch.Read("k.zip", data[:end]); err == nil {
			t.Fatalf("the first %d of %d bytes are accepted", end, len(data))
		}
	}
}

func TestJudge(t *testing.T) {
	nan, inf, zero := float32(math.NaN()), float32(math.Inf(1)), float32(0)
	for _, test := range []struct {
		tolerance *float64
		got, want []float32
		passes    bool
	}{
		{nil, []float32{-nan, 1, 1000}, []float32{nan, 1, 1000}, true},
		{nil, []float32{-zero, 1, 1000}, []float32{0, 1, 1000}, false},
		{new(0.1), []float32{10.9, 1, 1000}, []float32{10, 1, 1000}, true},
		{new(0.1), []float32{11.1, 1, 1000}, []float32{10, 1, 1000}, false},
		{new(0.1), []float32{10, 1.7, 1000}, []float32{10, 1, 1000}, true}, // the changed elements' rms is 7.1
		{new(0.1), []float32{10, 1.8, 1000}, []float32{10, 1, 1000}, false},
		{new(0.1), []float32{1, 1, 1000}, []float32{inf, 1, 1000}, false},
		{new(0.1), []float32{inf, 2, 1000}, []float32{inf, 1, 1000}, false},
		{new(0.1), []float32{nan, 1, 1000}, []float32{1, 1, 1000}, false},
		{new(0.1), []float32{7, 7, 1000.1}, nil, false},
	} {
		f := sample()
		f.Tolerance, f.Before, f.After = test.tolerance, floats(7, 7, 1000), floats(test.want...)
		if test.want == nil {
			f.After = nil
		}
		if err := f.Judge(floats(test.got...)); (err == nil) != test.passes {
			t.Errorf("%v against %v: got error %v", test.got, test.want, err)
		}
	}
}

func TestDefaultTolerance(t *testing.T) {
	for op, want := range map[string]float64{
		"arith.addf %old, %x : f32": 0,
		"math.exp %old : f32":       1e-5,
		"math.exp %old : f32\n%half = arith.truncf %new : f32 to f16":           4e-3,
		"tt.atomic_rmw fadd, relaxed, gpu, %p, %x : (!tt.ptr<f32>, f32) -> f32": 2e-4,
	} {
		f := sample()
		f.IR = []byte(strings.Replace(kernel, "arith.addf %old, %x : f32", op, 1))
		k, err := source.Recorded(f, false)
		if err != nil {
			t.Fatal(err)
		}
		code, err := k.Build(front.Binding{})
		if got := launch.DefaultTolerance(code); err != nil || math.Abs(got-want) > 1e-12 {
			t.Errorf("%s: got %v and error %v, want %v", op, got, err, want)
		}
	}
}

// FuzzMember changes one member at a time, since checksums would stop a fuzzer of the whole zip.
func FuzzMember(f *testing.F) {
	repacked(f, func(name, text string) (string, string) {
		f.Add(name, text)
		return name, text
	})
	f.Fuzz(func(t *testing.T, member, content string) {
		file, err := launch.Read("k.zip", repacked(t, func(name, text string) (string, string) {
			if name == member {
				text = content
			}
			return name, text
		}))
		if err == nil {
			if err := file.Write(io.Discard); err != nil {
				t.Errorf("the file was read, but cannot be written: %v", err)
			}
			_ = file.Judge(file.Before)
		}
	})
}
