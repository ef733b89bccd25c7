package device

import (
	"fmt"
	"slices"
)

// Call is a launch that has been checked and compiled.
type Call struct {
	device     *Device
	variant    *variant
	reached    []extent // which also keeps the buffers from being collected
	uses       uses
	invocation invocation
	launch     launch
}

// extent is a run of a buffer's bytes.
type extent struct {
	buffer       *Buffer
	offset, size int64
}

func (c *Call) empty() bool { return slices.Contains(c.invocation.grid[:], 0) }

// Memory returns the bytes that c may touch through each of its arguments in memory.
func (c *Call) Memory() []View {
	views := make([]View, len(c.reached))
	for i, e := range c.reached {
		views[i] = View{e.buffer, Byte, e.offset, []int64{e.size}, []int64{1}}
	}
	return views
}

// Resources says what the call's code takes of a GPU, and is empty on other devices.
func (c *Call) Resources() string {
	if m, ok := c.variant.module.(fmt.Stringer); ok {
		return m.String()
	}
	return ""
}

// Launch queues the call on s.
func (c *Call) Launch(s *Stream) error {
	if err := s.enter("the call", c.device); err != nil {
		return err
	}
	defer s.leave()
	if err := c.uses.acquire(); err != nil {
		return err
	}
	if c.empty() {
		c.uses.release()
		return nil
	}
	s.keep(c)
	if c.variant.report != nil {
		return s.launchLogged(c)
	}
	return s.queue.launch(c.launch, logEntry{}, c.uses)
}

// Reports says whether the call may print or fail an assertion, of which only a wait will tell.
func (c *Call) Reports() bool { return c.variant.report != nil }
