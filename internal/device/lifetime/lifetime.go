// Package lifetime frees a device's things when they have been closed or dropped, and queued work no longer uses them.
//
// Work acquires each [Resource] that it needs, and releases it when done. Closing only marks a resource, and leaves the
// freeing to its last user. What is dropped without a Close is closed by the garbage collector, and what is left over
// with its [Registry].
package lifetime

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Resource is something that is freed once it has been closed and its last user has let go.
type Resource struct {
	state atomic.Int64 // twice the number of users, plus one once closed
	free  func() error
}

// New returns a resource that only its Close frees.
func New(free func() error) *Resource { return &Resource{free: free} }

// Acquire keeps r from being freed until Release, unless it is closed already.
func (r *Resource) Acquire() bool {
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

// Retain is a second Acquire, and so holds even if r has been closed since the first.
func (r *Resource) Retain() { r.state.Add(2) }

// Release undoes Acquire.
func (r *Resource) Release() {
	if r.state.Add(-2) == 1 {
		_ = r.free() // whoever closed r has gone, and a broken device fails its next wait anyway
	}
}

// Close frees r now, or has its last user do so.
func (r *Resource) Close() error {
	if r.state.Or(1) == 0 {
		return r.free()
	}
	return nil
}

// awaitFree returns once an adopted resource that is closed and unused has been freed, by whichever goroutine.
func (r *Resource) awaitFree() {
	if r.state.Load() == 1 {
		_ = r.free()
	}
}

// Closed reports whether Close has been called.
func (r *Resource) Closed() bool { return r.state.Load()&1 != 0 }

// Uses lists the resources of a piece of work.
type Uses []Use

// Use is a resource, with the error for finding it closed.
type Use struct {
	*Resource
	ClosedError func() error
}

// Acquire acquires all of them or none.
func (u Uses) Acquire() error {
	for i := range u {
		if !u[i].Acquire() {
			u[:i].Release()
			return u[i].ClosedError()
		}
	}
	return nil
}

// Release undoes Acquire.
func (u Uses) Release() {
	for i := range u {
		u[i].Release()
	}
}

// Registry is a device or a kernel as a resource. Each resource made on a device uses it, so the back end is closed last.
type Registry struct {
	Resource
	mu   sync.Mutex
	live map[*Resource]struct{}
}

// NewRegistry returns a registry that has no resources yet.
func NewRegistry(free func() error) *Registry {
	return &Registry{Resource: Resource{free: free}, live: map[*Resource]struct{}{}}
}

// Adopt returns a resource that is closed with any of the registries, or when owner is garbage. The caller has acquired
// those, and free must not refer to owner.
func Adopt[T any](owner *T, free func() error, registries ...*Registry) *Resource {
	r := &Resource{}
	r.free = sync.OnceValue(func() error {
		defer disown(r)
		for _, g := range registries {
			g.mu.Lock()
			delete(g.live, r)
			g.mu.Unlock()
			defer g.Release()
		}
		return free()
	})
	// The use keeps r from being freed before all have it.
	r.Acquire()
	defer r.Release()
	closeWhenGarbage(r, owner)
	for _, g := range registries {
		g.state.Add(2)
		g.mu.Lock()
		g.live[r] = struct{}{}
		g.mu.Unlock()
		if g.Closed() {
			_ = r.Close() // CloseAll may have missed it
		}
	}
	return r
}

// CloseAll closes g and all that it has adopted.
func (g *Registry) CloseAll() error {
	if !g.Acquire() {
		return nil
	}
	defer g.Release()
	err := g.Close()
	g.mu.Lock()
	live := slices.Collect(maps.Keys(g.live))
	g.mu.Unlock()
	for _, r := range live {
		failure := r.Close()
		if err == nil {
			err = failure
		}
	}
	return err
}
