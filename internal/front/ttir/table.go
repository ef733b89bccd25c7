package ttir

import (
	"math"
	"strings"
	"sync"

	"github.com/tilego/tilego/internal/ir"
)

// opInfo is all that is known of one op.
type opInfo struct {
	syntax []string                  // see customOperation
	parse  func(*parser, *operation) // reads what follows the syntax, or infers result types

	least, most int // operands
	results     int // or anyNumber
	regions     int
	successors  int
	ends        bool // it ends a block, and has no lower function
	computes    bool // it reads or makes floats as numbers, and does not just move them

	lower lowering
}

// lowering emits an op and returns the parts of its results.
type lowering func(*lowerer, instance) []*ir.Value

// valued is the lowering of an op with one plain result.
type valued func(*lowerer, instance) *ir.Value

const anyNumber = math.MaxInt

func (info *opInfo) checkCounts(op *operation) {
	switch n := len(op.operands); {
	case n < info.least || n > info.most:
		fail(op.pos, "%s cannot have %d operands", op.name, n)
	case len(op.types) != info.results && info.results != anyNumber:
		fail(op.pos, "%s has %d results, want %d", op.name, len(op.types), info.results)
	case len(op.regions) != info.regions:
		fail(op.pos, "%s has %d regions, want %d", op.name, len(op.regions), info.regions)
	case len(op.successors) != info.successors:
		fail(op.pos, "%s has %d successors, want %d", op.name, len(op.successors), info.successors)
	}
}

// general describes an op with the given number of operands and results.
func general(syntax string, operands, results int, lower lowering) *opInfo {
	info := &opInfo{least: operands, most: operands, results: results, lower: lower}
	if syntax != "" {
		info.syntax = strings.Fields(syntax)
	}
	return info
}

// simple describes an op with one plain result.
func simple(syntax string, operands int, lower valued) *opInfo {
	return general(syntax, operands, 1, func(l *lowerer, op instance) []*ir.Value { return []*ir.Value{lower(l, op)} })
}

// effect describes an op with no result.
func effect(syntax string, operands int, lower func(*lowerer, instance)) *opInfo {
	return general(syntax, operands, 0, func(l *lowerer, op instance) []*ir.Value {
		lower(l, op)
		return nil
	})
}

// uniform describes an op whose operands and result have one type, of a kind that it takes.
func uniform(operands int, takes func(ir.Kind) bool, lower valued) *opInfo {
	return simple("%* : T*R", operands, func(l *lowerer, op instance) *ir.Value {
		if !takes(op.result().Elem) {
			l.fail("is not defined on %v", op.types[0])
		}
		return lower(l, op)
	})
}

func onInts(operands int, lower valued) *opInfo { return uniform(operands, ir.Kind.IsInt, lower) }
func onFloats(operands int, lower valued) *opInfo {
	return uniform(operands, ir.Kind.IsFloat, lower).computing()
}

func arithCast(lower valued) *opInfo { return simple("% : T0 to R", 1, lower) }
func mapping(lower valued) *opInfo   { return simple("% : T0 -> R", 1, lower) }

func terminator(syntax string, operands int) *opInfo {
	info := general(syntax, operands, 0, nil).orMore()
	info.ends = true
	return info
}

func yielding() *opInfo { return terminator("{}", 0).then((*parser).typedOperands) }

func (info *opInfo) upTo(operands int) *opInfo {
	info.most = operands
	return info
}

func (info *opInfo) orMore() *opInfo { return info.upTo(anyNumber) }

func (info *opInfo) then(parse func(*parser, *operation)) *opInfo {
	info.parse = parse
	return info
}

func (info *opInfo) computing() *opInfo {
	info.computes = true
	return info
}

func (info *opInfo) holding(regions int) *opInfo {
	info.regions = regions
	return info
}

func (info *opInfo) leadingTo(successors int) *opInfo {
	info.successors = successors
	return info
}

// dialect returns every op by name.
var dialect = sync.OnceValue(func() map[string]*opInfo {
	type (
		p = parser
		l = lowerer
	)
	ops := map[string]*opInfo{
		"arith.constant": simple("{}", 0, (*l).constant).then((*p).constant),
		"arith.addi":     onInts(2, direct(ir.OpAdd)),
		"arith.subi":     onInts(2, direct(ir.OpSub)),
		"arith.muli":     onInts(2, direct(ir.OpMul)),
		"arith.divsi":    onInts(2, direct(ir.OpSDiv)),
		"arith.divui":    onInts(2, direct(ir.OpUDiv)),
		"arith.remsi":    onInts(2, direct(ir.OpSRem)),
		"arith.remui":    onInts(2, direct(ir.OpURem)),
		"arith.andi":     onInts(2, direct(ir.OpAnd)),
		"arith.ori":      onInts(2, direct(ir.OpOr)),
		"arith.xori":     onInts(2, direct(ir.OpXor)),
		"arith.shli":     onInts(2, direct(ir.OpShl)),
		"arith.shrsi":    onInts(2, direct(ir.OpAShr)),
		"arith.shrui":    onInts(2, direct(ir.OpLShr)),
		"arith.minsi":    onInts(2, direct(ir.OpSMin)),
		"arith.maxsi":    onInts(2, direct(ir.OpSMax)),
		"arith.minui":    onInts(2, direct(ir.OpUMin)),
		"arith.maxui":    onInts(2, direct(ir.OpUMax)),
		"arith.addf":     onFloats(2, direct(ir.OpAdd)),
		"arith.subf":     onFloats(2, direct(ir.OpSub)),
		"arith.mulf":     onFloats(2, (*l).multiply),
		"arith.divf":     onFloats(2, approximate(ir.OpDiv)),
		"arith.remf":     onFloats(2, library("fmod", 0)),
		"arith.negf":     onFloats(1, direct(ir.OpNeg)),
		"arith.minimumf": onFloats(2, direct(ir.OpMin)),
		"arith.maximumf": onFloats(2, direct(ir.OpMax)),
		"arith.minnumf":  onFloats(2, direct(ir.OpMinNum)),
		"arith.maxnumf":  onFloats(2, direct(ir.OpMaxNum)),
		"arith.cmpi":     simple("$predicate , % , % : T*", 2, (*l).compareInts).then((*p).inferMask),
		"arith.cmpf":     simple("$predicate , % , % : T*", 2, (*l).compareFloats).then((*p).inferMask).computing(),
		"arith.select":   general("% , % , % :", 3, 1, (*l).choose).then((*p).selectTypes),

		"arith.extsi":        arithCast(direct(ir.OpSExt)),
		"arith.extui":        arithCast(direct(ir.OpZExt)),
		"arith.trunci":       arithCast(direct(ir.OpNarrow)),
		"arith.extf":         arithCast((*l).convertFloat).computing(),
		"arith.truncf":       arithCast((*l).convertFloat).computing(),
		"arith.sitofp":       arithCast(direct(ir.OpSToF)).computing(),
		"arith.uitofp":       arithCast(direct(ir.OpUToF)).computing(),
		"arith.fptosi":       arithCast(direct(ir.OpFToS)).computing(),
		"arith.fptoui":       arithCast(direct(ir.OpFToU)).computing(),
		"arith.bitcast":      arithCast((*l).bitcast),
		"arith.index_cast":   arithCast(resize(ir.OpSExt)),
		"arith.index_castui": arithCast(resize(ir.OpZExt)),

		"math.absi":      onInts(1, direct(ir.OpAbs)),
		"math.ctlz":      onInts(1, direct(ir.OpClz)),
		"math.ctpop":     onInts(1, direct(ir.OpPopCount)),
		"math.absf":      onFloats(1, direct(ir.OpAbs)),
		"math.ceil":      onFloats(1, direct(ir.OpCeil)),
		"math.floor":     onFloats(1, direct(ir.OpFloor)),
		"math.trunc":     onFloats(1, direct(ir.OpTrunc)),
		"math.roundeven": onFloats(1, direct(ir.OpRoundEven)),
		"math.fma":       onFloats(3, direct(ir.OpFMA)),
		"math.sqrt":      onFloats(1, approximate(ir.OpSqrt)),
		"math.rsqrt":     onFloats(1, library("rsqrt", ir.Approx)),
		"math.exp":       onFloats(1, library("exp", ir.Approx)),
		"math.exp2":      onFloats(1, library("exp2", ir.Approx)),
		"math.powf":      onFloats(2, library("pow", 0)),
		"math.atan2":     onFloats(2, library("atan2", 0)),
		"math.copysign":  onFloats(2, library("copysign", 0)),

		"scf.for":       general("", 3, anyNumber, (*l).forLoop).orMore().holding(1).then((*p).forLoop),
		"scf.while":     general("", 0, anyNumber, (*l).whileLoop).orMore().holding(2).then((*p).whileLoop),
		"scf.if":        general("%", 1, anyNumber, (*l).ifElse).holding(2).then((*p).ifElse),
		"scf.condition": terminator("( % ) {}", 1).then((*p).typedOperands),
		"scf.yield":     yielding(),
		"cf.br":         terminator("", 0).leadingTo(1).then((*p).branch),
		"cf.cond_br":    terminator("% ,", 1).leadingTo(2).then((*p).conditionalBranch),

		"ub.poison":        general(": R", 0, 1, (*l).poison),
		"gpu.barrier":      effect("{}", 0, (*l).barrier),
		"llvm.intr.assume": effect("% : T0", 1, (*l).assume),

		"tt.call":             general("$callee ( %* ) : (T)->R", 0, anyNumber, (*l).call).orMore(),
		"tt.return":           yielding(),
		"tt.get_program_id":   simple("$axis : R", 0, grid(ir.OpProgramID)),
		"tt.get_num_programs": simple("$axis : R", 0, grid(ir.OpNumPrograms)),
		"tt.print":            effect("$prefix {}", 0, (*l).print).orMore().then((*p).printOperands),
		"tt.assert":           effect("% , $message : T0", 1, (*l).assert),

		"tt.int_to_ptr":             mapping((*l).bitcast),
		"tt.ptr_to_int":             mapping((*l).bitcast),
		"tt.bitcast":                mapping((*l).bitcast),
		"tt.fp_to_fp":               mapping((*l).convertFloat).computing(),
		"tt.clampf":                 onFloats(3, (*l).clamp),
		"tt.precise_sqrt":           onFloats(1, direct(ir.OpSqrt)),
		"tt.precise_divf":           onFloats(2, direct(ir.OpDiv)),
		"tt.mulhiui":                onInts(2, direct(ir.OpUMulHi)),
		"tt.extern_elementwise":     simple("%* : (T)->R", 1, (*l).extern).orMore(),
		"tt.elementwise_inline_asm": general("$asm_string {}", 0, anyNumber, (*l).asm).orMore().then((*p).asmOperands),

		"tt.make_range":  simple(": R", 0, (*l).makeRange),
		"tt.splat":       mapping(direct(ir.OpBroadcast)),
		"tt.broadcast":   mapping(direct(ir.OpBroadcast)),
		"tt.unsplat":     simple("% : T0", 1, (*l).reshape).then((*p).inferElement),
		"tt.reshape":     mapping((*l).reshape),
		"tt.expand_dims": mapping((*l).expandDims),
		"tt.trans":       mapping((*l).transpose),
		"tt.cat":         simple("% , % : T* -> R", 2, (*l).concat),
		"tt.join":        simple("% , % : T* -> R", 2, (*l).join),
		"tt.split":       general("% : T0 -> R", 1, 2, (*l).split).then((*p).inferHalves),
		"tt.gather":      simple("% [ % ] : (T)->R", 2, (*l).gather),
		"tt.histogram":   simple("%* : T0 -> R", 1, (*l).histogram).upTo(2),
		"tt.dot":         simple("% , % , % : T0 * T1 -> T2R", 3, (*l).dot).computing(),
		"tt.dot_scaled":  simple("", 3, (*l).scaledDot).upTo(5).then((*p).scaledDot),

		"tt.reduce":                 general("", 1, anyNumber, (*l).reduce).orMore().holding(1),
		"tt.scan":                   general("", 1, anyNumber, (*l).scan).orMore().holding(1),
		"tt.map_elementwise":        general("", 1, anyNumber, (*l).mapElementwise).orMore().holding(1),
		"tt.reduce.return":          terminator("%* : T...", 1),
		"tt.scan.return":            terminator("%* : T...", 1),
		"tt.map_elementwise.return": yielding(),

		"tt.addptr":     simple("% , % : T0R , T1", 2, direct(ir.OpAddPtr)),
		"tt.load":       simple("%* : T0", 1, (*l).load).upTo(3).then((*p).inferLoaded),
		"tt.store":      effect("%* : T0", 2, (*l).store).upTo(3),
		"tt.atomic_rmw": simple("$atomic_rmw_op , $sem , $scope , %* : (T)->R", 2, (*l).atomic).upTo(3),
		"tt.atomic_cas": simple("$sem , $scope , %* : (T)->R", 3, (*l).compareAndSwap),

		"tt.make_tensor_ptr":        general("% , [ %* ] , [ %* ] , [ %* ] : R", 4, 1, (*l).makeBlockPointer).orMore(),
		"tt.advance":                general("% , [ %* ] : T0R", 2, 1, (*l).advance).orMore(),
		"tt.make_tensor_descriptor": general("% , [ %* ] , [ %* ] : T0 ,", 3, 1, (*l).makeDescriptor).orMore().then((*p).descriptorResult),
		"tt.descriptor_load":        simple("% [ %* ] : T0 -> R", 2, (*l).descriptorLoad).orMore(),
		"tt.descriptor_store":       effect("% [ %* ] , % : T0 ,", 3, (*l).descriptorStore).orMore().then((*p).storedTile),
		"tt.descriptor_reduce":      effect("$kind , % [ %* ] , % : T0 ,", 3, (*l).descriptorReduce).orMore().then((*p).storedTile),
		"tt.descriptor_gather":      simple("% [ % , % ] : (T)->R", 3, (*l).descriptorGather),
		"tt.descriptor_scatter":     effect("% [ % , % ] , % : T...", 4, (*l).descriptorScatter),
	}
	for name := range strings.FieldsSeq("acos acosh asin asinh atan atanh cbrt cos cosh erf erfc expm1 log log10 log1p log2 round sin sinh tan tanh") {
		ops["math."+name] = onFloats(1, library(name, 0))
	}
	return ops
})
