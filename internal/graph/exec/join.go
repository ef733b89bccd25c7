package exec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/graph/codegen"
	"github.com/tilego/tilego/internal/graph/fuse"
)

// mostJoined keeps the arguments of a launch within what it can pass.
const mostJoined = 160

// joinUpdates moves the small kernels that only update arguments in place to the end, and has them share launches.
// An optimiser has one for each bias and each norm.
func (p *plan) joinUpdates() {
	if len(p.aliases) < 2 {
		return
	}
	var updates []*step
	read, written := map[*fuse.Buffer]bool{}, map[*fuse.Buffer]bool{} // by the steps that follow
	for _, s := range slices.Backward(p.steps) {
		reads, writes := s.kernel.Buffers()
		movable := s.isPlain() &&
			bytesOf(slices.Concat(reads, writes), func(*fuse.Buffer) bool { return true }) <= small &&
			!slices.ContainsFunc(writes, func(b *fuse.Buffer) bool { return p.aliases[b] == nil || read[b] || written[b] }) &&
			!slices.ContainsFunc(reads, func(b *fuse.Buffer) bool { return written[b] })
		if movable {
			updates = append(updates, s)
		}
		for _, b := range reads {
			read[b] = true
		}
		for _, b := range writes {
			written[b], written[p.aliases[b]] = true, true
		}
	}
	p.steps = slices.DeleteFunc(p.steps, func(s *step) bool { return slices.Contains(updates, s) })
	slices.SortStableFunc(updates, func(a, b *step) int { return strings.Compare(a.Source, b.Source) }) // so that launches are alike
	for len(updates) > 0 {
		count, args := 1, len(updates[0].Args)
		for ; count < len(updates) && args+len(updates[count].Args) <= mostJoined; count++ {
			args += len(updates[count].Args)
		}
		p.steps, updates = append(p.steps, join(updates[:count])), updates[count:]
	}
}

// joinNeighbours has steps that follow each other share a launch, if they are independent and together leave units idle.
func (p *plan) joinNeighbours() {
	var steps []*step
	for rest := p.steps; len(rest) > 0; {
		count := 1
		for count < len(rest) && p.canJoin(rest[:count], rest[count]) {
			count++
		}
		steps, rest = append(steps, join(rest[:count])), rest[count:]
	}
	p.steps = steps
}

func (p *plan) canJoin(steps []*step, next *step) bool {
	const most = 4
	meet := func(some, others []*fuse.Buffer) bool {
		return slices.ContainsFunc(some, func(a *fuse.Buffer) bool {
			return slices.ContainsFunc(others, func(b *fuse.Buffer) bool { return cmp.Or(p.aliases[a], a) == cmp.Or(p.aliases[b], b) })
		})
	}
	if !p.machine.GPU() || len(steps) == most || !next.isPlain() {
		return false
	}
	reads, writes := next.kernel.Buffers()
	programs, args := next.Programs, len(next.Args)
	for _, s := range steps {
		read, written := s.kernel.Buffers()
		if !s.isPlain() || meet(written, slices.Concat(reads, writes)) || meet(read, writes) {
			return false
		}
		programs, args = programs+s.Programs, args+len(s.Args)
	}
	return programs <= p.machine.Units && args <= mostJoined
}

// isPlain reports whether s has only loops, as a part of a joined launch must.
func (s *step) isPlain() bool {
	return !s.joined && s.kernel.Call == nil && s.kernel.Anchor == nil && !strings.Contains(s.Source, "packed.")
}

// join returns a step whose kernel only describes those of its parts.
func join(steps []*step) *step {
	if len(steps) == 1 {
		return steps[0]
	}
	k := &fuse.Kernel{Root: steps[0].kernel.Root, Reason: steps[0].kernel.Reason}
	launches := make([]codegen.Launch, len(steps))
	for i, s := range steps {
		k.Nodes, k.Stores, launches[i] = append(k.Nodes, s.kernel.Nodes...), append(k.Stores, s.kernel.Stores...), s.Launch
	}
	return &step{Launch: codegen.Join(launches), kernel: k, joined: true}
}
