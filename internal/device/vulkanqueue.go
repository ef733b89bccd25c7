package device

import (
	"context"
	"runtime"
	"time"

	"github.com/tilego/tilego/internal/device/driver/vulkan"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
)

// vulkanQueue is the device's one queue, which all streams share: their work never overlaps.
type vulkanQueue struct{ *vulkan.Device }

func (b *vulkanBackend) newQueue() (queue, error) { return vulkanQueue{b.device}, nil }

func (q vulkanQueue) launch(work launch, entry logEntry, u uses) error {
	defer u.release()
	l, ok := work.(*vulkanLaunch)
	if !ok {
		return nil
	}
	defer runtime.KeepAlive(l)
	args, log := entry.complete(l.args)
	most := q.MaxGroups
	for z := 0; z < l.grid[2]; z += most[2] {
		for y := 0; y < l.grid[1]; y += most[1] {
			for x := 0; x < l.grid[0]; x += most[0] {
				var groups [3]int
				var place [spirv.PushWords]uint64
				for axis, first := range [3]int{x, y, z} {
					groups[axis], place[axis] = min(l.grid[axis]-first, most[axis]), uint64(l.grid[axis])<<32|uint64(first)
				}
				if err := q.Compute.Dispatch(l.pipeline, groups, place[:], args, log); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (q vulkanQueue) copy(dst, src block, u uses) error {
	defer u.release()
	return q.Compute.Copy(dst.address, src.address, src.size)
}

func (q vulkanQueue) record() (marker, error) {
	stamp, err := q.Compute.Stamp()
	return vulkanMarker{stamp}, err
}

func (vulkanQueue) await(marker) error               { return nil }
func (q vulkanQueue) wait(ctx context.Context) error { return q.Compute.Finish(ctx) }
func (vulkanQueue) close() error                     { return nil }

type vulkanMarker struct{ stamp *vulkan.Stamp }

func (m vulkanMarker) wait(ctx context.Context) error { return m.stamp.Wait(ctx) }
func (m vulkanMarker) close() error                   { return m.stamp.Destroy() }

func (m vulkanMarker) since(earlier marker) (time.Duration, error) {
	return m.stamp.Since(earlier.(vulkanMarker).stamp)
}
