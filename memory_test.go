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

// fill returns tensors that leave the host no room. The pages that no one touches cost no memory.
func (r rig) fill() (kept []*tilego.Tensor[int8]) {
	if runtime.GOOS != "linux" {
		r.Skip("only Linux tells how much memory the process may have")
	}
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
	return kept
}

func TestFullInterpreter(t *testing.T) {
	r := on(t, "interp").straying()
	x, spare := must(tilego.Zeros[int32](r.dev, 1<<20)), must(tilego.Zeros[int8](r.dev, 32<<20))
	kept := r.fill()
	r.ok(spare.Close())
	outOfMemory := func(err error, want string) {
		r.Helper()
		r.fails(err, want)
		if !errors.Is(err, tilego.ErrOutOfMemory) {
			t.Errorf("%v is not ErrOutOfMemory", err)
		}
	}
	ones := r.kernel("Ones")
	outOfMemory(r.run(ones, 1, x, 1<<22), "tiles")
	outOfMemory(r.run(ones, 1<<10, x, 1<<10), "races")
	outOfMemory(r.run(r.kernel("Wait"), 2, x), "races")
	r.ok(r.run(ones.With(tilego.Options{AllowRaces: true}), 1<<10, x, 1<<10))
	r.ok(r.run(ones, 1<<6, x, 1<<10))
	for _, x := range kept {
		r.ok(x.Close())
	}
}

func TestFullCPU(t *testing.T) {
	r := on(t, "cpu")
	kept := r.fill()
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
