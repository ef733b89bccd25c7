//go:build !linux || !amd64

package native

func mayUseTiles() bool { return false }
