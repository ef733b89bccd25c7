//go:build unix

package lower_test

import (
	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/lower"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// modelledSets returns this processor's plainest set with each kind of matrix instruction added, for [model] to run. Those of
// arm64 need none, since QEMU has them.
func modelledSets() (sets []*vec.ISA) {
	supported := cpu.Supported()
	if len(supported) == 0 || supported[0].Arch == vec.ARM64 {
		return nil
	}
	quads := *supported[len(supported)-1]
	halves, tiles := quads, quads
	quads.Name, quads.DotQuads = "a model of VNNI", true
	halves.Name, halves.DotHalves, halves.DotBytes = "a model of vdpbf16ps and sdot", true, true
	tiles.Name, tiles.Tiles = "a model of AMX", true
	return []*vec.ISA{&quads, &halves, &tiles}
}

const tileBytes = vec.TileRows * vec.TileRowBytes

// model replaces a program's matrix instructions by plain arithmetic, as the processors' manuals define them. The tile
// registers go at the end of scratch memory, and are spoiled wherever the program may pause.
func model(p *lower.Program, isa *vec.ISA) {
	m := modeller{Builder: vec.NewBuilder(nil, isa), registers: p.Scratch}
	p.Scratch += vec.TileRegisters * tileBytes
	for op := range p.Func.All() {
		if op.IsLoop() && !op.IsInnermostLoop() {
			poll := &ir.Op{Code: ir.OpIntrinsic, Attr: vec.Intrinsic{Op: vec.Poll}}
			op.Blocks[0].Ops = append([]*ir.Op{poll}, op.Blocks[0].Ops...)
		}
	}
	ir.Rewrite(p.Func, func(r *ir.Rewriter, op *ir.Op) {
		m.Builder.Builder = &r.Builder
		switch in := vec.Of(op); in.Op {
		case vec.DotQuads, vec.DotBytes, vec.DotHalves:
			r.Replace(op, m.dot(in.Op, op.Args[0], op.Args[1], op.Args[2]))
		case vec.TileZero, vec.TileLoad, vec.TileStore, vec.TileDot:
			m.onTiles(in, op)
			r.Replace(op)
		case vec.Poll:
			m.count(vec.TileRegisters*tileBytes/isa.Bytes(), func(i *ir.Value) {
				m.Store(m.row(0, i, isa.Bytes()), m.Int(m.Vector(ir.I32), -1), nil)
			})
		}
	})
}

type modeller struct {
	*vec.Builder
	registers int
}

func (m modeller) long(n int) *ir.Value { return m.Int(ir.Scalar(ir.I64), int64(n)) }

func (m modeller) count(n int, body func(i *ir.Value)) {
	m.For(m.long(0), m.long(n), m.long(1), nil, func(i *ir.Value, _ []*ir.Value) []*ir.Value {
		body(i)
		return nil
	})
}

func (m modeller) row(tile uint8, i *ir.Value, bytes int) vec.Address {
	return vec.Address{Base: m.Scratch(), Index: i, Scale: bytes, Disp: m.registers + int(tile)*tileBytes}
}

func (m modeller) dot(op vec.Op, sum, x, y *ir.Value) *ir.Value {
	shifted := func(code ir.Code, x *ir.Value, n int) *ir.Value {
		x = m.Convert(ir.OpBitcast, x, ir.I32)
		return m.Arith(code, x, m.Int(x.Type, int64(n)))
	}
	if op == vec.DotHalves {
		for _, low := range []int{16, 0} {
			half := func(x *ir.Value) *ir.Value {
				return m.Convert(ir.OpBitcast, shifted(ir.OpShl, shifted(ir.OpLShr, x, low), 16), ir.F32)
			}
			sum = m.Arith(ir.OpFMA, half(x), half(y), sum)
		}
		return sum
	}
	extendX := ir.OpAShr
	if op == vec.DotQuads {
		extendX = ir.OpLShr
	}
	for above := 0; above < 32; above += 8 {
		product := m.Arith(ir.OpMul, shifted(extendX, shifted(ir.OpShl, x, above), 24), shifted(ir.OpAShr, shifted(ir.OpShl, y, above), 24))
		sum = m.Arith(ir.OpAdd, sum, product)
	}
	return sum
}

func (m modeller) onTiles(in vec.Intrinsic, op *ir.Op) {
	t, dot := m.Vector(ir.I32), vec.DotBytes
	if in.Operand == ir.BF16 {
		t, dot = m.Vector(ir.F32), vec.DotHalves
	}
	m.count(vec.TileRows, func(i *ir.Value) {
		for at := 0; at < vec.TileRowBytes; at += m.ISA.Bytes() {
			own := m.row(in.Tiles[0], i, vec.TileRowBytes).Plus(at)
			far := func() vec.Address {
				first := vec.AddressOf(op).Plus(at)
				first.Base = m.Arith(ir.OpAdd, first.Base, m.Arith(ir.OpMul, i, op.Args[2]))
				return first
			}
			switch in.Op {
			case vec.TileZero:
				m.Store(own, m.Const(t, 0), nil)
			case vec.TileLoad:
				m.Store(own, m.Load(t, far(), nil), nil)
			case vec.TileStore:
				m.Store(far(), m.Load(t, own, nil), nil)
			default:
				m.count(vec.TileRows, func(k *ir.Value) {
					lane := m.Arith(ir.OpAdd, m.Arith(ir.OpMul, i, m.long(vec.TileRows)), k)
					x := m.Splat(m.Load(t.Element(), m.row(in.Tiles[1], lane, 4), nil))
					y := m.Load(t, m.row(in.Tiles[2], k, vec.TileRowBytes).Plus(at), nil)
					m.Store(own, m.dot(dot, m.Load(t, own, nil), x, y), nil)
				})
			}
		}
	})
}
