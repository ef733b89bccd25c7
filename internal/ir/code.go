package ir

// Code says what an op does. The interpreter is the full definition.
type Code uint8

// Elementwise ops take scalars, or tiles of one shape. Integer arithmetic wraps. Float arithmetic is IEEE 754,
// rounded to nearest even; on a narrow float it is done in f32 and then rounded.
const (
	OpInvalid Code = iota

	OpAdd // (x, y), integer or float
	OpSub // (x, y), integer or float
	OpMul // (x, y), integer or float; flags Fusable and Foldable
	OpNeg // (x), integer or float
	OpAbs // (x), signed integer or float

	OpSDiv     // (x, y) towards zero; any value but no fault if y is 0, as for the next three
	OpUDiv     // (x, y)
	OpSRem     // (x, y) with the sign of x
	OpURem     // (x, y)
	OpUMulHi   // (x, y): the upper half of the unsigned product
	OpAnd      // (x, y)
	OpOr       // (x, y)
	OpXor      // (x, y)
	OpShl      // (x, n): n is unsigned and of x's type; a count past the width shifts everything out, as for the next two
	OpLShr     // (x, n)
	OpAShr     // (x, n)
	OpSMin     // (x, y)
	OpSMax     // (x, y)
	OpUMin     // (x, y)
	OpUMax     // (x, y)
	OpClz      // (x): leading zero bits
	OpPopCount // (x)

	OpDiv       // (x, y); flag Approx allows an error of 2 ULP
	OpFMA       // (x, y, z): x·y + z, rounded once; narrow floats go by way of f32, unless flag Approx leaves that open
	OpSqrt      // (x); flag Approx allows an error of 2 ULP
	OpMin       // (x, y): NaN if either is; −0 is below +0
	OpMax       // (x, y): likewise
	OpMinNum    // (x, y): the other if one is NaN; −0 is below +0
	OpMaxNum    // (x, y): likewise
	OpFloor     // (x)
	OpCeil      // (x)
	OpTrunc     // (x): to the whole number towards zero
	OpRoundEven // (x)
	OpMath      // (x…) Text: a function of the maths library, such as exp or fmod; flag Approx

	OpCmp    // (x, y) Pred: gives i1; pointers compare as unsigned integers
	OpSelect // (i1, x, y)

	OpSExt     // (x): to a wider integer
	OpZExt     // (x): to a wider integer
	OpNarrow   // (x): to the low bits of an integer
	OpFConvert // (x): to another float, rounded once; overflow saturates only for fp8; flag TowardZero
	OpSToF     // (x)
	OpUToF     // (x)
	OpFToS     // (x): towards zero, saturating; NaN gives 0
	OpFToU     // (x): likewise
	OpBitcast  // (x): to a type of the same width; pointers count as 64 bits; flag Likely
	OpAddPtr   // (p, n): n signed integers, counted in pointees

	OpConst       // () Bits: a scalar
	OpProgramID   // () Axis: i32
	OpNumPrograms // () Axis: i32

	OpIota      // () Axis: an i32 tile whose elements are their own index along the axis
	OpBroadcast // (x): a scalar to any shape, or axes of size 1 to any size
	OpReshape   // (x): the same elements in row-major order; a scalar counts as a tile of one
	OpPermute   // (x) Perm: axis i of the result is axis Perm.At(i) of x
	OpSlice     // (x) Cut: the result's shape gives the length
	OpConcat    // (x…) Axis
	OpGather    // (x, index) Axis: has index's shape, which is x's but along Axis; an index outside x gives any value
	OpHistogram // (x, mask): i32[bins], how often each number below bins is in the rank-1 x; others are ignored

	// OpReduce is (x…) Axis with a combiner block (a…, b…) → (c…) of elementwise ops on scalars, which may use scalars
	// from outside. It combines in any order, and keeps the axis with size 1.
	OpReduce
	// OpScan is like OpReduce but inclusive and in order: a is the running value and b the next element, in any
	// bracketing. Flag Reverse starts at the far end.
	OpScan
	// OpDot is (a, b, acc): acc + a·b over [m, k], [k, n] and [m, n], each with or without one leading batch axis, summed
	// in any order. The kinds are i8·i8 in i32, f64·f64 in f64, or other floats in f32 or f16; a and b differ in kind only
	// between the two fp8s. Flag TF32 lets f32 operands keep 10 mantissa bits, and BF16x3 and BF16x6 let them be split for
	// matrix units; Approx lets fp8 sums lose precision.
	OpDot

	OpLoad   // (p, mask, fill): fill where mask is false; flags Volatile and Streaming
	OpStore  // (p, x, mask): any one element wins where addresses repeat; flag Streaming
	OpAtomic // (p, x, mask) Atomic: gives the old values, and zero where mask is false
	OpCAS    // (p, expected, x, mask) Atomic, whose Update is unused: compares bits, and gives what OpAtomic gives

	// OpView is (base, size…, stride…): a strided array of i64 sizes and strides, in elements, that is accessed in
	// tiles of the result's shape. Axes before the tile's own are indexed by a single offset.
	OpView
	OpViewLoad  // (view, fill, offset…) Axes or nil: a tile at i64 offsets, with the scalar fill outside the view
	OpViewStore // (view, x, offset…) Axes or nil: drops what falls outside. Both take Axes as promised to be inside.

	OpBarrier // (): the program's accesses before it are seen by those after it; flags Implied, Lanewise, Tiling and SharedOnly
	OpPrint   // (x…) Text: one line an element, through a format with Go's verbs; the operands have one shape
	OpAssert  // (ok, x…) Text: where an element of ok is false, reports the format with x there, and ends the program; flag Continues
	OpExit    // (): ends the program
	OpClock   // (): i64 nanoseconds since some moment. Only the host has one.
	OpAsm     // (x…) Asm: inline PTX over elements; may have several results

	// OpFor is (from, to, step, init…) with a block (i, carried…) → (carried…), run for from ≤ i < to, signed, and giving
	// the carried values. The counter never wraps. A step that is not positive means no iterations. Flag Cold.
	OpFor
	// OpWhile is (init…) with the blocks (carried…) → (i1, passed…) and (passed…) → (carried…). It gives the values
	// passed with the first false. One that never gets there keeps what follows from running, even if it has no effects.
	OpWhile
	OpIf // (i1 scalar) with a then and an else block, which yield the results; flag Likely

	OpIntrinsic // (x…) Intrinsic: an op of a lower-level dialect, such as the thread IR

	NumCodes // the number of codes, for tables
)

// Flags are the options of an op. Each code's comment names those that it takes.
type Flags uint32

// The flags.
const (
	Approx     Flags = 1 << iota // a faster, less exact form will do
	Fusable                      // this product may fuse with a sum that uses it
	TowardZero                   // round towards zero
	Reverse                      // scan from the far end
	TF32                         // f32 operands may be cut to tf32
	Volatile                     // memory may change at any time: read it anew, and in order
	Streaming                    // the data will not be used again soon
	Implied                      // a barrier that orders only this program's own accesses that may overlap
	Lanewise                     // an implied barrier between accesses in which an element meets only itself
	SharedOnly                   // a barrier of the thread IR that need not order global memory
	Continues                    // an assertion after whose failure the program may go on
	Likely                       // a truth value, or an if's condition, that fails only in a corner of the language
	BF16x3                       // f32 operands may be split in two bf16 each, which keeps about 16 bits of a product
	BF16x6                       // or in three, which keeps about as many as f32 has
	Cold                         // a counted loop that seldom runs, and so should not change how the loop around it is compiled
	Overhangs                    // a load of whole, aligned vectors of 16 bytes, whose ends may lie outside the buffer and give anything
	Foldable                     // this product of a dot's result may be folded, unrounded, into an exponential
	Tiling                       // a viewstore whose tiles are the same or apart; or the barrier between its runs, for which warps need not meet
)

var flagNames = [...]string{
	"approx", "fusable", "towardzero", "reverse", "tf32", "volatile", "streaming", "implied", "lanewise", "sharedonly", "continues", "likely",
	"bf16x3", "bf16x6", "cold", "overhangs", "foldable", "tiling",
}

// Has reports whether any of the given flags is set.
func (op *Op) Has(flags Flags) bool { return op.Flags&flags != 0 }

// Effects says what an op does besides giving results.
type Effects uint8

// The effects. An op with none may be moved, merged or removed.
const (
	Reads  Effects = 1 << iota // depends on memory
	Writes                     // changes memory or the world outside, or orders other accesses
)

// Effects returns what the op does itself or through its blocks.
func (op *Op) Effects() Effects {
	effects := ops[op.Code].effects
	switch attr := op.Attr.(type) {
	case Intrinsic:
		effects = attr.Effects()
	case Asm:
		if attr.Pure {
			effects = 0
		}
	}
	if op.Has(Volatile) {
		effects |= Writes
	}
	for _, block := range op.Blocks {
		for _, inner := range block.Ops {
			effects |= inner.Effects()
			if effects == Reads|Writes {
				return effects
			}
		}
	}
	return effects
}

// MustRun reports whether op stays even if nothing uses its results: it writes, or it may never end.
func (op *Op) MustRun() bool {
	return op.Code == OpWhile || op.Effects()&Writes != 0 || op.ContainsCode(OpWhile)
}

func (c Code) String() string { return ops[c].name }

// IsElementwise reports whether each element of the result depends only on the same element of the arguments.
func (c Code) IsElementwise() bool { return OpAdd <= c && c <= OpAddPtr }

// IsDivision reports whether the op is a division or a remainder of integers.
func (c Code) IsDivision() bool { return OpSDiv <= c && c <= OpURem }

// Commutes reports whether the first two arguments can swap.
func (c Code) Commutes() bool { return ops[c].commutes }

// IsAccess reports whether the op touches memory through its first argument, which is pointers or a view.
func (c Code) IsAccess() bool { return OpLoad <= c && c <= OpViewStore && c != OpView }
