package tl

// library calls the function of the maths library that C knows by the given name.
func library[R any](name string, args ...any) R { panic(notKernel) }

// approximate is library, for a caller that prefers speed to the last bits.
func approximate[R any](name string, args ...any) R { panic(notKernel) }

// Exp returns eˣ.
func Exp[T Float](x T) T { return library[T]("exp", x) }

// Exp2 returns 2ˣ.
func Exp2[T Float](x T) T { return library[T]("exp2", x) }

// Exp10 returns 10ˣ.
func Exp10[T Float](x T) T { return library[T]("exp10", x) }

// Expm1 returns eˣ − 1, accurately near zero.
func Expm1[T Float](x T) T { return library[T]("expm1", x) }

// Log returns the natural logarithm of x.
func Log[T Float](x T) T { return library[T]("log", x) }

// Log2 returns the binary logarithm of x.
func Log2[T Float](x T) T { return library[T]("log2", x) }

// Log10 returns the decimal logarithm of x.
func Log10[T Float](x T) T { return library[T]("log10", x) }

// Log1p returns the natural logarithm of 1 + x, accurately near zero.
func Log1p[T Float](x T) T { return library[T]("log1p", x) }

// Pow returns xʸ.
func Pow[T Float](x, y T) T { return library[T]("pow", x, y) }

// Rsqrt returns 1/√x.
func Rsqrt[T Float](x T) T { return library[T]("rsqrt", x) }

// Cbrt returns the cube root of x.
func Cbrt[T Float](x T) T { return library[T]("cbrt", x) }

// Hypot returns √(x² + y²), without needless overflow.
func Hypot[T Float](x, y T) T { return library[T]("hypot", x, y) }

// Sin returns the sine of x radians.
func Sin[T Float](x T) T { return library[T]("sin", x) }

// Cos returns the cosine of x radians.
func Cos[T Float](x T) T { return library[T]("cos", x) }

// Tan returns the tangent of x radians.
func Tan[T Float](x T) T { return library[T]("tan", x) }

// Asin returns the arcsine of x, in radians.
func Asin[T Float](x T) T { return library[T]("asin", x) }

// Acos returns the arccosine of x, in radians.
func Acos[T Float](x T) T { return library[T]("acos", x) }

// Atan returns the arctangent of x, in radians.
func Atan[T Float](x T) T { return library[T]("atan", x) }

// Atan2 returns the angle of the point (x, y), in radians.
func Atan2[T Float](y, x T) T { return library[T]("atan2", y, x) }

// Sinh returns the hyperbolic sine of x.
func Sinh[T Float](x T) T { return library[T]("sinh", x) }

// Cosh returns the hyperbolic cosine of x.
func Cosh[T Float](x T) T { return library[T]("cosh", x) }

// Tanh returns the hyperbolic tangent of x.
func Tanh[T Float](x T) T { return library[T]("tanh", x) }

// Asinh returns the inverse hyperbolic sine of x.
func Asinh[T Float](x T) T { return library[T]("asinh", x) }

// Acosh returns the inverse hyperbolic cosine of x.
func Acosh[T Float](x T) T { return library[T]("acosh", x) }

// Atanh returns the inverse hyperbolic tangent of x.
func Atanh[T Float](x T) T { return library[T]("atanh", x) }

// Erf returns the error function of x.
func Erf[T Float](x T) T { return library[T]("erf", x) }

// Erfc returns 1 − Erf(x), accurately for large x.
func Erfc[T Float](x T) T { return library[T]("erfc", x) }

// Erfinv returns the inverse of [Erf].
func Erfinv[T Float](x T) T { return library[T]("erfinv", x) }

// Gamma returns Γ(x).
func Gamma[T Float](x T) T { return library[T]("tgamma", x) }

// Lgamma returns the natural logarithm of |Γ(x)|.
func Lgamma[T Float](x T) T { return library[T]("lgamma", x) }

// Mod returns the remainder of x/y, with the sign of x.
func Mod[T Float](x, y T) T { return library[T]("fmod", x, y) }

// Remainder returns the IEEE 754 remainder of x/y.
func Remainder[T Float](x, y T) T { return library[T]("remainder", x, y) }

// Rcbrt returns 1/∛x.
func Rcbrt[T Float](x T) T { return library[T]("rcbrt", x) }

// Rhypot returns 1/√(x² + y²).
func Rhypot[T Float](x, y T) T { return library[T]("rhypot", x, y) }

// SinPi returns sin(πx).
func SinPi[T Float](x T) T { return library[T]("sinpi", x) }

// CosPi returns cos(πx).
func CosPi[T Float](x T) T { return library[T]("cospi", x) }

// Erfcx returns e^(x²)·Erfc(x).
func Erfcx[T Float](x T) T { return library[T]("erfcx", x) }

// Erfcinv returns the inverse of [Erfc].
func Erfcinv[T Float](x T) T { return library[T]("erfcinv", x) }

// NormCDF returns the distribution function of the standard normal.
func NormCDF[T Float](x T) T { return library[T]("normcdf", x) }

// NormCDFInv returns the inverse of [NormCDF].
func NormCDFInv[T Float](x T) T { return library[T]("normcdfinv", x) }

// J0 returns the Bessel function of the first kind and order 0.
func J0[T Float](x T) T { return library[T]("j0", x) }

// J1 returns the Bessel function of the first kind and order 1.
func J1[T Float](x T) T { return library[T]("j1", x) }

// Jn returns the Bessel function of the first kind and order n, or NaN if n is negative.
func Jn[T Float](n int32, x T) T { return library[T]("jn", n, x) }

// Y0 returns the Bessel function of the second kind and order 0.
func Y0[T Float](x T) T { return library[T]("y0", x) }

// Y1 returns the Bessel function of the second kind and order 1.
func Y1[T Float](x T) T { return library[T]("y1", x) }

// Yn returns the Bessel function of the second kind and order n, or NaN if n is negative.
func Yn[T Float](n int32, x T) T { return library[T]("yn", n, x) }

// I0 returns the modified Bessel function of the first kind and order 0.
func I0[T Float](x T) T { return library[T]("i0", x) }

// I1 returns the modified Bessel function of the first kind and order 1.
func I1[T Float](x T) T { return library[T]("i1", x) }

// Powi returns xⁿ.
func Powi[T Float](x T, n int32) T { return library[T]("powi", x, n) }

// Ldexp returns x·2ⁿ.
func Ldexp[T Float](x T, n int32) T { return library[T]("ldexp", x, n) }

// Logb returns the binary exponent of x.
func Logb[T Float](x T) T { return library[T]("logb", x) }

// Ilogb returns the binary exponent of x: the least int32 for zero and NaN, and the greatest for an infinity.
func Ilogb[T Float](x T) int32 { return library[int32]("ilogb", x) }

// Nextafter returns the float next to x in the direction of y.
func Nextafter[T float32 | float64](x, y T) T { return library[T]("nextafter", x, y) }

// Dim returns x − y, or zero if that is negative.
func Dim[T Float](x, y T) T { return library[T]("fdim", x, y) }

// FastExp is [Exp], faster and less exact where the device has an instruction for it.
func FastExp[T Float](x T) T { return approximate[T]("exp", x) }

// FastExp2 is [Exp2], faster and less exact where the device has an instruction for it.
func FastExp2[T Float](x T) T { return approximate[T]("exp2", x) }

// FastLog is [Log], faster and less exact where the device has an instruction for it.
func FastLog[T Float](x T) T { return approximate[T]("log", x) }

// FastLog2 is [Log2], faster and less exact where the device has an instruction for it.
func FastLog2[T Float](x T) T { return approximate[T]("log2", x) }

// FastRsqrt is [Rsqrt], faster and less exact where the device has an instruction for it.
func FastRsqrt[T Float](x T) T { return approximate[T]("rsqrt", x) }

// FastSin is [Sin], faster and less exact where the device has an instruction for it.
func FastSin[T Float](x T) T { return approximate[T]("sin", x) }

// FastCos is [Cos], faster and less exact where the device has an instruction for it.
func FastCos[T Float](x T) T { return approximate[T]("cos", x) }

// FastTanh is [Tanh], faster and less exact where the device has an instruction for it.
func FastTanh[T Float](x T) T { return approximate[T]("tanh", x) }

// Sigmoid returns 1/(1 + e⁻ˣ).
func Sigmoid[T Float](x T) T {
	if BitSize[T]() < 32 {
		return T(1 / (1 + Exp(-float32(x))))
	}
	return 1 / (1 + Exp(-x))
}
