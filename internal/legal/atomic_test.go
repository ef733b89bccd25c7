package legal_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// TestAtomics has 12 elements update 8 neighbouring places, with one masked off and four places hit twice.
func TestAtomics(t *testing.T) {
	for _, k := range kinds()[1:] {
		for update := ir.Exchange; update <= ir.UMax+1; update++ {
			f := function(k.String(), ir.Tile(k, 12), 1, func(b *ir.Builder, x []*ir.Value) []*ir.Value {
				index := b.Iota(x[0].Type.Shape, 0)
				base := b.Broadcast(b.Func.AddParam("p", ir.PointerTo(k)), x[0].Type.Shape)
				p, mask := b.Arith(ir.OpAddPtr, base, b.Arith(ir.OpAnd, index, b.Int(index.Type, 7))), b.Cmp(ir.Ne, index, b.Int(index.Type, 5))
				if update > ir.UMax {
					return []*ir.Value{b.Value(ir.OpCAS, x[0].Type, ir.Atomic{}, p, b.Const(x[0].Type, small(k, 1)), x[0], mask)}
				}
				return []*ir.Value{b.Value(ir.OpAtomic, x[0].Type, ir.Atomic{Update: update}, p, x[0], mask)}
			})
			if ir.Verify(f) != nil {
				continue // floats have no bitwise updates
			}
			wantOld, wantMemory := runAtomic(t, f, k)
			for _, backEnd := range backEnds {
				old, memory := runAtomic(t, legalized(t, f, backEnd.native), k)
				if !slices.Equal(old, wantOld) || !bytes.Equal(memory, wantMemory) {
					t.Errorf("update %d of %v for %s gives %x and leaves %x, want %x and %x", int(update), k, backEnd.name, old, memory, wantOld, wantMemory)
				}
			}
		}
	}
}

func small(k ir.Kind, n int) uint64 {
	if k.IsFloat() {
		return scalar.FromFloat(k, float64(n))
	}
	return k.Wrap(uint64(n))
}

func runAtomic(t *testing.T, f *ir.Func, k ir.Kind) (old []uint64, after []byte) {
	t.Helper()
	buffer, x := memory.Buffer{Data: make([]byte, 64)}, make([]uint64, 12)
	for i := range 8 {
		copy(buffer.Data[i*k.Bytes():], binary.LittleEndian.AppendUint64(nil, small(k, i%4-1))[:k.Bytes()])
	}
	for i := range x {
		x[i] = small(k, 4-i)
	}
	results, err := interp.Call(t.Context(), f, [][]uint64{x, {buffer.Address()}}, memory.Map{buffer}, interp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return results[0], buffer.Data
}
