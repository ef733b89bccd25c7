// Package visa writes thread IR as vISA, the virtual instruction set of Intel's GPUs.
//
// A warp is the SIMD lanes of one hardware thread. A value takes a register, with a dword for each lane, or just one
// element if it is the same in all of them. On a chip with 16 lanes, x = threadid + n is
//
//	add (M1, 16) v2(0,0)<1> v1(0,0)<1;1,0> v0(0,0)<0;1,0>
//
// First package expand replaces the ops that the chip lacks, still as thread IR. Selection then picks instructions with no thought
// for what their operands may be. One table says that: legalisation reads it to split instructions and to copy operands,
// the verifier holds the result against it, and the printer takes its syntax from it.
//
// A value of fewer than 32 bits lies in the low bytes of its dword, with anything above. An i1 is a dword of zeros or ones.
package visa

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/visa/expand"
)

// Write returns k as a .visaasm file, for Intel's finalizer.
func Write(k *thread.Kernel, t *target.Target) ([]byte, error) {
	p, err := generate(k, t)
	if err != nil {
		return nil, err
	}
	return p.file(k), nil
}

func generate(k *thread.Kernel, t *target.Target) (*program, error) {
	f, err := expand.Func(k.Func, t)
	if err != nil {
		return nil, err
	}
	p := newProgram(t)
	selectAll(p, f)
	p.legalize()
	if err := p.verify(); err != nil {
		panic(fmt.Errorf("bad vISA: %w", err))
	}
	return p, nil
}
