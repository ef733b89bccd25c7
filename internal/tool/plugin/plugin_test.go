package plugin_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/tool/plugin"
	"github.com/tilego/tilego/internal/tool/replay"
)

// scale sets *out = *in × by, unless by is negative.
const scale = `tt.func public @scale(%out: !tt.ptr<f32>, %in: !tt.ptr<f32>, %by: f32) {
	%zero = arith.constant 0.0 : f32
	%ok = arith.cmpf oge, %by, %zero : f32
	tt.assert %ok, "negative" : i1 loc("/home/someone/scale.py":7:4)
	%x = tt.load %in : !tt.ptr<f32>
	%y = arith.mulf %x, %by : f32
	tt.store %out, %y : !tt.ptr<f32>
	tt.return
}`

func loaded(t *testing.T) (*plugin.Device, *plugin.Kernel, []float32) {
	t.Helper()
	dev, err := plugin.Open("interp")
	if err != nil {
		t.Fatal(err)
	}
	args := []launch.Arg{{Name: "out", Type: "*fp32"}, {Name: "in", Type: "*fp32"}, {Name: "by", Type: "fp32"}}
	k, err := dev.Load(plugin.Source{Header: launch.Header{Kernel: "scale", Args: args}, IR: scale})
	if err != nil {
		t.Fatal(err)
	}
	data, pinner := []float32{1, 2, 3}, new(runtime.Pinner)
	pinner.Pin(&data[0])
	t.Cleanup(func() { _, _ = k.Close(), dev.Close(); pinner.Unpin() })
	return dev, k, data
}

// pointer returns the words for an element of storage.
func pointer(storage []float32, index uint64) []uint64 {
	start := uint64(uintptr(unsafe.Pointer(&storage[0])))
	return []uint64{start + 4*index, start, 4 * uint64(len(storage))}
}

func words(out, in []uint64, by float64) []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, slices.Concat([]uint64{0, 1, 1, 1}, out, in, []uint64{math.Float64bits(by)}))
	return data
}

func TestLaunch(t *testing.T) {
	_, k, data := loaded(t)
	_, err := k.Launch(words(pointer(data, 0), pointer(data, 0), -1))
	if failure := plugin.Describe(err); failure.Kind != "assertion" || failure.Line != 7 {
		t.Errorf("got %+v", failure)
	}
	for range 2 {
		if _, err := k.Launch(words(pointer(data, 1), pointer(data, 1), 3)); err != nil {
			t.Fatal(err)
		}
	}
	if want := []float32{1, 18, 3}; !slices.Equal(data, want) {
		t.Errorf("got %v, want %v", data, want)
	}
	if _, err := k.Launch(nil); !strings.Contains(fmt.Sprint(err), "has 0 bytes of arguments, want 88") {
		t.Errorf("got error %v", err)
	}
}

func TestRecord(t *testing.T) {
	dev, k, data := loaded(t)
	recording := plugin.Recording{Path: filepath.Join(t.TempDir(), "scale.zip")}
	for want, in := range map[string][]uint64{"overlap in part": pointer(data[1:], 0), "bare address": {pointer(data, 0)[0], 0, 0}} {
		failure := plugin.Describe(k.Record(words(pointer(data, 0), in, 2), recording))
		if failure.Kind != "record" || !strings.Contains(failure.Message, want) {
			t.Errorf("got %+v, want %q", failure, want)
		}
	}
	if err := k.Record(words(pointer(data, 0), pointer(data, 2), 0.1), recording); err != nil {
		t.Fatal(err)
	}
	f, err := launch.Open(recording.Path)
	if err != nil {
		t.Fatal(err)
	}
	if len(f.Before) != 1 || len(f.After) != 1 || f.Tolerance != nil || !strings.Contains(string(f.IR), `loc("scale.py":7:4)`) {
		t.Errorf("got %+v", f)
	}
	buffers, err := replay.Run(t.Context(), f, dev.Device, false, device.Options{})
	if err == nil {
		err = f.Judge(buffers)
	}
	if err != nil {
		t.Error(err)
	}
}
