package exec

import (
	"slices"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/fuse"
)

// overwriteInPlace lets each result that replaces an argument be written straight into it, where nothing then needs what
// was there. It returns the kernels without those that this leaves idle, such as the copy before a scatter.
func (p *plan) overwriteInPlace(kernels []*fuse.Kernel) []*fuse.Kernel {
	p.aliases = map[*fuse.Buffer]*fuse.Buffer{}
	if !slices.ContainsFunc(p.results, func(r result) bool { return r.place >= 0 }) {
		return kernels
	}
	lastRead, firstWrite := map[*fuse.Buffer]int{}, map[*fuse.Buffer]int{}
	for i, k := range kernels {
		reads, writes := k.Buffers()
		for _, b := range reads {
			lastRead[b] = i
		}
		for _, b := range writes {
			if _, ok := firstWrite[b]; !ok {
				firstWrite[b] = i
			}
		}
	}
	idle := map[*fuse.Kernel]bool{}
	for _, r := range p.results {
		if r.place < 0 {
			continue
		}
		old := p.params[r.place]
		write, written := firstWrite[r.buffer]
		read, isRead := lastRead[old]
		if !written || isRead && (read > write || read == write && !kernels[write].MayOverwrite(old, r.buffer)) {
			continue
		}
		p.aliases[r.buffer] = old
		idle[kernels[write]] = kernels[write].OnlyCopies(old) && isRead && read == write
	}
	return slices.DeleteFunc(kernels, func(k *fuse.Kernel) bool { return idle[k] })
}

// placeBuffers gives each buffer a part of the arena from its first step to its last. The results live to the end.
func (p *plan) placeBuffers() {
	p.offsets = map[*fuse.Buffer]int{}
	last := map[*fuse.Buffer]int{}
	for i, s := range p.steps {
		for _, b := range s.buffers() {
			last[b] = i
		}
	}
	for _, r := range p.results {
		last[r.buffer] = len(p.steps)
	}
	for _, b := range p.params {
		delete(last, b)
	}
	var a arena
	for i, s := range p.steps {
		var ending []*fuse.Buffer
		inherited := p.inherit(s, func(b *fuse.Buffer) bool { return last[b] == i })
		for _, b := range s.buffers() {
			end, inArena := last[b]
			if b.Constant {
				p.fixed[b] = nil
			}
			if !inArena || b.Constant || p.aliases[b] != nil {
				continue
			}
			if _, placed := p.offsets[b]; !placed {
				p.offsets[b] = a.take(aligned(b.Bytes()))
			}
			if end == i && b != inherited && !slices.Contains(ending, b) {
				ending = append(ending, b)
			}
		}
		for _, b := range ending {
			a.release(gap{p.offsets[b], aligned(b.Bytes())})
		}
	}
	p.arena = a.size
}

// inherit gives a product's result the place of a buffer that its epilogue is the last to read, and returns that buffer.
// A CPU then writes the cache lines that it has just read. So it does for a kernel on large rows, as for the gradient of a softmax
// over a vocabulary, to save memory.
func (p *plan) inherit(s *step, ends func(*fuse.Buffer) bool) *fuse.Buffer {
	const large = 4 << 20
	k := s.kernel
	if k.Call != nil || len(k.Stores) == 0 {
		return nil
	}
	result := k.Stores[0].Buffer
	onCPU, isLarge := !p.machine.GPU() && k.Anchor != nil && len(k.Stores) == 1, len(k.Columns) > 0 && result.Bytes() >= large
	if !onCPU && !isLarge {
		return nil
	}
	if _, placed := p.offsets[result]; placed || result.Constant || p.aliases[result] != nil {
		return nil
	}
	for _, old := range s.buffers() {
		if offset, ok := p.offsets[old]; ok && ends(old) && old.Bytes() == result.Bytes() && k.MayOverwrite(old, result) {
			p.offsets[result] = offset
			return old
		}
	}
	return nil
}

func aligned(bytes int) int {
	return (max(bytes, 1) + device.Alignment - 1) / device.Alignment * device.Alignment
}

// arena hands out offsets, from the smallest gap that has room.
type arena struct {
	size int
	gaps []gap // in order, and never touching
}

type gap struct{ start, size int }

func (a *arena) take(size int) (offset int) {
	best := -1
	for i, g := range a.gaps {
		if g.size >= size && (best < 0 || g.size < a.gaps[best].size) {
			best = i
		}
	}
	if best < 0 { // grow, into any gap at the end
		a.release(gap{a.size, size})
		best = len(a.gaps) - 1
		a.gaps[best].size = size
		a.size = a.gaps[best].start + size
	}
	offset = a.gaps[best].start
	a.gaps[best] = gap{offset + size, a.gaps[best].size - size}
	if a.gaps[best].size == 0 {
		a.gaps = slices.Delete(a.gaps, best, best+1)
	}
	return offset
}

func (a *arena) release(g gap) {
	i, _ := slices.BinarySearchFunc(a.gaps, g, func(p, q gap) int { return p.start - q.start })
	a.gaps = slices.Insert(a.gaps, i, g)
	for _, j := range []int{i, i - 1} {
		if j >= 0 && j+1 < len(a.gaps) && a.gaps[j].start+a.gaps[j].size == a.gaps[j+1].start {
			a.gaps[j].size += a.gaps[j+1].size
			a.gaps = slices.Delete(a.gaps, j+1, j+2)
		}
	}
}
