// Package collective lets the ranks of a job, each with its own device, combine and exchange tensors. On cuda it uses NCCL,
// and on cpu MPI, which it loads at run time.
//
//	dev, err := collective.OpenDevice("") // this rank's card, or else the CPU
//	group, err := collective.Join(ctx, dev, collective.Options{})
//	defer group.Close()
//	err = collective.AllReduce(group, dev.Stream(), x, x, collective.Sum)
//
// A collective is queued on a stream like a launch, and can be captured. All ranks must make the same calls in the same order,
// on tensors of one type and shape, and a captured launch counts as one call. They check that, so a call that does not
// repeat an earlier pattern waits until the others have made it too.
//
// A rank that dies, is late or makes another call ends the group. Its calls, and the waits and reads that follow them, then
// return [ErrFailed].
package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/ranks"
)

// ErrFailed is the cause of every error of a group that has failed, for [errors.Is].
var ErrFailed = ranks.ErrFailed

// Group is one rank's part of a group. It is for one goroutine at a time, since the order of its calls matters.
type Group ranks.Group

// Options are the choices in joining a group.
type Options struct {
	// Timeout is how long a rank waits for the others to join, to close, or to finish a call. On a card that counts from when the
	// call is queued. Zero means five minutes.
	Timeout time.Duration
}

func (o Options) timeout() (time.Duration, error) {
	const year = 365 * 24 * time.Hour // beyond which deadlines might overflow
	if o.Timeout < 0 {
		return 0, fmt.Errorf("the timeout of %v is negative", o.Timeout)
	}
	return min(cmp.Or(o.Timeout, 5*time.Minute), year), nil
}

// OpenDevice is [tilego.Open] for a rank. If there are several, the name "cuda" deals a host's cards out to them in turn. The empty
// name then does the same if there are any, and otherwise gives the CPU.
func OpenDevice(name string) (*tilego.Device, error) {
	place, err := ranks.Find()
	if err != nil {
		return nil, err
	}
	if place.Size == 1 || name != "" && name != "cuda" {
		return tilego.Open(name)
	}
	var cards []string
	for _, info := range device.ListKind("cuda") {
		if info.Missing == nil {
			cards = append(cards, info.Name)
		}
	}
	if len(cards) == 0 {
		return tilego.Open(cmp.Or(name, "cpu"))
	}
	return tilego.Open(cards[place.Local%len(cards)])
}

// Join returns the group of all the processes that mpirun, torchrun or srun has started, once they have called it.
// A process that none of them has started is a group of one, and needs no library.
func Join(ctx context.Context, dev *tilego.Device, options Options) (*Group, error) {
	timeout, err := options.timeout()
	if err := cmp.Or(err, checkDevices(dev)); err != nil {
		return nil, err
	}
	g, err := ranks.Join(ctx, (*device.Device)(dev), timeout)
	return (*Group)(g), err
}

// JoinLocal makes a group of several cards in this process, and returns the rank of each. Give each rank a goroutine, since a
// call, or Close, may wait for the others.
func JoinLocal(ctx context.Context, devs []*tilego.Device, options Options) ([]*Group, error) {
	timeout, err := options.timeout()
	if err := cmp.Or(err, checkDevices(devs...)); err != nil {
		return nil, err
	}
	inner := make([]*device.Device, len(devs))
	for i, dev := range devs {
		inner[i] = (*device.Device)(dev)
	}
	joined, err := ranks.JoinLocal(ctx, inner, timeout)
	var groups []*Group
	for _, g := range joined {
		groups = append(groups, (*Group)(g))
	}
	return groups, err
}

func checkDevices(devs ...*tilego.Device) error {
	if len(devs) == 0 || slices.Contains(devs, nil) {
		return errors.New("a rank needs a device")
	}
	return nil
}

func (g *Group) inner() *ranks.Group { return (*ranks.Group)(g) }

// Rank returns this rank's number, from 0.
func (g *Group) Rank() int { return g.inner().Rank() }

// Size returns the number of ranks.
func (g *Group) Size() int { return g.inner().Size() }

// Device returns this rank's device.
func (g *Group) Device() *tilego.Device { return (*tilego.Device)(g.inner().Device()) }

// Close waits for the group's work, and frees it and the graphs that have captured any. Closing the device does so too.
// Under mpirun, the last group to close waits for the other ranks and ends MPI, which cannot start again.
func (g *Group) Close() error { return g.inner().Close() }
