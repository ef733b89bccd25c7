// Package conformance holds the test that every device must pass: launches recorded from Triton, run from the IR before
// and after Triton's passes, through the same pipeline as a user's launch, with the verifier on.
//
// Subtests are named DEVICE/FOLDER/FILE/IR, so that they can be picked:
//
//	go test ./internal/testing/conformance -all -run 'TestLaunches/sim:sm_80/language/atomic-cas-i32/kernel'
//
// TestKept runs the few files in testdata. TestLaunches runs a spread of the full collection, or with -all, or with
// TILEGO_ALL_LAUNCHES=1, all of it. -launches DIR says where that is, and -devices A,B picks the devices.
// TestMutants changes words in those kernels, and wants a clear error or code for each: see -mutants and -targets.
package conformance
