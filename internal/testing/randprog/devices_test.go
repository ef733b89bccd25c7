package randprog

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/testenv"
)

var (
	first  = flag.Uint64("seed", 0, "the first seed")
	count  = flag.Uint64("seeds", 0, "how many seeds to try, if not the usual few")
	stride = flag.Uint64("stride", 1, "the distance between seeds")
	period = flag.Duration("for", 0, "try seeds for this long")
	shrink = flag.Bool("shrink", true, "cut a failing kernel down before showing it")
)

// maxFailures ends a run, since further failures are likely to be the same ones.
const maxFailures = 10

// wanted reports whether the run has more to do after that many seeds.
func wanted(done uint64, start time.Time) bool {
	switch {
	case *period > 0:
		return time.Since(start) < *period
	case *count > 0:
		return done < *count
	case testenv.Thorough():
		return done < 120
	}
	return done < 50
}

// TestDevices takes random kernels through the same pipeline as a user's launch. A kernel that faults on the CPU kills
// the process, and -v then shows its seed.
func TestDevices(t *testing.T) {
	devices := openDevices(t)
	done, failures := uint64(0), 0
	for start := time.Now(); wanted(done, start) && failures < maxFailures; done++ {
		seed := *first + done**stride
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { trySeed(t, seed, devices) }) {
			failures++
		}
	}
	t.Logf("tried %d seeds from %d", done, *first)
}

func openDevices(t *testing.T) []*device.Device {
	var devices []*device.Device
	for _, name := range slices.DeleteFunc(device.ForTests(), func(name string) bool { return name == "interp" }) {
		dev, err := device.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = dev.Close() })
		devices = append(devices, dev)
	}
	return devices
}

func trySeed(t *testing.T, seed uint64, devices []*device.Device) {
	p := Generate(seed)
	want, err := p.Run(interpreter(t.Context()))
	if err != nil {
		t.Fatalf("the kernel is not well defined: %v", err)
	}
	for _, dev := range devices {
		err := p.agrees(t.Context(), dev, want)
		if err == nil {
			continue
		}
		if !*shrink {
			t.Errorf("%s: %v", dev.Info().Name, err)
			continue
		}
		small := Shrink(seed, func(p *Program) bool {
			want, undefined := p.Run(interpreter(t.Context()))
			if undefined != nil {
				return false
			}
			failure := p.agrees(t.Context(), dev, want)
			if failure != nil {
				err = failure
			}
			return failure != nil
		})
		t.Fatalf("%s: %v\n%s\n%s", dev.Info().Name, err, small.Launch(), ir.Print(small.Func))
	}
}

func interpreter(ctx context.Context) Device {
	return func(f *ir.Func, grid [3]int, args []uint64, buffers memory.Map) error {
		if err := ir.Verify(f); err != nil {
			return err
		}
		return interp.Run(ctx, f, grid, args, buffers, interp.Options{})
	}
}

// agrees launches p on dev, with each buffer between guards, and compares what it leaves with want.
func (p *Program) agrees(ctx context.Context, dev *device.Device, want memory.Map) error {
	guard := bytes.Repeat([]byte{0x7b}, 1024)
	var guarded, buffers []*device.Buffer
	for _, b := range p.buffers {
		whole, err := dev.Alloc(int64(len(b.data) + 2*len(guard)))
		if err != nil {
			return err
		}
		defer whole.Close()
		if err := whole.Write(0, slices.Concat(guard, b.data, guard)); err != nil {
			return err
		}
		inner, err := dev.WrapPointer(whole.Address()+uint64(len(guard)), int64(len(b.data)))
		if err != nil {
			return err
		}
		defer inner.Close()
		guarded, buffers = append(guarded, whole), append(buffers, inner)
	}
	if err := p.launchOn(ctx, dev, buffers); err != nil {
		return err
	}
	var got memory.Map
	for i, whole := range guarded {
		data := make([]byte, whole.Size())
		if err := whole.Read(0, data); err != nil {
			return err
		}
		if !bytes.HasPrefix(data, guard) || !bytes.HasSuffix(data, guard) {
			return fmt.Errorf("the kernel wrote just outside %s", p.buffers[i].name)
		}
		got = append(got, memory.Buffer{Data: data[len(guard) : len(data)-len(guard)]})
	}
	return p.Compare(got, want)
}

func (p *Program) launchOn(ctx context.Context, dev *device.Device, buffers []*device.Buffer) error {
	kernel := device.NewKernel(asKernel{p.Func})
	defer kernel.Close()
	args := make([]device.Arg, len(p.args))
	for i, param := range kernel.Params() {
		if arg := p.args[i]; arg.buffer < 0 {
			args[i] = device.Scalar(param.Elem, arg.bits)
		} else {
			// The two axes lead to the two ends of the buffer.
			b, width := buffers[arg.buffer], int64(param.Elem.Kind.Bytes())
			sizes := []int64{int64(arg.bits)/width + 1, (b.Size() - int64(arg.bits)) / width}
			args[i].View = device.View{Buffer: b, Elem: param.Elem, Offset: int64(arg.bits), Sizes: sizes, Strides: []int64{-1, 1}}
		}
	}
	var options device.Options
	options.Verify, options.Checked, options.Warps, options.Stages = true, p.Checked, p.Warps, p.Stages
	options.WarpsHinted, options.StagesHinted = p.Hinted, p.Hinted
	call, err := kernel.Bind(dev, p.Grid, args, options)
	if err != nil {
		return err
	}
	stream, err := dev.NewStream()
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := call.Launch(stream); err != nil {
		return err
	}
	return stream.Wait(ctx)
}

// asKernel offers a function in the way of a front end.
type asKernel struct{ f *ir.Func }

func (k asKernel) Name() string                          { return k.f.Name }
func (k asKernel) Build(front.Binding) (*ir.Func, error) { return k.f.Clone(), nil }

func (asKernel) TypeParams() []front.TypeParam { return nil }

func (k asKernel) Params() (params []front.Param) {
	for _, v := range k.f.Body.Params {
		param := front.Param{Name: v.Name, Class: front.Scalar, Elem: front.Elem{Kind: v.Type.Elem}}
		if v.Type.Elem == ir.Ptr {
			param.Class, param.Elem.Kind = front.Pointer, v.Type.Pointee
		}
		params = append(params, param)
	}
	return params
}
