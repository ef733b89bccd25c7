package visa_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/gpu/write/visa"
	"github.com/tilego/tilego/internal/gpu/write/visa/visatest"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// drive has the compiler of Intel's driver make a device binary, and returns the vISA that it gave its finalizer.
func (c chip) drive(t *testing.T, dir string, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Tool(t, "ocloc"), append([]string{"compile", "-device", c.driver}, args...)...)
	// Debian 12's driver is older than messages of 8 lanes, and must be told of them.
	command.Dir, command.Env = dir, append(os.Environ(), "IGC_EnableLSC=1", "IGC_VISAOptions=-enableHalfLSC", "IGC_ShaderDumpEnable=1", "IGC_DumpToCustomDir="+dir)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("ocloc: %v\n%.2000s", err, out)
	}
	dumps, _ := filepath.Glob(filepath.Join(dir, "*[0-9].visaasm"))
	if len(dumps) != 1 {
		t.Fatalf("ocloc left the vISA files %v, want one", dumps)
	}
	text, err := os.ReadFile(dumps[0])
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// The driver's own vISA, with its own inputs, must still give the right results.
func TestWrappedSamples(t *testing.T) {
	forEachChip(t, func(t *testing.T, c chip) {
		for _, s := range threadtest.Samples(c.Target) {
			t.Run(s.Name, func(t *testing.T) {
				module, err := visa.Wrap(s.Kernel, c.Target)
				if err != nil {
					t.Fatal(err)
				}
				dir := inFolder(t, "k.spv", module)
				tool(t, dir, "spirv-val", "k.spv")
				text := c.drive(t, dir, "-spirv_input", "-file", "k.spv")
				mem, args := s.Memory()
				l := c.launchOf(s.Kernel, s.Grid, nil, mem)
				// A wrapped kernel also asks for the grid, which the driver puts after the arguments.
				grid := [3]uint32{uint32(s.Grid[0]), uint32(s.Grid[1]), uint32(s.Grid[2])}
				l.Inputs = append(driverInputs(args), must(binary.Append(nil, binary.LittleEndian, grid)))
				if err := c.interpret(t.Context(), text, l); err != nil {
					t.Fatal(err)
				}
				if err := s.Check(mem[len(mem)-1].Data); err != nil {
					t.Error(err)
				}
			})
		}
	})
}

// driverInputs returns the inputs of a kernel of the driver's: the global offset, which is zero, and the arguments.
func driverInputs(args []uint64) [][]byte { return append([][]byte{nil}, bytesOf(args)...) }

// The interpreter and the writer could share a misreading of the specification. Intel's compiler cannot.
func TestInterpreterOnIntelsCode(t *testing.T) {
	const threads = 2 * 64
	forEachChip(t, func(t *testing.T, c chip) {
		options := fmt.Sprintf("-DLANES=%d -cl-intel-greater-than-4GB-buffer-required", c.WarpSize)
		text := c.drive(t, inFolder(t, "k.cl", must(os.ReadFile("testdata/mixed.cl"))), "-file", "k.cl", "-options", options)
		random, in := rand.New(rand.NewPCG(1, 2)), make([]int32, threads)
		for i := range in {
			in[i] = int32(random.Uint32())
		}
		mem := memory.Map{{Data: make([]byte, 64*threads)}, {Data: must(binary.Append(nil, binary.LittleEndian, in))}, {Data: make([]byte, 8)}}
		inputs := driverInputs([]uint64{mem[0].Address(), mem[1].Address(), mem[2].Address()})
		if err := c.interpret(t.Context(), text, visatest.Launch{Grid: [3]int{2, 1, 1}, Threads: 64, SharedBytes: 256, Inputs: inputs, Memory: mem}); err != nil {
			t.Fatal(err)
		}
		var total uint64
		for i, x := range in {
			thread, steps := int32(i%64), 0
			for n := thread + 1; n != 1; steps++ {
				n = [2]int32{n / 2, 3*n + 1}[n%2]
			}
			want := [8]int64{
				int64(steps),
				int64(in[i^63])*int64(x) + int64(x)<<(thread&31),
				int64(in[i&^(c.WarpSize-1)+(i*3+1)%c.WarpSize]),
				int64(math.Float32bits(float32(-float64(float32(x))*float64(float32(0.3)) + math.Abs(math.Floor(float64(float32(x))*0x1p-20))))),
				int64(bits.LeadingZeros32(uint32(x>>(thread%32)&0xffffff)) + 100*bits.OnesCount32(uint32(x)) + 10000*int(int8(x>>8))),
				int64(uint32(uint64(uint32(x))*0x9e3779b9>>32) + uint32(min(x, thread))),
				int64(float32(float32(x) * 0.001)),
			}
			var got [8]int64
			must(binary.Decode(mem[0].Data[64*i:], binary.LittleEndian, &got))
			if got != want {
				t.Fatalf("thread %d gives %v, want %v", i, got, want)
			}
			if x > 0 {
				total += uint64(thread) << (thread % 2 * 32)
			}
		}
		if got := binary.LittleEndian.Uint64(mem[2].Data); got != total {
			t.Errorf("the totals are %#x, want %#x", got, total)
		}
	})
}

func TestInterpreterOnIntelsProduct(t *testing.T) {
	const rows, rowBytes = 32, 64
	room := memory.Buffer{Data: make([]byte, 5*rows*rowBytes)}
	room.Data = room.Data[-room.Address()%64:]
	element := func(array, row, col int) float64 { return float64((array+3*row+col*col)%11 - 5) }
	var args []uint64
	for array := range 4 {
		args = append(args, room.Address()+uint64(array*rows*rowBytes))
		for i := range rows * rowBytes / 2 {
			binary.LittleEndian.PutUint16(room.Data[array*rows*rowBytes+2*i:], uint16(scalar.FromFloat(ir.F16, element(array, i/32, i%32))))
		}
	}
	k := must(visatest.Parse(string(must(os.ReadFile("testdata/product.visaasm"))), 64))
	if err := k.Run(t.Context(), visatest.Launch{Grid: [3]int{1, 1, 1}, Threads: 16, Inputs: bytesOf(args), Memory: memory.Map{room}}); err != nil {
		t.Fatal(err)
	}
	for i := range 8 * 16 {
		row, col, want := i/16, i%16, 0.0
		for depth := range 16 {
			want += element(1, 1+row, 2+depth) * (element(2, 3+depth, 4+col) + element(3, 5+col, 6+depth))
		}
		if got := math.Float32frombits(binary.LittleEndian.Uint32(room.Data[2*rowBytes+4*i:])); float64(got) != want {
			t.Fatalf("element (%d, %d) is %v, want %v", row, col, got, want)
		}
	}
}
