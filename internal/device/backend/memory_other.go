//go:build !linux

package backend

import "math"

// MemoryLimit sets none, since these systems refuse a mapping or swap, rather than kill.
func MemoryLimit() int64 { return math.MaxInt64 }

func preferHugePages([]byte) {}
