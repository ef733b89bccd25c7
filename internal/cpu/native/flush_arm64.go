//go:build unix

package native

// flushInstructions makes what was written to code visible to every core's instruction fetch.
//
//go:noescape
func flushInstructions(code []byte)
