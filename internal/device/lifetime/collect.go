package lifetime

import (
	"errors"
	"maps"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/tilego/tilego/internal/device/backend"
)

// Go's collector does not feel the memory of a GPU, or what is mapped apart from its heap. So it is run from here, whenever
// such memory has doubled and when a device is full. Two openings of a device share its memory, so this is the process's.
var collector struct {
	sync.Mutex
	owned      map[*Resource]func() (garbage bool)
	held, kept int64 // bytes that it does not feel: now, and at least since the last collection
}

// leastGarbage is how many bytes may be allocated between two collections in any case.
const leastGarbage = 256 << 20

// closeWhenGarbage has r closed once owner is garbage.
func closeWhenGarbage[T any](r *Resource, owner *T) {
	runtime.AddCleanup(owner, func(r *Resource) { _ = r.Close() }, r)
	pointer := weak.Make(owner)
	collector.Lock()
	defer collector.Unlock()
	if collector.owned == nil {
		collector.owned = map[*Resource]func() bool{}
	}
	collector.owned[r] = func() bool { return pointer.Value() == nil }
}

func disown(r *Resource) {
	collector.Lock()
	defer collector.Unlock()
	delete(collector.owned, r)
}

// Hold counts bytes that have been allocated, or freed if negative, and reports whether a collection is due.
func Hold(bytes int64) (due bool) {
	collector.Lock()
	defer collector.Unlock()
	collector.held += bytes
	collector.kept = min(collector.kept, collector.held)
	due = bytes > 0 && collector.held-bytes > 2*collector.kept+leastGarbage
	if due {
		collector.kept = collector.held
	}
	return due
}

// Collect returns when all that was garbage, and that no queued work uses, has been freed. Cleanups only get to that in time.
func Collect() {
	runtime.GC()
	collector.Lock()
	owned := maps.Clone(collector.owned)
	collector.Unlock()
	for r, garbage := range owned {
		if garbage() {
			_ = r.Close()
			r.awaitFree()
		}
	}
}

// AfterCollecting calls allocate, and tries again after a collection if the device was full.
func AfterCollecting[T any](allocate func() (T, error)) (T, error) {
	made, err := allocate()
	// What one collection frees may have held more, and memory on Go's heap is only counted off by a cleanup.
	for try := 0; try < 2 && errors.Is(err, backend.ErrOutOfMemory); try++ {
		Collect()
		time.Sleep(time.Duration(try) * 10 * time.Millisecond)
		made, err = allocate()
	}
	return made, err
}
