package vulkan

import (
	"context"
	"time"

	"github.com/tilego/tilego/internal/device/backend"
	driver "github.com/tilego/tilego/internal/device/driver/vulkan"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
)

// queue is the device's one queue, which all streams share: their work never overlaps.
type queue struct {
	*driver.Device
	checkpoint uint64
}

// NewQueue implements [backend.Backend].
func (b *Backend) NewQueue() (backend.Queue, error) { return &queue{Device: b.device}, nil }

func (q *queue) Checkpoint() bool {
	done, latest := q.Compute.Progress()
	if done < q.checkpoint {
		return false
	}
	q.checkpoint = latest
	return true
}

func (q *queue) Launch(work backend.Launch, entry backend.Log) error {
	l := work.(*launch)
	args, log := entry.Split(l.args)
	for first, groups := range backend.Slices(l.grid, q.MaxGroups) {
		var place [spirv.PushWords]uint64
		for axis, count := range l.grid {
			place[axis] = uint64(count)<<32 | uint64(first[axis])
		}
		if err := q.Compute.Dispatch(l.pipeline, groups, place[:], args, log); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) Copy(dst, src backend.Block) error {
	return q.Compute.Copy(dst.Address, src.Address, src.Size)
}

func (q *queue) Record() (backend.Marker, error) {
	stamp, err := q.Compute.Stamp()
	return marker{stamp}, err
}

func (*queue) Await(backend.Marker) error       { return nil }
func (q *queue) Wait(ctx context.Context) error { return q.Compute.Finish(ctx) }
func (*queue) Close() error                     { return nil }

type marker struct{ stamp *driver.Stamp }

func (m marker) Wait(ctx context.Context) error { return m.stamp.Wait(ctx) }
func (m marker) Close() error                   { return m.stamp.Destroy() }

func (m marker) Since(earlier backend.Marker) (time.Duration, error) {
	return m.stamp.Since(earlier.(marker).stamp)
}
