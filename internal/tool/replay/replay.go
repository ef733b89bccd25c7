// Package replay runs launch files on devices.
//
//	f, err := launch.Open("softmax.zip")
//	buffers, err := replay.Run(ctx, f, dev, false, device.Options{})
//	err = f.Judge(buffers)
//
// Run puts guard bytes round every buffer, which shows a stray store even on a device that checks nothing.
package replay

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/format/safetensors"
	"github.com/tilego/tilego/internal/front/source"
)

// Each buffer lies between two runs of guardSize bytes of guardByte. As floats of any width these are huge, so a
// stray load is likely to show too.
const (
	guardSize = 1024
	guardByte = 0x7b
)

// Run makes the launch on dev, and returns every buffer as it is afterwards. Unoptimised is as for [source.Recorded].
// Warps and stages that options leaves at zero are the file's.
func Run(ctx context.Context, f *launch.File, dev *device.Device, unoptimised bool, options device.Options) ([]safetensors.Tensor, error) {
	parsed, err := source.Recorded(f, unoptimised)
	if err != nil {
		return nil, err
	}
	kernel := device.NewKernel(parsed)
	defer kernel.Close()

	guard := bytes.Repeat([]byte{guardByte}, guardSize)
	guarded, buffers := make([]*device.Buffer, len(f.Before)), map[string]*device.Buffer{}
	for i, t := range f.Before {
		whole, err := dev.Alloc(int64(len(t.Data) + 2*guardSize))
		if err != nil {
			return nil, err
		}
		defer whole.Close()
		if err := whole.Write(0, slices.Concat(guard, t.Data, guard)); err != nil {
			return nil, err
		}
		inner, err := dev.WrapPointer(whole.Address()+guardSize, int64(len(t.Data)))
		if err != nil {
			return nil, err
		}
		defer inner.Close()
		guarded[i], buffers[t.Name] = whole, inner
	}
	if err := launchAndWait(ctx, f, dev, kernel, buffers, options); err != nil {
		return nil, err
	}

	after := slices.Clone(f.Before)
	for i, whole := range guarded {
		data := make([]byte, whole.Size())
		if err := whole.Read(0, data); err != nil {
			return nil, err
		}
		if !bytes.HasPrefix(data, guard) || !bytes.HasSuffix(data, guard) {
			return nil, fmt.Errorf("the kernel wrote just outside buffer %q", after[i].Name)
		}
		after[i].Data = data[guardSize : len(data)-guardSize]
	}
	return after, nil
}

func launchAndWait(
	ctx context.Context, f *launch.File, dev *device.Device, kernel *device.Kernel, buffers map[string]*device.Buffer, options device.Options,
) error {
	args := make([]device.Arg, len(f.Args))
	for i, arg := range f.Args {
		args[i] = argument(arg, buffers)
	}
	grid := [3]int{1, 1, 1}
	copy(grid[:], f.Grid)
	options.Options = options.OrTritons(f.Warps, f.Stages)
	call, err := kernel.Bind(dev, grid, args, options)
	if err != nil {
		return err
	}
	stream, err := dev.NewStream()
	if err != nil {
		return err
	}
	defer stream.Close() // it waits, so the guarded buffers outlive the kernel even if ctx ends
	if err := call.Launch(stream); err != nil {
		return err
	}
	return stream.Wait(ctx)
}
