// Package sim runs thread IR with no GPU, and reports what a GPU would get wrong only now and then.
//
// A kernel is compiled to a list of steps, each of which does one op for all the lanes of a warp under a mask. The
// warps of a cluster take turns, each until it must wait or has looped for a while; clusters run in parallel, and
// start in the order of their numbers.
//
// The results do not hang on that schedule, because every access to shared memory is held against the order that the
// kernel itself establishes. Each access is an event with a time. Each warp knows, for every thread, up to what time
// that thread's events are behind it; barriers and mbarriers pass this knowledge on. If thread 0 writes a word at time
// 5 and thread 32 reads it knowing thread 0 only up to time 3, that is a race, whichever ran first. An asynchronous
// copy or product moves its data at once, but its event has no time until it is waited for, so that touching its
// memory or its accumulators any earlier is reported too.
//
// Also reported, with the op's position and the thread: reads of unwritten shared memory, a missing proxy fence,
// divergent barriers, deadlock, addresses that are out of bounds or misaligned, and races between a program's recent
// loads and stores of global memory. Races between programs are not looked for.
//
// Fragment layouts come from package target, which the lowering shares, so only hardware can prove those. Approximate
// instructions give the exact result. Inline assembly cannot be simulated.
package sim

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/interp/memory"
)

// launch is what the workers of one Run share.
type launch struct {
	*code
	grid    [3]int
	args    []uint64
	memory  memory.Map
	tensors []thread.Tensor

	next    atomic.Int64 // the first cluster that has not started
	failed  atomic.Int64 // the first cluster that is known to have failed
	atomics sync.Mutex   // held during each atomic or volatile access
}

// Run launches k over grid, with one argument for each parameter of its function.
func Run(ctx context.Context, k *thread.Kernel, t *target.Target, grid [3]int, args []uint64, mem memory.Map) error {
	if err := thread.Verify(k, t); err != nil {
		return err
	}
	size := max(k.Cluster, 1)
	switch params := len(k.Func.Body.Params); {
	case len(args) != params:
		return fmt.Errorf("%s takes %d arguments, not %d", k.Func.Name, params, len(args))
	case min(grid[0], grid[1], grid[2]) <= 0:
		return nil
	}
	grid[0] *= size
	compiled, err := compile(k, t)
	if err != nil {
		return err
	}
	l := &launch{code: compiled, grid: grid, args: args, memory: mem}
	for _, m := range k.TensorMaps {
		tensor, err := m.Resolve(k.Func, args)
		if err != nil {
			return err
		}
		l.tensors = append(l.tensors, tensor)
	}
	return l.run(ctx, int64(grid[0]/size)*int64(grid[1])*int64(grid[2]))
}

// run returns the error of the first cluster that fails.
func (l *launch) run(ctx context.Context, clusters int64) (first error) {
	l.failed.Store(math.MaxInt64)
	var workers sync.WaitGroup
	var reporting sync.Mutex
	for range min(int64(runtime.GOMAXPROCS(0)), clusters) {
		workers.Go(func() {
			c := newCluster(l)
			for n := l.next.Add(1) - 1; n < min(clusters, l.failed.Load()); n = l.next.Add(1) - 1 {
				if err := c.run(ctx, n); err != nil {
					reporting.Lock()
					if n < l.failed.Load() {
						l.failed.Store(n)
						first = err
					}
					reporting.Unlock()
				}
			}
		})
	}
	workers.Wait()
	return first
}

// abandons reports whether cluster n should stop for another's failure. An earlier one goes on, so that the error is
// the same from run to run, unless it might be waiting for the one that failed.
func (l *launch) abandons(n int64) bool {
	failed := l.failed.Load()
	return failed < n || failed != math.MaxInt64 && l.communicates
}
