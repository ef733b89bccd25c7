package device

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"
	"sync"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/lifetime"
)

// pool is the buffers that a stream has been given back. Its work runs in order, so it can reuse one at once, with no
// zeroing and no wait.
type pool struct {
	mu     sync.Mutex
	idle   []*Buffer // the smallest first
	closed bool
}

func (s *Stream) pool() *pool {
	if s.recording != nil {
		return &s.recording.pool
	}
	return s.backlog.pool
}

// Borrow returns a buffer of at least size bytes, with any contents, that only work on s may use.
func (s *Stream) Borrow(size int64) (*Buffer, error) {
	// Four sizes to an octave let problems that differ a little share a buffer.
	step := max(int64(1)<<bits.Len64(uint64(size))/8, Alignment)
	size = max((size+step-1)/step, 1) * step
	if s.Capturing() {
		return s.device.Alloc(size)
	}
	b, outgrown := s.pool().take(size)
	if b != nil {
		return b, nil
	}
	if outgrown != nil && s.recording == nil { // a graph goes on using its own
		if err := outgrown.Close(); err != nil {
			return nil, err
		}
	}
	return s.device.Alloc(size)
}

// GiveBack lets later work on s have a borrowed buffer, once the work that needs it has been queued.
func (s *Stream) GiveBack(b *Buffer) {
	if s.Capturing() {
		b.Expose() // the other library's graph may run at any time
		return
	}
	_ = s.pool().put(b) // which fails only on a broken device, as its next wait does
}

// Lend returns a borrowed buffer that any stream may use after the work now on s, and whose Close gives it back.
func (s *Stream) Lend(size int64) (*Buffer, error) {
	d := s.device
	if s.recording != nil || s.Capturing() {
		return d.Alloc(size)
	}
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	whole, err := s.Borrow(size)
	if err != nil {
		return nil, err
	}
	if !whole.life.Acquire() {
		return nil, d.closedError()
	}
	// Sharing the contents makes a read or a write wait for the work of earlier owners too.
	part := &Buffer{device: d, address: whole.address, size: size, block: new(whole.block.Part(0, size)), contents: whole.contents, lender: whole}
	home := s.backlog
	part.life = lifetime.Adopt(part, func() error {
		defer whole.life.Release()
		if whole.exposed.Load() || home.capturing() || d.usedBeside(home, whole) {
			return whole.Close()
		}
		return home.pool.put(whole)
	}, d.life)
	return part, nil
}

// usedBeside reports whether a GPU may still be running work on b from another queue than home. The host's work holds
// its buffers until it is done.
func (d *Device) usedBeside(home *backlog, b *Buffer) bool {
	all := b.touch(0, b.size, compile.Access{})
	return home.host == nil && slices.ContainsFunc(d.backlogs(), func(other *backlog) bool { return other != home && other.lastUse(all, false) > 0 })
}

// take returns the smallest buffer of size to twice that. Failing that it gives up a somewhat smaller one, so that a problem
// which grows does not leave a buffer of each size behind.
func (p *pool) take(size int64) (b, outgrown *Buffer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch i, _ := slices.BinarySearchFunc(p.idle, size, compareSize); {
	case i < len(p.idle) && p.idle[i].size <= 2*size:
		b = p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
	case i > 0 && 2*p.idle[i-1].size >= size:
		outgrown = p.idle[i-1]
		p.idle = slices.Delete(p.idle, i-1, i)
	}
	return b, outgrown
}

func compareSize(b *Buffer, size int64) int { return cmp.Compare(b.size, size) }

func (p *pool) put(b *Buffer) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return b.Close()
	}
	i, _ := slices.BinarySearchFunc(p.idle, b.size, compareSize)
	p.idle = slices.Insert(p.idle, i, b)
	return nil
}

// free frees the idle buffers, and with forGood all that are given back later.
func (p *pool) free(forGood bool) (err error) {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, p.closed || forGood
	p.mu.Unlock()
	for _, b := range idle {
		err = errors.Join(err, b.Close())
	}
	return err
}

// freePools makes room on a full device.
func (d *Device) freePools() (err error) {
	for _, b := range d.backlogs() {
		err = errors.Join(err, b.pool.free(false))
	}
	return err
}
