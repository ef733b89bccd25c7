package prim

// Op says what a node does. Each comment has the arguments, and then the fields of Attr that the op reads.
// Package eval is the full definition.
type Op uint8

// Elementwise ops broadcast their arguments as NumPy does, and compute as the kernel language does on tiles.
const (
	Param Op = iota // (): a parameter of a Func
	Const           // () Data

	Add       // (x, y)
	Sub       // (x, y)
	Mul       // (x, y)
	Div       // (x, y): integers round towards zero, and x/0 is x
	Rem       // (x, y) of integers, with the sign of x; x%0 is 0
	Min       // (x, y): NaN if either is
	Max       // (x, y): likewise
	And       // (x, y) of integers or bools, as are the next two
	Or        // (x, y)
	Xor       // (x, y)
	Shl       // (x, n): a count that is negative or past the width shifts everything out, as for the next
	Shr       // (x, n): arithmetic if x has a sign
	Neg       // (x)
	Abs       // (x)
	Clz       // (x): leading zero bits
	PopCount  // (x)
	Floor     // (x)
	Ceil      // (x)
	Trunc     // (x)
	RoundEven // (x)
	Sqrt      // (x)
	Math      // (x…) Name: a key of MathFunctions
	Equal     // (x, y): gives bools, as do the next two
	Less      // (x, y)
	LessEqual // (x, y)
	Select    // (cond, x, y)
	Convert   // (x) Type.Elem: floats saturate into integers; anything but zero is true
	Bitcast   // (x) Type.Elem of the same width

	Broadcast // (x) Type.Shape
	Reshape   // (x) Type.Shape
	Transpose // (x) Axes: axis i of the result is axis Axes[i] of x
	Slice     // (x) Axis, Start, Size, Step: element i is x's Start + i·Step
	Windows   // (x) Axis, Size, Step, Dilation: adds a last axis; element (i, j) is x's i·Step + j·Dilation

	Iota    // () Type, Axis: each element's own index along the axis
	Pad     // (x, fill) Axis, Start, Step, Extra: x's element i goes to Start + i·Step, and Extra more follow the last
	Concat  // (x…) Axis
	Gather  // (x, index…): x[index…], with an index for each axis, broadcast together; zero outside x
	Scatter // (x, updates, index…) Combine: x with the updates combined in at x[index…], or dropped outside x; Select replaces
	Reduce  // (x) Axes, Combine: keeps the axes, with size 1
	Scan    // (x) Axis, Combine: inclusive
	ArgSort // (x) Axis, Descending, Size: the int64 indices that sort x, or the first Size if that is set; equals keep their order, and NaN is the greatest
	Dot     // (a, b) Type.Elem: […, m, k] by […, k, n], whose leading axes broadcast
	Conv    // (x, w) Type.Elem, Conv: [batch, channels, space…] by [filters, channels/groups, window…]

	// Dequantize is (codes, scales, offsets…) Type.Elem, Size: matrices from bytes that hold codes of Size bits, the lowest first.
	// It is never Constant, so that it is not expanded ahead.
	Dequantize
	Weights // (pick, w…) Type, Size: only within package fuse, the prepared right operand of a Dot

	// Only package simplify makes these. An Attention may have five more arguments, which change no result: its
	// scores before their masks, and the bounds of template.SpanOf for each group of queries.
	Operand   // (x) Type.Elem, Size: x, converted, in memory that is contiguous along one of its last Size axes
	Patches   // (x) Conv, Axes: the [groups, pixels, taps·channels] of x, [batch, space…, channels], for a window of sizes Axes
	Sort      // (x): the integers of each row in order, for rows that fit in a tile
	Attention // (scores, values) Type.Elem, Size: softmax(scores)·values. A row of −∞ gives zeros if Size is 1, and else NaN.

	Kernel // (x…) Launch: a user's kernel, whose results are taken by Result, as for the next three
	Late   // (x…, answers…) Expand, Size: nodes that are built once the types of x are static. Size counts the answers.
	If     // (cond, x…) Funcs: the first or the second of them, applied to x
	While  // (cond, carried…, x…) Funcs, Size: while cond, (cond, carried…) = Funcs[0](carried…, x…). Size counts the carried.
	Result // (node) Size, Type: result number Size
	Expect // (x) Type: x, which must have the type
	Assert // (ok) Name: the run fails with this message unless the scalar ok holds

	NumOps // the number of ops, for tables
)

// opInfo is what the builder, the printer and the verifier know of an op.
type opInfo struct {
	name     string
	args     int // how many arguments, or the least if variadic
	variadic bool
	rule     rule
}

var ops = [NumOps]opInfo{
	Param: {name: "param", rule: declared},
	Const: {name: "const", rule: func(_ []*Node, a *Attr) (Type, error) { return a.Data.Type, nil }},

	Add:       {name: "add", args: 2, rule: elementwise(numbers)},
	Sub:       {name: "sub", args: 2, rule: elementwise(numbers)},
	Mul:       {name: "mul", args: 2, rule: elementwise(numbers)},
	Div:       {name: "div", args: 2, rule: elementwise(numbers)},
	Rem:       {name: "rem", args: 2, rule: elementwise(integers)},
	Min:       {name: "min", args: 2, rule: elementwise(numbers)},
	Max:       {name: "max", args: 2, rule: elementwise(numbers)},
	And:       {name: "and", args: 2, rule: elementwise(bitwise)},
	Or:        {name: "or", args: 2, rule: elementwise(bitwise)},
	Xor:       {name: "xor", args: 2, rule: elementwise(bitwise)},
	Shl:       {name: "shl", args: 2, rule: elementwise(integers)},
	Shr:       {name: "shr", args: 2, rule: elementwise(integers)},
	Neg:       {name: "neg", args: 1, rule: elementwise(numbers)},
	Abs:       {name: "abs", args: 1, rule: elementwise(numbers)},
	Clz:       {name: "clz", args: 1, rule: elementwise(integers)},
	PopCount:  {name: "popcount", args: 1, rule: elementwise(integers)},
	Floor:     {name: "floor", args: 1, rule: elementwise(floats)},
	Ceil:      {name: "ceil", args: 1, rule: elementwise(floats)},
	Trunc:     {name: "trunc", args: 1, rule: elementwise(floats)},
	RoundEven: {name: "roundeven", args: 1, rule: elementwise(floats)},
	Sqrt:      {name: "sqrt", args: 1, rule: elementwise(floats)},
	Math:      {name: "math", args: 1, variadic: true, rule: mathType},
	Equal:     {name: "equal", args: 2, rule: comparison(anything)},
	Less:      {name: "less", args: 2, rule: comparison(numbers)},
	LessEqual: {name: "lessequal", args: 2, rule: comparison(numbers)},
	Select:    {name: "select", args: 3, rule: selectType},
	Convert:   {name: "convert", args: 1, rule: convertType},
	Bitcast:   {name: "bitcast", args: 1, rule: bitcastType},

	Broadcast: {name: "broadcast", args: 1, rule: broadcastType},
	Reshape:   {name: "reshape", args: 1, rule: reshapeType},
	Transpose: {name: "transpose", args: 1, rule: transposeType},
	Slice:     {name: "slice", args: 1, rule: alongAxis(sliceType)},
	Windows:   {name: "windows", args: 1, rule: alongAxis(windowsType)},

	Iota:    {name: "iota", rule: iotaType},
	Pad:     {name: "pad", args: 2, rule: alongAxis(padType)},
	Concat:  {name: "concat", args: 1, variadic: true, rule: alongAxis(concatType)},
	Gather:  {name: "gather", args: 2, variadic: true, rule: gatherType},
	Scatter: {name: "scatter", args: 3, variadic: true, rule: scatterType},
	Reduce:  {name: "reduce", args: 1, rule: reduceType},
	Scan:    {name: "scan", args: 1, rule: alongAxis(scanType)},
	ArgSort: {name: "argsort", args: 1, rule: alongAxis(argSortType)},
	Dot:     {name: "dot", args: 2, rule: dotType},
	Conv:    {name: "conv", args: 2, rule: convType},

	Dequantize: {name: "dequantize", args: 2, variadic: true, rule: dequantizeType},
	Weights:    {name: "weights", args: 2, variadic: true, rule: declared},

	Operand:   {name: "operand", args: 1, rule: convertType},
	Patches:   {name: "patches", args: 1, rule: patchesType},
	Sort:      {name: "sort", args: 1, rule: elementwise(integers)},
	Attention: {name: "attention", args: 2, variadic: true, rule: attentionType},

	Kernel: {name: "kernel", variadic: true, rule: declared},
	Late:   {name: "late", variadic: true, rule: declared},
	If:     {name: "if", args: 1, variadic: true, rule: conditional},
	While:  {name: "while", args: 1, variadic: true, rule: conditional},
	Result: {name: "result", args: 1, rule: declared},
	Expect: {name: "expect", args: 1, rule: expectType},
	Assert: {name: "assert", args: 1, rule: conditional},
}

func (op Op) String() string { return ops[op].name }

// IsElementwise reports whether each element of the result depends only on the same element of the arguments.
func (op Op) IsElementwise() bool { return Add <= op && op <= Bitcast }

// IsView reports whether the op only says where its argument's elements are.
func (op Op) IsView() bool { return Broadcast <= op && op <= Windows }

// IsPlain reports whether the op computes one tensor from others, so that both the evaluator and fusion know it.
func (op Op) IsPlain() bool { return Add <= op && op <= Conv }

// MathFunction is a function of the maths library.
type MathFunction struct {
	Args int
	Go   string // its name in package tl
}

// MathFunctions has the functions that Math applies, by their names in the library.
var MathFunctions = map[string]MathFunction{
	"exp": {1, "Exp"}, "expm1": {1, "Expm1"}, "log": {1, "Log"}, "log1p": {1, "Log1p"}, "rsqrt": {1, "Rsqrt"}, "erf": {1, "Erf"},
	"sin": {1, "Sin"}, "cos": {1, "Cos"}, "tan": {1, "Tan"}, "asin": {1, "Asin"}, "acos": {1, "Acos"}, "atan": {1, "Atan"},
	"sinh": {1, "Sinh"}, "cosh": {1, "Cosh"}, "tanh": {1, "Tanh"}, "asinh": {1, "Asinh"}, "acosh": {1, "Acosh"}, "atanh": {1, "Atanh"},
	"pow": {2, "Pow"}, "atan2": {2, "Atan2"}, "fmod": {2, "Mod"},
}
