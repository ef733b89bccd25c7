package ir

// opInfo is what the printer, the parser and the verifier know of a code.
type opInfo struct {
	name     string
	args     int // how many arguments, or the least if variadic
	variadic bool
	results  int // how many results, or anyNumber
	blocks   int
	attr     Attr  // an example of the Attr's type
	flags    Flags // the flags allowed
	effects  Effects
	commutes bool
	check    func(*Op) error // runs after the counts are known to be right
}

const anyNumber = -1

func unary(name string, check func(*Op) error) opInfo {
	return opInfo{name: name, args: 1, results: 1, check: check}
}

func binaryOp(name string, check func(*Op) error) opInfo {
	return opInfo{name: name, args: 2, results: 1, check: check}
}

func commuting(name string, check func(*Op) error) opInfo {
	return opInfo{name: name, args: 2, results: 1, check: check, commutes: true}
}

func (info opInfo) with(flags Flags) opInfo {
	info.flags = flags
	return info
}

var ops = [NumCodes]opInfo{
	OpInvalid: {name: "invalid"},

	OpAdd: commuting("add", onNumbers),
	OpSub: binaryOp("sub", onNumbers),
	OpMul: commuting("mul", onNumbers).with(Fusable | Foldable),
	OpNeg: unary("neg", onNumbers),
	OpAbs: unary("abs", onNumbers),

	OpSDiv:     binaryOp("sdiv", onInts),
	OpUDiv:     binaryOp("udiv", onInts),
	OpSRem:     binaryOp("srem", onInts),
	OpURem:     binaryOp("urem", onInts),
	OpUMulHi:   commuting("umulhi", onInts),
	OpAnd:      commuting("and", onInts),
	OpOr:       commuting("or", onInts),
	OpXor:      commuting("xor", onInts),
	OpShl:      binaryOp("shl", onInts),
	OpLShr:     binaryOp("lshr", onInts),
	OpAShr:     binaryOp("ashr", onInts),
	OpSMin:     commuting("smin", onInts),
	OpSMax:     commuting("smax", onInts),
	OpUMin:     commuting("umin", onInts),
	OpUMax:     commuting("umax", onInts),
	OpClz:      unary("clz", onInts),
	OpPopCount: unary("popcount", onInts),

	OpDiv:       binaryOp("div", onFloats).with(Approx),
	OpFMA:       {name: "fma", args: 3, results: 1, flags: Approx, check: onFloats, commutes: true},
	OpSqrt:      unary("sqrt", onFloats).with(Approx),
	OpMin:       commuting("min", onFloats),
	OpMax:       commuting("max", onFloats),
	OpMinNum:    commuting("minnum", onFloats),
	OpMaxNum:    commuting("maxnum", onFloats),
	OpFloor:     unary("floor", onFloats),
	OpCeil:      unary("ceil", onFloats),
	OpTrunc:     unary("trunc", onFloats),
	OpRoundEven: unary("roundeven", onFloats),
	OpMath:      {name: "math", args: 1, variadic: true, results: 1, attr: Text(""), flags: Approx, check: oneShape},

	OpCmp:    {name: "cmp", args: 2, results: 1, attr: Eq, check: checkCmp},
	OpSelect: {name: "select", args: 3, results: 1, check: checkSelect},

	OpSExt:     unary("sext", widensInt),
	OpZExt:     unary("zext", widensInt),
	OpNarrow:   unary("narrow", narrowsInt),
	OpFConvert: unary("fconvert", floatToFloat).with(TowardZero),
	OpSToF:     unary("stof", intToFloat),
	OpUToF:     unary("utof", intToFloat),
	OpFToS:     unary("ftos", floatToInt),
	OpFToU:     unary("ftou", floatToInt),
	OpBitcast:  {name: "bitcast", args: 1, results: 1, flags: Likely, check: keepsWidth},
	OpAddPtr:   binaryOp("addptr", checkAddPtr),

	OpConst:       {name: "const", results: 1, attr: Bits(0), check: checkConst},
	OpProgramID:   {name: "programid", results: 1, attr: Axis(0), check: checkGrid},
	OpNumPrograms: {name: "numprograms", results: 1, attr: Axis(0), check: checkGrid},

	OpIota:      {name: "iota", results: 1, attr: Axis(0), check: checkIota},
	OpBroadcast: unary("broadcast", checkBroadcast),
	OpReshape:   unary("reshape", checkReshape),
	OpPermute:   {name: "permute", args: 1, results: 1, attr: Perm{}, check: checkPermute},
	OpSlice:     {name: "slice", args: 1, results: 1, attr: Cut{}, check: checkSlice},
	OpConcat:    {name: "concat", args: 1, variadic: true, results: 1, attr: Axis(0), check: checkConcat},
	OpGather:    {name: "gather", args: 2, results: 1, attr: Axis(0), check: checkGather},
	OpHistogram: binaryOp("histogram", checkHistogram),

	OpReduce: {name: "reduce", args: 1, variadic: true, results: anyNumber, blocks: 1, attr: Axis(0), check: checkCombining},
	OpScan:   {name: "scan", args: 1, variadic: true, results: anyNumber, blocks: 1, attr: Axis(0), flags: Reverse, check: checkCombining},
	OpDot:    {name: "dot", args: 3, results: 1, flags: TF32 | BF16x3 | BF16x6 | Approx, check: checkDot},

	OpLoad:   {name: "load", args: 3, results: 1, flags: Volatile | Streaming | Overhangs, effects: Reads, check: checkLoad},
	OpStore:  {name: "store", args: 3, flags: Streaming, effects: Writes, check: checkWrite},
	OpAtomic: {name: "atomic", args: 3, results: 1, attr: Atomic{}, effects: Reads | Writes, check: checkAtomic},
	OpCAS:    {name: "cas", args: 4, results: 1, attr: Atomic{}, effects: Reads | Writes, check: checkWrite},

	OpView:      {name: "view", args: 3, variadic: true, results: 1, check: checkView},
	OpViewLoad:  {name: "viewload", args: 3, variadic: true, results: 1, attr: Axes(0), flags: Volatile | Streaming, effects: Reads, check: checkViewAccess},
	OpViewStore: {name: "viewstore", args: 3, variadic: true, attr: Axes(0), flags: Streaming | Tiling, effects: Writes, check: checkViewAccess},

	OpBarrier: {name: "barrier", flags: Implied | Lanewise | Tiling | SharedOnly, effects: Writes},
	OpPrint:   {name: "print", variadic: true, attr: Text(""), effects: Writes, check: oneShape},
	OpAssert:  {name: "assert", args: 1, variadic: true, attr: Text(""), flags: Continues, effects: Writes, check: checkAssert},
	OpExit:    {name: "exit", effects: Writes},
	OpClock:   {name: "clock", results: 1, effects: Reads | Writes, check: checkClock},
	OpAsm:     {name: "asm", variadic: true, results: anyNumber, attr: Asm{}, effects: Reads | Writes, check: checkAsm},

	OpFor:   {name: "for", flags: Cold, args: 3, variadic: true, results: anyNumber, blocks: 1, check: checkFor},
	OpWhile: {name: "while", variadic: true, results: anyNumber, blocks: 2, check: checkWhile},
	OpIf:    {name: "if", args: 1, results: anyNumber, blocks: 2, flags: Likely, check: checkIf},

	OpIntrinsic: {name: "intrinsic", variadic: true, results: anyNumber, check: checkIntrinsic},
}
