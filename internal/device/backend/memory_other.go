//go:build !linux

package backend

import "math"

// memoryLimit sets none, since these systems refuse a mapping or swap, rather than kill.
func memoryLimit() int64 { return math.MaxInt64 }

func preferHugePages([]byte) {}
