package visa_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/kernels"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// matrixOn returns small whole numbers, whose products every kind sums exactly, skip elements into a buffer.
func matrixOn(dev *device.Device, k ir.Kind, rows, cols, skip int64, transposed bool) device.View {
	var data []byte
	for i := range skip + rows*cols {
		data = append(data, binary.LittleEndian.AppendUint64(nil, scalar.FromFloat(k, float64(i*i%7-3)))[:k.Bytes()]...)
	}
	buffer := must(dev.Alloc(int64(len(data))))
	must(0, buffer.Write(0, data))
	v := device.View{Buffer: buffer, Elem: front.Elem{Kind: k}, Offset: skip * int64(k.Bytes()), Sizes: []int64{rows, cols}, Strides: []int64{cols, 1}}
	if transposed {
		v.Strides = []int64{1, rows}
	}
	return v
}

// Blocks must give what scattered accesses give: at ragged edges, in either order, and on arrays that do not suit them.
func TestProductsOfViews(t *testing.T) {
	matMul := device.NewKernel(must(source.Find(must(source.Load(kernels.Source())), "MatMul")))
	number := func(n uint64) device.Arg { return device.Scalar(front.Elem{Kind: ir.I32}, n) }
	forEachChip(t, func(t *testing.T, c chip) {
		for _, p := range []struct {
			in, out       ir.Kind
			m, n, k, skip int64
			transposed    bool
		}{
			{ir.F16, ir.F16, 37, 40, 72, 0, false}, {ir.BF16, ir.F32, 33, 48, 40, 0, true}, {ir.F32, ir.F32, 9, 20, 36, 0, false},
			{ir.F32, ir.BF16, 9, 40, 20, 0, true}, {ir.F16, ir.F32, 16, 32, 64, 8, false}, {ir.F16, ir.F16, 5, 7, 19, 0, true},
		} {
			t.Run(fmt.Sprint(p), func(t *testing.T) {
				multiply := func(dev *device.Device) []byte {
					out := matrixOn(dev, p.out, p.m, p.n, p.skip, false)
					a, b := matrixOn(dev, p.in, p.m, p.k, p.skip, false), matrixOn(dev, p.in, p.n, p.k, p.skip, p.transposed)
					args := []device.Arg{out.Arg(), a.Arg(), b.Arg(), number(32), number(32), number(32), device.Bool(true)}
					must(0, must(matMul.Bind(dev, [3]int{2, 1, 1}, args, verified())).Launch(dev.Stream()))
					if err := dev.Stream().Wait(t.Context()); err != nil {
						t.Fatal(err)
					}
					data := make([]byte, out.Buffer.Size())
					return must(data, out.Buffer.Read(0, data))
				}
				var text []byte
				reference, simulated := must(device.Open("interp")), must(device.Open("sim:"+c.Name))
				defer reference.Close()
				defer simulated.Close()
				want, got := multiply(reference), multiply(c.device(t, func(written []byte) bool { text = written; return true }))
				if !bytes.Equal(got, want) || !bytes.Equal(multiply(simulated), want) {
					t.Errorf("the product is wrong; that of the vISA is right: %v", bytes.Equal(got, want))
				}
				for _, message := range []string{"lsc_load_block2d", "lsc_store_block2d"} {
					if bytes.Contains(text, []byte(message)) != c.BlockAccess {
						t.Errorf("the text has %s: %v", message, !c.BlockAccess)
					}
				}
			})
		}
	})
}
