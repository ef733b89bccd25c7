// Package tilego compiles tile kernels and runs them on GPUs and CPUs, with no cgo and no toolkit.
//
// Kernels are written in Go against package tl, or come as Triton IR. A program embeds their source, and each is
// compiled when it is first launched:
//
//	dev, err := tilego.Open("") // the best device, or "cpu", "cuda:1", …
//	x, err := tilego.FromSlice(dev, data, rows, cols)
//	y, err := tilego.Zeros[float32](dev, rows, cols)
//
//	program, err := tilego.Load(files)
//	softmax, err := program.Kernel("Softmax")
//
//	s := dev.Stream()
//	err = softmax.Launch(s, tilego.Grid{rows}, y, x, cols)
//	err = y.Read(ctx, s, result)
//
// Work on a [Stream] is ordered, and may go on after the call that queued it returns. A bad argument is an error at
// once. A failure while a kernel runs, such as an [AssertionError], is an error from the stream's next wait.
//
// Close frees a thing as soon as the work queued on it is done. What is dropped without a Close is freed by the
// garbage collector, and closing a device frees all that was made on it.
//
// Everything here is safe for use by many goroutines.
package tilego
