//go:build unix

#include "textflag.h"

// func flushInstructions(code []byte)
//
// It steps by 16 bytes, the least size of a cache line, since macOS does not let a program ask for the real one.
TEXT ·flushInstructions(SB), NOSPLIT|NOFRAME, $0-24
	MOVD code_base+0(FP), R0
	MOVD code_len+8(FP), R1
	ADD  R0, R1
	MOVD R0, R2

clean:
	DC   CVAU, R2
	ADD  $16, R2
	CMP  R1, R2
	BLO  clean
	DSB  $11 // inner shareable

invalidate:
	WORD $0xd50b7520 // IC IVAU, R0
	ADD  $16, R0
	CMP  R1, R0
	BLO  invalidate
	DSB  $11
	ISB  $15
	RET
