package vulkan

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
)

const (
	batchCommands = 64                     // a full batch is submitted at once,
	batchDelay    = 200 * time.Microsecond // and any other after this long, or at a wait
	batches       = 16                     // how far the host may run ahead

	transferStage, shaderStage, hostStage, allStages = 0x1000, 0x800, 0x4000, 0x10000
)

// Queue runs commands in order. A submission costs far more than a command, so it collects them into batches.
// Batch n goes into command buffer n modulo their number, and sets the timeline to n when it is done.
type Queue struct {
	device                 *Device
	handle, pool, timeline handle
	stampMask              uint64

	mu        sync.Mutex
	buffers   [batches]handle
	submitted uint64
	commands  int // in the open batch, which is number submitted + 1
	bound     *Pipeline
	timer     *time.Timer
	failure   error // of a submission: nothing can follow it

	// What calls point at, kept here so that a launch allocates nothing.
	args    [10]uintptr
	push    []uint64
	region  [3]int64
	goal    uint64
	begin   record
	barrier record
	signal  struct {
		header
		waits [2]uintptr
		count uint32
		value *uint64
	}
	submission struct {
		header
		waits     [3]uintptr
		buffers   uint32
		buffer    *handle
		signals   uint32
		semaphore *handle
	}
}

func newQueue(d *Device, family, index int, stampBits uint32) (q *Queue, err error) {
	q = &Queue{device: d, stampMask: 1<<stampBits - 1}
	d.api.do("GetDeviceQueue", d.handle, uintptr(family), uintptr(index), uintptr(unsafe.Pointer(&q.handle)))
	const timeline, resettable, oneTime = 1, 2, 1
	const shaderAndTransferWrites, everyAccess = 0x40 | 0x1000, 0x20 | 0x40 | 0x800 | 0x1000 | 0x2000
	q.begin = record{header{sType: 42}, [256]uint32{oneTime}}
	q.barrier = record{header{sType: 46}, [256]uint32{shaderAndTransferWrites, everyAccess}}
	q.signal.sType, q.signal.count, q.signal.value = 1000207003, 1, &q.goal
	q.submission.header = header{4, unsafe.Pointer(&q.signal)}
	q.submission.buffers, q.submission.signals, q.submission.semaphore = 1, 1, &q.timeline
	q.timer = time.AfterFunc(time.Hour, func() { _, _ = q.flush() }) // the next wait reports a failure

	kind := &record{header{sType: 1000207002}, [256]uint32{timeline}}
	q.timeline, err = object(d, "CreateSemaphore", record{header: header{9, unsafe.Pointer(kind)}})
	if err != nil {
		return q, err
	}
	q.pool, err = object(d, "CreateCommandPool", record{header{sType: 39}, [256]uint32{resettable, uint32(family)}})
	if err != nil {
		return q, err
	}
	return q, d.api.try("AllocateCommandBuffers", d.handle, uintptr(unsafe.Pointer(&struct {
		header
		pool         handle
		level, count uint32
	}{header{sType: 40}, q.pool, 0, batches})), uintptr(unsafe.Pointer(&q.buffers)))
}

func (q *Queue) close() error {
	err := q.Finish(context.Background())
	q.timer.Stop()
	q.device.destroy("DestroyCommandPool", q.pool)
	q.device.destroy("DestroySemaphore", q.timeline)
	return err
}

func (q *Queue) open() *handle { return &q.buffers[(q.submitted+1)%batches] }

// command calls a function of the open command buffer. What the arguments point at must be in q.
func (q *Queue) command(name string, args ...uintptr) uintptr {
	q.args[0] = *q.open()
	result, _, _ := purego.SyscallN(q.device.api.function(name), q.args[:1+copy(q.args[1:], args)]...)
	return result
}

// add calls write with a batch open.
func (q *Queue) add(write func()) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure != nil {
		return q.failure
	}
	if q.commands == 0 {
		if err := q.reach(context.Background(), max(q.submitted+1, batches)-batches); err != nil {
			return err
		}
		if err := check("BeginCommandBuffer", q.command("BeginCommandBuffer", uintptr(unsafe.Pointer(&q.begin)))); err != nil {
			return err
		}
		q.bound = nil
		q.timer.Reset(batchDelay)
	}
	write()
	q.commands++
	if q.commands >= batchCommands {
		q.submit()
	}
	return q.failure
}

// order makes later commands, and any further stages, wait for those so far.
func (q *Queue) order(after uintptr) {
	const hostRead = 0x2000
	q.barrier.words[1] &^= hostRead
	if after&hostStage != 0 {
		q.barrier.words[1] |= hostRead
	}
	q.command("CmdPipelineBarrier", shaderStage|transferStage, shaderStage|transferStage|after, 0, 1, uintptr(unsafe.Pointer(&q.barrier)), 0, 0, 0, 0)
}

func (q *Queue) submit() {
	q.order(hostStage)
	q.commands, q.goal, q.submission.buffer = 0, q.submitted+1, q.open()
	q.failure = check("EndCommandBuffer", q.command("EndCommandBuffer"))
	if q.failure != nil {
		return
	}
	q.args = [...]uintptr{q.handle, 1, uintptr(unsafe.Pointer(&q.submission)), 9: 0}
	status, _, _ := purego.SyscallN(q.device.api.function("QueueSubmit"), q.args[:4]...)
	q.failure = check("QueueSubmit", status)
	if q.failure == nil {
		q.submitted++
	}
}

// flush submits the open batch, if there is one, and returns the number of the last.
func (q *Queue) flush() (uint64, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.commands > 0 {
		q.submit()
	}
	return q.submitted, q.failure
}

// Progress returns the number of a batch that is known to be done, and that of the latest.
func (q *Queue) Progress() (done, latest uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	latest = q.submitted + uint64(min(q.commands, 1))
	return max(latest, batches) - batches, latest // its command buffer has been taken over
}

// Finish waits for the commands so far.
func (q *Queue) Finish(ctx context.Context) error {
	last, err := q.flush()
	return cmp.Or(err, q.reach(ctx, last))
}

// reach waits for a batch that has been submitted.
func (q *Queue) reach(ctx context.Context, batch uint64) error {
	if batch == 0 {
		return nil
	}
	info := &struct {
		header
		flags, count uint32
		semaphore    *handle
		value        *uint64
	}{header{sType: 1000207004}, 0, 1, &q.timeline, &batch}
	for {
		err := q.device.api.try("WaitSemaphores", q.device.handle, uintptr(unsafe.Pointer(info)), uintptr(10*time.Millisecond))
		if !errors.Is(err, errTimeout) {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// Dispatch runs a pipeline. Its push constants are the lists of words, one after the other.
func (q *Queue) Dispatch(p *Pipeline, groups [3]int, words ...[]uint64) error {
	return q.add(func() {
		const computePoint = 1
		if q.bound != p {
			q.bound = p
			q.command("CmdBindPipeline", computePoint, p.handle)
		}
		q.push = q.push[:0]
		for _, some := range words {
			q.push = append(q.push, some...)
		}
		q.command("CmdPushConstants", p.layout, computeStage, 0, uintptr(8*len(q.push)), uintptr(unsafe.Pointer(&q.push[0])))
		q.command("CmdDispatch", uintptr(groups[0]), uintptr(groups[1]), uintptr(groups[2]))
		q.order(0)
	})
}

// Copy copies between two places that do not overlap.
func (q *Queue) Copy(dst, src uint64, size int64) error {
	to, toOffset, err := q.device.find(dst, size)
	from, fromOffset, other := q.device.find(src, size)
	if err := cmp.Or(err, other); err != nil {
		return err
	}
	return q.add(func() {
		q.region = [3]int64{fromOffset, toOffset, size}
		q.command("CmdCopyBuffer", from.handle, to.handle, 1, uintptr(unsafe.Pointer(&q.region)))
		q.order(0)
	})
}

func (q *Queue) zero(b *buffer) error {
	return q.add(func() {
		q.command("CmdFillBuffer", b.handle, 0, uintptr(b.size), 0)
		q.order(0)
	})
}

// Stamp is the device's time at a point in a queue.
type Stamp struct {
	queue *Queue
	pool  handle
	batch uint64
}

// Stamp marks the end of the commands so far.
func (q *Queue) Stamp() (*Stamp, error) {
	const timestamps = 2
	pool, err := object(q.device, "CreateQueryPool", record{header{sType: 11}, [256]uint32{0, timestamps, 1}})
	if err != nil {
		return nil, err
	}
	q.device.api.do("ResetQueryPool", q.device.handle, pool, 0, 1) // as a command, this would count in the time before the stamp
	s := &Stamp{queue: q, pool: pool}
	if err := q.add(func() {
		s.batch = q.submitted + 1
		q.command("CmdWriteTimestamp", allStages, pool, 0)
	}); err != nil {
		return nil, errors.Join(err, s.Destroy())
	}
	return s, nil
}

// Wait returns once the device has passed s.
func (s *Stamp) Wait(ctx context.Context) error {
	if _, err := s.queue.flush(); err != nil {
		return err
	}
	return s.queue.reach(ctx, s.batch)
}

// Since returns the time between two stamps that have been passed.
func (s *Stamp) Since(earlier *Stamp) (time.Duration, error) {
	const wide = 1
	d, ticks := s.queue.device, new([2]uint64)
	for i, stamp := range []*Stamp{earlier, s} {
		if err := d.api.try("GetQueryPoolResults", d.handle, stamp.pool, 0, 1, 8, uintptr(unsafe.Pointer(&ticks[i])), 8, wide); err != nil {
			return 0, err
		}
	}
	mask := s.queue.stampMask
	passed := int64((ticks[1]-ticks[0]+mask/2)&mask - mask/2) // negative if earlier is the later one
	return time.Duration(float64(passed) * d.tick), nil
}

// Destroy waits for s and frees it.
func (s *Stamp) Destroy() error {
	err := s.Wait(context.Background())
	s.queue.device.destroy("DestroyQueryPool", s.pool)
	return err
}
