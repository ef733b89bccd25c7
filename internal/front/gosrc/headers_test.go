package gosrc_test

// Like plain_test.go, this file is compiled by Go and by tilego. It has each header of a counted loop, twice.

const headers, mostIterations = 4, 20

// broken runs a loop until its condition fails or it has made mostIterations.
func broken[T int32 | int64](header int32, first, limit, step T) (digest T, n int32) {
	visit := func(i T) bool {
		digest, n = digest*31+i+1, n+1
		return n == mostIterations
	}
	switch header {
	case 0:
		for i := first; i < limit; i += step {
			if visit(i) {
				break
			}
		}
	case 1:
		for i := first; i <= limit; i += step {
			if visit(i) {
				return
			}
		}
	case 2:
		for i := first; i > limit; i -= step {
			if visit(i) {
				return
			}
		}
	case 3:
		for i := first; i >= limit; i -= step {
			if visit(i) {
				break
			}
		}
	}
	return digest, n
}

// whole runs a loop that only its condition ends.
func whole[T int32 | int64](header int32, first, limit, step T) (digest T) {
	switch header {
	case 0:
		for i := first; i < limit; i += step {
			digest = digest*33 + i + 1
		}
	case 1:
		for i := first; i <= limit; i += step {
			digest = digest*33 + i + 1
		}
	case 2:
		for i := first; i > limit; i -= step {
			digest = digest*33 + i + 1
		}
	case 3:
		for i := first; i >= limit; i -= step {
			digest = digest*33 + i + 1
		}
	}
	return digest
}

func both[T int32 | int64](header int32, first, limit, step T) int32 {
	digest, n := broken(header, first, limit, step)
	if n < mostIterations {
		digest += whole(header, first, limit, step)
	}
	return int32(digest) ^ int32(int64(digest)>>32)
}
