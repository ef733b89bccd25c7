//go:build !linux || !arm64

package native

func hasSquares() (i8mm, bf16 bool) { return false, false }
