package native

import (
	"sync"

	"golang.org/x/sys/unix"
)

// mayUseTiles asks Linux to let this process use the tile registers. Linux refuses if some thread's signal stack is too
// small to save them on, which those of Go are not.
var mayUseTiles = sync.OnceValue(func() bool {
	const requestPermission, tileData = 0x1023, 18 // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA
	_, _, errno := unix.Syscall(unix.SYS_ARCH_PRCTL, requestPermission, tileData, 0)
	return errno == 0
})
