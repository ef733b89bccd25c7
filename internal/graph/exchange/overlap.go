package exchange

import (
	"slices"

	"github.com/tilego/tilego/internal/device/ranks"
	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/prim"
)

func bucketOf(k *fuse.Kernel) (b *bucket) {
	if k.Call != nil {
		b, _ = k.Call.Attr.Launch.Collective.(*bucket)
	}
	return b
}

// IsCollective reports whether other ranks take part in a kernel.
func IsCollective(k *fuse.Kernel) bool { return bucketOf(k) != nil }

// Overlap cuts each collective into a start and a wait, and puts the kernels that do not need its results between them.
//
//	a, allreduce(a), use(a), b, allreduce(b), use(b)  =>  a, start(a), b, start(b), wait(a), use(a), wait(b), use(b)
func Overlap(kernels []*fuse.Kernel) []*fuse.Kernel {
	if !slices.ContainsFunc(kernels, IsCollective) {
		return kernels
	}
	var s scheduler
	left := make([]task, len(kernels))
	for i, k := range kernels {
		left[i].Kernel = k
		left[i].reads, left[i].writes = k.Buffers()
	}
	for left = s.sweep(left); len(s.underWay) > 0; left = s.sweep(left) {
		s.finishOldest()
	}
	return s.order
}

type task struct {
	*fuse.Kernel
	reads, writes []*fuse.Buffer
}

type scheduler struct {
	order    []*fuse.Kernel
	underWay []int // the places in order of the collectives that have no wait yet
	finished int
}

// sweep schedules all that needs no wait, and returns the rest.
func (s *scheduler) sweep(tasks []task) (left []task) {
	unready := map[*fuse.Buffer]bool{}
	mark := func(buffers []*fuse.Buffer) {
		for _, b := range buffers {
			unready[b] = true
		}
	}
	isUnready := func(b *fuse.Buffer) bool { return unready[b] }
	for _, place := range s.underWay {
		_, writes := s.order[place].Buffers()
		mark(writes[1:]) // the token only orders the starts
	}
	for i, t := range tasks {
		switch {
		case slices.ContainsFunc(t.reads, isUnready), slices.ContainsFunc(t.writes, isUnready):
			mark(t.writes)
			left = append(left, t)
			continue
		case IsCollective(t.Kernel) && len(s.underWay) == ranks.Slots:
			return append(left, tasks[i:]...)
		case IsCollective(t.Kernel):
			mark(t.writes[1:])
			s.underWay = append(s.underWay, len(s.order))
		}
		s.order = append(s.order, t.Kernel)
	}
	return left
}

// finishOldest leaves a collective whole if nothing has come after it.
func (s *scheduler) finishOldest() {
	place, slot := s.underWay[0], s.finished%ranks.Slots
	s.underWay, s.finished = s.underWay[1:], s.finished+1
	if place == len(s.order)-1 {
		return
	}
	k := s.order[place]
	b := bucketOf(k)
	s.order[place] = half(k, "start ", func(views []any) (any, error) { return b.group.BindStart(b.withViews(views), slot) })
	s.order = append(s.order, half(k, "await ", func(views []any) (any, error) { return b.group.BindFinish(b.withViews(views), slot) }))
}

// half has all the buffers of k, which so stay its own from start to finish.
func half(k *fuse.Kernel, prefix string, bind func([]any) (any, error)) *fuse.Kernel {
	launch, node, copied := *k.Call.Attr.Launch, *k.Call, *k
	launch.Name, launch.Bind = prefix+launch.Name, bind
	node.Attr = &prim.Attr{Launch: &launch}
	copied.Call, copied.Root, copied.Nodes = &node, &node, []*prim.Node{&node}
	return &copied
}
