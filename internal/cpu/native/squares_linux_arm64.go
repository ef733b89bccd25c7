package native

import "golang.org/x/sys/unix"

// hasSquares reports whether the processor has smmla and bfmmla.
func hasSquares() (i8mm, bf16 bool) {
	const hwcap2, i8mmBit, bf16Bit = 26, 1 << 13, 1 << 14
	pairs, _ := unix.Auxv() // without which neither is used
	for _, pair := range pairs {
		if pair[0] == hwcap2 {
			return pair[1]&i8mmBit != 0, pair[1]&bf16Bit != 0
		}
	}
	return false, false
}
