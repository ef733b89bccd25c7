package front

// Lenient is a kernel that is written for Triton's rules: it may read past the end of an argument, divide by zero, and
// promise what is not so, as long as it does not use the result.
type Lenient interface {
	Lenient()
}
