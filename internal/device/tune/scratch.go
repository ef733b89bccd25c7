package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/device"
)

// scratch is where trials run. It has a copy of all that they may write, so that the caller's tensors never change, and a
// stream of its own, so that nobody else's work is timed or abandoned.
type scratch struct {
	stream  *device.Stream
	regions []region
}

var errWritesByAddress = errors.New("a kernel that writes through addresses made from integers cannot be tuned, since its trials would change those tensors")

// region is a run of the caller's bytes, and the copy that stands in for it.
type region struct {
	device.Extent
	copied device.View
}

// newScratch waits for the caller's stream and for all work on the trials' arguments, and makes room for what they may write.
func newScratch(ctx context.Context, caller *device.Stream, trials []Trial) (*scratch, error) {
	var used []device.Extent
	for _, t := range trials {
		if t.Refused != nil {
			continue
		}
		if t.Call.WritesByAddress() {
			return nil, errWritesByAddress
		}
		used = append(used, t.Call.Extents()...)
	}
	used = coalesce(used)
	for _, e := range used {
		if err := caller.WaitFor(ctx, e.View()); err != nil {
			return nil, err
		}
	}
	stream, err := caller.Device().NewStream()
	if err != nil {
		return nil, err
	}
	s := &scratch{stream: stream}
	for _, e := range used {
		if !e.Writes {
			continue
		}
		skew := int64((e.Buffer.Address() + uint64(e.Offset)) % device.Alignment) // code is specialised for alignment
		buffer, err := caller.Device().Alloc(skew + e.Size)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("copying the outputs: %w", err), s.close())
		}
		s.regions = append(s.regions, region{e, device.Extent{Buffer: buffer, Offset: skew, Size: e.Size}.View()})
	}
	return s, nil
}

// coalesce joins the extents that overlap, so that arguments which share memory share its copy too.
func coalesce(extents []device.Extent) (merged []device.Extent) {
	slices.SortFunc(extents, func(a, b device.Extent) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, e := range extents {
		i := slices.IndexFunc(merged, func(m device.Extent) bool { return m.Holds(e.Buffer, e.Offset) })
		if i < 0 {
			merged = append(merged, e)
			continue
		}
		m := &merged[i]
		m.Size, m.Reads, m.Writes = max(m.Size, e.Offset+e.Size-m.Offset), m.Reads || e.Reads, m.Writes || e.Writes
	}
	return merged
}

// redirect returns c with the copies in place of the caller's memory.
func (s *scratch) redirect(c Candidate) Candidate {
	c.Args = slices.Clone(c.Args)
	for i := range c.Args {
		arg := &c.Args[i]
		for _, r := range s.regions {
			if r.Holds(arg.Buffer, arg.Offset) {
				arg.Buffer, arg.Offset = r.copied.Buffer, arg.Offset-r.Offset+r.copied.Offset
			}
		}
	}
	return c
}

// refill queues the copies that give the next run the caller's values.
func (s *scratch) refill() (err error) {
	for _, r := range s.regions {
		if r.Reads {
			err = cmp.Or(err, s.stream.Copy(r.copied, r.View()))
		}
	}
	return err
}

// close stops any trial that still runs, and frees the copies.
func (s *scratch) close() (err error) {
	_ = s.stream.Close() // the search has an error already if this has
	for _, r := range s.regions {
		err = cmp.Or(err, r.copied.Buffer.Close())
	}
	return err
}
