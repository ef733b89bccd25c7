package tl

// Philox returns the 128 random bits that Philox4x32-10 gives for a key and a counter.
func Philox(seed uint64, counter [4]uint32) [4]uint32 {
	const (
		factorA, factorB = 0xD2511F53, 0xCD9E8D57
		stepA, stepB     = 0x9E3779B9, 0xBB67AE85
	)
	keyA, keyB := uint32(seed), uint32(seed>>32)
	c := Broadcast(counter, Shape(struct {
		counter [4]uint32
		seed    uint64
	}{counter, seed})...)
	for range Unroll(10) {
		c = [4]uint32{MulHigh(factorB, c[2]) ^ c[1] ^ keyA, factorB * c[2], MulHigh(factorA, c[0]) ^ c[3] ^ keyB, factorA * c[0]}
		keyA, keyB = keyA+stepA, keyB+stepB
	}
	return c
}

// RandBits returns four words of random bits for each offset. Like the functions below, it depends only on the seed
// and the offset, and gives what Triton gives for them.
func RandBits[I Integer](seed uint64, offset I) [4]uint32 {
	if BitSize[I]() == 64 {
		return Philox(seed, [4]uint32{uint32(offset), uint32(uint64(offset) >> 32)})
	}
	return Philox(seed, [4]uint32{uint32(offset)})
}

// Rand returns a number that is uniform in [0, 1) for each offset.
func Rand[I Integer](seed uint64, offset I) float32 { return uniform(RandBits(seed, offset)[0]) }

// Rand4 is [Rand] with four numbers an offset, at the cost of one.
func Rand4[I Integer](seed uint64, offset I) [4]float32 {
	bits := RandBits(seed, offset)
	return [4]float32{uniform(bits[0]), uniform(bits[1]), uniform(bits[2]), uniform(bits[3])}
}

// RandNormal returns a number from the standard normal distribution for each offset.
func RandNormal[I Integer](seed uint64, offset I) float32 { return RandNormal4(seed, offset)[0] }

// RandNormal4 is [RandNormal] with four numbers an offset.
func RandNormal4[I Integer](seed uint64, offset I) [4]float32 {
	u := Rand4(seed, offset)
	a, b := boxMuller(u[0], u[1])
	c, d := boxMuller(u[2], u[3])
	return [4]float32{a, b, c, d}
}

func uniform(bits uint32) float32 {
	const scale = 4.6566127342e-10 // the greatest float32 whose product with 2³¹ − 1 is below 1
	n := int32(bits)
	return float32(float32(n^(n>>31)) * scale)
}

func boxMuller(u, v float32) (x, y float32) {
	radius, angle := Sqrt(-2*Log(max(u, 1e-7))), 6.283185307179586*v
	return radius * Cos(angle), radius * Sin(angle)
}
