// Package lru keeps the values that were asked for last, and makes each only once at a time.
package lru

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
)

// Cache is a map of bounded size, which is safe for use by many goroutines.
type Cache[K comparable, V any] struct {
	Limit int // of its entries

	mu      sync.Mutex
	entries map[K]*list.Element
	order   list.List // of *cached, the latest in front
}

type cached[K comparable, V any] struct {
	key    K
	making chan struct{} // holds a token while a goroutine makes the value
	value  atomic.Pointer[V]
}

// Get returns a key's value, and makes it if there is none. Goroutines that ask for the same key take turns until one
// has succeeded: an error may be due to one caller's arguments, or pass, as when a device was full.
func (c *Cache[K, V]) Get(key K, create func() (*V, error)) (*V, error) {
	return c.GetWithin(context.Background(), key, create)
}

// GetWithin is Get, but stops waiting for its turn when ctx ends.
func (c *Cache[K, V]) GetWithin(ctx context.Context, key K, create func() (*V, error)) (*V, error) {
	e := c.entry(key)
	if v := e.value.Load(); v != nil {
		return v, nil
	}
	select {
	case e.making <- struct{}{}:
		defer func() { <-e.making }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if v := e.value.Load(); v != nil {
		return v, nil
	}
	v, err := create()
	if err == nil {
		e.value.Store(v)
	}
	return v, err
}

func (c *Cache[K, V]) entry(key K) *cached[K, V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if found := c.entries[key]; found != nil {
		c.order.MoveToFront(found)
		return found.Value.(*cached[K, V])
	}
	if c.entries == nil {
		c.entries = map[K]*list.Element{}
	}
	if len(c.entries) == c.Limit {
		delete(c.entries, c.order.Remove(c.order.Back()).(*cached[K, V]).key)
	}
	e := &cached[K, V]{key: key, making: make(chan struct{}, 1)}
	c.entries[key] = c.order.PushFront(e)
	return e
}

// Clear forgets all values.
func (c *Cache[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
	c.order.Init()
}
