package visatest

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// integerOps work on operands that have been extended to 64 bits. count is the bits of a shift's count that are read.
var integerOps = map[string]func(x, y, z, count int64) int64{
	"mov":  func(x, _, _, _ int64) int64 { return x },
	"setp": func(x, _, _, _ int64) int64 { return x }, // from a scalar
	"not":  func(x, _, _, _ int64) int64 { return ^x },
	"add":  func(x, y, _, _ int64) int64 { return x + y },
	"add3": func(x, y, z, _ int64) int64 { return x + y + z },
	"addc": func(x, y, _, _ int64) int64 { return (x + y) >> 32 }, // the carry
	"mul":  func(x, y, _, _ int64) int64 { return x * y },
	"mulh": func(x, y, _, _ int64) int64 { return x * y >> 32 },
	"mad":  func(x, y, z, _ int64) int64 { return x*y + z },
	"madw": func(x, y, z, _ int64) int64 { return x*y + z },
	"min":  func(x, y, _, _ int64) int64 { return min(x, y) },
	"max":  func(x, y, _, _ int64) int64 { return max(x, y) },
	"and":  func(x, y, _, _ int64) int64 { return x & y },
	"or":   func(x, y, _, _ int64) int64 { return x | y },
	"xor":  func(x, y, _, _ int64) int64 { return x ^ y },
	"shl":  func(x, y, _, count int64) int64 { return x << (y & count) },
	"shr":  func(x, y, _, count int64) int64 { return int64(uint64(x) >> (y & count)) },
	"asr":  func(x, y, _, count int64) int64 { return x >> (y & count) },
	"bfe":  func(width, offset, z, _ int64) int64 { return z >> (offset & 31) & (1<<(width&31) - 1) },
	"lzd":  func(x, _, _, _ int64) int64 { return int64(bits.LeadingZeros32(uint32(x))) },
	"cbit": func(x, _, _, _ int64) int64 { return int64(bits.OnesCount32(uint32(x))) },
}

func unary(f func(float64) float64) func(x, _, _ float64) float64 {
	return func(x, _, _ float64) float64 { return f(x) }
}

// floatOps work in f64, from which a second rounding to f32 does no harm, except after mad.
var floatOps = map[string]func(x, y, z float64) float64{
	"mov":   func(x, _, _ float64) float64 { return x },
	"add":   func(x, y, _ float64) float64 { return x + y },
	"mul":   func(x, y, _ float64) float64 { return x * y },
	"divm":  func(x, y, _ float64) float64 { return x / y },
	"inv":   func(x, _, _ float64) float64 { return 1 / x },
	"rsqrt": func(x, _, _ float64) float64 { return 1 / math.Sqrt(x) },
	"min":   func(x, y, _ float64) float64 { return pick(x < y || y != y && x == x, x, y) },
	"max":   func(x, y, _ float64) float64 { return pick(x > y || y != y && x == x, x, y) },
	"mad":   math.FMA, "sqrt": unary(math.Sqrt), "sqrtm": unary(math.Sqrt),
	"exp": unary(math.Exp2), "log": unary(math.Log2), "sin": unary(math.Sin), "cos": unary(math.Cos),
	"rndd": unary(math.Floor), "rndu": unary(math.Ceil), "rndz": unary(math.Trunc), "rnde": unary(math.RoundToEven),
}

// relations say whether each holds where the first operand is less, equal, greater, and where either is NaN.
var relations = map[string][4]bool{
	"eq": {false, true, false, false}, "ne": {true, false, true, true}, "lt": {true, false, false, false},
	"le": {true, true, false, false}, "gt": {false, false, true, false}, "ge": {false, true, true, false},
}

func pick[T any](first bool, x, y T) T {
	if first {
		return x
	}
	return y
}

// fmaToOdd returns x·y + z for f32 operands, made odd if it is inexact, so that it rounds to f32 correctly.
func fmaToOdd(x, y, z float64) float64 {
	product := float64(x * y)
	sum := product + z
	part := sum - product
	if lost := product - (sum - part) + (z - part); lost != 0 && !math.IsNaN(lost) && math.Float64bits(sum)&1 == 0 {
		return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return sum
}

func decode(t elementType, bits uint64) float64 {
	switch t.bytes {
	case 4:
		return float64(math.Float32frombits(uint32(bits)))
	case 8:
		return math.Float64frombits(bits)
	}
	return scalar.ToFloat(pick(t.name == "hf", ir.F16, ir.BF16), bits)
}

// encode converts a float to any type.
func encode(t elementType, x float64) uint64 {
	width := pick(t.signed, 8*t.bytes-1, 8*t.bytes)
	switch {
	case t.float && t.bytes == 4:
		return uint64(math.Float32bits(float32(x)))
	case t.float && t.bytes == 8:
		return math.Float64bits(x)
	case t.float:
		return scalar.FromFloat(pick(t.name == "hf", ir.F16, ir.BF16), x)
	case math.IsNaN(x):
		return 0
	case x >= math.Ldexp(1, width):
		return 1<<width - 1
	case t.signed:
		return uint64(int64(max(x, -math.Ldexp(1, width))))
	case x < 0:
		return junk
	}
	return uint64(x)
}

// channelOp computes one channel of an instruction.
type channelOp func(t *hardwareThread, channel int) uint64

// compileArithmetic reads all channels before it writes any.
func compileArithmetic(in *instruction, register int) func(*hardwareThread) {
	to, compute := &in.operands[0], channelOpOf(in)
	high := (in.size*4 + register - 1) &^ (register - 1) // where the upper halves of madw go
	require(in.name != "madw" || to.offsets[0]%register == 0 && to.offsets[in.size-1]+high+4 <= to.end, "the result does not fit")
	require(to.extra == nil, "an indirect result is not interpreted")
	floats := slices.ContainsFunc(in.operands, func(o operand) bool { return o.typ.float })
	isWide, isSelect := in.name == "madw", in.name == "sel"
	return func(t *hardwareThread) {
		const nearestWithSubnormals = 0x4c0
		require(!floats || t.get(register, 4) == nearestWithSubnormals, "that floating-point mode is not interpreted")
		on := t.running(in)
		if !isSelect {
			on &= t.guard(in)
		}
		var results [32]uint64
		for rest := on; rest != 0; rest &= rest - 1 {
			i := bits.TrailingZeros32(rest)
			results[i] = compute(t, i)
		}
		for rest := on; rest != 0; rest &= rest - 1 {
			switch i := bits.TrailingZeros32(rest); {
			case to.isPredicate:
				t.put(to.at, 4, t.get(to.at, 4)&^(1<<(in.first+i))|results[i]&1<<(in.first+i))
			case to.offsets == nil:
				t.put(to.at+4*i, 4, results[i])
			case isWide:
				t.put(to.offsets[i]+high, 4, results[i]>>32)
				fallthrough
			default:
				t.put(to.offsets[i], to.typ.bytes, results[i])
			}
		}
	}
}

// compileAddWithCarry is two instructions, of which the first must leave the sources alone.
func compileAddWithCarry(in *instruction, register int) func(*hardwareThread) {
	sum, carry := *in, *in
	sum.name, sum.operands, carry.operands = "add", slices.Delete(slices.Clone(in.operands), 1, 2), in.operands[1:]
	require(in.operands[1].at != in.operands[2].at && in.operands[1].at != in.operands[3].at, "is not interpreted")
	first, second := compileArithmetic(&carry, register), compileArithmetic(&sum, register)
	return func(t *hardwareThread) {
		first(t)
		second(t)
	}
}

func channelOpOf(in *instruction) channelOp {
	to, sources := in.operands[0].typ, in.operands[1:]
	x, y, z := &sources[0], &sources[min(1, len(sources)-1)], &sources[len(sources)-1]
	switch {
	case in.name == "cmp":
		return comparison(in.suffixes[0], x, y)
	case in.name == "sel":
		first, second := channelOpOf(moveOf(in, *x)), channelOpOf(moveOf(in, *y))
		return func(t *hardwareThread, i int) uint64 { return pick(t.guard(in)>>i&1 != 0, first, second)(t, i) }
	case in.name == "addr_add":
		return func(t *hardwareThread, i int) uint64 {
			at := x.at + int(t.integer(y, i))
			require(at < x.end, "the address leaves its variable")
			return uint64(at)
		}
	case in.name == "bfn":
		return truthTable(integer("0"+in.suffixes[0]), x, y, z)
	case x.typ.float:
		return floatOp(in, to, x, y, z)
	case to.float:
		require(in.name == "mov", "mixes integers and floats")
		return func(t *hardwareThread, i int) uint64 {
			n := t.integer(x, i)
			if to.bytes == 4 {
				return encode(to, float64(pick(x.typ.signed, float32(n), float32(uint64(n)))))
			}
			return encode(to, pick(x.typ.signed, float64(n), float64(uint64(n))))
		}
	}
	f, count := integerOps[in.name], int64(max(8*to.bytes, 32)-1)
	require(f != nil && len(in.suffixes) == 0, "is not interpreted")
	if in.operands[0].isPredicate {
		return func(t *hardwareThread, i int) uint64 {
			return uint64(f(t.integer(x, i), t.integer(y, i), 0, 0) >> (in.first + i))
		}
	}
	if len(sources) < 3 {
		return func(t *hardwareThread, i int) uint64 { return uint64(f(t.integer(x, i), t.integer(y, i), 0, count)) }
	}
	return func(t *hardwareThread, i int) uint64 {
		return uint64(f(t.integer(x, i), t.integer(y, i), t.integer(z, i), count))
	}
}

func moveOf(in *instruction, source operand) *instruction {
	return &instruction{name: "mov", suffixes: in.suffixes, operands: []operand{in.operands[0], source}}
}

func comparison(name string, x, y *operand) channelOp {
	holds, ok := relations[name]
	require(ok && x.typ.float == y.typ.float, "is no comparison")
	return func(t *hardwareThread, i int) uint64 {
		var order int
		switch {
		case x.typ.float:
			a, b := t.float(x, i), t.float(y, i)
			order = pick(math.IsNaN(a) || math.IsNaN(b), 2, cmp.Compare(a, b))
		case x.typ.name == "uq":
			order = cmp.Compare(t.raw(x, i), t.raw(y, i))
		default:
			order = cmp.Compare(t.integer(x, i), t.integer(y, i))
		}
		return pick(holds[order+1], ones(8), 0)
	}
}

func truthTable(table int, x, y, z *operand) channelOp {
	return func(t *hardwareThread, i int) (result uint64) {
		a, b, c := t.integer(x, i), t.integer(y, i), t.integer(z, i)
		for bit := range 32 {
			result |= uint64(table>>(a>>bit&1|b>>bit&1<<1|c>>bit&1<<2)&1) << bit
		}
		return result
	}
}

func floatOp(in *instruction, to elementType, x, y, z *operand) channelOp {
	f, saturates, skews := floatOps[in.name], slices.Contains(in.suffixes, "sat"), in.name == "inv" || in.name == "rsqrt"
	require(f != nil && y.typ.float && z.typ.float, "is not interpreted")
	if in.name == "mov" && to == x.typ && !saturates && !x.negated && !x.absolute {
		return func(t *hardwareThread, i int) uint64 { return t.raw(x, i) }
	}
	if in.name == "mad" && to.bytes == 4 {
		f = fmaToOdd
	}
	return func(t *hardwareThread, i int) uint64 {
		result := f(t.float(x, i), t.float(y, i), t.float(z, i))
		if saturates {
			result = pick(result > 0, min(result, 1), 0)
		}
		if size := math.Abs(result); skews && 0x1p-125 < size && size < 0x1p127 {
			return encode(to, result) + uint64(t.Skew)
		}
		return encode(to, result)
	}
}

// compileSystolic is dpas: the result is the sums plus A·B, with A in the last operand.
func compileSystolic(in *instruction, register, lanes int) func(*hardwareThread) {
	precision, depth, rows := in.suffixes[0], integer(in.suffixes[2]), integer(in.suffixes[3])
	element, ok := map[string]elementType{"hf": typeNamed("hf"), "bf": typeNamed("bf"), "tf32": typeNamed("f"), "s8": typeNamed("b")}[precision]
	require(ok && precision == in.suffixes[1] && 4*in.size == register, "is not interpreted")
	to, sums, b, a := in.operands[0], in.operands[1], in.operands[2], in.operands[3]
	for i, bytes := range []int{rows * register, rows * register, depth * register, 4 * rows * depth} {
		o := in.operands[i]
		require(o.isNull || o.at%pick(i == 3, 32, register) == 0 && o.at+bytes <= o.end, "operand %d is short or misaligned", i)
	}
	perWord := 4 / element.bytes
	return func(t *hardwareThread) {
		require(t.mask == 1<<lanes-1, "only lanes %#x reach it", t.mask)
		read := func(at int) float64 {
			if bits := t.get(at, element.bytes); element.float {
				return decode(element, pick(precision == "tf32", bits&^0x1FFF, bits))
			}
			return float64(int8(t.bytes[at]))
		}
		var left [8][32]float64
		var right [16][32]float64
		for j := range depth * perWord {
			for r := range rows {
				left[r][j] = read(a.at + 4*r*depth + j*element.bytes)
			}
			for c := range in.size {
				right[c][j] = read(b.at + j/perWord*register + 4*c + j%perWord*element.bytes)
			}
		}
		for i := range rows * in.size {
			var dot float64
			for j := range depth * perWord {
				dot += left[i/in.size][j] * right[i%in.size][j]
			}
			before := pick(sums.isNull, 0, t.get(sums.at+4*i, 4))
			if element.float {
				t.put(to.at+4*i, 4, encode(to.typ, decode(to.typ, before)+dot))
			} else {
				t.put(to.at+4*i, 4, before+uint64(int64(dot)))
			}
		}
	}
}
