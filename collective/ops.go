package collective

import (
	"errors"
	"fmt"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/ranks"
)

// Reduction says how the ranks' elements are combined. Any type can be, but for bools, integers of 16 bits and floats of 8.
// The order is the library's, as is what Min and Max make of a NaN.
type Reduction uint8

// The reductions.
const (
	Sum     = Reduction(ranks.Sum)
	Product = Reduction(ranks.Product)
	Min     = Reduction(ranks.Min)
	Max     = Reduction(ranks.Max)
)

// AllReduce combines the src of all ranks, element by element, into the dst of each. The two may be one tensor.
// As in all collectives, they are row-major without gaps, and dst has any shape with the right number of elements.
func AllReduce[T tilego.Element](g *Group, s *tilego.Stream, dst, src *tilego.Tensor[T], how Reduction) error {
	return queue(g, s, ranks.Op{Kind: ranks.AllReduce, Reduction: ranks.Reduction(how)}, dst, src)
}

// ReduceScatter combines as [AllReduce] does, cuts the result into equal parts, and gives part i to rank i.
func ReduceScatter[T tilego.Element](g *Group, s *tilego.Stream, dst, src *tilego.Tensor[T], how Reduction) error {
	return queue(g, s, ranks.Op{Kind: ranks.ReduceScatter, Reduction: ranks.Reduction(how)}, dst, src)
}

// AllGather makes part i of each dst the src of rank i, which may be that very part.
func AllGather[T tilego.Element](g *Group, s *tilego.Stream, dst, src *tilego.Tensor[T]) error {
	return queue(g, s, ranks.Op{Kind: ranks.AllGather}, dst, src)
}

// AllToAll cuts src into equal parts, and makes part j of rank i's src part i of rank j's dst.
func AllToAll[T tilego.Element](g *Group, s *tilego.Stream, dst, src *tilego.Tensor[T]) error {
	return queue(g, s, ranks.Op{Kind: ranks.AllToAll}, dst, src)
}

// Broadcast copies the x of one rank to that of all others.
func Broadcast[T tilego.Element](g *Group, s *tilego.Stream, x *tilego.Tensor[T], from int) error {
	return queue(g, s, ranks.Op{Kind: ranks.Broadcast, From: from}, x, x)
}

// Send copies src to a rank that calls [Recv] with the same shape. The stream waits until it has.
func Send[T tilego.Element](g *Group, s *tilego.Stream, src *tilego.Tensor[T], to int) error {
	view, err := viewOf(src)
	if err != nil {
		return err
	}
	return g.queue(s, ranks.Op{Kind: ranks.SendRecv, Src: view, To: to})
}

// Recv is the other end of [Send].
func Recv[T tilego.Element](g *Group, s *tilego.Stream, dst *tilego.Tensor[T], from int) error {
	view, err := viewOf(dst)
	if err != nil {
		return err
	}
	return g.queue(s, ranks.Op{Kind: ranks.SendRecv, Dst: view, From: from})
}

// SendRecv does [Send] and [Recv] at once, so that all the ranks of a ring can. If to and from are one rank, that calls it too.
func SendRecv[T tilego.Element](g *Group, s *tilego.Stream, dst, src *tilego.Tensor[T], from, to int) error {
	return queue(g, s, ranks.Op{Kind: ranks.SendRecv, From: from, To: to}, dst, src)
}

func viewOf[T tilego.Element](t *tilego.Tensor[T]) (device.View, error) {
	if t == nil || (*device.Tensor)(t).View().Buffer == nil {
		return device.View{}, errors.New("the tensor is nil")
	}
	return (*device.Tensor)(t).View(), nil
}

func queue[T tilego.Element](g *Group, s *tilego.Stream, op ranks.Op, dst, src *tilego.Tensor[T]) (err error) {
	op.Dst, err = viewOf(dst)
	if err == nil {
		op.Src, err = viewOf(src)
	}
	if err != nil {
		return err
	}
	return g.queue(s, op)
}

func (g *Group) queue(s *tilego.Stream, op ranks.Op) error {
	switch {
	case g == nil || g.Device() == nil:
		return errors.New("the group is nil")
	case op.Reduction > ranks.Max:
		return fmt.Errorf("there is no reduction %d", op.Reduction)
	}
	return g.inner().Queue((*device.Stream)(s), op)
}
