package ops

import (
	"cmp"
	"fmt"
	"strings"
	"unsafe"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
)

// MatMul sets c = a·b, summed in float32. It is fastest when b is a transposed view, whose columns are contiguous.
func MatMul[C tilego.Float, T tilego.F8E4M3 | tilego.F8E5M2 | tilego.F16 | tilego.BF16 | float32](
	s *tilego.Stream, c *tilego.Tensor[C], a, b *tilego.Tensor[T],
) error {
	n := sizes{}
	if err := cmp.Or(match(n, "a", a, "mk"), match(n, "b", b, "kn"), match(n, "c", c, "mn")); err != nil {
		return fmt.Errorf("ops.MatMul: %w", err)
	}
	transposed, err := b.Permute(1, 0)
	if err != nil {
		return err
	}
	t := productTiles{m: 128, n: 128, k: 256}
	if onGPU(a) {
		t = gpuProduct(a.Device().Info(), n, bytesOf[T]())
	} else if n['m'] <= 4 { // so few rows are multiplied as vectors
		t = productTiles{m: max(n['m'], 1), n: 16, k: 1024}
	}
	t.m, t.n, t.k = tile(n['m'], t.m), tile(n['n'], t.n), tile(n['k'], t.k)
	grid := tilego.Grid{cdiv(n['m'], t.m) * cdiv(n['n'], t.n)}
	return kernels.LaunchMatMul(s, grid, c, a, transposed, t.m, t.n, t.k, false, tilego.Options{Warps: t.warps})
}

type productTiles struct{ m, n, k, warps int }

// gpuProduct takes large tiles only where there is the shared memory for them, and enough of them to fill the device.
func gpuProduct(info tilego.DeviceInfo, n sizes, bytes int) productTiles {
	if hasRoom(info) && bytes <= 2 && min(n['m'], n['n']) >= 128 && cdiv(n['m'], 128)*cdiv(n['n'], 128) >= info.Units {
		return productTiles{128, 128, 128 / bytes, 8}
	}
	return productTiles{64, 64, 64 / bytes, 4}
}

// hasRoom reports whether a program may have about 100 KiB of shared memory.
func hasRoom(info tilego.DeviceInfo) bool { return strings.HasPrefix(info.Target, "sm_") }

func bytesOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// Attention sets out = softmax(scale·q·kᵀ)·v. out and q are [heads, queries, d], and k and v are [heads, keys, d].
// If causal, query i sees only the keys up to i.
func Attention[T tilego.F16 | tilego.BF16 | float32](s *tilego.Stream, out, q, k, v *tilego.Tensor[T], scale float32, causal bool) error {
	n := sizes{}
	if err := cmp.Or(match(n, "q", q, "hmd"), match(n, "k", k, "hnd"), match(n, "v", v, "hnd"), match(n, "out", out, "hmd")); err != nil {
		return fmt.Errorf("ops.Attention: %w", err)
	}
	d, queries, keys := cdiv(max(n['d'], 1), 16)*16, 64, 64
	if onGPU(q) {
		room := 8 << 10 // for one tile of q, k or v
		if hasRoom(q.Device().Info()) {
			room *= 2
		}
		keys = tile(room/(tile(d, MaxRow)*bytesOf[T]()), keys)
		queries = keys
	}
	queries, keys = tile(n['m'], queries), tile(n['n'], keys)
	launch := kernels.LaunchFlashAttention[T]
	if scale <= 0 {
		launch = kernels.LaunchAttention[T]
	}
	return launch(s, tilego.Grid{cdiv(n['m'], queries), n['h']}, out, q, k, v, scale, d, queries, keys, causal)
}
