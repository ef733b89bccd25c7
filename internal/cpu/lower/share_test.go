//go:build unix

package lower_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/lower"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// says reports whether the kernel's notes for an instruction set have some text.
func (k *kernel) says(isa *vec.ISA, text string) bool {
	var notes []diag.Note
	if _, err := lower.Lower(k.optimized(), isa, lower.Options{Notes: &notes}); err != nil {
		k.t.Fatal(err)
	}
	return strings.Contains(fmt.Sprint(notes), text)
}

// product gives each program a tile of an m×n product, going down the columns or along the rows. It returns the right operand's view.
func (k *kernel) product(kind, sum ir.Kind, size, tile [3]int, down bool) *ir.Value {
	m, depth, n := size[0], size[1], size[2]
	a, b, c := k.view(kind, m, depth, false, tile[0], tile[1]), k.view(kind, depth, n, down, tile[1], tile[2]), k.view(sum, m, n, false, tile[0], tile[2])
	rows, columns := (m+tile[0]-1)/tile[0], (n+tile[2]-1)/tile[2]
	k.grid[0] = rows * columns
	id := k.Convert(ir.OpSExt, k.programID(), ir.I64)
	i, j := k.with(ir.OpUDiv, id, columns), k.with(ir.OpURem, id, columns)
	if down {
		i, j = k.with(ir.OpURem, id, rows), k.with(ir.OpUDiv, id, rows)
	}
	i, j = k.with(ir.OpMul, i, tile[0]), k.with(ir.OpMul, j, tile[2])
	zero, fill, init := k.Int(id.Type, 0), k.Const(ir.Scalar(kind), 0), []*ir.Value{k.Const(ir.Tile(sum, tile[0], tile[2]), 0)}
	total := k.For(zero, k.number(ir.I64, depth), k.Int(id.Type, int64(tile[1])), init, func(at *ir.Value, acc []*ir.Value) []*ir.Value {
		return []*ir.Value{k.Dot(k.ViewLoad(a, fill, []*ir.Value{i, at}, 0), k.ViewLoad(b, fill, []*ir.Value{at, j}, 0), acc[0], 0)}
	})
	k.ViewStore(c, total[0], []*ir.Value{i, j}, 0)
	return b
}

const sharesPanels = "an earlier program"

func TestProgramsSharePanels(t *testing.T) {
	for _, kind := range [][2]ir.Kind{{ir.F32, ir.F32}, {ir.BF16, ir.F32}, {ir.I8, ir.I32}} {
		for _, second := range []int{1 << 10, 32 << 10, 1 << 20} { // for one slot, too few, and enough
			for _, down := range []bool{false, true} {
				try(t, fmt.Sprint(kind, second, down), func(k *kernel) {
					k.caches = vec.Caches{First: 1 << 10, Second: second}
					k.product(kind[0], kind[1], [3]int{45, 300, 70}, [3]int{12, 64, 32}, down)
					if !k.says(vec.AVX2(), sharesPanels) {
						k.t.Error("the panels are not shared")
					}
				})
			}
		}
	}
}

func TestAFewRowsPackNothing(t *testing.T) {
	for _, kind := range []ir.Kind{ir.F32, ir.F64} {
		for _, tile := range [][3]int{{2, 16, 176}, {5, 7, 48}, {8, 24, 16}} {
			try(t, fmt.Sprint(kind, tile), func(k *kernel) {
				k.product(kind, kind, [3]int{9, 50, 200}, tile, false)
				if !k.says(vec.AVX512(), "is not packed") {
					k.t.Error("the right operand is packed")
				}
			})
		}
	}
	for _, tile := range [][3]int{{2, 256, 16}, {3, 275, 21}, {4, 304, 48}, {6, 260, 32}, {8, 288, 37}} {
		try(t, fmt.Sprint("along the depth ", tile), func(k *kernel) {
			k.product(ir.F32, ir.F32, [3]int{9, 600, 70}, tile, true)
			if !k.says(vec.AVX512(), "inner products") {
				k.t.Error("the rows share no loads")
			}
		})
	}
	try(t, "an operand with another use", func(k *kernel) {
		b := k.input(ir.F32, 10, 32)
		k.output(k.Dot(k.input(ir.F32, 3, 10), b, k.input(ir.F32, 3, 32), 0), k.Arith(ir.OpAdd, b, b))
	})
}

func TestPanelsEndWithTheLaunch(t *testing.T) {
	k := newKernel(t, 0)
	k.product(ir.F32, ir.F32, [3]int{12, 32, 32}, [3]int{12, 32, 32}, true)
	k.check()
	clear(k.buffers[1].Data[:512])
	k.check()
}

func TestPanelsOfWhatIsWrittenAreNotShared(t *testing.T) {
	try(t, "overwritten", func(k *kernel) {
		b := k.product(ir.F32, ir.F32, [3]int{12, 32, 32}, [3]int{12, 32, 32}, true)
		k.ViewStore(b, k.input(ir.F32, 32, 32), k.offsets(0, 0), 0)
		if k.says(vec.AVX2(), sharesPanels) {
			k.t.Error("the panels are shared")
		}
	})
}

func TestBandsFollowTheCache(t *testing.T) {
	for _, kind := range [][2]ir.Kind{{ir.F32, ir.F32}, {ir.BF16, ir.F32}} {
		for _, n := range []int{160, 203} {
			try(t, fmt.Sprint(kind, n), func(k *kernel) {
				k.output(k.Dot(k.input(kind[0], 41, 64), k.input(kind[0], 64, n), k.input(kind[1], 41, n), 0))
				whole := ir.Print(k.lowered(vec.AVX2()).Func)
				k.caches = vec.Caches{First: 1 << 10, Second: 24 << 10}
				if strings.Count(ir.Print(k.lowered(vec.AVX2()).Func), "for ") <= strings.Count(whole, "for ") {
					k.t.Error("a small cache brings no loop over bands")
				}
			})
		}
	}
}

// TestLeftOperandInPlace has rows that tile registers can be loaded from, and some that are misaligned, short or missing.
func TestLeftOperandInPlace(t *testing.T) {
	for _, size := range [][2]int{{32, 64}, {32, 72}, {27, 64}, {32, 40}} {
		try(t, fmt.Sprint(size), func(k *kernel) {
			a := k.ViewLoad(k.view(ir.BF16, size[0], size[1], false, 32, 64), k.Float(ir.Scalar(ir.BF16), 1), k.offsets(0, 0), 0)
			k.output(k.Dot(a, k.input(ir.BF16, 64, 32), k.input(ir.F32, 32, 32), 0))
		})
	}
}

func TestProgramsInParts(t *testing.T) {
	for _, tile := range [][3]int{{64, 128, 128}, {128, 128, 40}} { // for parts of the columns, and of the rows
		k := newKernel(t, 0)
		k.product(ir.F32, ir.F32, [3]int{100, 130, 70}, tile, true)
		before := bytes.Clone(k.buffers[2].Data)
		k.check()
		want := bytes.Clone(k.buffers[2].Data)
		for _, isa := range cpu.Supported() {
			copy(k.buffers[2].Data, before)
			f := cpu.Divide(k.optimized(), 4)
			if f == nil {
				t.Fatalf("tiles of %v are not divided", tile)
			}
			compiled, err := cpu.Compile(f, isa, cpu.Options{})
			if err == nil {
				err = compiled.Run(t.Context(), [3]int{4 * k.grid[0], 1, 1}, k.args)
			}
			if err != nil || !bytes.Equal(k.buffers[2].Data, want) {
				t.Errorf("%s, tiles of %v: the product differs, with error %v", isa.Name, tile, err)
			}
		}
	}
}

func TestWhatIsNotDivided(t *testing.T) {
	dot := func(k *kernel, n int) *ir.Value {
		return k.Dot(k.input(ir.F32, n, n), k.input(ir.F32, n, n), k.Const(ir.Tile(ir.F32, n, n), 0), 0)
	}
	for name, build := range map[string]func(k *kernel){
		"small":  func(k *kernel) { k.output(dot(k, 64)) },
		"summed": func(k *kernel) { k.output(k.ReduceAll(ir.OpAdd, dot(k, 128))) },
		"added in place": func(k *kernel) {
			c := k.dense(ir.Tile(ir.F32, 128, 128))
			k.Store(c, k.Arith(ir.OpAdd, k.Permute(k.Load(c, nil, nil), 1, 0), dot(k, 128)), nil)
		},
		"counted": func(k *kernel) {
			k.output(dot(k, 128))
			k.atomic(ir.Add, k.buffer(ir.I32, 1), k.number(ir.I32, 1), k.Bool(ir.Shape{}, true))
		},
	} {
		k := newKernel(t, 0)
		build(k)
		if cpu.Divide(k.optimized(), 2) != nil {
			t.Errorf("a product that is %s is divided", name)
		}
	}
}
