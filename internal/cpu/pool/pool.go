// Package pool spreads the programs of a launch over the processor's cores.
//
// The caller works too, and posts its launch on a board, where idle helpers find it, up to GOMAXPROCS workers in all. So a
// launch of one program involves no other goroutine, a larger one starts with a single store, and launches from many
// goroutines share the helpers without waiting for each other. A helper spins while any launch is under way and for a
// moment after, since another usually follows, and then sleeps.
//
// The programs are cut into a share for each worker. A core takes the share that it had last, so that what one launch left
// in its cache serves the next, and then helps with the others. Workers claim batches of consecutive programs from a share's
// counter, and always finish a batch. A batch is one call into machine code. It starts at one program, grows while calls
// are short, and shrinks towards the end of the share, which evens out programs of unequal length.
//
// A kernel that may wait has all its programs in one share. Every program before a running one has then started or is sure
// to, so a program may wait for an earlier one.
//
// A worker looks at the launch's context between batches, and whenever its code pauses for the Go scheduler, which asks
// for that about every 10 ms. So even a program that would never end stops soon after the context does.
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
	workers atomic.Int64              // the most that the calls of Run can use
}

// caller is what a goroutine needs to lead a launch. It is kept for the next, so that launches allocate nothing.
type caller struct {
	launch
	own    worker
	cores  int                         // GOMAXPROCS, which takes a lock to read
	posted bool                        // its launch has been on the board
	rest   func(context.Context) error // c.resume, bound once
}

// launch is what the workers of one launch share.
type launch struct {
	ctx     context.Context
	code    *native.Code
	scratch int
	grid    [3]int
	args    []uint64
	workers int // the most that take part
	shares  []share
	parts   int64 // a batch has at most one of so many parts of what is left in its share

	stopped atomic.Bool   // a worker left a batch unfinished
	awaited atomic.Bool   // the caller sleeps,
	left    chan struct{} // and each helper that leaves wakes it
}

// Run runs every program of the grid, and returns when no worker is running one. If ctx ends first, the programs stop
// where they are, and Run returns its cause. Each worker has scratch bytes of memory of its own, of which the first 64
// start a launch as zeros.
func Run(ctx context.Context, code *native.Code, scratch int, grid [3]int, args []uint64) error {
	programs, err := count(grid)
	if err != nil || programs == 0 {
		return err
	}
	c, err := begin(code, scratch, grid, args)
	if err != nil {
		return err
	}
	c.ctx, c.workers, c.posted = ctx, 1, false
	if programs > 1 {
		c.cores = runtime.GOMAXPROCS(0)
		c.workers = int(min(programs, int64(c.cores)))
	}
	pool.workers.Add(int64(c.workers))
	defer pool.workers.Add(-int64(c.workers))
	c.divide(programs)

	if c.workers > 1 {
		own, _ := c.takeShare()
		c.own.work(&c.launch, own, c)
		c.dismiss()
	} else {
		c.own.work(&c.launch, 0, nil)
	}
	if c.stopped.Load() || c.hasUnclaimed() {
		return c.end(context.Cause(ctx))
	}
	return c.end(nil)
}

// Start runs a launch of one program on the calling goroutine, until it ends or first pauses for the Go scheduler. In
// that case rest is not nil, and must be called exactly once, by any goroutine, to finish the launch as Run would.
func Start(code *native.Code, scratch int, args []uint64) (rest func(context.Context) error, err error) {
	c, err := begin(code, scratch, [3]int{1, 1, 1}, args)
	if err != nil {
		return nil, err
	}
	c.own.prepare(&c.launch)
	paused := c.own.start(&c.launch, 0, 1)
	if paused {
		return c.rest, nil
	}
	c.own.release()
	return nil, c.end(nil)
}

// resume finishes the program that Start left paused.
func (c *caller) resume(ctx context.Context) (err error) {
	c.ctx = ctx
	c.own.finish(&c.launch)
	if c.stopped.Load() {
		err = context.Cause(ctx)
	}
	c.own.release()
	return c.end(err)
}

// begin returns a caller that holds the code and a copy of the arguments.
func begin(code *native.Code, scratch int, grid [3]int, args []uint64) (*caller, error) {
	if err := code.Hold(); err != nil {
		return nil, err
	}
	c := newCaller()
	c.code, c.scratch, c.grid, c.args = code, scratch, grid, append(c.args[:0], args...)
	if c.stopped.Load() { // cheaper than a store on every launch
		c.stopped.Store(false)
	}
	return c, nil
}

// end undoes begin, and returns the launch's error with any of its own.
func (c *caller) end(err error) error {
	code := c.code
	c.ctx, c.code = nil, nil
	pool.Lock()
	pool.callers = append(pool.callers, c)
	pool.Unlock()
	releaseErr := code.Release()
	if releaseErr != nil {
		return errors.Join(err, releaseErr)
	}
	return err
}

func count(grid [3]int) (int64, error) {
	programs := uint64(1)
	for _, size := range grid {
		var overflow uint64
		overflow, programs = bits.Mul64(programs, uint64(size))
		if size < 0 || size > math.MaxInt32 || overflow != 0 || programs > 1<<62 {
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
	c := &caller{launch: launch{left: make(chan struct{}, 1)}}
	c.rest = c.resume
	return c
}

// recruit posts the launch if the board has room, and wakes as many helpers as all launches can use.
func (c *caller) recruit() {
	wanted := helpers(min(int(pool.workers.Load()), c.cores) - 1)
	c.posted = post(&c.launch)
	if !c.posted {
		return
	}
	for _, h := range wanted {
		h.rouse()
	}
}

// dismiss lets no more helpers join, and waits for those that have.
func (c *caller) dismiss() {
	withdraw(&c.launch)
	if !c.posted || spin(c.hasNoHelper) {
		return
	}
	c.awaited.Store(true)
	for !c.hasNoHelper() {
		<-c.left
	}
	c.awaited.Store(false)
}
