package ttir

import (
	"strings"
	"sync"

	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

// opInfo is all that is known of one op.
type opInfo struct {
	syntax.Form
	computes bool     // it reads or makes floats as numbers, and does not just move them
	lower    lowering // nil for an op that ends a block
}

// lowering emits an op and returns the parts of its results.
type lowering func(*lowerer, instance) []*ir.Value

// valued is the lowering of an op with one plain result.
type valued func(*lowerer, instance) *ir.Value

// general describes an op with the given number of operands and results.
func general(custom string, operands, results int, lower lowering) *opInfo {
	info := &opInfo{Form: syntax.Form{Least: operands, Most: operands, Results: results}, lower: lower}
	if custom != "" {
		info.Custom = strings.Fields(custom)
	}
	return info
}

// simple describes an op with one plain result.
func simple(custom string, operands int, lower valued) *opInfo {
	return general(custom, operands, 1, func(l *lowerer, op instance) []*ir.Value { return []*ir.Value{lower(l, op)} })
}

// effect describes an op with no result.
func effect(custom string, operands int, lower func(*lowerer, instance)) *opInfo {
	return general(custom, operands, 0, func(l *lowerer, op instance) []*ir.Value {
		lower(l, op)
		return nil
	})
}

// uniform describes an op whose operands and result have one type, of a kind that it takes.
func uniform(operands int, takes func(ir.Kind) bool, lower valued) *opInfo {
	return simple("%* : T*R", operands, func(l *lowerer, op instance) *ir.Value {
		if !takes(op.Result().Elem) {
			l.fail("is not defined on %v", op.Types[0])
		}
		return lower(l, op)
	})
}

func onInts(operands int, lower valued) *opInfo { return uniform(operands, ir.Kind.IsInt, lower) }

func onFloats(operands int, lower valued) *opInfo {
	return uniform(operands, ir.Kind.IsFloat, lower).computing()
}

func arithCast(lower valued) *opInfo { return simple("% : T0 to R", 1, lower) }

func mapping(lower valued) *opInfo { return simple("% : T0 -> R", 1, lower) }

func terminator(custom string, operands int) *opInfo {
	info := general(custom, operands, 0, nil).orMore()
	info.Ends = true
	return info
}

func yielding() *opInfo { return terminator("{}", 0).then(syntax.ReadTypedOperands) }

func (info *opInfo) upTo(operands int) *opInfo {
	info.Most = operands
	return info
}

func (info *opInfo) orMore() *opInfo { return info.upTo(syntax.AnyNumber) }

func (info *opInfo) then(parse func(*syntax.Parser, *syntax.Operation)) *opInfo {
	info.Parse = parse
	return info
}

func (info *opInfo) computing() *opInfo {
	info.computes = true
	return info
}

func (info *opInfo) holding(regions int) *opInfo {
	info.Regions = regions
	return info
}

func (info *opInfo) leadingTo(successors int) *opInfo {
	info.Successors = successors
	return info
}

// dialect returns every op by name.
var dialect = sync.OnceValue(func() map[string]*opInfo {
	ops := map[string]*opInfo{
		"arith.constant": simple("{}", 0, constant).then(syntax.ReadConstant),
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
		"arith.mulf":     onFloats(2, multiply),
		"arith.divf":     onFloats(2, approximate(ir.OpDiv)),
		"arith.remf":     onFloats(2, library("fmod", 0)),
		"arith.negf":     onFloats(1, direct(ir.OpNeg)),
		"arith.minimumf": onFloats(2, direct(ir.OpMin)),
		"arith.maximumf": onFloats(2, direct(ir.OpMax)),
		"arith.minnumf":  onFloats(2, direct(ir.OpMinNum)),
		"arith.maxnumf":  onFloats(2, direct(ir.OpMaxNum)),
		"arith.cmpi":     simple("$predicate , % , % : T*", 2, compareInts).then(syntax.InferMask),
		"arith.cmpf":     simple("$predicate , % , % : T*", 2, compareFloats).then(syntax.InferMask).computing(),
		"arith.select":   general("% , % , % :", 3, 1, choose).then(syntax.ReadSelectTypes),

		"arith.extsi":        arithCast(direct(ir.OpSExt)),
		"arith.extui":        arithCast(direct(ir.OpZExt)),
		"arith.trunci":       arithCast(direct(ir.OpNarrow)),
		"arith.extf":         arithCast(convertFloat).computing(),
		"arith.truncf":       arithCast(convertFloat).computing(),
		"arith.sitofp":       arithCast(direct(ir.OpSToF)).computing(),
		"arith.uitofp":       arithCast(direct(ir.OpUToF)).computing(),
		"arith.fptosi":       arithCast(direct(ir.OpFToS)).computing(),
		"arith.fptoui":       arithCast(direct(ir.OpFToU)).computing(),
		"arith.bitcast":      arithCast(bitcast),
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
		"math.fma":       onFloats(3, fma),
		"math.sqrt":      onFloats(1, approximate(ir.OpSqrt)),
		"math.rsqrt":     onFloats(1, library("rsqrt", ir.Approx)),
		"math.exp":       onFloats(1, library("exp", ir.Approx)),
		"math.exp2":      onFloats(1, library("exp2", ir.Approx)),
		"math.powf":      onFloats(2, library("pow", 0)),
		"math.atan2":     onFloats(2, library("atan2", 0)),
		"math.copysign":  onFloats(2, library("copysign", 0)),

		"scf.for":       general("", 3, syntax.AnyNumber, forLoop).orMore().holding(1).then(syntax.ReadFor),
		"scf.while":     general("", 0, syntax.AnyNumber, whileLoop).orMore().holding(2).then(syntax.ReadWhile),
		"scf.if":        general("%", 1, syntax.AnyNumber, ifElse).holding(2).then(syntax.ReadIf),
		"scf.condition": terminator("( % ) {}", 1).then(syntax.ReadTypedOperands),
		"scf.yield":     yielding(),
		"cf.br":         terminator("", 0).leadingTo(1).then(syntax.ReadBranch),
		"cf.cond_br":    terminator("% ,", 1).leadingTo(2).then(syntax.ReadConditionalBranch),

		"ub.poison":        general(": R", 0, 1, poison),
		"gpu.barrier":      effect("{}", 0, barrier),
		"ttg.barrier":      effect("$addrSpace {}", 0, barrier),
		"llvm.intr.assume": effect("% : T0", 1, assume),

		"tt.call":             general("$callee ( %* ) : (T)->R", 0, syntax.AnyNumber, call).orMore(),
		"tt.return":           yielding(),
		"tt.get_program_id":   simple("$axis : R", 0, grid(ir.OpProgramID)),
		"tt.get_num_programs": simple("$axis : R", 0, grid(ir.OpNumPrograms)),
		"tt.print":            effect("$prefix {}", 0, printLine).orMore().then(syntax.ReadPrintOperands),
		"tt.assert":           effect("% , $message : T0", 1, assert),

		// A launch starts only once the one before it has ended, so there is nothing to wait for or to allow.
		"tt.grid_dependency_wait":              effect("{}", 0, gridDependency("wait")),
		"tt.grid_dependency_launch_dependents": effect("{}", 0, gridDependency("launch_dependents")),

		"tt.int_to_ptr":             mapping(bitcast),
		"tt.ptr_to_int":             mapping(bitcast),
		"tt.bitcast":                mapping(bitcast),
		"tt.fp_to_fp":               mapping(convertFloat).computing(),
		"tt.clampf":                 onFloats(3, clamp),
		"tt.precise_sqrt":           onFloats(1, direct(ir.OpSqrt)),
		"tt.precise_divf":           onFloats(2, direct(ir.OpDiv)),
		"tt.approx_divf":            onFloats(2, approximate(ir.OpDiv)),
		"tt.mulhiui":                onInts(2, direct(ir.OpUMulHi)),
		"tt.extern_elementwise":     simple("%* : (T)->R", 1, extern).orMore(),
		"tt.elementwise_inline_asm": general("$asm_string {}", 0, syntax.AnyNumber, asm).orMore().then(syntax.ReadAsmOperands),

		"tt.make_range":  simple(": R", 0, makeRange),
		"tt.splat":       mapping(direct(ir.OpBroadcast)),
		"tt.broadcast":   mapping(direct(ir.OpBroadcast)),
		"tt.unsplat":     simple("% : T0", 1, reshape).then(syntax.InferElement),
		"tt.reshape":     mapping(reshape),
		"tt.expand_dims": mapping(expandDims),
		"tt.trans":       mapping(transpose),
		"tt.cat":         simple("% , % : T* -> R", 2, concat),
		"tt.join":        simple("% , % : T* -> R", 2, join),
		"tt.split":       general("% : T0 -> R", 1, 2, split).then(syntax.InferHalves),
		"tt.gather":      simple("% [ % ] : (T)->R", 2, gather),
		"tt.histogram":   simple("%* : T0 -> R", 1, histogram).upTo(2),
		"tt.dot":         simple("% , % , % : T0 * T1 -> T2R", 3, dot).computing(),
		"tt.dot_scaled":  simple("", 3, scaledDot).upTo(5).then(syntax.ReadScaledDot),

		"tt.reduce":                 general("", 1, syntax.AnyNumber, reduce).orMore().holding(1),
		"tt.scan":                   general("", 1, syntax.AnyNumber, scan).orMore().holding(1),
		"tt.map_elementwise":        general("", 1, syntax.AnyNumber, mapElementwise).orMore().holding(1),
		"tt.reduce.return":          terminator("%* : T...", 1),
		"tt.scan.return":            terminator("%* : T...", 1),
		"tt.map_elementwise.return": yielding(),

		"tt.addptr":     simple("% , % : T0R , T1", 2, direct(ir.OpAddPtr)),
		"tt.load":       simple("%* : T0", 1, load).upTo(3).then(syntax.InferLoaded),
		"tt.store":      effect("%* : T0", 2, store).upTo(3),
		"tt.atomic_rmw": simple("$atomic_rmw_op , $sem , $scope , %* : (T)->R", 2, atomic).upTo(3),
		"tt.atomic_cas": simple("$sem , $scope , %* : (T)->R", 3, compareAndSwap),

		"tt.atomic_load":  simple("$sem , $scope , %* : (T)->R", 1, atomicLoad).upTo(2),
		"tt.atomic_store": effect("$sem , $scope , %* : T0", 2, atomicStore).upTo(3),
		"tt.atomic_poll":  simple("$sem , $scope , % , %", 2, poll).upTo(3).then(syntax.ReadPollTypes),

		"tt.make_tensor_ptr":        general("% , [ %* ] , [ %* ] , [ %* ] : R", 4, 1, makeBlockPointer).orMore(),
		"tt.advance":                general("% , [ %* ] : T0R", 2, 1, advance).orMore(),
		"tt.make_tensor_descriptor": general("% , [ %* ] , [ %* ] : T0 ,", 3, 1, makeDescriptor).orMore().then(syntax.ReadDescriptorResult),
		"tt.descriptor_load":        simple("% [ %* ] : T0 -> R", 2, descriptorLoad).orMore(),
		"tt.descriptor_store":       effect("% [ %* ] , % : T0 ,", 3, descriptorStore).orMore().then(syntax.ReadStoredTile),
		"tt.descriptor_reduce":      effect("$kind , % [ %* ] , % : T0 ,", 3, descriptorReduce).orMore().then(syntax.ReadStoredTile),
		"tt.descriptor_gather":      simple("% [ % , % ] : (T)->R", 3, descriptorGather),
		"tt.descriptor_scatter":     effect("% [ % , % ] , % : T...", 4, descriptorScatter),
	}
	for name := range strings.FieldsSeq("acos acosh asin asinh atan atanh cbrt cos cosh erf erfc expm1 log log10 log1p log2 round sin sinh tan tanh") {
		ops["math."+name] = onFloats(1, library(name, 0))
	}
	return ops
})
