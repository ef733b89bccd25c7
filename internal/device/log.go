package device

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/failure"
	"github.com/tilego/tilego/internal/opt/report"
)

const (
	pageRecords = 64

	// maxTags is how many launches between two waits get a tag of their own, which keeps their prints in order.
	maxTags = 1 << 16
)

// log is the memory in which a stream's launches leave their failed assertions and their prints. All of it is made on first use,
// and used again once it has been read. It is guarded by backlog.submitting.
type log struct {
	pages []*page  // the oldest first; records are taken from the last
	open  *printed // takes the prints until the next wait

	// A launch that another library captured can run at any time, so its memory stays its own, and every wait reads it.
	captured       []entry
	capturedPrints *printed

	unsealed atomic.Bool // there is something in open or captured

	mu            sync.Mutex // guards the rest
	sealed, spare []*printed
}

// page is a buffer of failure records.
type page struct {
	buffer *Buffer
	used   int
	last   uint64 // how much work there is up to the last that uses it
	kept   bool   // for a captured launch, which uses it again and again
	failed bool   // some record is to be cleared before the page is used again

	image []byte // of the records that were last fetched
	err   error  // of fetching them
}

// record is one launch's place for a failure.
type record struct {
	page  *page
	index int
}

// printed is a print buffer.
type printed struct {
	buffer *Buffer
	tables report.Tables
	last   uint64 // as in page
	kept   bool   // for captured launches
}

// enterLog finds room for the failures and prints of the next work, and returns the arguments that point there.
func (b *backlog) enterLog(e entry) (r record, args backend.Log, err error) {
	captured := b.capturing()
	if captured {
		r.page, err = b.device.newPage(e.records)
	} else {
		r, err = b.takeRecords(e.records)
	}
	if err != nil {
		return r, args, err
	}
	args.Args[0], args.Count = r.address(), 1
	table := e.steps[0].report
	if captured {
		r.page.kept = true
		r.page.buffer.Expose()
		e.effects, e.record = effectsOf(step{report: table}), r
		b.log.captured = append(b.log.captured, e)
		b.log.unsealed.Store(true)
	}
	if table != nil && table.Prints() { // a graph that prints is queued step by step
		p, err := b.printBuffer(captured)
		if err != nil {
			return r, args, err
		}
		args.Args[1], args.Args[2], args.Count = p.buffer.address, p.tag(table), table.Params()
	}
	return r, args, nil
}

func (d *Device) newPage(records int) (*page, error) {
	buffer, err := d.Alloc(int64(records * report.FailureSize))
	return &page{buffer: buffer}, err
}

func (p *page) size() int { return int(p.buffer.size / report.FailureSize) }

// takeRecords returns the first of count records that follow one another.
func (b *backlog) takeRecords(count int) (record, error) {
	l := &b.log
	if len(l.pages) == 0 || l.pages[len(l.pages)-1].used+count > l.pages[len(l.pages)-1].size() {
		if err := b.turnPage(count); err != nil {
			return record{}, err
		}
	}
	p := l.pages[len(l.pages)-1]
	p.used, p.last = p.used+count, b.submitted.Load()+1
	return record{p, p.used - count}, nil
}

func (b *backlog) turnPage(count int) error {
	b.mu.Lock()
	retired := b.first
	b.mu.Unlock()
	l := &b.log
	if i := slices.IndexFunc(l.pages, func(p *page) bool { return p.last <= retired && p.size() >= count }); i >= 0 {
		p := l.pages[i]
		p.used, l.pages = 0, append(slices.Delete(l.pages, i, i+1), p)
		return p.clear()
	}
	p, err := b.device.newPage(max(count, pageRecords))
	if err == nil {
		l.pages = append(l.pages, p)
	}
	return err
}

func (p *page) clear() error {
	if !p.failed {
		return nil
	}
	p.failed = false
	return p.buffer.Write(0, make([]byte, p.buffer.size))
}

// fetchRecords reads the records of the first entry, and of all that follow it on the same page, since a read from a GPU
// takes as long for one as for many. It returns how many entries it has covered.
func fetchRecords(entries []entry) (covered int) {
	p, first := entries[0].record.page, entries[0].record.index
	end := first
	for _, e := range entries {
		if e.records > 0 {
			if e.record.page != p || e.record.index < end {
				break
			}
			end = e.record.index + e.records
		}
		covered++
	}
	if p.image == nil {
		p.image = make([]byte, p.buffer.size)
	}
	offset, image := int64(first*report.FailureSize), p.image[first*report.FailureSize:end*report.FailureSize]
	p.err = p.buffer.Read(offset, image)
	for r := range slices.Chunk(image, report.FailureSize) {
		p.failed = p.failed || report.Failed(r)
	}
	if p.kept {
		p.err = cmp.Or(p.err, p.clear())
	}
	return covered
}

// followLockHolder serves a launch that may wait for a lock, which an earlier one that has failed may never give up. If that
// failure is known, the launch is refused. If it may be yet to come, the launch starts with the earlier one's site in its record.
func (b *backlog) followLockHolder(e entry, log *backend.Log) error {
	d := b.device
	d.tracer.Lock()
	defer d.tracer.Unlock()
	for _, t := range e.steps[0].Touches {
		if !t.Reads || !t.Writes {
			continue
		}
		if err := d.tracer.Spoiled(t, e.queued); err != nil {
			return err
		}
	}
	holder, ok := b.lastHolder(e.steps[0])
	if !ok || holder.page.kept || e.record.page.kept {
		return nil
	}
	holder.page.last, log.Earlier = b.submitted.Load()+1, holder.address()
	if b.host != nil {
		return nil
	}
	return b.queue.Copy(backend.Block{Address: e.record.address(), Size: report.SiteSize}, backend.Block{Address: log.Earlier, Size: report.SiteSize})
}

// lastHolder returns the record of the last launch in the backlog that may take the same lock as s.
func (b *backlog) lastHolder(s step) (r record, ok bool) {
	sharesLock := func(t failure.Touch) bool {
		return t.Reads && t.Writes && slices.ContainsFunc(s.Touches, func(own failure.Touch) bool { return own.Reads && own.Writes && own.Meets(t) })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := len(b.pending) - 1; i >= 0; i-- {
		if e := &b.pending[i]; e.spins() && slices.ContainsFunc(e.steps[0].Touches, sharesLock) {
			return e.record, true
		}
	}
	return r, false
}

func (r record) address() uint64 { return r.page.buffer.address + uint64(r.index*report.FailureSize) }

// failure decodes a record that has been fetched.
func (r record) failure(table *report.Table) error {
	return cmp.Or(r.page.err, table.Failure(r.page.image[r.index*report.FailureSize:]))
}

func (b *backlog) printBuffer(captured bool) (*printed, error) {
	l, place := &b.log, &b.log.open
	if captured {
		place = &l.capturedPrints
	}
	if *place == nil {
		p, err := l.unusedPrintBuffer(b.device)
		if err != nil {
			return nil, err
		}
		if captured {
			p.buffer.Expose()
		}
		*place = p
		l.unsealed.Store(true)
	}
	return *place, nil
}

func (l *log) unusedPrintBuffer(d *Device) (p *printed, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.spare); n > 0 {
		p, l.spare = l.spare[n-1], l.spare[:n-1]
		return p, nil
	}
	buffer, err := d.Alloc(report.PrintSize)
	return &printed{buffer: buffer}, err
}

func (p *printed) tag(table *report.Table) uint64 {
	if len(p.tables) >= maxTags {
		if tag := slices.Index(p.tables, table); tag >= 0 {
			return uint64(tag)
		}
	}
	p.tables = append(p.tables, table)
	return uint64(len(p.tables) - 1)
}

// sealLog has all that the work so far may report read when that is retired, and returns how much work that is. Later
// launches print to another buffer.
func (b *backlog) sealLog() uint64 {
	l, count := &b.log, b.submitted.Load()
	if !l.unsealed.Load() {
		return count
	}
	b.submitting.Lock()
	defer b.submitting.Unlock()
	for _, e := range l.captured {
		b.push(e)
		b.submitted.Add(1)
	}
	count = b.submitted.Load()

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open != nil {
		l.open.last = count
		l.sealed, l.open = append(l.sealed, l.open), nil
	}
	if p := l.capturedPrints; p != nil {
		l.sealed = append(l.sealed, &printed{buffer: p.buffer, tables: p.tables, last: count, kept: true})
	}
	l.unsealed.Store(len(l.captured) > 0)
	return count
}

// print passes on the text of the sealed buffers to which only the first count items of work wrote.
func (l *log) print(count uint64) (err error) {
	for {
		l.mu.Lock()
		if len(l.sealed) == 0 || l.sealed[0].last > count {
			l.mu.Unlock()
			return err
		}
		p := l.sealed[0]
		l.sealed = slices.Delete(l.sealed, 0, 1)
		l.mu.Unlock()

		err = cmp.Or(err, p.print())
		if !p.kept {
			p.tables = slices.Delete(p.tables, 0, len(p.tables))
			l.mu.Lock()
			l.spare = append(l.spare, p)
			l.mu.Unlock()
		}
	}
}

func (p *printed) print() error {
	header := make([]byte, report.PrintHeaderSize)
	if err := p.buffer.Read(0, header); err != nil || slices.Max(header) == 0 {
		return err
	}
	records := make([]byte, report.Printed(header))
	if err := cmp.Or(p.buffer.Read(0, records), p.buffer.Write(0, make([]byte, len(records)))); err != nil {
		return err
	}
	return p.tables.Print(records, p.buffer.device.output)
}

// close frees all but the memory of captured launches, which lasts as long as the device.
func (l *log) close() (err error) {
	for _, p := range l.pages {
		err = cmp.Or(err, p.buffer.Close())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.spare {
		err = cmp.Or(err, p.buffer.Close())
	}
	return err
}
