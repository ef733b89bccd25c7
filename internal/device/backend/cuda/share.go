package cuda

import (
	"github.com/tilego/tilego/internal/device/backend"
	driver "github.com/tilego/tilego/internal/device/driver/cuda"
)

// ContextOf returns the context of one of this package's back ends.
func ContextOf(b backend.Backend) *driver.Context { return b.(*card).context }

// StreamOf returns the stream behind one of this package's queues, and whether another library has it too.
func StreamOf(q backend.Queue) (_ *driver.Stream, shared bool) {
	own := q.(*queue)
	return own.stream, own.foreign || own.shared.Load()
}

func (b *card) Reach(other backend.Backend) (bool, error) {
	peer, ok := other.(*card)
	if !ok || !b.context.SharesDriver(peer.context) {
		return false, nil
	}
	return true, b.context.EnablePeer(peer.context)
}
