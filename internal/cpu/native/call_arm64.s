//go:build unix || windows

#include "textflag.h"

// func switchStack(entry, block, top uintptr)
TEXT ·switchStack(SB), NOSPLIT|NOFRAME, $0-24
	MOVD entry+0(FP), R1
	MOVD block+8(FP), R0
	MOVD top+16(FP), R2
	MOVD RSP, R19 // the callee saves R19 and R20
	MOVD R30, R20
	MOVD R2, RSP
	CALL (R1)
	MOVD R19, RSP
	MOVD R20, R30
	RET

// func stackGuard() uintptr
TEXT ·stackGuard(SB), NOSPLIT|NOFRAME, $0-8
	ADD  $16, g, R0 // the linker knows this offset too
	MOVD R0, ret+0(FP)
	RET
