package gosrc_test

import "math"

// This file is compiled twice, by Go and by tilego, and the two must agree on every function in plainGo.

var plainGo = map[string]func(a, b int32) int32{
	"arithmetic": arithmetic, "shifts": shifts, "narrowIntegers": narrowIntegers, "floats": floats,
	"shortCircuit": shortCircuit, "ifChain": ifChain, "earlyReturns": earlyReturns, "switches": switches,
	"rangeLoops": rangeLoops, "countedLoops": countedLoops, "movingBounds": movingBounds, "whileLoops": whileLoops,
	"breakAndContinue": breakAndContinue, "labels": labels, "returnFromLoops": returnFromLoops, "rotation": rotation,
	"structs": structs, "arrays": arrays, "unrolledJumps": unrolledJumps, "closures": closures,
	"closuresPerIteration": closuresPerIteration, "methods": methods, "generics": generics, "variadics": variadics,
	"windows": windows, "shadowing": shadowing, "constants": constants, "blankFields": blankFields,
}

func arithmetic(a, b int32) int32 {
	x := a*b - a/7 + b%5 - (a &^ b) + (a | b ^ a&b) + -a + ^b
	x += int32(uint32(a)/3 + uint32(b)%10)
	if uint32(a) < uint32(b) {
		x++
	}
	return x*math.MaxInt32 + min(a, b, 3) + max(a, b) + int32(max(uint32(a), uint32(b)))
}

func shifts(a, b int32) int32 {
	wide, narrow := uint64(uint32(b))<<32|1, uint8(b)*9
	return a<<narrow + a>>narrow + int32(uint32(a)>>narrow) + a<<wide + a>>wide + 1<<narrow + int32(int8(a)<<uint32(b*64)) + a<<2.0
}

func narrowIntegers(a, b int32) int32 {
	x, y := int8(a*50), uint16(b*9000)
	x *= 3
	y--
	sum := int32(x) + int32(y) + int32(int64(a)*(1<<40)>>39) + int32(uint64(uint32(b))>>31)
	for i := range uint8(a * 20) {
		sum += int32(i)
	}
	return sum
}

func floats(a, b int32) int32 {
	x, y := float32(a)/8, float64(uint32(b))/4
	x++
	if x != float32(y) && -x <= 0.5 {
		x = max(x, 1) * 3
	}
	return int32(x*16) + int32(uint32(y))
}

func shortCircuit(a, b int32) int32 {
	calls := int32(0)
	positive := func(x int32) bool {
		calls++
		return x > 0
	}
	if b != 0 && a/b > 1 || positive(a) && positive(b) || !positive(a-b) {
		calls += 10
	}
	return calls
}

func ifChain(a, b int32) (r int32) {
	if d := a - b; d > 3 {
		r = d
	} else if e := d * 2; e < -3 {
		r, a = e, 1
	} else {
		b = 9
	}
	return r + a*100 + b*10000
}

func divide(a, b int32) (quotient, remainder int32) {
	if b == 0 {
		return
	}
	quotient = a / b
	if quotient < 0 {
		if a > 0 {
			return -1, a
		}
		quotient--
	}
	remainder = a - quotient*b
	return remainder, quotient
}

func earlyReturns(a, b int32) int32 {
	q, r := divide(divide(a*5, b))
	if q <= r {
		q++
	} else {
		return 7
	}
	return q*100 + r
}

func switches(a, b int32) (r int32) {
	switch x := a % 6; x {
	default:
		r = 1
		fallthrough
	case 1, b:
		if r += 10; b > 2 {
			break
		}
		r += 100
	case 2:
		return -1
	}
	for i := range b {
		switch {
		case i == a:
			continue
		case i > 3, i == 1:
			r *= 2
		}
		r++
	}
	return r
}

func rangeLoops(a, b int32) (r int32) {
	for i := range a {
		for range b - i {
			r += i
		}
		i += 5
		r ^= i
	}
	var last int32
	for last = range b {
		r++
	}
	for i := range uint32(max(a, 0)) {
		r += int32(i)
	}
	for i := range 3 {
		r += int32(i)
	}
	return r*100 + last
}

func countedLoops(a, b int32) (r int32) {
	for i := a; i < 20; i += max(b, 1) {
		r = r*3 + i
	}
	for i := a; i <= b; i++ {
		r = r*3 + i
	}
	for i := a; i > b; i-- {
		r = r*3 + i
	}
	for i, j := int64(a), b; i >= int64(b); i -= 2 {
		j += 3
		r = r*3 + int32(i) + j
	}
	return r
}

func movingBounds(a, b int32) (r int32) {
	for i := a; i < 20; i++ {
		if i%3 == 0 {
			i += 2
		}
		r = r*3 + i
	}
	for i := a; i < b; i++ {
		b--
		r = r*3 + i
	}
	step := int32(1)
	for i := a; i < 30; i += step {
		step++
		r = r*3 + i
	}
	for i := int32(1); i < 40; i += i {
		r += i
	}
	return r
}

func whileLoops(a, b int32) (steps int32) {
	for n := max(a, 1); n != 1; steps++ {
		if n%2 == 0 {
			n /= 2
			continue
		}
		n = 3*n + 1
	}
	more := func() bool {
		b--
		return b > 0
	}
	for more() {
		if steps += 1000; b == a {
			break
		}
	}
	for {
		if a++; a > 5 {
			return steps*100 + a + b
		}
	}
}

func breakAndContinue(a, b int32) (r int32) {
	i := int32(0)
	for ; i < 10; i++ {
		if i == a {
			break
		}
		if i%2 == 0 {
			if i == b {
				continue
			}
			r += 100
		}
		r += i
	}
	for j := range int32(12) {
		if r += j; j >= b {
			break
		}
	}
	return r*100 + i
}

func labels(a, b int32) (r int32) {
outer:
	for i := range int32(6) {
		for j := int32(0); j < 6; j++ {
			switch {
			case j == a:
				continue outer
			case i*j == b+2:
				break outer
			}
			r = r*3 + j
		}
		r += 1000
	}
	return r
}

func factors(n int32) (p, q int32, ok bool) {
	for p := int32(2); p < n; p++ {
		for q := range n {
			if p*q == n {
				return p, q, true
			}
		}
	}
	return 1, n, false
}

func returnFromLoops(a, b int32) (r int32) {
	for i := range b {
		if p, q, ok := factors(a + i); ok {
			r = r*7 + p*10 + q
		}
	}
	return r
}

func rotation(a, b int32) int32 {
	var w, x, y, z int32
	for range a {
		w, x, y, z = x, y, z, b+w
	}
	return w + 10*x + 100*y + 1000*z
}

type point struct{ x, y int32 }

type box struct {
	point
	size  point
	count [2]int32
}

func structs(a, b int32) int32 {
	s := box{point: point{y: a}, size: point{1, b}}
	old := s
	for range b {
		s.x += s.size.y
		s.count[1]++
	}
	if a > b {
		s.point, s.size = s.size, s.point
	}
	if s == old || s.size != old.size {
		s.y += 50
	}
	return s.x + s.y*10 + s.count[1]*1000 + old.x
}

func arrays(a, b int32) (r int32) {
	table := [...][2]int32{{a, b}, 2: {1: a - b}}
	for i, row := range table {
		table[2][0] += row[1] * int32(i+1)
		r += row[0]
	}
	var powers [5]int32
	for i := len(powers) - 1; i >= 0; i /= 2 {
		if powers[i] = a << i; i == 0 {
			break
		}
	}
	for range b {
		for i := 1; i < len(powers); i++ {
			powers[i] += powers[i-1]
		}
	}
	return r + table[2][0] + powers[4]
}

func unrolledJumps(a, b int32) (r int32) {
	weights := [4]int32{1, 10, 100, 1000}
	for i := 0; i < len(weights); i++ {
		if int32(i) == a {
			continue
		}
		if int32(i) == b {
			break
		}
		r += weights[i]
	}
	for _, w := range weights {
		if w > a*b {
			return r - w
		}
	}
	return r
}

func counter(step int32) func() int32 {
	total := int32(0)
	return func() int32 {
		total += step
		return total
	}
}

func repeat(n int32, f func() int32) (last int32) {
	if f == nil {
		return -1
	}
	for range n {
		last = f()
	}
	return last
}

func closures(a, b int32) int32 {
	first, second := counter(a), counter(3)
	return repeat(b, first) + repeat(a, second)*100 + first() + repeat(a, nil)
}

func closuresPerIteration(a, b int32) (r int32) {
	var fs [3]func() int32
	for i := 0; i < 3; i++ {
		fs[i] = func() int32 { return int32(i)*a + b }
	}
	for _, f := range fs {
		r = r*100 + f()
	}
	return r
}

func (p point) norm() int32 { return p.x*p.x + p.y*p.y }

func (p *point) move(by int32) *point {
	p.x += by
	return p
}

func exchange(p, q *int32) { *p, *q = *q, *p }

func methods(a, b int32) int32 {
	s := &box{point: point{a, b}}
	before := s.norm
	for i := range b {
		s.move(i).move(1)
		if i == a {
			exchange(&s.x, &s.size.y)
		}
	}
	return before() + s.norm()*100 + s.size.move(2).norm()
}

type pair[T int32 | float32] struct{ first, second T }

func (p pair[T]) norm() int32 { return int32(p.first*2 + p.second/2) }

func twiceNorm[N interface{ norm() int32 }](n N) int32 { return 2 * n.norm() }

func halve[T int32 | float32](x T) T { return x / T(2) }

func apply[T any](f func(T) T, x T) T { return f(f(x)) }

func generics(a, b int32) int32 {
	return twiceNorm(pair[float32]{float32(a) / 4, float32(b)}) + twiceNorm(pair[int32]{a, b}) + twiceNorm(&box{point: point{a, 1}}) +
		int32(apply(halve, float32(a))*8) + apply(halve[int32], b)
}

func horner(x int32, coefficients ...int32) (r int32) {
	for _, c := range coefficients {
		r = r*x + c
	}
	return r + int32(len(coefficients))
}

func variadics(a, b int32) int32 {
	list := []int32{b, 2, 3, a}
	return horner(a) + horner(a, 1, b) + horner(b, list[1:3]...) + horner(divide(a, b))
}

func scaleAll(list []int32, by int32) {
	for i := range list {
		list[i] *= by
	}
}

func windows(a, b int32) int32 {
	sums, ring := [4]int32{a, b, 1, 2}, [3]int32{1, a, b}
	for i, v := range sums[:3] {
		sums[i+1] += v
	}
	for i, v := range &ring {
		ring[(i+1)%3] += v
	}
	tail := sums[1:][1:]
	for range b {
		sums[3]++
		if a > 0 {
			scaleAll(tail, 3)
		}
	}
	copied := [2]int32(tail)
	tail[0] = 5
	pairs := []struct{ x, y int32 }{{a, b}, {b, 7}}
	return horner(3, tail...) + copied[0] + sums[2] + ring[0]*100 + pairs[1].x + horner(2, (&ring)[1:]...)
}

func shadowing(a, b int32) int32 {
	x := a
	if x := b; x > 0 {
		x++
		a = x
	}
	{
		x, y := x+1, x
		b += x * y
	}
	x, z := x*2, x
	return x + z + a*100 + b
}

type mode int32

const (
	add mode = iota
	subtract
)

func combine(name string, m mode, a, b int32) int32 {
	switch {
	case name != "exact":
		return 0
	case m == subtract:
		return a - b
	}
	return a + b
}

func constants(a, b int32) int32 {
	const scale = 1 << 40 / (1 << 38)
	return combine("exact", subtract, a, b)*scale + combine("other", add, a, b) + int32(float32(a)*math.Pi) + 'a'
}

func blankFields(a, b int32) int32 {
	type padded struct{ n, _ int32 }
	if (padded{a, a}) == (padded{a % 2, b}) {
		return 1
	}
	return 0
}
