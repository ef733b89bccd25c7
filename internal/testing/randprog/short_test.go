package randprog

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
)

// TestShortBuffers cuts off the end of one buffer. A launch must fail just if the bare interpreter does, and leave that end alone.
func TestShortBuffers(t *testing.T) {
	devices := openDevices(t)
	for done, start := uint64(0), time.Now(); wanted(2*done, start) && !t.Failed(); done++ {
		seed := *first + done**stride
		p, r := Generate(seed), rand.New(rand.NewPCG(seed, 1))
		if len(p.buffers) == 0 || slices.ContainsFunc(slices.Collect(p.Func.All()), makesAddress) {
			continue
		}
		cut := r.IntN(len(p.buffers))
		size := p.shortened(cut, r)
		_, strayed := p.Run(func(f *ir.Func, grid [3]int, args []uint64, buffers memory.Map) error {
			buffers[cut].Data = buffers[cut].Data[:size]
			return interpreter(t.Context())(f, grid, args, buffers)
		})
		for _, dev := range devices {
			err := p.launchShort(t, dev, cut, size)
			if _, failed := errors.AsType[*report.Failure](err); failed != (strayed != nil) || err != nil && !failed {
				t.Errorf("seed %d on %s: got %v, and from the interpreter %v", seed, dev.Info().Name, err, strayed)
			}
		}
	}
}

func makesAddress(op *ir.Op) bool {
	return op.Code == ir.OpBitcast && op.Result().Type.Elem == ir.Ptr && op.Args[0].Type.Elem != ir.Ptr
}

// shortened returns a smaller size for a buffer, in which its arguments still start.
func (p *Program) shortened(buffer int, r *rand.Rand) int {
	b, least := p.buffers[buffer], 0
	for _, arg := range p.args {
		if arg.buffer == buffer {
			least = max(least, int(arg.bits)/b.kind.Bytes())
		}
	}
	return (least + 1 + r.IntN(max(len(b.data)/b.kind.Bytes()-least-1, 1))) * b.kind.Bytes()
}

func (p *Program) launchShort(t *testing.T, dev *device.Device, cut, size int) error {
	var buffers []*device.Buffer
	for _, b := range p.buffers {
		whole, err := dev.Alloc(int64(len(b.data)))
		if err != nil {
			return err
		}
		defer whole.Close()
		if err := whole.Write(0, b.data); err != nil {
			return err
		}
		buffers = append(buffers, whole)
	}
	whole, want := buffers[cut], p.buffers[cut].data[size:]
	short, err := dev.WrapPointer(whole.Address(), int64(size))
	if err != nil {
		return err
	}
	defer short.Close()
	buffers[cut] = short
	failure, rest := p.launchOn(t.Context(), dev, buffers), make([]byte, len(want))
	if err := whole.Read(int64(size), rest); err != nil || !bytes.Equal(rest, want) {
		return errors.Join(fmt.Errorf("the kernel wrote past the end of %s", p.buffers[cut].name), err)
	}
	return failure
}
