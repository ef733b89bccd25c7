package tilego_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/tilego/tilego"
)

func TestAddressKeepsATensor(t *testing.T) {
	everywhere(t, func(r rig) {
		if info := r.dev.Info(); info.Target == "" || info.HostMemory && info.WarpSize > 0 {
			return // the interpreter and the simulators let a kernel reach only its arguments
		}
		for _, size := range []int{1, 1 << 20} {
			data := make([]int32, size)
			data[0] = 42
			table := must(tilego.FromSlice(r.dev, []uint64{uint64(r.ints(data...).Address())}))
			data[0] = -1
			for range 3 {
				runtime.GC()
				r.ints(data...)
			}
			out := r.ints(0)
			r.ok(r.kernel("Follow").Launch(r.s, tilego.Grid{1}, out, table))
			holds(r, out, 42)
		}
	})
}

// The pages that no one touches cost no memory, so this can fill the machine.
func TestFullCPU(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells how much memory the process may have")
	}
	r := on(t, "cpu")
	var kept []*tilego.Tensor[int8]
	for _, size := range []int{1 << 30, 32 << 20, 1 << 20, 64 << 10} {
		for {
			x, err := tilego.Zeros[int8](r.dev, size)
			if errors.Is(err, tilego.ErrOutOfMemory) {
				break
			}
			r.ok(err)
			kept = append(kept, x)
		}
	}
	runtime.KeepAlive(kept)
	for range 2 * len(kept) { // each fits only because those before are garbage
		r.ok(second(tilego.Zeros[int8](r.dev, 256<<20)))
	}
}

func TestDroppedTensorsMakeRoom(t *testing.T) {
	everywhere(t, func(r rig) {
		if r.dev.Info().HostMemory || r.dev.Info().Software {
			return
		}
		for range 200 { // more than any card has
			r.ok(second(tilego.Zeros[int8](r.dev, 1<<30)))
		}
	})
}

func TestMemoryIsNotReusedUnderQueuedWork(t *testing.T) {
	everywhere(t, func(r rig) {
		delay := 20_000_000
		if r.dev.Info().Target == "" || r.dev.Info().Software || r.dev.Info().HostMemory {
			delay = 20_000
		}
		other, in := must(r.dev.NewStream()), r.ints(3)
		slow := r.double(other, in, delay)
		result := r.double(other, slow, 0)
		r.ok(errors.Join(slow.Close(), in.Close(), r.program.Close()))
		a, b := r.ints(-5, -5), r.ints(-5, -5)
		r.starts(result, 12)
		holds(r, a, -5, -5)
		holds(r, b, -5, -5)
	})
}
