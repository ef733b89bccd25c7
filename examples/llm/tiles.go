package main

import "github.com/tilego/tilego"

// tile is the sizes of a program's piece of a product [m, k]·[k, n].
type tile struct{ m, n, k int }

func cdiv(n, d int) int { return (n + d - 1) / d }

// evenly returns the multiple of 16 that cuts n into the fewest equal pieces of about limit or less.
func evenly(n, limit int) int { return 16 * cdiv(cdiv(n, cdiv(n, limit)), 16) }

// A core wants large tiles, which stay in its cache. A GPU wants many programs, whose tiles fit in registers.
func onCores(dev *tilego.Device) bool { return dev.Info().WarpSize == 0 }

func productTile(dev *tilego.Device, rows, cols, depth int) tile {
	switch {
	case onCores(dev) && rows == 1:
		return tile{1, 16, depth}
	case onCores(dev):
		return tile{evenly(rows, 256), evenly(cols, 192), evenly(depth, 384)}
	case rows == 1:
		return tile{1, 4, evenly(depth, 2048)}
	}
	return tile{32, 64, 32}
}

func attentionTile(dev *tilego.Device, rows int) tile {
	switch {
	case rows == 1:
		return tile{m: 1, n: 128}
	case onCores(dev):
		return tile{m: evenly(rows, 64), n: 64}
	}
	return tile{m: 16, n: 32}
}
