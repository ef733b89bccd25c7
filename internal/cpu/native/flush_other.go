//go:build unix && !arm64

package native

// flushInstructions has nothing to do where the caches are coherent.
func flushInstructions([]byte) {}
