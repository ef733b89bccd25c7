// Package safety gives kernels Go's run-time errors, and moves as many as it can from the kernel to its launch.
//
// Take a kernel with a grid of g programs:
//
//	assert n ≤ 4096
//	i = program·64 + iota(64)
//	store p+i, x, i < n
//
// [Prepare] writes a [guard.Guard]: straight-line code over the launch's arguments, which the host runs. It holds the
// assertion, which leaves the kernel. It also works out that the store reaches at most element min(64·g, n) − 1, and
// claims that this is inside p's buffer. [Plan.Apply] is told which claims hold, and gives the kernel a check for
// each of the others. So a launch that proves them all runs the very code that an unchecked one does.
//
// A check that stays turns off an access that strays, and reports it with an assertion that lets the program go on, so
// that its loop can still be pipelined. The same prover writes a test before the loop, this time from the program's own
// scalars, which spares most programs the search for a stray element.
//
// Memory is safe because of the masks and the claims alone. A claim allows for integers that wrap, and rests on no
// hint that has not been checked. Both speak only of the accesses that the kernel makes, so no later pass may add one.
package safety
