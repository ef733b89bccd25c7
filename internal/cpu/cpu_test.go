package cpu

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/tilego/tilego/internal/ir"
)

// TestEveryLoopCanBeStopped would hang on a kind of loop that does not poll.
func TestEveryLoopCanBeStopped(t *testing.T) {
	i32, i64 := ir.Scalar(ir.I32), ir.Scalar(ir.I64)
	none := func([]*ir.Value) []*ir.Value { return nil }
	loops := map[string]func(b *ir.Builder, p *ir.Value){
		"while": func(b *ir.Builder, p *ir.Value) {
			b.While(nil, func([]*ir.Value) []*ir.Value {
				b.Store(p, b.Int(i32, 1), nil)
				return []*ir.Value{b.Int(ir.Scalar(ir.I1), 1)}
			}, none)
		},
		"counted": func(b *ir.Builder, p *ir.Value) {
			b.For(b.Int(i64, 0), b.Int(i64, 1<<62), b.Int(i64, 1), nil, func(*ir.Value, []*ir.Value) []*ir.Value {
				b.Store(p, b.Int(i32, 1), nil)
				return nil
			})
		},
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	word := make([]int32, 1<<16) // too large for the stack, which moves
	args := []uint64{uint64(uintptr(unsafe.Pointer(&word[0])))}
	errStop := errors.New("stop")
	for name, emit := range loops {
		for _, isa := range Supported() {
			f := ir.NewFunc("endless")
			emit(ir.NewBuilder(f), f.AddParam("p", ir.PointerTo(ir.I32)))
			k, err := Compile(f, isa, Options{})
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeoutCause(t.Context(), 20*time.Millisecond, errStop)
			if err := k.Run(ctx, [3]int{2, 1, 1}, args); !errors.Is(err, errStop) {
				t.Errorf("%s on %s: got %v, want the context's cause", name, isa.Name, err)
			}
			cancel()
		}
	}
	runtime.KeepAlive(word)
}
