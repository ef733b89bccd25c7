package layout

import (
	"math/rand/v2"
	"slices"
	"testing"
)

var warpsOf32 = Machine{Lanes: 5, Warps: 2}

func TestBlocked(t *testing.T) {
	for want, got := range map[string]Layout{
		"registers [0 1 9], lanes [2 3 4 5 6], warps [7 8]": warpsOf32.Blocked(Span(0, 10), 2),
		"registers [], lanes [0 1 2 -1 -1], warps [-1 -1]":  warpsOf32.Blocked(Span(0, 3), 0),
		"registers [5], lanes [6 7 0 1 2], warps [3 4]":     warpsOf32.Blocked(Shape{8, 24}.Order(0), 1),
	} {
		if got.String() != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestShape(t *testing.T) {
	s := Shape{3, 1, 781}
	held := 0
	for index := range 1 << s.Bits() {
		if !s.Holds(index) {
			continue
		}
		if number := s.Coordinate(index, 0)*781 + s.Coordinate(index, 2); number != held {
			t.Fatalf("index %d is element %d, want %d", index, number, held)
		}
		held++
	}
	if held != 3*781 {
		t.Errorf("%v holds %d elements", s, held)
	}
	if got, want := (Shape{4, 8}).Into(Shape{4, 1}), []int{None, None, None, 0, 1}; !slices.Equal(got, want) {
		t.Errorf("a matrix maps onto a column by %v, want %v", got, want)
	}
}

func randomLayout(random *rand.Rand, n int) Layout {
	return warpsOf32.Blocked(random.Perm(n), random.IntN(4))
}

// checkOwners checks that each of the 2ⁿ elements has one owner, and that Reg finds it.
func checkOwners(t *testing.T, l Layout, n int) {
	t.Helper()
	owners := make([]int, 1<<n)
	for thread := range 1 << len(l.Threads()) {
		for reg := range l.Len() {
			index := Deposit(thread, l.Threads()) | l.Index(reg)
			if l.Reg(index) != reg {
				t.Fatalf("%v: element %d is in register %d, not %d", l, index, reg, l.Reg(index))
			}
			if thread&l.Copies() == 0 {
				owners[index]++
			}
		}
	}
	if slices.Min(owners) != 1 || slices.Max(owners) != 1 {
		t.Fatalf("%v: elements have %d to %d owners", l, slices.Min(owners), slices.Max(owners))
	}
}

func TestEachElementHasOneOwner(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	shape := func() Shape { return Shape{1 + random.IntN(40), 1 + random.IntN(40)} }
	for range 200 {
		from, to := shape(), shape()
		l := randomLayout(random, from.Bits())
		checkOwners(t, l, from.Bits())
		checkOwners(t, l.Map(from.Into(to), to.Bits()), to.Bits())
	}
}

// checkDense checks that the elements whose indices have only the held bits fill their room exactly.
func checkDense(t *testing.T, s Shared, held []int, size int) {
	t.Helper()
	taken := make([]bool, 1<<len(held))
	for i := range taken {
		offset := s.Offset(Deposit(i, held))
		if offset%size != 0 || offset/size >= len(taken) || taken[offset/size] {
			t.Fatalf("%v: element %d of %d bytes is at %d", s, Deposit(i, held), size, offset)
		}
		taken[offset/size] = true
	}
}

// conflicts returns the most words that one bank must serve when a warp accesses its widest vectors, and their bytes.
func conflicts(s Shared, l Layout, size int) (most, bytes int) {
	bytes = size
	for _, bit := range s.Run(size) {
		if bytes == chunkBytes || !slices.Contains(l.Regs, bit) {
			break
		}
		bytes *= 2
	}
	words := map[int][]int{}
	for lane := range lineBytes / max(bytes, wordBytes) {
		word := s.Offset(Deposit(lane, l.Lanes)) / wordBytes
		if bank := word % 32; !slices.Contains(words[bank], word) {
			words[bank] = append(words[bank], word)
			most = max(most, len(words[bank]))
		}
	}
	return most, bytes
}

func TestBetweenIsDense(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 500 {
		n, size := random.IntN(13), 1<<random.IntN(4)
		held := Without(Span(0, n), random.Perm(n)[:min(n, random.IntN(3))])
		checkDense(t, Between(randomLayout(random, n), randomLayout(random, n), held, n, size), held, size)
	}
}

func TestBetweenHasNoConflicts(t *testing.T) {
	const n = 12
	random := rand.New(rand.NewPCG(3, 0))
	for range 500 {
		from, to, size := randomLayout(random, n), randomLayout(random, n), 1<<random.IntN(4)
		s := Between(from, to, Span(0, n), n, size)
		for _, l := range []Layout{from, to} {
			if most, bytes := conflicts(s, l, size); most > 1 {
				t.Fatalf("from %v to %v in elements of %d bytes: %d accesses of %d bytes meet in a bank of %v", from, to, size, most, bytes, s)
			}
		}
	}
}

// TestPanelsMatchHardware uses the swizzle as the PTX manual gives it: the bits of an address from 7 up flip those from 4 up.
func TestPanelsMatchHardware(t *testing.T) {
	const rows, size = 16, 2
	for cols, swizzle := range map[int]int{8: 0, 16: 32, 32: 64, 64: 128, 256: 128} {
		shape := Shape{rows, cols}
		p, perPanel := PanelsOf(shape, 1, size), min(cols, 64)
		if p.Swizzle() != swizzle {
			t.Errorf("%v: swizzle %d, want %d", shape, p.Swizzle(), swizzle)
		}
		for index := range rows * cols {
			row, col := index/cols, index%cols
			plain := (col/perPanel*rows*perPanel + row*perPanel + col%perPanel) * size
			if want := plain ^ (plain/128%max(swizzle/16, 1))*16; p.Offset(index) != want {
				t.Fatalf("%v: row %d, column %d is at %d, want %d", shape, row, col, p.Offset(index), want)
			}
		}
		checkDense(t, PanelsOf(shape, 0, size).Shared, Span(0, shape.Bits()), size)
	}
}
