// Package pool spreads the programs of a launch over the processor's cores.
//
// The caller works too, and recruits helpers that are idle, up to GOMAXPROCS in all. So a launch of one program involves
// no other goroutine, and launches from many goroutines share the helpers without waiting for each other. A helper spins
// for a moment after a launch, since another usually follows, and then sleeps.
//
// Workers claim batches of consecutive programs from one counter, and always finish a batch. Every program before a
// running one has therefore started or is sure to, and a program may wait for an earlier one. A batch is one call into
// machine code. It starts at one program, grows while calls are short, and shrinks towards the end of the launch, which
// evens out programs of unequal length. A cancelled context is seen between batches.
package pool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tilego/tilego/internal/cpu/native"
)

// pool is the one pool of the process, as there is one set of cores.
var pool struct {
	sync.Mutex
	callers []*caller                 // those not in use
	helpers atomic.Pointer[[]*helper] // only ever grows
}

// caller is what a goroutine needs to lead a launch. It is kept for the next, so that launches allocate nothing.
type caller struct {
	launch
	own      worker
	recruits []*helper
}

// launch is what the workers of one launch share.
type launch struct {
	ctx      context.Context
	code     *native.Code
	scratch  int
	grid     [3]int
	args     []uint64
	programs int64
	workers  int // the most that take part

	_        [64]byte // keeps the counters off the cache lines that are only read
	next     atomic.Int64
	working  atomic.Int64  // the helpers at work, plus one until the caller sleeps
	finished chan struct{} // wakes the caller
	_        [64]byte
}

// Run runs every program of the grid, and returns when all have ended, or those that had started when ctx was
// cancelled. Each worker has scratch bytes of memory of its own, of which the first 64 start a launch as zeros.
func Run(ctx context.Context, code *native.Code, scratch int, grid [3]int, args []uint64) error {
	programs, err := count(grid)
	if err != nil || programs == 0 {
		return err
	}
	if err := code.Hold(); err != nil {
		return err
	}
	c := newCaller()
	c.ctx, c.code, c.scratch, c.grid, c.args = ctx, code, scratch, grid, append(c.args[:0], args...)
	c.programs, c.workers = programs, 1
	if programs > 1 {
		c.workers = int(min(programs, int64(runtime.GOMAXPROCS(0))))
	}
	c.next.Store(0)
	c.working.Store(1)

	c.own.work(&c.launch, c)
	c.dismiss()
	if c.next.Load() < programs {
		err = ctx.Err()
	}

	c.ctx, c.code = nil, nil
	pool.Lock()
	pool.callers = append(pool.callers, c)
	pool.Unlock()
	if releaseErr := code.Release(); releaseErr != nil {
		return errors.Join(err, releaseErr)
	}
	return err
}

func count(grid [3]int) (int64, error) {
	programs := uint64(1)
	for _, size := range grid {
		var overflow uint64
		if overflow, programs = bits.Mul64(programs, uint64(size)); size < 0 || size > math.MaxInt32 || overflow != 0 || programs > 1<<62 {
			return 0, fmt.Errorf("cannot launch a grid of %d by %d by %d programs", grid[0], grid[1], grid[2])
		}
	}
	return int64(programs), nil
}

func newCaller() *caller {
	pool.Lock()
	defer pool.Unlock()
	if last := len(pool.callers) - 1; last >= 0 {
		c := pool.callers[last]
		pool.callers = pool.callers[:last]
		return c
	}
	return &caller{launch: launch{finished: make(chan struct{}, 1)}}
}

// recruit offers the launch to idle helpers, until it has as many as it can use.
func (c *caller) recruit() {
	for _, h := range helpers(runtime.GOMAXPROCS(0) - 1) {
		if len(c.recruits) == c.workers-1 {
			return
		}
		if h.job.Load() != nil {
			continue
		}
		if c.working.Add(1); h.offer(&c.launch) {
			c.recruits = append(c.recruits, h)
		} else {
			c.working.Add(-1)
		}
	}
}

// dismiss takes back the offers that no helper has yet woken to, and waits for the helpers that have.
func (c *caller) dismiss() {
	if len(c.recruits) == 0 {
		return
	}
	for _, h := range c.recruits {
		if h.job.CompareAndSwap(&c.launch, nil) {
			c.working.Add(-1)
		}
	}
	c.recruits = c.recruits[:0]
	if !spin(func() bool { return c.working.Load() == 1 }) && c.working.Add(-1) > 0 {
		<-c.finished
	}
}
