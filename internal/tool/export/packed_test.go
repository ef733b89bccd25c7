//go:build linux

package export_test

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/internal/tool/export"
	"github.com/tilego/tilego/internal/tool/replay"
)

var launches = flag.String("launches", "../../testing/conformance/testdata", "the `folder` of the launch files to export")

// tensor and value are laid out as in tilego.h.
type (
	tensor struct {
		data             uint64
		device, id, rank int32
		code, bits       uint8
		lanes            uint16
		shape, strides   *int64
		byteOffset       uint64
	}
	value struct {
		tag, _ int32
		bits   uint64
	}
)

// library calls packed functions from Go.
type library struct {
	handle uintptr
	device int32 // on which tensors claim to be
	error  func() string
}

func open(t *testing.T, requests ...export.Request) *library {
	testenv.Tool(t, "gcc")
	l := &library{device: 1, handle: must(purego.Dlopen(build(t, "gcc", write(t, requests...), "-shared", "-fPIC"), purego.RTLD_NOW))}
	t.Cleanup(func() { _ = purego.Dlclose(l.handle) })
	purego.RegisterLibFunc(&l.error, l.handle, "tilego_error")
	return l
}

var typeCodes = map[ir.Kind]uint8{ir.I1: 6, ir.F8E4M3: 10, ir.F8E5M2: 12, ir.F16: 2, ir.BF16: 4, ir.F32: 2, ir.F64: 2}

// call returns the message of a failure, or "".
func (l *library) call(name string, args []compile.Arg, grid [3]int) string {
	var pinned runtime.Pinner
	defer pinned.Unpin()
	var values []value
	for _, a := range args {
		switch kind := a.Elem.Kind; {
		case a.InMemory:
			t := &tensor{data: a.Bits, device: l.device, rank: int32(len(a.Sizes)), code: typeCodes[kind], bits: uint8(8 * kind.Bytes()), lanes: 1}
			if a.Elem.Unsigned && kind != ir.I1 {
				t.code = 1
			}
			t.shape, t.strides = unsafe.SliceData(a.Sizes), unsafe.SliceData(a.Strides)
			pinned.Pin(t)
			values = append(values, value{tag: 7, bits: uint64(uintptr(unsafe.Pointer(t)))})
		case kind == ir.I1:
			values = append(values, value{tag: 2, bits: a.Bits})
		case kind.IsFloat():
			values = append(values, value{tag: 3, bits: math.Float64bits(compile.Number(a.Elem, a.Bits))})
		case a.Elem.Unsigned:
			values = append(values, value{tag: 1, bits: a.Bits})
		default:
			values = append(values, value{tag: 1, bits: uint64(kind.Signed(a.Bits))})
		}
	}
	for _, size := range grid {
		values = append(values, value{tag: 1, bits: uint64(size)})
	}
	var packed func(context uintptr, args []value, count int32) int32
	purego.RegisterLibFunc(&packed, l.handle, "tg_"+name+"_packed")
	runtime.LockOSThread() // which holds the message
	defer runtime.UnlockOSThread()
	if packed(0, values, int32(len(values))) != 0 {
		return l.error()
	}
	return ""
}

// TestSameChecksAsGo gives every kind of argument to a launch from Go and to an exported kernel.
func TestSameChecksAsGo(t *testing.T) {
	r := export.Request{Kernel: load("testdata/kernels.go", "Fill"), Targets: hostTargets[len(hostTargets)-1:]}
	for name := range strings.FieldsSeq("bool int8 uint8 int16 uint32 int64 uint64 F8E4M3 F8E5M2 F16 BF16 float32 float64") {
		r.Bindings = append(r.Bindings, front.Binding{Types: map[string]front.Elem{"T": must(compile.ParseElem(name))}})
	}
	l, cell := open(t, r), memory.Buffer{Data: make([]byte, 1<<20)} // too large for a stack, which might move
	array := func(elem front.Elem, offset uint64) compile.Arg {
		return compile.Arg{Elem: elem, Bits: cell.Address() + offset, InMemory: true, Sizes: []int64{1}, Strides: []int64{1}}
	}
	all := []compile.Arg{{Elem: front.Elem{Kind: ir.I1}, Bits: 1}, array(f32, 0)}
	for _, n := range []int64{0, -1, 127, 128, -128, -129, 255, 256, 1 << 15, 1<<32 - 1, 1 << 32, math.MaxInt64, math.MinInt64} {
		all = append(all, compile.Arg{Elem: front.Elem{Kind: ir.I64}, Bits: uint64(n)})
	}
	for _, x := range []float64{math.Copysign(0, -1), 0.1, 1.0625, 1.1875, 464, 65519, -65520, 1e-3, 3e-8, 0x1p-25, 1e-40, 1e-320, 1e39, math.Inf(-1)} {
		all = append(all, compile.Arg{Elem: front.Elem{Kind: ir.F64}, Bits: math.Float64bits(x)})
	}
	for _, b := range r.Bindings {
		elem := b.Types["T"]
		for _, out := range []compile.Arg{array(elem, 0), array(elem, 1), all[0]} {
			for _, x := range all {
				if (!out.InMemory || out.Bits%8 != 0) && x.Bits != 0 {
					continue // one mistake at a time
				}
				clear(cell.Data[:16])
				args := []compile.Arg{out, x}
				got, want := l.call("Fill", args, [3]int{1, 1, 1}), ""
				if _, err := compile.Specialise(r.Kernel, [3]int{1, 1, 1}, args, nil); err != nil {
					want, args[1].Bits = err.Error(), 0
				}
				if stored := binary.LittleEndian.Uint64(cell.Data); got != want || stored != args[1].Bits {
					t.Errorf("%v into %s stores %#x and says %q; want %#x and %q", x, compile.ElemName(elem), stored, got, args[1].Bits, want)
				}
			}
		}
	}
}

func TestPreconditionsAndBounds(t *testing.T) {
	r := export.Request{Kernel: load("testdata/kernels.go", "Ramp"), Targets: hostTargets[len(hostTargets)-1:], Bindings: []front.Binding{{}}}
	l, cell, i32 := open(t, r), memory.Buffer{Data: make([]byte, 1<<20)}, front.Elem{Kind: ir.I32}
	for _, c := range []struct {
		size, grid, n, where int
		scale                float64
		written              int
		want                 string
	}{
		{12, 2, 12, 0, 1, 12, ""},
		{13, 2, 13, 0, 1, 13, ""},
		{12, 1, 12, 0, 1, 0, "kernels.go:23:2: the grid is too small"},
		{12, 2, 12, 0, -1, 0, "a bad scale or count"},
		{12, 2, 11, 0, 1, 0, "a bad scale or count"},
		{12, 2, 16, 0, 1, 8, "kernels.go:26:"},
		{13, 2, 16, 0, 1, 8, "kernels.go:26:"},
		{12, 2, 12, 12, 1, 12, "kernels.go:27:"},
	} {
		clear(cell.Data[:256])
		cell.Data[128] = byte(c.where)
		got := l.call("Ramp", []compile.Arg{
			{Elem: i32, Bits: cell.Address(), InMemory: true, Sizes: []int64{int64(c.size)}, Strides: []int64{1}},
			{Elem: i32, Bits: cell.Address() + 128, InMemory: true, Sizes: []int64{4}, Strides: []int64{1}},
			{Elem: i32, Bits: uint64(c.n)},
			{Elem: front.Elem{Kind: ir.F64}, Bits: math.Float64bits(c.scale)},
		}, [3]int{c.grid, 1, 1})
		written := 128 - bytes.Count(cell.Data[:128], []byte{0})
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || written != c.written {
			t.Errorf("%+v writes %d elements, and says %q", c, written, got)
		}
	}
}

func TestSameOverlapsAsGo(t *testing.T) {
	r := export.Request{Kernel: load("testdata/kernels.go", "Separate"), Targets: hostTargets[len(hostTargets)-1:], Bindings: []front.Binding{{}}}
	l, cell, source := open(t, r), memory.Buffer{Data: make([]byte, 1<<20)}, rand.New(rand.NewPCG(1, 2))
	random := func(kind ir.Kind, rank int) compile.Arg {
		a := compile.Arg{Elem: front.Elem{Kind: kind}, Bits: cell.Address() + 4096 + 2*source.Uint64N(40), InMemory: true}
		for range rank {
			a.Sizes, a.Strides = append(a.Sizes, source.Int64N(6)), append(a.Strides, source.Int64N(41)-20)
		}
		return a
	}
	seen, grid := map[string]bool{}, [3]int{1, 1, 1}
	for i := range 1000 {
		args := []compile.Arg{random(ir.I16, 2), random(ir.I16, 2), random(ir.I8, 3)}
		if i%4 == 0 {
			args[1] = args[0]
		}
		launch, want := must(compile.Specialise(r.Kernel, grid, args, nil)), ""
		if _, err := compile.Build(r.Kernel, launch.Spec(), compile.Options{}); err != nil {
			want = err.Error()[strings.LastIndex(err.Error(), ": "):]
		}
		seen[want] = true
		if got := l.call("Separate", args, grid); (got == "") != (want == "") || !strings.HasSuffix(got, want) {
			t.Fatalf("%+v: got %q, want %q", args, got, want)
		}
	}
	if len(seen) != 4 {
		t.Errorf("the only answers were %v", seen)
	}
}

func TestMissingDriver(t *testing.T) {
	if _, err := purego.Dlopen("libcuda.so.1", purego.RTLD_LAZY); err == nil {
		t.Skip("this machine has an NVIDIA driver")
	}
	l := open(t, export.Request{
		Kernel: load("testdata/kernels.go", "Fill"), Targets: []string{"sm_80"}, Bindings: []front.Binding{{Types: map[string]front.Elem{"T": f32}}},
	})
	args := []compile.Arg{{Elem: f32, InMemory: true, Sizes: []int64{0}}, {Elem: f32}}
	for device, want := range map[int32]string{1: "argument out: got a tensor on cpu, want one on cuda:0", 2: "Fill: no NVIDIA driver"} {
		l.device = device
		if got := l.call("Fill", args, [3]int{1, 1, 1}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLaunchFiles(t *testing.T) {
	var files []*launch.File
	var requests []export.Request
	paths := must(filepath.Glob(*launches + "/*/*.zip"))
	for i, path := range paths {
		f := must(launch.Open(path))
		files = append(files, f)
		requests = append(requests, export.Request{
			Kernel: must(source.Recorded(f, false)), Name: fmt.Sprint(i), Targets: hostTargets[len(hostTargets)-1:], Bindings: []front.Binding{{}},
		})
	}
	l, dev := open(t, requests...), must(device.Open("interp"))
	defer dev.Close()
	for i, f := range files {
		buffers := must(replay.Buffers(f, dev))
		grid, after := [3]int{1, 1, 1}, slices.Clone(f.Before)
		copy(grid[:], f.Grid)
		if message := l.call(fmt.Sprint(i), device.Describe(replay.Arguments(f, buffers)), grid); message != "" {
			t.Errorf("%s: %s", paths[i], message)
			continue
		}
		for j := range after {
			after[j].Data = make([]byte, len(after[j].Data))
			if err := buffers[after[j].Name].Read(0, after[j].Data); err != nil {
				t.Fatal(err)
			}
		}
		if err := f.Judge(after); err != nil {
			t.Errorf("%s: %v", paths[i], err)
		}
	}
}
