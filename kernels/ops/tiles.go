package ops

import (
	"slices"
	"unsafe"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
)

// tiles says how a product of an m×k and a k×n matrix is cut. In attention, m counts queries, n keys, and k is the head's size.
type tiles struct {
	m, n, k  int
	programs int // the most that share out the tiles, or 0 for a program each
	options  tilego.Options
}

// productTiles takes large tiles only where there is the shared memory for them, and enough of them to fill the device.
func productTiles[T tilego.Element](a *tilego.Tensor[T], n sizes) (t tiles) {
	info, bytes := a.Device().Info(), bytesOf[T]()
	switch {
	case !onGPU(a) && n['m'] <= 4: // so few rows are multiplied as vectors
		t = tiles{m: max(n['m'], 1), n: 16, k: 1024}
	case !onGPU(a):
		t = tiles{m: 128, n: 128, k: 256}
	case hasProducer(info) && bytes == 2:
		t = producerTiles(info.Units, n['m'], n['n'])
	case hasRoom(info) && bytes <= 2 && min(n['m'], n['n']) >= 128 && cdiv(n['m'], 128)*cdiv(n['n'], 128) >= info.Units:
		t = tiles{m: 128, n: 128, k: 128 / bytes, options: tilego.Options{Warps: 8}}
	default:
		t = tiles{m: 64, n: 64, k: 64 / bytes, options: tilego.Options{Warps: 4}}
	}
	t.m, t.n, t.k = tile(n['m'], t.m), tile(n['n'], t.n), tile(n['k'], t.k)
	return t
}

// producerTiles takes the largest tile that keeps more than half of the units busy.
func producerTiles(units, m, n int) tiles {
	count := func(rows, cols int) int { return cdiv(m, rows) * cdiv(n, cols) }
	for _, cols := range []int{256, 128} {
		if m > 64 && n > cols/2 && count(128, cols) > units/2 {
			return tiles{m: 128, n: cols, k: 64, programs: units, options: tilego.Options{Warps: 8}}
		}
	}
	t := tiles{m: 64, n: 64, k: 64, options: tilego.Options{Warps: 4}}
	if count(64, 128) > units/2 {
		t.n = 128
	}
	if count(t.m, t.n) <= units {
		t.options.Stages = 8 // no second program wants the unit's shared memory
	}
	return t
}

func attentionTiles[T tilego.Element](q, k, v *tilego.Tensor[T], n sizes) tiles {
	info, t := q.Device().Info(), tiles{m: 64, n: 64, k: cdiv(max(n['d'], 1), 16) * 16}
	producer := hasProducer(info) && bytesOf[T]() == 2
	switch {
	case producer && t.k <= 64: // small heads gain most from several programs on a unit
		t.options = tilego.Options{Warps: 4, Stages: 2}
		if n['n'] >= 2048 {
			t.n = 128
		}
	case producer && t.k <= 256 && n['m'] > 64 && cdiv(n['m'], 128)*n['h'] > info.Units/2 && hasAlignedRows(q, k, v):
		t.m, t.n, t.options = 128, 128*128/tile(t.k, 256), tilego.Options{Warps: 8, Stages: 2}
	case onGPU(q):
		room := 8 << 10 // for one tile of q, k or v
		if hasRoom(info) {
			room *= 2
		}
		t.n = tile(room/(tile(t.k, MaxRow)*bytesOf[T]()), t.n)
		t.m = t.n
	}
	t.m, t.n = tile(n['m'], t.m), tile(n['n'], t.n)
	return t
}

// hasAlignedRows reports whether the rows of some stacks of matrices can reach shared memory without passing through registers.
func hasAlignedRows[T tilego.Element](stacks ...*tilego.Tensor[T]) bool {
	const alignment = 16
	return !slices.ContainsFunc(stacks, func(t *tilego.Tensor[T]) bool {
		view := (*device.Tensor)(t).View() // t.Address would keep the memory from the garbage collector
		address, strides := int64(view.Buffer.Address())+view.Offset, t.Strides()
		return address%alignment != 0 || (strides[0]|strides[1])*bytesOf[T]()%alignment != 0 || strides[2] != 1
	})
}

// hasRoom reports whether a program has the shared memory for large tiles.
func hasRoom(info tilego.DeviceInfo) bool { return info.SharedBytes >= 96<<10 }

// hasProducer reports whether a producer warp can load a program's next tiles while the others store, and has room for them.
func hasProducer(info tilego.DeviceInfo) bool { return info.BulkCopy && info.SharedBytes >= 200<<10 }

func bytesOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }
