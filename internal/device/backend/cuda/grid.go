package cuda

import (
	"slices"
	"sync"

	"github.com/tilego/tilego/internal/device/backend"
	driver "github.com/tilego/tilego/internal/device/driver/cuda"
	"github.com/tilego/tilego/internal/gpu/thread"
)

// A grid that is larger than the driver takes runs as several launches of a second copy of the kernel, which is told
// where each lies. Only such a grid pays for that.

// largestGrid returns the most blocks that one launch of a module's kernel can have.
func (m *module) largestGrid() [3]int {
	const mostMinor = 65535
	cluster := max(m.kernel.Cluster, 1)
	most := int(min(m.card.maxThreads/int64(m.threads()), 1<<31-1))
	return [3]int{most / cluster * cluster, mostMinor, mostMinor}
}

// lazyCode is code that is compiled when it is first wanted.
type lazyCode struct {
	mu   sync.Mutex
	code *driver.Kernel
}

func (m *module) slicedCode() (*driver.Kernel, error) {
	m.sliced.mu.Lock()
	defer m.sliced.mu.Unlock()
	if m.sliced.code != nil {
		return m.sliced.code, nil
	}
	k := m.kernel.Sliced()
	text, err := m.card.Writer(k, m.card.Target)
	if err != nil {
		return nil, err
	}
	m.sliced.code, err = m.card.load(k, text)
	return m.sliced.code, err
}

// slicedLaunch is a launch that takes several of the driver's.
type slicedLaunch struct {
	code       *driver.Kernel
	grid, most [3]int
	threads    int
	args       []uint64
	maps       []*driver.TensorMap
}

func (l *slicedLaunch) queue(s *driver.Stream, last []uint64) error {
	for first, size := range backend.Slices(l.grid, l.most) {
		var place [thread.SliceParams]uint64
		for axis := range 3 {
			place[axis], place[3+axis] = uint64(first[axis]), uint64(l.grid[axis])
		}
		part, err := l.code.Prepare(size, l.threads, slices.Concat(place[:], l.args), l.maps)
		if err != nil {
			return err
		}
		if err := s.Launch(part, last...); err != nil {
			return err
		}
	}
	return nil
}
