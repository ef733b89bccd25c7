package device

import (
	"math/bits"
	"slices"
	"sync"
)

// scratch is the buffers that a stream has been given back. Its work runs in order, so it can reuse one at once, with no
// zeroing and no wait.
type scratch struct {
	mu   sync.Mutex
	idle []*Buffer // the smallest first
}

// Borrow returns a buffer of at least size bytes, with any contents, that only work on s may use.
func (s *Stream) Borrow(size int64) (*Buffer, error) {
	if !s.Capturing() {
		if b := s.scratch.take(size, s.recording == nil); b != nil {
			return b, nil
		}
	}
	// Four sizes to an octave keep a growing problem from allocating each time.
	step := max(int64(1)<<bits.Len64(uint64(size))/8, Alignment)
	return s.device.Alloc(max((size+step-1)/step, 1) * step)
}

// take returns the smallest buffer that is large enough. If there is none it drops the largest, which the caller is about to
// replace, and frees it unless a graph may use it.
func (p *scratch) take(size int64, free bool) *Buffer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	i, _ := slices.BinarySearchFunc(p.idle, size, compareSize)
	i = min(i, len(p.idle)-1)
	b := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	if b.size >= size {
		return b
	}
	if free {
		_ = b.Close() // a broken device fails the allocation that follows
	}
	return nil
}

func compareSize(b *Buffer, size int64) int { return int(min(max(b.size-size, -1), 1)) }

// GiveBack lets later work on s have a borrowed buffer, once the work that needs it has been queued.
func (s *Stream) GiveBack(b *Buffer) {
	if s.Capturing() {
		b.Expose() // the other library's graph may run at any time
		return
	}
	p := &s.scratch
	p.mu.Lock()
	defer p.mu.Unlock()
	i, _ := slices.BinarySearchFunc(p.idle, b.size, compareSize)
	p.idle = slices.Insert(p.idle, i, b)
}

func (p *scratch) free() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.idle {
		_ = b.Close() // the stream's own Close reports a broken device
	}
	p.idle = nil
}
