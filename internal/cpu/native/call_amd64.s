//go:build unix || windows

#include "textflag.h"

// func switchStack(entry, block, top uintptr)
TEXT ·switchStack(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ entry+0(FP), AX
	MOVQ block+8(FP), DI
	MOVQ top+16(FP), CX
	MOVQ SP, BX // the callee saves BX
	MOVQ CX, SP
	CALL AX
	MOVQ BX, SP
	RET

// func stackGuard() uintptr
TEXT ·stackGuard(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ TLS, CX
	MOVQ 0(CX)(TLS*1), AX
	ADDQ $16, AX // the linker knows this offset too
	MOVQ AX, ret+0(FP)
	RET
