// Package legal rewrites elementwise ops and atomics into those that a back end has.
//
// A back end calls [Legalize] first, and answers through native which of the ops below it wants to keep. Every op that
// an expansion emits is legalized in its turn, on scalars, on tiles and in combiners alike.
//
// These never remain, whatever native says:
//   - arithmetic other than add, sub and mul, comparisons, reductions, scans and integer conversions on narrow floats, and
//     dots into f16. They are done in f32, with an fconvert each way;
//   - on i1, anything but and, or, xor, select, moves, and sext and zext from it;
//   - stof, utof, ftos and ftou on integers of fewer than 32 bits.
//
// Every back end must supply these, about which native is not asked:
//   - on i32 and i64: add sub mul and or xor shl lshr ashr cmp, and sdiv udiv srem urem by a variable;
//   - on f32 and f64: add sub mul div fma sqrt cmp, fconvert between the two, stof from i32 and ftos to i32;
//   - select, bitcast, addptr, sext, zext and narrow on every kind; cas on i32 and i64; all that is not elementwise.
//
// A back end may decline:
//   - any arithmetic or cmp on i8 and i16, which is then done in i32 (and carried in i32, if it is a combiner's only op);
//   - add sub mul on narrow floats, which round in f32 to the same result;
//   - neg abs smin smax umin umax umulhi clz popcount; floor ceil trunc roundeven; min max minnum maxnum;
//   - sdiv udiv srem urem by a constant, which become multiplications, and so hide from the address analysis;
//   - utof, ftou, stof from i64, ftos to i64; fconvert between f32 and a narrow float, and any with TowardZero;
//   - any atomic, which becomes a loop round a cas, and cas on a float, an i8 or an i16. The last two become a cas on the
//     aligned 32-bit word that holds them, so that word must be addressable;
//   - math, whose function is then inlined from package mathlib. Where exp2 is native on f32, exp becomes exp2(x·log₂e/2)²,
//     and the Approx forms of exp10, log, log10, pow and tan use the native Approx forms of exp2, log2, sin and cos.
//     Where rcp is native too, tanh uses the two, and an Approx div multiplies by it.
//
// Expansions leave repeated and unused constants behind, for the optimiser's clean-up to remove.
package legal
