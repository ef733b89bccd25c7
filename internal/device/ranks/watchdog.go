//go:build !tilego_nogpu

package ranks

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/backend"
	cards "github.com/tilego/tilego/internal/device/backend/cuda"
	"github.com/tilego/tilego/internal/device/driver/cuda"
)

// tick is how often a watchdog looks.
const tick = 20 * time.Millisecond

// watchdog keeps the deadline on a card, where a kernel would wait for a dead rank for good. An event after each call would
// cost a small one a tenth more, so the watchdog itself records one at a time, on the stream that was used last.
type watchdog struct {
	group *Group
	uses  atomic.Uint64 // counts entries and exits, and so is odd during a call
	last  atomic.Pointer[device.Stream]

	probe  *cuda.Event
	shadow *device.Stream // follows the streams that another library may capture or destroy at any time
	shade  *cuda.Event

	notice atomic.Pointer[os.File]
	looked atomic.Int64 // when at that, in nanoseconds from born
	born   time.Time

	stopping, stopped, aborted chan struct{}
	disarm                     func() bool
}

// watch starts the watchdog, which asks the library for its failures, and calls abort after the group's first.
func (w *watchdog) watch(g *Group, card *cuda.Context, trouble, abort func() error) (err error) {
	w.group, w.born = g, time.Now()
	w.stopping, w.stopped, w.aborted = make(chan struct{}), make(chan struct{}), make(chan struct{})
	w.disarm = context.AfterFunc(g.alive, func() {
		defer close(w.aborted)
		w.postNotice()
		_ = abort() // the group has failed already
	})
	w.probe, err = card.NewEvent()
	if err == nil {
		w.shade, err = card.NewEvent()
	}
	if err == nil {
		w.shadow, err = g.dev.NewStream()
	}
	if err != nil {
		close(w.stopped)
		return err
	}
	go w.run(trouble)
	return nil
}

func (w *watchdog) entered() { w.uses.Add(1) }

func (w *watchdog) left(s *device.Stream) {
	defer w.uses.Add(1)
	if s == nil {
		return
	}
	s.WithQueue(func(q backend.Queue) {
		if stream, shared := cards.StreamOf(q); shared {
			s = w.shadow
			w.on(s, func(shadow *cuda.Stream) error { return cmp.Or(stream.Mark(w.shade), shadow.Await(w.shade)) })
		}
	})
	w.last.Store(s)
}

func (w *watchdog) on(s *device.Stream, do func(*cuda.Stream) error) {
	s.WithQueue(func(q backend.Queue) {
		stream, _ := cards.StreamOf(q)
		w.check(do(stream))
	})
}

func (w *watchdog) check(err error) {
	if err != nil {
		_ = w.group.fail(err) // which the streams tell
	}
}

// run puts off a timer while all is well, so that the deadline holds even if the driver blocks this goroutine.
func (w *watchdog) run(trouble func() error) {
	defer close(w.stopped)
	g := w.group
	deadline := time.AfterFunc(g.timeout+2*tick, func() { w.check(g.late("a collective")) })
	defer deadline.Stop()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for seen, stopping := uint64(0), w.stopping; g.failed() == nil; {
		w.check(trouble())
		w.readNotice()
		reached, err := w.probe.Reached()
		w.check(err)
		uses := w.uses.Load()
		if reached && (uses%2 == 0 || uses != seen) {
			deadline.Reset(g.timeout + 2*tick)
		}
		seen = uses
		if reached && !w.moveProbe() && stopping == nil {
			return
		}
		select {
		case <-ticker.C:
		case <-stopping:
			stopping = nil
		}
	}
}

// moveProbe reports whether any work has been queued since the last time.
func (w *watchdog) moveProbe() bool {
	s := w.last.Swap(nil)
	if s != nil {
		w.on(s, func(s *cuda.Stream) error { return s.Mark(w.probe) })
	}
	return s != nil
}

// stopWatching returns when all work is done or has been aborted, and says which.
func (w *watchdog) stopWatching() (aborted bool) {
	const longestAbort = 10 * time.Second
	close(w.stopping)
	<-w.stopped
	aborted = !w.disarm()
	if aborted {
		select {
		case <-w.aborted:
		case <-time.After(longestAbort):
		}
	}
	// These fail only on a lost device, which every stream tells.
	for _, event := range []*cuda.Event{w.probe, w.shade} {
		if event != nil {
			_ = event.Destroy()
		}
	}
	if w.shadow != nil {
		_ = w.shadow.Close()
	}
	if file := w.notice.Swap(nil); file != nil {
		_ = file.Close()
	}
	return aborted
}

// openNotice gives the ranks of each host a file with no name, in which the first to fail says why before it aborts.
// An aborted kernel runs on without waiting, and so can hand a wrong sum to a card that is linked to its own.
func (w *watchdog) openNotice() error {
	a, name := &w.group.agreement, rand.Text()
	names, err := a.gather("joining", []byte(name))
	if err != nil {
		return err
	}
	path := filepath.Join("/dev/shm", "tilego-"+string(names[:len(name)]))
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	w.notice.Store(file)
	_, err = a.gather("joining", nil)
	return err
}

// postNotice returns when no rank of this host can trust a result without having read it.
func (w *watchdog) postNotice() {
	if file := w.notice.Load(); file != nil {
		// If there is no room, the others still have their deadlines.
		_, _ = fmt.Fprintf(file, "rank %d says: %v\n", w.group.rank, errors.Unwrap(w.group.failed()))
	}
	time.Sleep(4 * tick)
}

func (w *watchdog) readNotice() {
	now, text := time.Since(w.born), [512]byte{}
	if file := w.notice.Load(); file != nil {
		if n, _ := file.ReadAt(text[:], 0); n > 0 {
			first, _, _ := strings.Cut(string(text[:n]), "\n")
			w.check(errors.New(first))
		}
	}
	w.looked.Store(int64(now))
}

// look reads the notice if the watchdog has not lately, as in a process that was stopped.
func (w *watchdog) look() {
	if time.Since(w.born)-time.Duration(w.looked.Load()) > 3*tick {
		w.readNotice()
	}
}
