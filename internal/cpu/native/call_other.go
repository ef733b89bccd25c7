//go:build !((amd64 || arm64) && (unix || windows))

package native

const canCall = false

func switchStack(_, _, _ uintptr) { panic("no code runs on this platform") }

func stackGuard() uintptr { return 0 }
