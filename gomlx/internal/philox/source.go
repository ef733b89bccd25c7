// Package philox has the kernel for GoMLX's default random bits.
package philox

import (
	"embed"
	"sync"

	"github.com/tilego/tilego"
)

//go:embed words.go
var source embed.FS

// Kernel returns [Words].
var Kernel = sync.OnceValues(func() (*tilego.Kernel, error) {
	program, err := tilego.Load(source)
	if err != nil {
		return nil, err
	}
	return program.Kernel("Words")
})
