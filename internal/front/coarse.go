package front

// Coarse is a kernel that gains nothing from knowing what divides its scalars, or its sizes but along a contiguous axis.
// It is not compiled again when those change.
type Coarse interface {
	Coarse()
}
