package gosrc_test

import "math"

// Like plain_test.go, this file is compiled by Go and by tilego. It holds the corners of the language.

var corners = map[string]func(a, b int32) int32{
	"anyStep": anyStep, "anyStepDown": anyStepDown, "wrapsUp": wrapsUp, "wrapsDown": wrapsDown, "wrapsWithoutBreak": wrapsWithoutBreak,
	"wrapsInConstants": wrapsInConstants, "wrapsWide": wrapsWide, "nestedSteps": nestedSteps, "lateStep": lateStep,
	"clausesAfterBreak": clausesAfterBreak, "rangeAssignment": rangeAssignment, "loopVariables": loopVariables,
	"tuples": tuples, "orderOfCalls": orderOfCalls, "nilSlices": nilSlices, "extremes": extremes, "conversions": conversions,
	"exactConstants": exactConstants, "repeatedConstants": repeatedConstants, "fallsThrough": fallsThrough, "predeclared": predeclared,
	"rangeOperands": rangeOperands, "otherHeaders": otherHeaders,
}

// trace returns a digest of the numbers so far and one more.
func trace(digest, next int32) int32 { return digest*31 + next + 1 }

func anyStep(a, b int32) (r int32) {
	n := 0
	for i := a; i < 5; i += b {
		r, n = trace(r, i), n+1
		if n == 12 {
			break
		}
	}
	for i := a; i <= 5; i += b {
		r, n = trace(r, i), n+1
		if n > 20 {
			return r
		}
	}
	return -r
}

func anyStepDown(a, b int32) (r int32) {
	n := 0
	for i := a; i > -3; i -= b {
		r, n = trace(r, i), n+1
		if n == 12 {
			break
		}
	}
	for i := int64(a); i >= -3; i -= int64(b) {
		r, n = trace(r, int32(i)), n+1
		if n > 20 {
			return r
		}
	}
	return -r
}

func wrapsUp(a, b int32) (r int32) {
	for step := range int32(4) {
		n := 0
		for i := math.MaxInt32 - a; i < math.MaxInt32-b; i += step {
			r, n = trace(r, i), n+1
			if n == 14 {
				break
			}
		}
		for i := math.MaxInt32 - a; i <= math.MaxInt32-b; i += step {
			r, n = trace(r, i), n+1
			if n > 28 {
				break
			}
		}
	}
	return r
}

func wrapsDown(a, b int32) (r int32) {
	for step := range int32(4) {
		n := 0
		for i := math.MinInt32 + a; i > math.MinInt32+b; i -= step {
			r, n = trace(r, i), n+1
			if n == 14 {
				break
			}
		}
		for i := math.MinInt32 + a; i >= math.MinInt32+b; i -= step {
			r, n = trace(r, i), n+1
			if n > 28 {
				break
			}
		}
	}
	return r
}

func wrapsWithoutBreak(a, b int32) (r int32) {
	for i := a; i < 2_000_000_000; i += 1_500_000_000 + b {
		r = trace(r, i)
	}
	for i := a; i < 100; i += -(1 << 28) - b {
		r = trace(r, i)
	}
	// An odd multiple of 2²⁷ visits all 32 parts of the range, so each of these ends.
	step := (2*b + 1) << 27
	for i := a; i <= 1<<30; i += step {
		r = trace(r, i)
	}
	for i := a << 28; i > -1<<30+b; i -= step {
		for j := i; j >= math.MinInt32+1<<27; j -= step {
			r = trace(r, j)
		}
	}
	for i := int64(a) << 60; i >= -1<<62; i -= int64(step) << 32 {
		r = trace(r, int32(i>>40))
	}
	for i := a; i < a-b*b; i += b {
		r = 0
	}
	for i := -(a & 7) - 1; i < 0; i += math.MinInt32 + min(b*b, 0) {
		r = trace(r, i)
	}
	return r
}

func wrapsInConstants(a, _ int32) (r int32) {
	for i := int32(math.MaxInt32 - 2); i <= math.MaxInt32; i++ {
		r = trace(r, i)
		if i == math.MinInt32+max(a, 0) {
			break
		}
	}
	for i := int32(math.MaxInt32 - 7); i < math.MaxInt32; i += 4 {
		r = trace(r, i)
		if i < 0 {
			break
		}
	}
	for i := int32(math.MinInt32); i > 0; i-- {
		r = 0
	}
	return r
}

func wrapsWide(a, b int32) (r int32) {
	for i := int64(a); i < math.MaxInt64-1<<60; i += 5<<60 + int64(b) {
		r = trace(r, int32(i>>40))
	}
	for i := range uint64(a) {
		if i == 3 {
			return r + 1
		}
		break
	}
	return r
}

func nestedSteps(a, b int32) (r int32) {
	n := 0
outer:
	for i := a; i < 6; i += b {
		for j := i; j <= 4; j += a {
			r, n = trace(r, i*16+j), n+1
			if n > 30 {
				break outer
			}
			if j < -9 {
				continue outer
			}
		}
		n++
		if n > 30 {
			break
		}
	}
	return r
}

// Go never evaluates the step of a loop that ends in its first iteration.
func lateStep(a, b int32) (r int32) {
	for i := a; i < 20; i += 81 / (b * b) {
		r = trace(r, i)
		if b == 0 {
			break
		}
	}
	return r
}

func clausesAfterBreak(a, b int32) (r int32) {
	table := [4]int32{a, 2, 3, b}
	var tests, steps int32
	below := func(i int) bool {
		tests++
		return i < len(table)
	}
	for i := 0; below(i); i++ {
		if table[i] == b {
			break
		}
	}
	one := func() int {
		steps++
		return 1
	}
	for i := 0; i < len(table); i += one() {
		if table[i] > 0 || i == 0 {
			break
		}
	}
	return tests*10 + steps
}

func rangeAssignment(a, b int32) int32 {
	var y [4]int32
	i := 3
	for i, y[i] = range [3]int32{a, b, 5} {
	}
	p, x := &y[3], int32(0)
	for _, *p = range []int32{a * b, y[0]} {
		p = &x
	}
	var s point
	for s.x = range a {
		s.y += s.x
		s.x += 5
	}
	copied := y
	for _, v := range y {
		y[3] += v
	}
	return horner(7, y[:]...) + x + s.x*100 + s.y + copied[3] + int32(i)
}

func rangeOperands(a, b int32) (r int32) {
	i, u := int32(-5), uint8(9)
	for i = range a {
		a--
		r = trace(r, i)
		i += b
	}
	for u = range 3 {
	}
	y := [3]int32{a, b, 4}
	for j, v := range &y {
		y[(j+1)%3] += v
	}
	for j, v := range y[1:] {
		y[2] += v + int32(j)
	}
	calls := int32(0)
	target := func() *int32 {
		calls++
		return &y[0]
	}
	for *target() = range b {
	}
	var k, last int
	for k, y[k] = range y[:] {
	}
	for last = range [0]int32{} {
	}
	return horner(3, r, i, int32(u), y[0], y[1], y[2], calls, int32(k), int32(last))
}

func otherHeaders(a, b int32) (r int32) {
	for i := int8(a * 14); i < 120; i += int8(b*2+1) * 9 {
		r = trace(r, int32(i))
	}
	for i := uint32(a & 7); i < 10; i-- {
		r = trace(r, int32(i))
	}
	for i, step := a, int32(1); i < 30; i += step {
		r, step = trace(r, i), step+1
	}
	bounds := point{20, 3}
	p := &bounds.x
	for i := b; i < bounds.x; i += bounds.y {
		*p--
		r = trace(r, i)
	}
	for i := a; i < 9; i -= -2 {
		r = trace(r, i)
	}
	for i := a; i < 40; i += i&3 + 1 {
		r = trace(r, i)
	}
	for x := float32(a); x < 9; x += 0.7 {
		r = trace(r, int32(x*64))
	}
	return r
}

func loopVariables(a, b int32) (r int32) {
	var saved [3]*int32
	var later [3]func() int32
	for i, sum := 0, a; i < 3; i++ {
		saved[i] = &sum
		sum += b
	}
	for i, v := range [3]int32{a, b, 1} {
		later[i] = func() int32 {
			v *= 2
			return v
		}
		v++
		i = 7
	}
	for i := range saved {
		*saved[i] += int32(i)
		r = trace(trace(r, *saved[i]), later[i]()+later[0]())
	}
	for i := a; i < 9; i++ {
		skip := func() { i += max(b, 0) }
		skip()
		r = trace(r, i)
	}
	return r
}

func tuples(a, b int32) int32 {
	x, i := [3]int32{1, 2, 3}, 0
	i, x[i] = 1, a
	x[i], i = b, 2
	x[0], x[0] = x[1], x[0]+1
	first, second := point{a, b}, point{7, 8}
	p := &first
	p, p.x = &second, 11
	first, first.y = second, first.x
	a, b, _ = b, a, p
	return horner(5, x[0], x[1], x[2], first.x, first.y, second.x, a, b, int32(i))
}

func orderOfCalls(a, b int32) (r int32) {
	note := func(n int32) int32 {
		r = trace(r, n)
		return n
	}
	index := func(n int) int { return int(note(int32(n))) }
	var x [4]int32
	x[index(1)], x[index(2)] = note(a), note(b)
	x[index(3)] += note(a) * note(note(5)-note(b))
	p := point{y: note(1), x: note(2)}
	part := x[index(1):index(3):index(4)]
	switch note(a) {
	case note(0), note(b):
		note(20)
	default:
		note(21)
	case note(3):
	}
	for i := note(0); i < note(2); i += note(1) {
		note(30)
	}
	_ = min(note(7), note(6)) < note(b) && note(8) > a || note(9) > 0
	return r + p.x + part[1] + x[3]
}

func isNil(list ...int32) int32 {
	if list == nil {
		return 1
	}
	return 0
}

func nilSlices(a, _ int32) int32 {
	var none []int32
	return horner(2, isNil(), isNil(a), isNil(none...), isNil(none[:]...), isNil([]int32{}...), isNil([]int32{a}[1:]...))
}

// kindOf tells apart what == does not.
func kindOf(x float64) int32 {
	switch {
	case x != x:
		return 1
	case x == 0 && 1/x < 0:
		return 2
	case x > 1e300 || x < -1e300:
		return 3
	}
	return 4 + int32(x*8)
}

func extremes(a, b int32) (r int32) {
	x, y := float64(a)/float64(b), float64(b)*0
	for _, v := range [...]float64{
		min(x, y), max(x, y), min(y, -y), max(-y, y), min(1, x, y), -y, 0 - y, y + 0, x - x, x * 0,
		float64(max(float32(x), 2)), float64(min(float32(y), 0)),
	} {
		r = trace(r, kindOf(v))
	}
	pair := [2]float64{x, y}
	for _, holds := range [...]bool{x < y, !(x >= y), x != y, pair == pair, pair != [2]float64{x, 0}} {
		if r *= 2; holds {
			r++
		}
	}
	return r + (math.MinInt32+a)/(b|1) + (math.MinInt32+a)%(b|1)
}

func conversions(a, b int32) (r int32) {
	odd := int64(a)<<53 + int64(b)<<29 + 1 // rounding this to a float64 first would give another float32
	for _, v := range [...]int64{
		int64(float32(odd)), int64(float32(uint64(odd)) / 4), int64(float64(uint64(odd)) / 4), int64(float32(a) * -0.7),
		int64(uint8(a)), int64(uint16(int8(a))), int64(uint64(int16(uint8(b)))), int64(uint32(int8(b * 20))), int64(int8(a*30) / int8(b|1)),
		int64(-uint8(a) >> 1), int64(^uint16(b) % 7), int64(uint64(float64(uint32(a))*(1<<32)) >> 8),
	} {
		r = trace(trace(r, int32(v)), int32(v>>32))
	}
	return r
}

func tiny[T float32 | float64]() T { return -1e-330 }

func exactConstants(a, _ int32) (r int32) {
	const third, huge = 1.0 / 3, 1 << 200
	for _, v := range [...]float64{
		(math.Pi - 3.141592653589793) * 1e17, (math.E - 2.718281828459045) * 1e17, (math.Phi*math.Phi - math.Phi - 1) * 1e60,
		(math.Sqrt2*math.Sqrt2 - 2) * 1e60, (math.SqrtE*math.SqrtE - math.E) * 1e60, (math.SqrtPi*math.SqrtPi - math.Pi) * 1e60,
		(math.SqrtPhi*math.SqrtPhi - math.Phi) * 1e60, (math.Log2E - 1.4426950408889634) * 1e18, (math.Log10E - 0.4342944819032518) * 1e18,
		(third*3 - 1) * 1e30, huge / (huge >> 3), 7 / 2 * 1.0, 7 / 2.0, -0.0, tiny[float64](), float64(tiny[float32]()),
		float64(float32(1+1.0/(1<<24)+1.0/(1<<60))-1) * (1 << 24),
	} {
		r = trace(r, kindOf(v))
	}
	return r + int32(1.0<<uint(a&7)) + int32(uint8(1)<<uint(a+7)) + -7>>1 + -7%3
}

const (
	low, high int32 = 1 << iota, -iota
	_, _
	lower, higher
)

func repeatedConstants(a, _ int32) int32 {
	const (
		low = low + iota*10
		next
		last
	)
	return horner(a, low, high, lower, higher, next, last)
}

func fallsThrough(a, b int32) (r int32) {
loop:
	for i := range int32(4) {
	choice:
		switch i + a {
		case 1:
			r = trace(r, 1)
			if b == i {
				continue
			}
			fallthrough
		default:
			for range b {
				if i == 2 {
					break choice
				}
				r++
			}
			fallthrough
		case 4:
			a := r
			if a%3 == 0 {
				break loop
			}
		case 6:
			r = trace(r, a)
		}
		r = trace(r, i)
	}
	return r
}

func predeclared(a, b int32) int32 {
	min, true := func(x, y int32) int32 { return x - y }, a > b
	type float32 = int8
	if true {
		return min(a, b)
	}
	return int32(float32(a * 100))
}
