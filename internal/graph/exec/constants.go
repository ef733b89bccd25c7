package exec

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"unsafe"
	"weak"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/run"
	"github.com/tilego/tilego/internal/tiling"
)

// constant is the value of a node on the device. It lives as long as a plan uses it.
type constant struct {
	node *prim.Node // keeps alive the arrays whose addresses are in its digest
	address
}

// digest is equal for nodes that compute the same from the same arrays.
type digest [sha256.Size]byte

type constants struct {
	turn   chan struct{} // holds a token while a goroutine uses the rest
	known  map[digest]weak.Pointer[constant]
	closed bool
}

func digestOf(n *prim.Node, digests map[*prim.Node]digest) digest {
	d, ok := digests[n]
	if ok {
		return d
	}
	key := append(make([]byte, 0, 256), byte(n.Op))
	for _, arg := range n.Args {
		d = digestOf(arg, digests)
		key = append(key, d[:]...)
	}
	if n.Op == prim.Const {
		key = n.Attr.Data.AppendIdentity(key)
	}
	digests[n] = sha256.Sum256(n.Attr.AppendKey(key))
	return digests[n]
}

// batchBytes bounds the constants that are prepared together, whose sources are on the device meanwhile.
func (b *Backend) batchBytes() int {
	if b.machine.GPU() {
		return 16 << 20
	}
	return min(b.machine.Units, 8) << 19 // which stays in the caches
}

// resolve finds or makes the constants of p.
func (c *constants) resolve(ctx context.Context, p *plan) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if c.closed {
		return errClosed
	}
	maps.DeleteFunc(c.known, func(_ digest, found weak.Pointer[constant]) bool { return found.Value() == nil })
	digests, fresh := map[*prim.Node]digest{}, map[digest]*constant{}
	var missing []*constant
	for _, s := range p.steps {
		for _, b := range s.buffers() {
			if !b.Constant || p.fixed[b] != nil {
				continue
			}
			d := digestOf(b.Node, digests)
			p.fixed[b] = cmp.Or(c.known[d].Value(), fresh[d])
			if p.fixed[b] == nil {
				p.fixed[b] = &constant{node: b.Node}
				fresh[d], missing = p.fixed[b], append(missing, p.fixed[b])
			}
		}
	}
	if err := p.prepare(ctx, missing); err != nil {
		return errors.Join(err, closeAll(missing))
	}
	if c.known == nil {
		c.known = map[digest]weak.Pointer[constant]{}
	}
	for d, made := range fresh {
		c.known[d] = weak.Make(made)
	}
	return nil
}

func (c *constants) close() error {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	var alive []*constant
	for _, found := range c.known {
		alive = append(alive, found.Value())
	}
	c.known, c.closed = nil, true
	return closeAll(alive)
}

func closeAll(constants []*constant) (err error) {
	for _, c := range constants {
		if c != nil && c.buffer != nil {
			err = cmp.Or(err, c.buffer.Close())
		}
	}
	return err
}

// prepare gives constants their memory. Those that are copied or computed share one buffer, which wastes no part of a huge page.
func (b *Backend) prepare(ctx context.Context, constants []*constant) (err error) {
	var own []*constant
	size := 0
	for _, c := range constants {
		if c.node.Op == prim.Const && b.canShare(c.node.Attr.Data) {
			c.buffer, err = b.dev.Wrap(c.node.Attr.Data.Data)
		} else {
			c.offset, own, size = int64(size), append(own, c), size+aligned(c.node.Bytes())
		}
		if err != nil {
			return err
		}
	}
	if len(own) == 0 {
		return nil
	}
	buffer, err := b.dev.Alloc(int64(size))
	if err != nil {
		return err
	}
	for _, c := range own {
		c.buffer = buffer
	}
	return b.fill(ctx, own)
}

func (b *Backend) fill(ctx context.Context, constants []*constant) (err error) {
	var batch []*constant
	var sources workspace // its arena holds what a batch is computed from
	defer func() { err = errors.Join(err, free(sources.arena)) }()
	bytes := 0
	for i, c := range constants {
		if c.node.Op == prim.Const {
			err = cmp.Or(context.Cause(ctx), run.Write(c.buffer, c.offset, c.node.Attr.Data))
		} else {
			batch, bytes = append(batch, c), bytes+c.node.Bytes()
		}
		if err == nil && len(batch) > 0 && (bytes >= b.batchBytes() || i == len(constants)-1) {
			batch, bytes, err = nil, 0, b.compute(ctx, batch, &sources)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// canShare reports whether the device can use a large array where it lies.
func (b *Backend) canShare(a *prim.Array) bool {
	address, alignment := uintptr(unsafe.Pointer(unsafe.SliceData(a.Data))), uintptr(a.Elem.Bytes())
	if b.machine.GPU() {
		alignment = tiling.Alignment
	}
	return b.dev.OnHost() && len(a.Data) >= prim.Resident && address%alignment == 0
}

// compute fills the buffers of some constants, by kernels like any others.
func (b *Backend) compute(ctx context.Context, constants []*constant, sources *workspace) (err error) {
	f := &prim.Func{}
	for _, c := range constants {
		f.Results = append(f.Results, c.node)
	}
	program := fuse.Func(f, fuse.Options{})
	for _, result := range program.Results {
		result.Constant = true
	}
	p, err := b.newPlan(program, nil, false)
	if err != nil {
		return err
	}
	for i, result := range program.Results {
		p.fixed[result] = constants[i]
	}
	var shared, copied []*constant
	defer func() { err = errors.Join(err, closeAll(shared)) }()
	bytes := 0
	for buffer, c := range p.fixed {
		if c != nil {
			continue
		}
		c = &constant{node: buffer.Node}
		p.fixed[buffer] = c
		if b.canShare(c.node.Attr.Data) {
			shared = append(shared, c)
		} else {
			c.offset, copied, bytes = int64(bytes), append(copied, c), bytes+aligned(c.node.Bytes())
		}
	}
	err = cmp.Or(b.prepare(ctx, shared), sources.reserve(b.dev, bytes, 0))
	for _, c := range copied {
		if err == nil {
			c.buffer, err = sources.arena, run.Write(sources.arena, c.offset, c.node.Attr.Data)
		}
	}
	if err != nil {
		return err
	}
	_, err = p.Run(ctx, nil, nil)
	return err
}
