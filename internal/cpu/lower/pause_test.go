//go:build unix

package lower_test

import (
	"encoding/binary"
	"runtime"
	"sync"
	"testing"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/ir"
)

// TestDotsOutlastPauses runs a long loop of dots while the collector signals and stops it, which with AMX also takes away
// the configuration of the tile registers.
func TestDotsOutlastPauses(t *testing.T) {
	const size, times = 64, 3000
	k := newKernel(t, 1)
	count := k.number(ir.I32, 1)
	a, b := k.input(ir.I8, size, size), k.input(ir.I8, size, size)
	k.output(k.For(k.Int(count.Type, 0), count, k.Int(count.Type, 1), []*ir.Value{k.Const(ir.Tile(ir.I32, size, size), 0)},
		func(_ *ir.Value, acc []*ir.Value) []*ir.Value { return []*ir.Value{k.Dot(a, b, acc[0], 0)} })...)
	k.check()
	once, out := k.snapshot()[2], k.buffers[2].Data

	done := make(chan struct{})
	var collector sync.WaitGroup
	defer collector.Wait()
	defer close(done)
	collector.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				runtime.GC()
			}
		}
	})
	k.args[0] = times
	for _, isa := range cpu.Supported() {
		k.run(k.lowered(isa), isa)
		for at := 0; at < len(out); at += 4 {
			if got, want := binary.LittleEndian.Uint32(out[at:]), times*binary.LittleEndian.Uint32(once[at:]); got != want {
				t.Fatalf("%s: sum %d is %d, want %d", isa.Name, at/4, int32(got), int32(want))
			}
		}
	}
}
