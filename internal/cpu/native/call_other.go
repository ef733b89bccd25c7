//go:build !((amd64 || arm64) && (unix || windows))

package native

const canCall = false

func call(_, _, _ uintptr) { panic("no code can have been loaded") }
