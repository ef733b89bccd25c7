// Package smem allocates shared memory in thread IR.
//
// Whoever needs a buffer claims it, orders its own accesses to it, and releases it after each read:
//
//	%at = intrinsic<smem.buffer id=0 bytes=512 align=16> : i32
//	intrinsic<smem.claim> %at
//	…
//	intrinsic<smem.release> %at
//
// [Allocate] then turns each address into a constant. Buffers whose lives do not overlap share memory, with a barrier
// between them where a slow thread could still be reading the first.
package smem

import (
	"errors"
	"fmt"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// request is the Attr of the op that gives a buffer's address. The op has no effect, so it can leave a loop together with
// the arithmetic on the address. The id keeps buffers of one size apart.
type request struct{ id, bytes, align int }

func (r request) String() string {
	return fmt.Sprintf("smem.buffer id=%d bytes=%d align=%d", r.id, r.bytes, r.align)
}

func (request) Effects() ir.Effects { return 0 }

func (r request) Check(op *ir.Op) error {
	if len(op.Args) > 0 || len(op.Results) != 1 || r.bytes < 1 || r.align < 1 {
		return errors.New("a buffer has a size, an alignment and an address")
	}
	return nil
}

// mark is the Attr of the ops that bound a buffer's life.
type mark string

const (
	claim   mark = "smem.claim"
	release mark = "smem.release"
)

func (m mark) String() string    { return string(m) }
func (mark) Effects() ir.Effects { return ir.Writes }

func (m mark) Check(op *ir.Op) error {
	if len(op.Args) == 1 && op.Args[0].Def != nil {
		if _, ok := op.Args[0].Def.Attr.(request); ok {
			return nil
		}
	}
	return fmt.Errorf("%v takes a buffer", m)
}

// Claim returns the address of a new buffer, which every thread may write at once. Ids must differ within a function.
func Claim(b *ir.Builder, id, bytes, align int) *ir.Value {
	addr := b.Value(ir.OpIntrinsic, ir.Scalar(ir.I32), request{id, bytes, align})
	b.Do(ir.OpIntrinsic, claim, addr)
	return addr
}

// Release says that the thread has read a buffer, which lives until its last release.
func Release(b *ir.Builder, buffer *ir.Value) { b.Do(ir.OpIntrinsic, release, buffer) }

// Users are the threads that use buffers: all of a program's, or with warp specialisation the consumers.
type Users struct {
	Threads int
	All     bool
}

// Barrier emits a barrier among the users.
func (u Users) Barrier(b *thread.Builder, flags ir.Flags) {
	if u.All {
		b.Emit(&ir.Op{Code: ir.OpBarrier, Flags: flags})
		return
	}
	const consumersBarrier = 1 // number 0 is that of the whole program
	b.BarrierSync(b.I32(consumersBarrier), u.Threads)
}

func (u Users) isBarrier(op *ir.Op) bool {
	return op.Code == ir.OpBarrier || thread.CodeOf(op) == thread.BarrierSync && op.Attr.(thread.Intrinsic).Count == u.Threads
}
