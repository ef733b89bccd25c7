package lm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/graph"
)

// Requests come and go at any time, so ranks could never form the same batches by themselves. Rank 0 forms them, and sends the
// others the inputs of each step. A message has a kind, its length and then any tensors.
const (
	idling = iota // so that the others do not reach their deadline
	stepping
	closing

	headerBytes = 5
	firstBytes  = 4096 // of a message, which go before its length is known, and mostly are all
	idleEvery   = time.Second
)

// channel carries the messages of rank 0.
type channel struct {
	group *collective.Group

	mu     sync.Mutex // is held from a message to the end of its step
	buffer *tilego.Tensor[uint8]
	idle   *time.Timer // on rank 0
	closed bool
}

func newChannel(group *collective.Group) *channel {
	c := &channel{group: group}
	if group.Rank() > 0 {
		return c
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = time.AfterFunc(idleEvery, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.closed && c.send(idling, nil) == nil { // the group keeps a failure for the next step
			c.idle.Reset(idleEvery)
		}
	})
	return c
}

// broadcast gives data the bytes that it has on rank 0.
func (c *channel) broadcast(data []byte) (err error) {
	ctx, dev := context.Background(), c.group.Device() // the group has the deadline
	if c.buffer == nil || c.buffer.Len() < len(data) {
		c.buffer, err = tilego.Zeros[uint8](dev, len(data))
		if err != nil {
			return err
		}
	}
	part, err := c.buffer.Slice(0, 0, len(data))
	if err != nil {
		return err
	}
	if c.group.Rank() == 0 {
		if err := part.Write(ctx, dev.Stream(), data); err != nil {
			return err
		}
		return collective.Broadcast(c.group, dev.Stream(), part, 0)
	}
	return cmp.Or(collective.Broadcast(c.group, dev.Stream(), part, 0), part.Read(ctx, dev.Stream(), data))
}

// padded returns a message at one of few lengths, since the ranks compare each new one.
func padded(message []byte) []byte {
	size := max(cover(int(binary.LittleEndian.Uint32(message[1:]))), firstBytes)
	return append(message, make([]byte, size-len(message))...)
}

func (c *channel) send(kind byte, tensors []*graph.Tensor) error {
	message := make([]byte, headerBytes, firstBytes)
	for _, t := range tensors {
		data, err := t.Bytes(context.Background())
		if err != nil {
			return err
		}
		for _, size := range t.Shape() {
			message = binary.LittleEndian.AppendUint32(message, uint32(size))
		}
		message = append(message, data...)
	}
	message[0] = kind
	binary.LittleEndian.PutUint32(message[1:], uint32(len(message)))
	message = padded(message)
	if err := c.broadcast(message[:firstBytes]); err != nil || len(message) == firstBytes {
		return err
	}
	return c.broadcast(message[firstBytes:])
}

func (c *channel) receive(inputs []graph.Input) (kind byte, tensors []*graph.Tensor, err error) {
	message := make([]byte, firstBytes)
	if err := c.broadcast(message); err != nil || message[0] != stepping {
		return message[0], nil, err
	}
	message = padded(message)
	if len(message) > firstBytes {
		if err := c.broadcast(message[firstBytes:]); err != nil {
			return 0, nil, err
		}
	}
	rest := bytes.NewBuffer(message[headerBytes:])
	for _, in := range inputs {
		size := in.Elem.Bytes()
		for axis := range in.Shape {
			in.Shape[axis] = int(binary.LittleEndian.Uint32(rest.Next(4)))
			size *= in.Shape[axis]
		}
		tensors = append(tensors, graph.FromBytes(in.Elem, bytes.Clone(rest.Next(size)), in.Shape...))
	}
	return stepping, tensors, nil
}

func (c *channel) close() (err error) {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle != nil && !c.closed {
		c.idle.Stop()
		err = cmp.Or(c.send(closing, nil), c.group.Device().Stream().Wait(context.Background()))
	}
	c.closed = true
	if c.buffer != nil {
		err = cmp.Or(err, c.buffer.Close())
	}
	return err
}

// run runs a step, on all ranks if there are several. Those cannot be left halfway.
func (m *Model) run(ctx context.Context, inputs []*graph.Tensor, more func([]*graph.Tensor) bool) error {
	c := m.channel
	if c == nil {
		return m.repeat(ctx, inputs, more)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.idle.Reset(idleEvery)
	if err := c.send(stepping, inputs); err != nil {
		return err
	}
	return m.repeat(context.WithoutCancel(ctx), inputs, func(outputs []*graph.Tensor) bool {
		more(outputs)
		return true
	})
}

func (m *Model) follows() bool { return m.channel != nil && m.channel.group.Rank() > 0 }

// Follow does this rank's share of the requests that rank 0 is given, until that closes its model. All other ranks of
// [Options.Group] call it.
func (m *Model) Follow() error {
	if !m.follows() {
		return errors.New("only ranks after the first follow")
	}
	c := m.channel
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.closed {
		kind, inputs, err := c.receive(m.graph.Inputs())
		if err == nil && kind == stepping {
			err = m.repeat(context.Background(), inputs, func([]*graph.Tensor) bool { return true })
		}
		if err != nil {
			return err
		}
		c.closed = kind == closing
	}
	return nil
}
