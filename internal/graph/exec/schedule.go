package exec

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
)

// small is the most bytes that a kernel touches whose time is mostly that of its launch.
const small = 1 << 20

// task is a kernel with its place among the others.
type task struct {
	*fuse.Kernel
	reads, writes []*fuse.Buffer
	before, after []*task
	eager, done   bool
}

func (t *task) follow(other *task) {
	if other != nil && other != t && !slices.Contains(t.before, other) {
		t.before, other.after = append(t.before, other), append(other.after, t)
	}
}

func (t *task) needs(other *task, seen map[*task]bool) bool {
	if t == other || seen[t] {
		return t == other
	}
	seen[t] = true
	return slices.ContainsFunc(t.before, func(earlier *task) bool { return earlier.needs(other, seen) })
}

// schedule orders the kernels so that buffers live for a short time, and results can be written in place.
//
// They come in the order in which the results first need them. For a step of training that is all of the backward pass, and then
// each weight's gradient, so that every activation and its gradient would live to the end. Here a kernel that makes much less
// than it reads runs as soon as it can, and one that overwrites an argument waits for those that read it.
func (p *plan) schedule(kernels []*fuse.Kernel) []*fuse.Kernel {
	replaces := map[*fuse.Buffer]*fuse.Buffer{}
	for _, r := range p.results {
		if r.place >= 0 {
			replaces[r.buffer] = p.params[r.place]
		}
	}
	tasks := order(kernels, replaces)
	for _, t := range slices.Backward(tasks) {
		read := bytesOf(t.reads, func(b *fuse.Buffer) bool { return !b.Constant && !slices.Contains(p.params, b) })
		made := bytesOf(t.writes, func(b *fuse.Buffer) bool { return replaces[b] == nil })
		t.eager = read > small && made <= read/4 || read+made <= small && slices.ContainsFunc(t.after, func(t *task) bool { return t.eager })
	}

	kernels = make([]*fuse.Kernel, 0, len(tasks))
	var run func(t *task)
	runIfEager := func(t *task) {
		if t.eager && !slices.ContainsFunc(t.before, func(t *task) bool { return !t.done }) {
			run(t)
		}
	}
	run = func(t *task) {
		for i := 0; i < len(t.before) && !t.done; i++ {
			run(t.before[i])
		}
		if t.done {
			return
		}
		t.done, kernels = true, append(kernels, t.Kernel)
		for _, next := range t.after {
			runIfEager(next)
		}
	}
	for _, t := range tasks {
		runIfEager(t)
	}
	for _, t := range tasks {
		run(t)
	}
	return kernels
}

// order returns a task for each kernel. Calls keep their order, which may be that of other ranks' too.
func order(kernels []*fuse.Kernel, replaces map[*fuse.Buffer]*fuse.Buffer) []*task {
	tasks := make([]*task, len(kernels))
	writers, readers := map[*fuse.Buffer]*task{}, map[*fuse.Buffer][]*task{}
	var lastCall *task
	for i, k := range kernels {
		t := &task{Kernel: k}
		t.reads, t.writes = k.Buffers()
		for _, b := range slices.Concat(t.reads, t.writes) {
			t.follow(writers[b])
		}
		for _, b := range t.reads {
			readers[b] = append(readers[b], t)
		}
		for _, b := range t.writes {
			writers[b] = t
		}
		if k.Call != nil {
			t.follow(lastCall)
			lastCall = t
		}
		tasks[i] = t
	}
	for _, t := range tasks {
		for _, b := range t.writes {
			for _, reader := range readers[replaces[b]] {
				if !reader.needs(t, map[*task]bool{}) {
					t.follow(reader)
				}
			}
		}
	}
	return tasks
}

// bytesOf adds up the buffers that count, each once.
func bytesOf(buffers []*fuse.Buffer, counts func(*fuse.Buffer) bool) (bytes int) {
	for i, b := range buffers {
		if !slices.Contains(buffers[:i], b) && counts(b) {
			bytes += b.Bytes()
		}
	}
	return bytes
}
