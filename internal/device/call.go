package device

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/failure"
	"github.com/tilego/tilego/internal/interp/memory"
)

// Call is a launch that has been checked and compiled.
type Call struct {
	device  *Device
	variant *variant
	reached []Extent // which also keeps the buffers from being collected
	work    work

	invocation backend.Invocation
	empty      bool // its grid is, so that there is no work
	checking
}

func newCall() *Call {
	c := &Call{work: work{effects: &effects{steps: make([]step, 1)}}} // apart from c, since a stream keeps them longer
	c.invocation.Upload = c.upload
	c.work.run = func(q backend.Queue, log backend.Log) error { return q.Launch(c.invocation.Prepared, log) }
	return c
}

// Extent is a run of a buffer's bytes that a call may touch.
type Extent struct {
	name         string
	Buffer       *Buffer
	Offset, Size int64
	compile.Access

	lattice  failure.Lattice
	coverage failure.Coverage
}

// View returns the bytes.
func (e Extent) View() View { return View{e.Buffer, Byte, e.Offset, []int64{e.Size}, []int64{1}} }

// Holds reports whether a buffer's byte is one of them.
func (e Extent) Holds(b *Buffer, offset int64) bool {
	return b == e.Buffer && e.Offset <= offset && offset < e.Offset+e.Size
}

// prepare finishes a call whose uses are acquired. The values are the arguments of its code, up to the log's.
func (c *Call) prepare(grid [3]int, values []uint64, options Options) (err error) {
	c.empty = slices.Contains(grid[:], 0)
	if c.empty {
		return nil
	}
	v, inv := c.variant, &c.invocation
	inv.Grid, inv.Args, inv.Output, inv.Races, inv.Trace, inv.Reach = grid, values, c.device.output, options.Races, nil, nil
	if v.report != nil {
		inv.Args = append(values, make([]uint64, v.report.Params())...)
	}
	if trace := options.Trace; trace != nil {
		inv.Trace, inv.TraceProgram = trace.Out, trace.Program
	}
	for _, b := range options.Reach {
		inv.Reach = append(inv.Reach, b.address)
	}
	s := step{report: v.report}
	if options.Unheard && v.aborts {
		s.report = nil
	}
	s.Touches, s.Indirect = c.work.steps[0].Touches[:0], v.accesses.Indirect != (compile.Access{})
	for _, e := range c.reached {
		t := e.Buffer.touch(e.Offset, e.Size, e.Access)
		t.Lattice, t.Coverage = e.lattice, e.coverage
		s.Touches = append(s.Touches, t)
		inv.Memory = append(inv.Memory, memory.Buffer{Name: e.name, Data: e.Buffer.block.Part(e.Offset, e.Size).Host})
	}
	c.work.effects.set(s)
	inv.Prepared, err = v.module.Prepare(inv)
	return err
}

func (c *Call) upload(data []byte) (uint64, error) {
	b, err := c.device.Alloc(int64(len(data)))
	if err != nil {
		return 0, err
	}
	c.reached = append(c.reached, Extent{Buffer: b})
	return b.address, b.Write(0, data)
}

// Extents returns the bytes that c may touch through its arguments.
func (c *Call) Extents() []Extent { return c.reached }

// WritesByAddress reports whether it may write others too.
func (c *Call) WritesByAddress() bool { return c.variant.accesses.Indirect.Writes }

// Resources says what the call's code takes of a GPU, and is empty on other devices.
func (c *Call) Resources() string {
	if m, ok := c.variant.module.(fmt.Stringer); ok {
		return m.String()
	}
	return ""
}

// Launch queues the call on s.
func (c *Call) Launch(s *Stream) error {
	if err := s.owns("the call", c.device); err != nil {
		return err
	}
	if m := c.work.meeting; m != nil && s.recording == nil {
		return m.hold(s, func() error { return s.submitChecked(&c.work, c) })
	}
	if !c.empty {
		return s.submit(&c.work, c)
	}
	if err := c.work.uses.Acquire(); err != nil {
		return err
	}
	c.work.uses.Release()
	return s.checkOpen()
}

// Reports says whether the call may print or fail an assertion, of which only a wait will tell.
func (c *Call) Reports() bool { return !c.empty && c.work.records > 0 }
