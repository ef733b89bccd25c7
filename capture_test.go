package tilego_test

import (
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device/driver/dynlib"
)

// otherLibrary calls NVIDIA's driver directly, as a library that shares the process would.
type otherLibrary struct {
	*testing.T
	dynlib.Library
}

//go:uintptrescapes
func (l otherLibrary) call(name string, args ...uintptr) {
	l.Helper()
	if status, _, _ := purego.SyscallN(must(l.Lookup(name)), args...); int32(status) != 0 {
		l.Fatalf("%s: error %d", name, int32(status))
	}
}

func TestAnotherLibrarysCaptureSurvives(t *testing.T) {
	driver, err := dynlib.Open("libcuda.so.1")
	if err != nil {
		t.Skipf("no GPU: %v", err)
	}
	r, l := on(t, "cuda"), otherLibrary{t, driver}
	var text strings.Builder
	r.dev.SetOutput(&text)
	in, out := r.ints(4), r.ints(0, 0)

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var context, stream, graph, executable uintptr
	const nonBlocking, globalMode = 1, 0
	l.call("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&context)), 0)
	defer l.call("cuDevicePrimaryCtxRelease_v2", 0)
	l.call("cuCtxSetCurrent", context)
	defer l.call("cuCtxSetCurrent", 0)
	l.call("cuStreamCreate", uintptr(unsafe.Pointer(&stream)), nonBlocking)
	wrapped := must(r.dev.WrapStream(stream))

	l.call("cuStreamBeginCapture_v2", stream, globalMode)
	r.ok(r.kernel("Double").Launch(wrapped, tilego.Grid{1}, out, in, 0))
	r.ok(r.kernel("Say").Launch(wrapped, tilego.Grid{1}, 7))
	r.fails(wrapped.Wait(t.Context()), "capturing")
	elsewhere(func() {
		garbage := newRig(t, r.dev)
		s := must(r.dev.NewStream())
		garbage.starts(garbage.double(s, r.ints(1), 0), 2)
		must(s.Record())
		_, _, err := tilego.Pinned[int32](r.dev, 1000)
		must(0, err)
	})
	for range 4 { // enough to have the collector run and free all that
		must(tilego.Zeros[int8](r.dev, 1<<30))
		runtime.GC()
	}
	l.call("cuStreamEndCapture", stream, uintptr(unsafe.Pointer(&graph)))
	l.call("cuGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&executable)), graph, 0)

	l.call("cuGraphLaunch", executable, stream)
	r.ok(wrapped.Wait(t.Context()))
	r.starts(out, 8)
	r.ok(in.Write(t.Context(), r.s, []int32{-1}))
	l.call("cuGraphLaunch", executable, stream)
	r.fails(wrapped.Wait(t.Context()), notPositive)
	if want := "7 from 0\n7 from 0\n"; text.String() != want {
		t.Errorf("printed %q, want %q", text.String(), want)
	}
}
