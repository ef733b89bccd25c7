// Package thread is the thread IR: what one thread of a GPU program does.
//
// It is a dialect of package ir in which every value is a scalar. It keeps the elementwise ops, const, programid,
// numprograms, for, while, if, barrier, exit and asm, and adds the intrinsics that [Code] lists. This program reverses
// 32 words:
//
//	%t = intrinsic<threadid> : i32
//	%at = addptr %p, %t : ptr<i32>
//	%x = intrinsic<load> %at, %true : i32
//	%y = intrinsic<shuffle.xor> %x, %thirtyone : i32
//	intrinsic<store> %at, %true, %y
//
// There are no vector types: a wide access has several operands or results, and narrow elements travel packed in
// words. So the tile IR's passes, printer and verifier serve here unchanged. A global address is a pointer, whatever
// its pointee; a shared address is an i32 count of bytes into the program's one buffer, which is aligned to 1024.
// Every access is aligned to its whole width.
//
// Conditions may differ between threads. All threads that have not exited must reach a barrier, which orders shared and
// global memory among them; all lanes must reach an intrinsic of a warp. An asm op is one copy of its text, with an
// operand for each constraint.
//
// Each intrinsic has a row in one table, which drives checking, printing and parsing. [Builder] panics on a misfit, at
// the line of the lowering that made it.
package thread

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Kernel is a function in thread IR with what a launch of it needs.
type Kernel struct {
	Func        *ir.Func
	Warps       int
	SharedBytes int

	MaxRegisters int // for each thread at the start, or 0 to leave it to the assembler; needed for setmaxnreg
	Cluster      int // how many copies run together for each program, as neighbours along a longer axis 0; 0 means 1

	TensorMaps []TensorMap // encoded at launch, and passed after the function's parameters

	// SkipsPadding says that tensor loads leave out a tile's padding. Threads may still read it, and drop what comes of that.
	SkipsPadding bool

	Start
	Aborts *Aborts // nil if every launch has a failure record
}

// Aborts lets a launch pass null for its failure record. A failure then ends the driver's context, as CUDA's assertions do.
type Aborts struct {
	Record   int      // the place of that parameter
	Messages []string // of the sites
}

// Start says when a launch's programs may start.
type Start struct {
	Cooperative bool // all at once, so that each may wait for any other; a grid too large for that is refused
	Dependent   bool // before the stream's previous launch has ended, for which the kernel waits by itself
}

// Verify checks that k is well-formed thread IR that t can run.
func Verify(k *Kernel, t *target.Target) error {
	if err := k.Fits(t); err != nil {
		return err
	}
	if err := ir.Verify(k.Func); err != nil {
		return err
	}
	for i := range k.TensorMaps {
		if err := k.TensorMaps[i].check(k.Func); err != nil {
			return fmt.Errorf("tensor map %d: %w", i, err)
		}
	}
	for op := range k.Func.All() {
		if err := k.admits(op, t); err != nil {
			return diag.Errorf(op.Pos, "%s: %v", Name(op), err)
		}
	}
	return nil
}

// ErrTooLarge is the cause of an error for a kernel that smaller tiles or fewer stages might cure.
var ErrTooLarge = errors.New("out of resources")

// Fits checks the resources that k asks for against t's limits.
func (k *Kernel) Fits(t *target.Target) error {
	threads := k.Warps * t.WarpSize
	switch {
	case k.Warps < 1 || threads > t.MaxThreads:
		return fmt.Errorf("%d warps do not suit %s, which allows 1 to %d", k.Warps, t.Name, t.MaxThreads/t.WarpSize)
	case k.SharedBytes > t.SharedBytes:
		return fmt.Errorf("%w: the kernel needs %d bytes of shared memory, and %s has %d", ErrTooLarge, k.SharedBytes, t.Name, t.SharedBytes)
	case k.Cluster > t.MaxCluster:
		return fmt.Errorf("a cluster of %d programs is more than the %d of %s", k.Cluster, t.MaxCluster, t.Name)
	case k.MaxRegisters > t.MaxRegisters || k.MaxRegisters*threads > t.RegistersPerCore:
		return fmt.Errorf("%w: %s has no room for %d threads of %d registers", ErrTooLarge, t.Name, threads, k.MaxRegisters)
	}
	return nil
}

func (k *Kernel) admits(op *ir.Op, t *target.Target) error {
	for _, v := range op.Results {
		if !v.Type.IsScalar() {
			return fmt.Errorf("gives %v, which is no scalar", v.Type)
		}
	}
	switch op.Code {
	case ir.OpConst, ir.OpProgramID, ir.OpNumPrograms, ir.OpFor, ir.OpWhile, ir.OpIf, ir.OpBarrier, ir.OpExit, ir.OpAsm:
		return nil
	case ir.OpIntrinsic:
		if in, ok := op.Attr.(Intrinsic); ok {
			return k.admitsIntrinsic(op, in, t)
		}
	}
	if !op.Code.IsElementwise() {
		return fmt.Errorf("is no op of the thread IR")
	}
	if !t.Native(op) {
		return fmt.Errorf("%s has no such instruction for %v", t.Name, op.Args[0].Type)
	}
	return nil
}

func (k *Kernel) admitsIntrinsic(op *ir.Op, in Intrinsic, t *target.Target) error {
	row := &table[in.Code]
	if row.needs != nil && !row.needs(t, in, op) {
		return fmt.Errorf("%s has no such instruction", t.Name)
	}
	if in.Code == GrowRegisters || in.Code == ShrinkRegisters {
		return want(k.MaxRegisters > 0, "the kernel does not say how many registers it starts with")
	}
	if row.options&takesMap == 0 {
		return nil
	}
	if in.Map >= len(k.TensorMaps) {
		return fmt.Errorf("the kernel has no tensor map %d", in.Map)
	}
	rank := len(k.TensorMaps[in.Map].Box)
	return want(in.Code == PrefetchMap || len(op.Args)-len(row.args) == rank, "needs a coordinate for each axis of its map")
}

// Name returns the name of an op or of its intrinsic, for messages.
func Name(op *ir.Op) string {
	if in, ok := op.Attr.(Intrinsic); ok {
		return in.Code.String()
	}
	return op.Code.String()
}

// Header returns the comment lines that go before the kernel's function in its text.
func (k *Kernel) Header() string {
	var text strings.Builder
	fmt.Fprintf(&text, "// warps=%d shared=%d registers=%d cluster=%d\n",
		k.Warps, k.SharedBytes, k.MaxRegisters, k.Cluster)
	for i, m := range k.TensorMaps {
		fmt.Fprintf(&text, "// map %d: %v\n", i, m)
	}
	return text.String()
}

// Symbol returns the name under which a driver finds k in its module.
func (k *Kernel) Symbol() string {
	var name strings.Builder
	for i, c := range []byte(k.Func.Name) {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		if letter || c == '_' || i > 0 && '0' <= c && c <= '9' {
			name.WriteByte(c)
		} else {
			fmt.Fprintf(&name, "$%02x", c)
		}
	}
	// The suffix keeps clear of an assembler's own words, such as PTX's WARP_SZ, and of the empty name.
	return name.String() + "_kernel"
}
