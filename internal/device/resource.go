package device

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// ErrClosed is the cause of every error that comes of using something after its Close.
var ErrClosed = errors.New("closed")

// resource is something that is freed once it has been closed and its last user has let go.
type resource struct {
	state atomic.Int64 // twice the number of users, plus one once closed
	free  func() error
}

// acquire keeps r from being freed until release, unless it is closed already.
func (r *resource) acquire() bool {
	for {
		state := r.state.Load()
		if state&1 != 0 {
			return false
		}
		if r.state.CompareAndSwap(state, state+2) {
			return true
		}
	}
}

func (r *resource) release() {
	if r.state.Add(-2) == 1 {
		_ = r.free() // whoever closed r has gone, and a broken device fails its next wait anyway
	}
}

func (r *resource) close() error {
	if r.state.Or(1) == 0 {
		return r.free()
	}
	return nil
}

// awaitFree returns once an adopted resource that is closed and unused has been freed, by whichever goroutine.
func (r *resource) awaitFree() {
	if r.state.Load() == 1 {
		_ = r.free()
	}
}

func (r *resource) closed() bool { return r.state.Load()&1 != 0 }

// uses lists the resources of a piece of work.
type uses []use

type use struct {
	*resource
	closedError func() error
}

// acquire acquires all of them or none.
func (u uses) acquire() error {
	for i := range u {
		if !u[i].acquire() {
			u[:i].release()
			return u[i].closedError()
		}
	}
	return nil
}

func (u uses) release() {
	for i := range u {
		u[i].release()
	}
}

// registry is a device or a kernel as a resource. Each resource made on a device uses it, so the back end is closed last.
type registry struct {
	resource
	mu   sync.Mutex
	live map[*resource]struct{}
}

func newRegistry(free func() error) *registry {
	return &registry{resource: resource{free: free}, live: map[*resource]struct{}{}}
}

// adopt returns a resource that is closed with any of the registries, or when owner is garbage. The caller has acquired
// those, and free must not refer to owner.
func adopt[T any](owner *T, free func() error, registries ...*registry) *resource {
	r := &resource{}
	r.free = sync.OnceValue(func() error {
		defer disown(r)
		for _, g := range registries {
			g.mu.Lock()
			delete(g.live, r)
			g.mu.Unlock()
			defer g.release()
		}
		return free()
	})
	// The use keeps r from being freed before all have it.
	r.acquire()
	defer r.release()
	closeWhenGarbage(r, owner)
	for _, g := range registries {
		g.state.Add(2)
		g.mu.Lock()
		g.live[r] = struct{}{}
		g.mu.Unlock()
		if g.closed() {
			_ = r.close() // closeAll may have missed it
		}
	}
	return r
}

func (g *registry) closeAll() error {
	if !g.acquire() {
		return nil
	}
	defer g.release()
	err := g.close()
	g.mu.Lock()
	live := slices.Collect(maps.Keys(g.live))
	g.mu.Unlock()
	for _, r := range live {
		failure := r.close()
		if err == nil {
			err = failure
		}
	}
	return err
}
