package device

import (
	"cmp"
	"context"
	"slices"

	"github.com/tilego/tilego/internal/opt/report"
)

// maxTags is how many launches between two waits get a tag of their own, which keeps their prints in order.
const maxTags = 1 << 16

// log is the buffer in which the launches of a stream or a graph leave their prints and failed assertions.
type log struct {
	buffer *Buffer
	tables []*report.Table // by tag
}

// logEntry is the last two arguments of a kernel that writes a log. The zero entry is for one that does not.
type logEntry [2]uint64

// complete returns a launch's arguments in two parts, of which the second is e unless that is zero.
func (e *logEntry) complete(args []uint64) (first, last []uint64) {
	if *e == (logEntry{}) {
		return args, nil
	}
	return args[:len(args)-len(e)], e[:]
}

func (l *log) enter(table *report.Table) logEntry {
	tag := -1
	if len(l.tables) >= maxTags {
		tag = slices.Index(l.tables, table)
	}
	if tag < 0 {
		tag, l.tables = len(l.tables), append(l.tables, table)
	}
	return logEntry{l.buffer.address, uint64(tag)}
}

// read passes on what the log holds, and empties it. No launch may be writing it.
func (l *log) read() error {
	header := make([]byte, report.HeaderSize)
	if err := l.buffer.Read(0, header); err != nil || slices.Max(header) == 0 {
		return err
	}
	records := make([]byte, report.Used(header))
	if err := cmp.Or(l.buffer.Read(0, records), l.buffer.Write(0, make([]byte, len(records)))); err != nil {
		return err
	}
	return report.Decode(records, l.table, l.buffer.device.output)
}

func (l *log) table(tag int32) *report.Table {
	if tag < 0 || int(tag) >= len(l.tables) {
		return nil
	}
	return l.tables[tag]
}

func (l *log) close() error {
	if l == nil {
		return nil
	}
	return l.buffer.Close()
}

// launchLogged queues a call that writes a log, and whose uses have been acquired.
func (s *Stream) launchLogged(c *Call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log == nil {
		buffer, err := s.device.Alloc(report.Size)
		if err != nil {
			c.uses.release()
			return err
		}
		s.log = &log{buffer: buffer}
	}
	s.willRead(s.log)
	return s.queue.launch(c.launch, s.log.enter(c.variant.report), c.uses)
}

func (s *Stream) willRead(l *log) {
	if !slices.Contains(s.unread, l) {
		s.unread = append(s.unread, l)
	}
}

// readLogs reads the logs written since the last wait, and returns the first failure in them.
func (s *Stream) readLogs(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unread) == 0 {
		return nil
	}
	// Another goroutine may have queued more since the caller waited.
	err := s.queue.wait(ctx)
	if err != nil && ctx.Err() != nil {
		return err
	}
	for _, l := range s.unread {
		err = cmp.Or(err, l.read())
	}
	s.unread = slices.Delete(s.unread, 0, len(s.unread))
	if s.log != nil {
		s.log.tables = slices.Delete(s.log.tables, 0, len(s.log.tables))
	}
	return err
}
