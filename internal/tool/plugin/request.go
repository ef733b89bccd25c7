package plugin

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// Python gives a storage at address 0 for a bare address, of which nothing is known: it may lead anywhere.
const (
	anywhereStart = 1 << 12
	anywhereEnd   = 1 << 47
)

// request is a decoded launch.
type request struct {
	stream   uint64
	grid     [3]int
	args     []device.Arg
	storages []*device.Buffer
	readings map[int]int64 // by parameter, a descriptor's flags if it has any

	words []int64 // of which the descriptors' sizes and strides are parts
}

// spareRequests lets a launch with new arguments allocate nothing.
var spareRequests = sync.Pool{New: func() any { return &request{readings: map[int]int64{}} }}

// release gives r's room to a later launch.
func (r *request) release() {
	clear(r.readings)
	r.words, r.args, r.storages = r.words[:0], r.args[:0], r.storages[:0]
	spareRequests.Put(r)
}

// The flags of a descriptor.
const (
	padsWithNaN = 1 << iota
	roundsToTF32
)

func wordsFor(p front.Param) int {
	switch p.Class {
	case front.Pointer:
		return 3
	case front.Tensor:
		return 4 + 2*p.Rank
	}
	return 1
}

func (k *Kernel) checkLength(data []byte) error {
	count := 4
	for _, p := range k.params {
		count += wordsFor(p)
	}
	if k.NeedsStorages {
		count += max(len(data)/8-count, 0) &^ 1
	}
	if len(data) != 8*count {
		return fmt.Errorf("%s: the launch has %d bytes of arguments, want %d", k.source.Kernel, len(data), 8*count)
	}
	return nil
}

func (k *Kernel) decode(data []byte) (*request, error) {
	if err := k.checkLength(data); err != nil {
		return nil, err
	}
	r := spareRequests.Get().(*request)
	for word := range slices.Chunk(data, 8) {
		r.words = append(r.words, int64(binary.NativeEndian.Uint64(word)))
	}
	r.stream, r.grid = uint64(r.words[0]), [3]int{int(r.words[1]), int(r.words[2]), int(r.words[3])}
	words := r.words[4:]
	for i, p := range k.params {
		arg, err := k.device.argument(p, words)
		if err != nil {
			return nil, fmt.Errorf("%s: argument %s: %w", k.source.Kernel, p.Name, err)
		}
		if p.Class == front.Tensor && words[3] != 0 {
			r.readings[i] = words[3]
		}
		r.args, words = append(r.args, arg), words[wordsFor(p):]
	}
	for pair := range slices.Chunk(words, 2) {
		storage, err := k.device.storage(pair[0], pair[1])
		if err != nil {
			return nil, err
		}
		r.storages = append(r.storages, storage)
	}
	return r, nil
}

func (d *Device) argument(p front.Param, words []int64) (device.Arg, error) {
	switch {
	case p.Class == front.Scalar && p.Elem.Kind.IsFloat():
		return device.Scalar(front.Elem{Kind: ir.F64}, uint64(words[0])), nil
	case p.Class == front.Scalar && p.Elem.Kind == ir.I1:
		return device.Bool(words[0] != 0), nil
	case p.Class == front.Scalar:
		return device.Scalar(front.Elem{Kind: ir.I64}, uint64(words[0])), nil
	}
	address, start, size := words[0], words[1], words[2]
	if address == 0 {
		start, size = 0, 0
	} else if start == 0 {
		start, size = anywhereStart, anywhereEnd-anywhereStart
	}
	buffer, err := d.storage(start, size)
	view := device.View{Buffer: buffer, Elem: p.Elem, Offset: address - start}
	if p.Class == front.Tensor {
		view.Sizes, view.Strides = words[4:][:p.Rank], words[4+p.Rank:][:p.Rank]
	}
	return view.Arg(), err
}

// file returns a launch file for r that is yet to get its buffers and its arguments' values.
func (k *Kernel) file(r *request) *launch.File {
	f := k.source.file()
	f.Grid, f.Args = r.grid[:], slices.Clone(f.Args)
	for i, flags := range r.readings {
		if flags&padsWithNaN != 0 {
			f.Args[i].Padding = "nan"
		}
		f.Args[i].TF32 = flags&roundsToTF32 != 0
	}
	return f
}
