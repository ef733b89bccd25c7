// Package alldevices gives the project's tests every device that this machine has or can stand in for.
package alldevices

import (
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

// Open returns the devices that are present, and the emulated AVX-512 processor where there is no real one.
// They are closed when the test ends.
func Open(t testing.TB) []*tilego.Device {
	t.Helper()
	return tilegotest.Devices(t)
}
