package visa

import (
	"math/bits"

	"github.com/tilego/tilego/internal/gpu/target"
)

// descriptor is all that the writer, legalisation and the verifier know of an instruction.
type descriptor struct {
	name   string
	syntax string // what follows the name: # is the size, $r the result, $0 to $b the operands and @ the addresses

	sizes       sizeSet
	sizeFrom    sizeSource
	predication predication
	masking     masking
	elementwise bool // each channel works alone and only writes the result, so it may be split or dropped

	result   rule
	operands []rule
	optional int // how many of the last operands may be left out

	needs func(*target.Target) bool // nil if every chip has it
}

// sizeSet is the sum of the allowed execution sizes, which are powers of two.
type sizeSet uint8

const (
	anySize   sizeSet = 1 + 2 + 4 + 8 + 16 + 32
	upTo16    sizeSet = anySize - 32
	subGroups sizeSet = 8 + 16
)

func (s sizeSet) has(size int) bool { return size&(size-1) == 0 && int(s)&size != 0 }

type sizeSource uint8

const (
	unsized sizeSource = iota
	fromResult
	fromAddresses
	fromLanes
	justOne
)

type predication uint8

const (
	unguarded predication = iota
	mayGuard
	mustGuard
)

type masking uint8

const (
	eitherMask masking = iota
	alwaysMasked
	neverMasked
)

// rule is what an instruction demands of one operand, or of its result.
type rule struct {
	category category
	types    typeSet
	sign     signedness
	align    alignment
	regions  restriction
	allows   permission
	tied     bool                      // the result starts as this operand, and keeps it in the channels that are off
	extent   func(*program, *inst) int // of a raw operand, in bytes
}

type category uint8

const (
	nothing     category = iota
	general              // an element for each channel
	raw                  // whole registers, which a shared unit reads or writes as they lie
	predicate            // a bit for each channel
	address              // a place in the register file for each channel
	surface              // which memory a message goes to
	literal              // a word or a number that is part of the spelling
	channelMask          // which of four dwords move
	blockWidth           // in elements
	blockHeight          // in rows
)

type alignment uint8

const (
	byteAligned alignment = iota
	owordAligned
	registerAligned
)

// restriction is a set of limits on a region.
type restriction uint8

const (
	contiguous         restriction = 1 << iota // each lane's slot follows the last, and none repeats
	scalarOrContiguous                         // or else all lanes share one element
	scalarOnly                                 // all lanes share one element
	strideOne                                  // a result's elements touch each other
	doubleWidth                                // a second result follows, from the start of the next register
	directOnly                                 // not through an address
)

// permission is a set of things that an operand may be or have, besides a plain region.
type permission uint8

const (
	immediates permission = 1 << iota
	shortImmediates
	null
	modifiers
	saturation
)

type opcode uint8

const (
	opMov opcode = iota
	opSel
	opAdd
	opMul
	opMad
	opMadw
	opMin
	opMax
	opAnd
	opOr
	opXor
	opShl
	opShr
	opAsr
	opBfe
	opLzd
	opCbit
	opRndd
	opRndu
	opRndz
	opRnde
	opInv
	opSqrt
	opRsqrt
	opExp
	opLog
	opSin
	opCos
	opDivm
	opSqrtm
	opCmp
	opTest
	opFlagBits
	opAddrAdd
	opDpas
	opLoad
	opLoadQuad
	opStore
	opLoadBlock
	opStoreBlock
	opAtomic
	opFence
	opBarrier
	opGoto
	opJump
	opLabel
	opLifetime
	numOpcodes
)

// The operands that scattered messages begin with.
const (
	lscSurface = iota
	lscVariant // how it is cached, or an atomic's update
	lscBytes   // of an element
	lscCount   // of elements for each lane, or their mask
	lscAddress
	lscData
)

var (
	spelling = rule{category: literal}
	memory   = rule{category: surface}

	mathResult = rule{category: general, types: singles, regions: strideOne, allows: saturation}
	mathSource = rule{category: general, types: singles, regions: scalarOrContiguous, allows: modifiers}

	addresses = rule{category: raw, types: dwords | qwords, align: registerAligned, regions: contiguous | directOnly, extent: addressBytes}
	payload   = rawOperand(payloadBytes)
	previous  = rule{category: general, types: anyType, allows: immediates | null, tied: true}
)

var table = [numOpcodes]descriptor{
	opMov: alu("mov", in(anyType, saturation), in(anyType, immediates|modifiers)),
	opSel: guarded(mustGuard, binary("sel", dwords|floats, saturation, modifiers)),
	opAdd: binary("add", dwords|qwords|floats, saturation, modifiers),
	opMul: binary("mul", dwords|floats, saturation, modifiers),
	opMad: alu("mad", in(floats, saturation), factor(floats), factor(floats), factor(floats)),
	opMadw: sized(upTo16, alu("madw",
		rule{category: general, types: dwords, align: registerAligned, regions: strideOne | doubleWidth},
		in(dwords, 0), in(dwords, immediates), in(dwords, immediates))),
	opMin: guarded(unguarded, binary("min", dwords|floats, saturation, modifiers)),
	opMax: guarded(unguarded, binary("max", dwords|floats, saturation, modifiers)),

	opAnd: binary("and", words|dwords, 0, 0),
	opOr:  binary("or", dwords, 0, 0),
	opXor: binary("xor", dwords, 0, 0),
	opShl: shift("shl", words|dwords|qwords, eitherSign),
	opShr: shift("shr", dwords, unsigned),
	opAsr: shift("asr", dwords, signed),
	opBfe: sized(anySize-2, alu("bfe", field(0), field(immediates), field(immediates), field(0))),

	opLzd:  alu("lzd", counted(0), counted(immediates)),
	opCbit: alu("cbit", counted(0), counted(immediates)),
	opRndd: rounding("rndd"),
	opRndu: rounding("rndu"),
	opRndz: rounding("rndz"),
	opRnde: rounding("rnde"),

	opInv:   alu("inv", mathResult, mathSource),
	opSqrt:  alu("sqrt", mathResult, mathSource),
	opRsqrt: alu("rsqrt", mathResult, mathSource),
	opExp:   alu("exp", mathResult, mathSource),
	opLog:   alu("log", mathResult, mathSource),
	opSin:   alu("sin", mathResult, mathSource),
	opCos:   alu("cos", mathResult, mathSource),
	opDivm:  macro("divm", 2),
	opSqrtm: macro("sqrtm", 1),

	opCmp:  comparison(rule{category: general, types: dwords | singles, regions: directOnly}),
	opTest: comparison(rule{category: predicate}),
	opFlagBits: {
		name: "mov", syntax: " # $r $0", sizes: 1, sizeFrom: justOne, masking: neverMasked,
		result: counted(0), operands: []rule{{category: predicate}},
	},
	opAddrAdd: {
		name: "addr_add", syntax: " # $r &$0 $1", sizes: upTo16, sizeFrom: fromResult, result: rule{category: address},
		operands: []rule{rawOperand(registers(1)), {category: general, types: words, sign: unsigned, regions: directOnly, allows: immediates}},
	},

	// After the two precisions come the sums, B and A, for a depth of 8 dwords and 8 rows.
	opDpas: {
		name: "dpas", syntax: ".$0.$1.8.8 # $r.0 $2.0 $3.0 $4(0,0)", sizes: subGroups, sizeFrom: fromLanes, masking: alwaysMasked,
		result:   rawOperand(registers(8)),
		operands: []rule{spelling, spelling, orNull(rawOperand(registers(8))), rawOperand(registers(8)), rawOperand(func(*program, *inst) int { return 8 * 32 })},
	},

	opLoad:     message("lsc_load", ".$0$1 # $r:$2x$3 @", spelling, payload, 1, previous),
	opLoadQuad: message("lsc_load_quad", ".$0$1 # $r:$2.$3 @", rule{category: channelMask}, payload, 1, previous),
	opStore:    message("lsc_store", ".$0$1 # @ $5:$2x$3", spelling, rule{}, 0, payload),
	opAtomic:   message("lsc_atomic_", "$1.$0 # $r:$2 @ $6 $7", spelling, orNull(payload), 1, previous, payload, payload),

	opLoadBlock:  block("lsc_load_block2d", "$r:$1.1x$2x$3$4 flat[$5,$6,$7,$8,$9,$a]", rawOperand(blockBytes)),
	opStoreBlock: block("lsc_store_block2d", "flat[$5,$6,$7,$8,$9,$a] $b:$1.$2x$3$4", rule{}, rawOperand(blockBytes)),

	opFence:    {name: "lsc_fence", syntax: ".$0.$1", operands: []rule{memory, spelling}},
	opBarrier:  {name: "barrier"},
	opGoto:     {name: "goto", syntax: " # L$0", sizes: subGroups, sizeFrom: fromLanes, predication: mustGuard, masking: alwaysMasked, operands: []rule{spelling}},
	opJump:     {name: "goto", syntax: " # L$0", sizes: 1, sizeFrom: justOne, predication: mayGuard, masking: alwaysMasked, operands: []rule{spelling}},
	opLabel:    {name: "L", syntax: "$0:", operands: []rule{spelling}},
	opLifetime: {name: "lifetime", syntax: ".start $r", result: rule{category: raw, types: anyType}},
}

func in(types typeSet, allows permission) rule {
	return rule{category: general, types: types, allows: allows}
}

func factor(types typeSet) rule { return in(types, shortImmediates|modifiers) }

func counted(allows permission) rule {
	return rule{category: general, types: dwords, sign: unsigned, allows: allows}
}

func field(allows permission) rule {
	r := counted(allows)
	r.align, r.regions = owordAligned, scalarOrContiguous
	return r
}

func rawOperand(extent func(*program, *inst) int) rule {
	return rule{category: raw, types: anyType, align: registerAligned, regions: contiguous | directOnly, extent: extent}
}

func orNull(r rule) rule {
	r.allows |= null
	return r
}

func alu(name string, result rule, operands ...rule) descriptor {
	return descriptor{
		name: name, syntax: " # $r $0 $1 $2"[:5+3*len(operands)], sizes: anySize, sizeFrom: fromResult,
		predication: mayGuard, elementwise: true, result: result, operands: operands,
	}
}

func binary(name string, types typeSet, result, sources permission) descriptor {
	return alu(name, in(types, result), in(types, immediates|sources), in(types, immediates|sources))
}

func shift(name string, types typeSet, sign signedness) descriptor {
	shifted := rule{category: general, types: types, sign: sign, allows: immediates}
	return alu(name, rule{category: general, types: types, sign: sign}, shifted, in(words|dwords, immediates))
}

func rounding(name string) descriptor {
	return alu(name, in(singles, saturation), in(singles, immediates|modifiers))
}

// macro describes an instruction that the finalizer turns into a correctly rounded sequence.
func macro(name string, arity int) descriptor {
	source := rule{category: general, types: floats, regions: scalarOrContiguous}
	d := sized(upTo16, alu(name, rule{category: general, types: floats, regions: strideOne}, []rule{source, source}[:arity]...))
	d.needs = func(t *target.Target) bool { return t.VISA.RoundsDivision }
	return d
}

func comparison(result rule) descriptor {
	source := in(dwords|floats, immediates|modifiers)
	d := guarded(unguarded, alu("cmp", result, spelling, source, source))
	d.syntax = ".$0 # $r $1 $2"
	return d
}

func message(name, syntax string, count, result rule, optional int, data ...rule) descriptor {
	return descriptor{
		name: name, syntax: syntax, sizes: subGroups, sizeFrom: fromAddresses, predication: mayGuard, masking: alwaysMasked,
		result: result, operands: append([]rule{memory, spelling, spelling, count, addresses}, data...), optional: optional,
	}
}

// block describes a 2-D message. After the size of an element, the block's measures and its order come the array's base,
// width, height and pitch, and the block's place in it.
func block(name, syntax string, result rule, data ...rule) descriptor {
	scalar := func(types typeSet, sign signedness) rule {
		return rule{category: raw, types: types, sign: sign, regions: scalarOnly | directOnly}
	}
	measure, place := scalar(dwords, unsigned), scalar(dwords, signed)
	operands := []rule{
		memory, spelling, {category: blockWidth}, {category: blockHeight}, spelling,
		scalar(qwords, unsigned), measure, measure, measure, place, place,
	}
	return descriptor{
		name: name, syntax: ".$0 # " + syntax, sizes: 1, sizeFrom: justOne, masking: neverMasked,
		result: result, operands: append(operands, data...), needs: func(t *target.Target) bool { return t.BlockAccess },
	}
}

func blockBytes(_ *program, in *inst) int {
	return int(in.operands[1].bits * in.operands[2].bits * in.operands[3].bits)
}

func sized(sizes sizeSet, d descriptor) descriptor {
	d.sizes = sizes
	return d
}

func guarded(p predication, d descriptor) descriptor {
	d.predication = p
	return d
}

func registers(n int) func(*program, *inst) int {
	return func(p *program, _ *inst) int { return n * p.register }
}

func addressBytes(_ *program, in *inst) int { return in.size * in.operands[lscAddress].typ.bytes() }

func payloadBytes(_ *program, in *inst) int {
	count := int(in.operands[lscCount].bits)
	if in.op == opLoadQuad {
		count = bits.OnesCount(uint(count))
	}
	return in.size * count * max(int(in.operands[lscBytes].bits), 4)
}
