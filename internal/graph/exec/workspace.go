package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/run"
)

var errClosed = fmt.Errorf("the model is %w", device.ErrClosed)

// workspace is what one run needs to itself.
type workspace struct {
	stream *device.Stream
	arena  *device.Buffer
	pinned *device.Buffer // through which a GPU's arguments and results pass from and to the host
	mail   []byte         // its bytes
}

// borrow waits until fewer runs are under way than can usefully overlap, which bounds the memory of their arenas.
func (b *Backend) borrow(ctx context.Context) (w *workspace, err error) {
	select {
	case b.running <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	b.mu.Lock()
	w = &workspace{}
	if last := len(b.workspaces) - 1; last >= 0 {
		w, b.workspaces = b.workspaces[last], b.workspaces[:last]
	}
	if b.closed {
		err = errClosed
	}
	b.mu.Unlock()
	if err == nil && w.stream == nil {
		w.stream, err = b.dev.NewStream()
	}
	if err != nil {
		return nil, errors.Join(err, b.giveBack(w))
	}
	return w, nil
}

func (b *Backend) giveBack(w *workspace) error {
	defer func() { <-b.running }()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return w.close()
	}
	b.workspaces = append(b.workspaces, w)
	return nil
}

// abandon empties a workspace that may still be at work, or be spoilt. Its failures have been told.
func (w *workspace) abandon() {
	old := *w
	*w = workspace{}
	go old.close()
}

func (w *workspace) close() error {
	if w.stream == nil {
		return nil
	}
	return errors.Join(w.stream.Close(), free(w.arena), free(w.pinned))
}

func free(b *device.Buffer) error {
	if b == nil {
		return nil
	}
	return b.Close()
}

func isShort(b *device.Buffer, bytes int) bool { return b == nil || b.Size() < int64(bytes) }

// grown returns the size with which to replace a buffer, so that slowly growing shapes seldom do.
func grown(b *device.Buffer, bytes int) int64 {
	if b == nil {
		return int64(aligned(bytes))
	}
	return max(int64(bytes), b.Size()+b.Size()/4)
}

// reserve makes room.
func (w *workspace) reserve(dev *device.Device, arena, mail int) (err error) {
	if old := w.arena; isShort(old, arena) {
		err = free(old)
		if err == nil {
			w.arena, err = dev.Alloc(grown(old, arena))
		}
	}
	if old := w.pinned; err == nil && mail > 0 && isShort(old, mail) {
		w.pinned, w.mail, err = dev.AllocPinned(grown(old, mail))
		err = cmp.Or(err, free(old))
	}
	return err
}

// allocate returns memory for a result, with any contents.
func (b *Backend) allocate(t prim.Type) (run.Value, error) {
	size := int64(t.Bytes())
	b.mu.Lock()
	i := slices.IndexFunc(b.spares, func(spare *device.Buffer) bool { return spare.Size() >= size && spare.Size() <= 2*size })
	if i < 0 {
		b.mu.Unlock()
		return run.Alloc(b.dev, t)
	}
	defer b.mu.Unlock()
	v := run.Value{Array: prim.Array{Type: t}, View: address{buffer: b.spares[i]}.view(t)}
	b.spares = slices.Delete(b.spares, i, i+1)
	return v, nil
}

// Release keeps the memory of a result for a later one, since a GPU is slow to allocate.
func (b *Backend) Release(v run.Value) error {
	const mostSpares = 32
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spares = append(b.spares, v.View.Buffer)
	if len(b.spares) <= mostSpares && !b.closed {
		return nil
	}
	oldest := b.spares[0]
	b.spares = slices.Delete(b.spares, 0, 1)
	return oldest.Close()
}
