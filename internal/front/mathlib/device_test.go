package mathlib_test

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/mathlib"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

const deviceTile = 128

// mapping is a kernel that applies a function to arrays. The last array takes the results.
type mapping struct {
	name  string
	kinds []ir.Kind
}

func (m mapping) Name() string { return m.name }

func (mapping) TypeParams() []front.TypeParam { return nil }

func (m mapping) Params() (params []front.Param) {
	for i, k := range m.kinds {
		params = append(params, front.Param{Name: "p" + strconv.Itoa(i), Class: front.Pointer, Elem: front.Elem{Kind: k}})
	}
	return params
}

func (m mapping) Build(front.Binding) (*ir.Func, error) {
	b, i32, shape := ir.NewBuilder(ir.NewFunc(m.name)), ir.Scalar(ir.I32), ir.ShapeOf(deviceTile)
	start := b.Arith(ir.OpMul, b.Value(ir.OpProgramID, i32, ir.Axis(0)), b.Int(i32, deviceTile))
	index := b.Arith(ir.OpAdd, b.Broadcast(start, shape), b.Iota(shape, 0))
	var args []*ir.Value
	for i, param := range m.Params() {
		p := b.Arith(ir.OpAddPtr, b.Broadcast(b.Func.AddParam(param.Name, ir.PointerTo(param.Elem.Kind)), shape), index)
		if i < len(m.kinds)-1 {
			args = append(args, b.Load(p, nil, nil))
		} else {
			b.Store(p, mathlib.Call(b, m.name, 0, args...), nil)
		}
	}
	return b.Func, nil
}

func (m mapping) run(t *testing.T, dev *device.Device, columns [][]float64) []float64 {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatalf("%s: %v", m.name, err)
		}
	}
	n := len(columns[0])
	var (
		args []device.Arg
		view device.View
		data []byte
		err  error
	)
	for i, k := range m.kinds {
		view, err = dev.NewView(front.Elem{Kind: k}, []int64{int64(n)})
		must(err)
		data = make([]byte, n*k.Bytes()+8)
		for row, x := range columns[i%len(columns)] {
			binary.LittleEndian.PutUint64(data[row*k.Bytes():], toBits(k, x))
		}
		must(view.Write(data[:len(data)-8]))
		args = append(args, view.Arg())
	}
	call, err := device.NewKernel(m).Bind(dev, [3]int{n / deviceTile, 1, 1}, args, device.Options{})
	must(err)
	must(call.Launch(dev.Stream()))
	must(dev.Stream().Wait(t.Context()))
	must(view.Read(data[:len(data)-8]))
	results, k := make([]float64, n), view.Elem.Kind
	for row := range results {
		results[row] = fromBits(k, k.Wrap(binary.LittleEndian.Uint64(data[row*k.Bytes():])))
	}
	return results
}

// TestDevices holds every back end to the manual's bounds, which no launch that is judged by a tolerance would do.
func TestDevices(t *testing.T) {
	bounds := documentedBounds(t)
	for _, name := range slices.DeleteFunc(device.ForTests(), func(name string) bool { return name == "interp" }) {
		t.Run(name, func(t *testing.T) {
			dev, err := device.Open(name)
			if err != nil {
				t.Fatal(err)
			}
			defer dev.Close()
			onGPU := !strings.HasPrefix(name, "cpu")
			for _, name := range mathlib.Names() {
				for _, k := range floats {
					signature, _ := mathlib.Lookup(name)
					kinds, result := signature.Kinds(k)
					columns := thinned(inputs(name, k, *samples/8), *samples/4/deviceTile*deviceTile)
					if dev.Info().Target == "vulkan" {
						avoidSubnormals(name, k, columns)
					}
					most, at := worst(name, k, bounds[name], columns, mapping{name, append(kinds, result)}.run(t, dev, columns))
					allowed := bounds[name].ulps[k]
					if onGPU && k == ir.F32 {
						allowed = max(allowed, map[string]float64{"exp2": 3, "rsqrt": 3, "exp": 3 + 1.25*min(math.Abs(at[0]), 104)}[name])
					}
					if dev.Info().Software && at[0] == math.MaxFloat64 && (name == "fmod" || name == "remainder") {
						continue // lavapipe does not fuse, so a product on the way overflows
					}
					if most > allowed {
						t.Errorf("%s%v in %v is %.2f ULP off, but the manual promises %g", name, at[:len(columns)], k, most, allowed)
					}
				}
			}
		})
	}
}

// avoidSubnormals puts ones in the rows that have an argument or a result whose last bits a subnormal would hold, since
// Vulkan may take those for zeros.
func avoidSubnormals(name string, k ir.Kind, columns [][]float64) {
	least, reference := map[ir.Kind]float64{ir.F32: 0x1p-102, ir.F64: 0x1p-969}[k], scalar.Reference(name, k)
	for row := range columns[0] {
		var x [4]float64
		for i, column := range columns {
			x[i] = column[row]
		}
		x[3] = reference(x[0], x[1], x[2])
		if slices.ContainsFunc(x[:], func(v float64) bool { return v != 0 && math.Abs(v) < least }) {
			for _, column := range columns {
				column[row] = 1
			}
		}
	}
}

// thinned returns n rows, spread evenly over the columns.
func thinned(columns [][]float64, n int) [][]float64 {
	picked := make([][]float64, len(columns))
	for i, column := range columns {
		for row := range n {
			picked[i] = append(picked[i], column[row*len(column)/n])
		}
	}
	return picked
}
