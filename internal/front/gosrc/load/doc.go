// Package load reads the Go source of kernels, and checks it as far as can be done without a launch.
//
// It selects files as the go command does, type-checks only what the kernels can reach, and names the Go there that a
// kernel cannot use. So kernels may share a package with any host code. It needs no toolchain: the source of package tl
// is embedded, and other imports are the host's business.
package load
