package ranks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/lifetime"
)

// agreement keeps ranks from running different ops against each other, which neither library would notice.
//
// Comparing every op would double the cost of a small one. So each rank predicts the next from those agreed so far, and all
// ranks predict the same. A rank whose op was predicted goes ahead. Any other first compares it with the others' on a second
// communicator. If only some ranks do that, the two sets wait for each other until the deadline, and no data mixes.
type agreement struct {
	group     *Group
	histories []history // with everyone, and then with each rank
	stream    *device.Stream
	mail      *device.Buffer // a letter to each rank, and then one from each
}

// A letter has the hash of a term, its number among those of its history, and what it says.
const (
	letterBytes = 256
	textAt      = 16
)

func (a *agreement) open(g *Group) (err error) {
	a.group, a.histories = g, make([]history, 1+g.size)
	a.stream, err = g.dev.NewStream()
	if err == nil {
		a.mail, err = g.dev.Alloc(int64(2 * g.size * letterBytes))
	}
	return err
}

func (a *agreement) close() (err error) {
	if a.stream != nil {
		err = a.stream.Close()
	}
	if errors.Is(err, ErrFailed) { // which has been told
		err = nil
	}
	if a.mail != nil {
		err = cmp.Or(err, a.mail.Close())
	}
	return err
}

func (a *agreement) historyOf(t device.Term) *history { return &a.histories[t.Peer-everyone] }

// reach returns once the terms cannot differ from the other ranks'.
func (a *agreement) reach(terms []device.Term) error {
	var shared, paired []device.Term
	for _, t := range terms {
		switch predicted := a.historyOf(t).add(t.Hash); {
		case predicted:
		case t.Peer == everyone:
			shared = append(shared, t)
		default:
			paired = append(paired, t)
		}
	}
	for _, t := range shared {
		if err := a.compareWithAll(t); err != nil {
			return err
		}
	}
	return a.compareInPairs(paired)
}

func textOf(t device.Term) string { return describe(t.First, t.Count) }

func (a *agreement) letterOf(t device.Term) []byte {
	letter := make([]byte, letterBytes)
	binary.LittleEndian.PutUint64(letter, t.Hash)
	binary.LittleEndian.PutUint64(letter[8:], a.historyOf(t).count)
	copy(letter[textAt:], textOf(t))
	return letter
}

func (a *agreement) compareWithAll(t device.Term) error {
	letters, err := a.gather(textOf(t), a.letterOf(t))
	for rank := 0; rank < a.group.size && err == nil; rank++ {
		err = a.compare(t, rank, letters)
	}
	return err
}

func (a *agreement) compareInPairs(terms []device.Term) error {
	if len(terms) == 0 {
		return nil
	}
	var ops []Op
	sent := make([]byte, a.group.size*letterBytes)
	for _, t := range terms {
		copy(sent[t.Peer*letterBytes:], a.letterOf(t))
		ops = append(ops, Op{Kind: SendRecv, To: t.Peer, From: t.Peer, Src: a.letters(t.Peer, 1), Dst: a.letters(a.group.size+t.Peer, 1)})
	}
	letters, err := a.exchange(textOf(terms[0]), sent, ops...)
	for i := 0; i < len(terms) && err == nil; i++ {
		err = a.compare(terms[i], terms[i].Peer, letters)
	}
	return err
}

func (a *agreement) compare(t device.Term, rank int, letters []byte) error {
	ours, theirs := a.letterOf(t), letters[rank*letterBytes:][:letterBytes]
	if bytes.Equal(ours[:textAt], theirs[:textAt]) {
		return nil
	}
	say := func(letter []byte) string {
		return fmt.Sprintf("call %d is %s", binary.LittleEndian.Uint64(letter[8:]), bytes.TrimRight(letter[textAt:], "\x00"))
	}
	if say(ours) == say(theirs) {
		return fmt.Errorf("%s, and rank %d has other collectives after the first, or has them in another order", say(ours), rank)
	}
	return fmt.Errorf("%s, but on rank %d %s", say(ours), rank, say(theirs))
}

func (a *agreement) letters(first, count int) device.View {
	v := a.mail.RowMajor(device.Byte, []int64{int64(count * letterBytes)})
	v.Offset = int64(first * letterBytes)
	return v
}

// gather returns the letter of each rank.
func (a *agreement) gather(what string, letter []byte) ([]byte, error) {
	return a.exchange(what, letter, Op{Kind: AllGather, Src: a.letters(0, 1), Dst: a.letters(a.group.size, a.group.size)})
}

// exchange runs ops on the mail, and returns what has come.
func (a *agreement) exchange(what string, sent []byte, ops ...Op) ([]byte, error) {
	g := a.group
	ctx, cancel := context.WithTimeoutCause(g.alive, g.timeout, g.late(what))
	defer cancel()
	c := g.newCall(control{g}, false)
	c.control = true
	err := cmp.Or(g.fill(c, ops...), a.mail.Write(0, sent))
	if err == nil {
		err = c.Launch(a.stream)
	}
	received := make([]byte, g.size*letterBytes)
	if err == nil {
		err = a.stream.Read(ctx, a.letters(g.size, g.size), received)
	}
	return received, err
}

// control is the party of the calls that a group makes for itself, when it has been entered already.
type control struct{ *Group }

func (control) Enter([]device.Term) error   { return nil }
func (control) Leave(*device.Stream, error) {}
func (c control) Fail(err error)            { party(c).Fail(err) }
func (c control) Err() error                { return party(c).Err() }
func (c control) Life() *lifetime.Registry  { return c.graphs }

// remembered is how many hashes a history keeps at least. It learns any cycle of up to half as many.
const remembered = 2048

// history predicts a hash as LZ77 would: from what followed the longest match of those before it.
type history struct {
	hashes   []uint64
	distance int // back to the prediction, or 0 before the first
	count    uint64
}

// add appends a hash, and reports whether it was predicted.
func (h *history) add(hash uint64) (predicted bool) {
	predicted = h.distance > 0 && h.hashes[len(h.hashes)-h.distance] == hash
	if h.hashes == nil {
		h.hashes = make([]uint64, 0, 2*remembered)
	}
	if len(h.hashes) == cap(h.hashes) {
		h.hashes = append(h.hashes[:0], h.hashes[remembered:]...)
	}
	h.hashes = append(h.hashes, hash)
	h.count++
	if !predicted {
		h.distance = longestMatch(h.hashes[max(len(h.hashes)-remembered, 0):])
	}
	return predicted
}

// longestMatch returns the least distance at which the end of a list is repeated at the greatest length, or 1 if it is new.
// It is the Z algorithm, run from the end.
func longestMatch(list []uint64) (distance int) {
	at := func(back int) uint64 { return list[len(list)-1-back] }
	lengths := make([]int, len(list)+1)
	distance = 1
	for d, left, right := 1, 0, 0; d < len(list); d++ {
		n := 0
		if d < right {
			n = min(right-d, lengths[d-left])
		}
		for d+n < len(list) && at(n) == at(d+n) {
			n++
		}
		if d+n > right {
			left, right = d, d+n
		}
		lengths[d] = n
		if n > lengths[distance] {
			distance = d
		}
	}
	return distance
}
