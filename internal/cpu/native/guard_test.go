//go:build unix

package native_test

import (
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tilego/tilego/internal/ir"
)

// TestAccessStopsAtItsLastByte puts arrays against a page that faults, and so ends the process if it fails.
func TestAccessStopsAtItsLastByte(t *testing.T) {
	page := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(pages) })
	if err := unix.Mprotect(pages[page:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	eachKind(t, storedKinds, func(e *expectations, rng *rand.Rand, kind ir.Kind) {
		for count := range e.ISA.Lanes + 1 {
			last, values := array{kind, pages[page-count*kind.Bytes() : page+1]}, randomArray(rng, kind, e.ISA.Lanes)
			first := func(lane int) uint64 {
				if lane < count {
					return values.at(lane)
				}
				return 0
			}
			var mask *ir.Value
			if count < e.ISA.Lanes {
				mask = e.FirstLanes(e.read(newArray(ir.I32, 1, func(int) uint64 { return uint64(count) }), ir.Shape{}, nil))
			}
			x, lanes := e.read(values, e.Shape, nil), e.Iota(e.Shape, 0)
			e.Store(e.element(last, nil), x, mask)
			e.expect(e.Load(x.Type, e.element(last, nil), mask), first, "load of", count)
			e.Scatter(e.element(last, lanes), x, mask)
			e.expect(e.Gather(kind, e.element(last, lanes), mask), first, "gather of", count)
			if count == 1 {
				e.expect(e.Splat(e.read(last, ir.Shape{}, nil)), func(int) uint64 { return values.at(0) }, "broadcast")
			}
		}
	})
}
