package ranks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// Kind says what an op does. Package collective explains each.
type Kind uint8

// The kinds.
const (
	AllReduce Kind = iota
	ReduceScatter
	AllGather
	AllToAll
	Broadcast
	SendRecv
)

func (k Kind) String() string {
	return [...]string{"AllReduce", "ReduceScatter", "AllGather", "AllToAll", "Broadcast", "SendRecv"}[k]
}

func (k Kind) reduces() bool { return k == AllReduce || k == ReduceScatter }

// Reduction says how the ranks' elements are combined.
type Reduction uint8

// The reductions.
const (
	Sum Reduction = iota
	Product
	Min
	Max
)

func (r Reduction) String() string { return [...]string{"sum", "product", "min", "max"}[r] }

// Op is one collective. A SendRecv lacks Src if it only receives, and Dst if it only sends.
type Op struct {
	Kind      Kind
	Reduction Reduction
	From, To  int // the root of a Broadcast is From
	Label     int // tells apart the ops of a graph that are otherwise alike
	Dst, Src  device.View
}

func (o *Op) sends() bool    { return o.Src.Buffer != nil }
func (o *Op) receives() bool { return o.Dst.Buffer != nil }

func typeOf(v device.View) string { return fmt.Sprintf("%s%v", compile.ElemName(v.Elem), v.Sizes) }

func (o *Op) String() string {
	switch {
	case o.Kind.reduces():
		return fmt.Sprintf("%v (%v) of %s", o.Kind, o.Reduction, typeOf(o.Src))
	case o.Kind == Broadcast:
		return fmt.Sprintf("Broadcast of %s from rank %d", typeOf(o.Src), o.From)
	case o.Kind != SendRecv:
		return fmt.Sprintf("%v of %s", o.Kind, typeOf(o.Src))
	case !o.receives():
		return fmt.Sprintf("Send of %s to rank %d", typeOf(o.Src), o.To)
	case !o.sends():
		return fmt.Sprintf("Recv of %s from rank %d", typeOf(o.Dst), o.From)
	}
	return fmt.Sprintf("SendRecv of %s to rank %d, and %s from rank %d", typeOf(o.Src), o.To, typeOf(o.Dst), o.From)
}

// CanReduce refuses the types that the libraries have no arithmetic for.
func CanReduce(elem front.Elem) error {
	if slices.Contains([]ir.Kind{ir.I1, ir.I16, ir.F8E4M3, ir.F8E5M2}, elem.Kind) {
		return fmt.Errorf("%s cannot be reduced over ranks; convert it to a wider type", compile.ElemName(elem))
	}
	return nil
}

// check says what is wrong with an op, as far as one rank can tell.
func (g *Group) check(o *Op) error {
	dst, src, size := o.Dst.Len(), o.Src.Len(), int64(g.size)
	if o.Kind.reduces() {
		if err := CanReduce(o.Src.Elem); err != nil {
			return err
		}
	}
	switch {
	case o.Kind == SendRecv:
		return g.checkPeers(o)
	case o.Kind == Broadcast && (o.From < 0 || o.From >= g.size):
		return fmt.Errorf("the group has %d ranks", g.size)
	case o.Kind == AllGather && dst != src*size:
		return fmt.Errorf("the result needs %d times as many elements, and is %s", size, typeOf(o.Dst))
	case o.Kind == ReduceScatter && src != dst*size:
		return fmt.Errorf("the result needs 1/%d as many elements, and is %s", size, typeOf(o.Dst))
	case o.Kind == AllToAll && src%size != 0:
		return fmt.Errorf("%d ranks cannot have equal parts", size)
	case o.Kind != AllGather && o.Kind != ReduceScatter && dst != src:
		return fmt.Errorf("the result needs as many elements, and is %s", typeOf(o.Dst))
	}
	return nil
}

func (g *Group) checkPeers(o *Op) error {
	toSelf, fromSelf := o.sends() && o.To == g.rank, o.receives() && o.From == g.rank
	switch {
	case o.sends() && (o.To < 0 || o.To >= g.size), o.receives() && (o.From < 0 || o.From >= g.size):
		return fmt.Errorf("the group has %d ranks", g.size)
	case toSelf != fromSelf, toSelf && !slices.Equal(o.Src.Sizes, o.Dst.Sizes):
		return errors.New("a rank can only send to itself what it receives from itself in the same call")
	}
	return nil
}

// transfer is an op with its memory.
type transfer struct {
	Op
	dst, src backend.Block
}

func (t *transfer) isEmpty() bool { return t.dst.Size == 0 && t.src.Size == 0 }

// checkOverlap allows the source of some kinds to be just where it would be received.
func (g *Group) checkOverlap(t *transfer) error {
	own := t.dst.Address
	if t.Kind == AllGather {
		own += uint64(int64(g.rank) * t.src.Size)
	}
	inPlace := t.src.Address == own && (t.Kind == AllReduce || t.Kind == AllGather || t.Kind == Broadcast)
	if !inPlace && max(t.dst.Address, t.src.Address) < min(t.dst.Address+uint64(t.dst.Size), t.src.Address+uint64(t.src.Size)) {
		return errors.New("the tensors overlap")
	}
	return nil
}

// resolve adds t's tensors to a call, and finds their memory.
func (g *Group) resolve(j *device.Joint, t *transfer) (err error) {
	if t.sends() {
		t.src, err = j.Use(t.Src, compile.Access{Reads: t.Kind != Broadcast || t.From == g.rank})
	}
	if t.receives() && err == nil {
		t.dst, err = j.Use(t.Dst, compile.Access{Writes: true})
	}
	return cmp.Or(err, g.checkOverlap(t))
}

// everyone is the peer of the terms that all ranks share.
const everyone = -1

func hashOf(v device.View, label int) uint64 {
	hash := device.Mix(uint64(label), uint64(v.Elem.Kind))
	if v.Elem.Unsigned {
		hash = device.Mix(hash, 1)
	}
	for _, size := range v.Sizes {
		hash = device.Mix(hash, uint64(size))
	}
	return hash
}

// require adds to a call what the other ranks must agree with.
func (g *Group) require(j *device.Joint, o *Op) {
	with := func(peer int, hash uint64) {
		if peer != g.rank {
			j.Require(device.Term{Peer: peer, Hash: hash, Count: 1, First: o})
		}
	}
	if o.Kind == SendRecv {
		sent, received := device.Mix(hashOf(o.Src, o.Label), uint64(g.rank)), device.Mix(hashOf(o.Dst, o.Label), uint64(o.From))
		if o.sends() && o.receives() && o.To == o.From {
			with(o.To, sent+received) // which is the same from both ends
			return
		}
		if o.sends() {
			with(o.To, sent)
		}
		if o.receives() {
			with(o.From, received)
		}
		return
	}
	hash := device.Mix(hashOf(o.Src, o.Label), uint64(o.Kind)<<48|uint64(o.Reduction)<<40|uint64(o.From))
	with(everyone, hash)
	if o.Kind == AllToAll { // NCCL makes it of sends, which a plain receive could take
		for peer := range g.size {
			with(peer, hash)
		}
	}
}
