package target

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/ir"
)

// PTX says which PTX a target takes. Versions count as 10·major + minor, and so do compute capabilities.
type PTX struct {
	Target     string // as in a module's header; with an "a" at its end, no other chip runs the code
	Capability int    // of the chip, which decides how some instructions are spelled
	Least      int    // the first version that knows Target
	Most       int    // the last version that its instructions need
}

// The versions of PTX that brought what some code needs.
const (
	OldestPTX       = 80 // that of CUDA 12.0, the oldest driver
	PTXFloat8       = 81 // conversions of fp8 on sm_89
	PTXVectorAtomic = 81
	PTXFloat8MMA    = 84
	PTXLocalTMA     = 86 // a tensor copy to .shared::cta
)

// ptxCapturedOverlap came with the first driver that can capture overlapping launches in a graph.
const ptxCapturedOverlap = 83

// specificPTX gives the first version that knows each chip's own target, such as sm_90a, which wgmma and setmaxnreg need.
var specificPTX = map[int]int{90: 80, 100: 86, 101: 86, 103: 88, 110: 90, 120: 87, 121: 88}

// PTXOf returns the last version of PTX that a driver knows, from its version of CUDA as 1000·major + 10·minor.
func PTXOf(cuda int) int {
	major, minor := cuda/1000, cuda%1000/10
	if major == 12 && minor >= 6 {
		minor-- // 12.6 brought none
	}
	return 10*(major-4) + min(minor, 9)
}

var nvidiaName = regexp.MustCompile(`^sm_(\d{2,3})a?(?::cuda(\d\d)\.(\d\d?))?$`)

// Parse returns the target of a name such as sm_90, or sm_90:cuda12.2 for no more than that driver knows.
func Parse(name string) (*Target, error) {
	parts := nvidiaName.FindStringSubmatch(name)
	if parts == nil {
		return nil, fmt.Errorf("unknown GPU target %q: want sm_75 or a later one, or for an old driver the like of sm_90:cuda12.2", name)
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(parts[i]) // digits, or nothing
		return n
	}
	if parts[2] == "" {
		return NVIDIA(number(1), math.MaxInt32)
	}
	return NVIDIA(number(1), 1000*number(2)+10*number(3))
}

// NVIDIA returns the target of a compute capability under a driver for a version of CUDA. Its name has that version
// only if that costs it instructions.
func NVIDIA(capability, cuda int) (*Target, error) {
	switch {
	case capability < 75:
		return nil, fmt.Errorf("GPU target sm_%d is too old: the oldest is sm_75", capability)
	case PTXOf(cuda) < max(OldestPTX, specificPTX[capability]):
		return nil, fmt.Errorf("a driver for CUDA %d.%d is too old for sm_%d", cuda/1000, cuda%1000/10, capability)
	}
	t := nvidia(capability)
	t.limitTo(cuda)
	return t, nil
}

// limitTo takes away the instructions that a driver does not know.
func (t *Target) limitTo(cuda int) {
	version := PTXOf(cuda)
	if version >= t.PTX.Most {
		return
	}
	t.Name, t.PTX.Most = fmt.Sprintf("sm_%d:cuda%d.%d", t.PTX.Capability, cuda/1000, cuda%1000/10), version
	isFloat8 := func(k ir.Kind) bool { return k.IsFloat() && k.Bits() == 8 }
	if version < PTXFloat8MMA {
		t.Matrices = slices.DeleteFunc(t.Matrices, func(m Matrix) bool { return isFloat8(m.A) })
	}
	if version < PTXFloat8 && t.PTX.Capability < 90 {
		t.Arithmetic.Converted = slices.DeleteFunc(t.Arithmetic.Converted, isFloat8)
	}
	if version < ptxCapturedOverlap {
		t.Overlap = false
	}
	if version < PTXVectorAtomic {
		t.Arithmetic.VectorAtomicAdd = nil
	}
}

// RunOn readies t's code for another card, under that card's driver, or says what the card lacks.
func (t *Target) RunOn(card *Target, cuda int) error {
	mine, its := t.PTX.Capability, card.PTX.Capability
	switch {
	case len(t.GroupMatrices) > 0 && len(card.GroupMatrices) == 0, t.MoveRegisters && !card.MoveRegisters, min(mine, 90) > its:
		return fmt.Errorf("%s has instructions that %s lacks", t.Name, card.Name)
	case mine >= 90:
		t.PTX.Target, t.PTX.Least = card.PTX.Target, card.PTX.Least
	}
	t.limitTo(cuda)
	t.SharedBytes, t.SharedPerCore = min(t.SharedBytes, card.SharedBytes), min(t.SharedPerCore, card.SharedPerCore)
	return nil
}

// nvidia starts from Turing, and adds what each generation brought.
func nvidia(version int) *Target {
	shared := sharedKiB(version) * 1024
	t := &Target{
		Name:             fmt.Sprintf("sm_%d", version),
		PTX:              PTX{Target: "sm_75", Capability: version, Least: OldestPTX, Most: OldestPTX},
		WarpSize:         32,
		MaxThreads:       1024,
		MaxCluster:       1,
		NamedBarriers:    16,
		SharedBytes:      shared,
		SharedPerCore:    shared,
		MaxRegisters:     255,
		RegistersPerCore: 65536,
		VectorBytes:      16,
		Fences:           true,
		PickBytes:        true,
		MatrixLoad:       true,
		Matrices:         turingMatrices(),
		Arithmetic: Arithmetic{
			SlowDivision:    true,
			SlowQuotients:   true,
			Converted:       []ir.Kind{ir.F16},
			Computed:        []ir.Kind{ir.F16},
			PairedFMA:       true,
			AtomicAdd:       []ir.Kind{ir.F16, ir.F32, ir.F64},
			PairedAtomicAdd: []ir.Kind{ir.F16},
			AtomicBits:      32,
			CASBits:         16,
			Math:            []string{"exp2", "rsqrt"},
			ApproxMath:      []string{"log2", "sin", "cos", "tanh", "rcp"},
		},
	}
	if version >= 80 {
		const reserved = 1024 // bytes of shared memory that the driver keeps for each program
		t.PTX.Target, t.AsyncCopy, t.SharedBytes, t.Matrices = "sm_80", true, shared-reserved, nil
		t.Arithmetic.Converted = append(t.Arithmetic.Converted, ir.BF16)
		for _, k := range []ir.Kind{ir.F16, ir.BF16, ir.F32, ir.I8} {
			t.Matrices = append(t.Matrices, warpMatrix(k, k))
		}
		t.Matrices = append(t.Matrices, doubleMatrix())
	}
	if version >= 89 {
		t.PTX.Target, t.PTX.Most = "sm_89", PTXFloat8MMA
		t.Arithmetic.Converted = append(t.Arithmetic.Converted, ir.F8E4M3, ir.F8E5M2)
		for _, a := range []ir.Kind{ir.F8E4M3, ir.F8E5M2} {
			t.Matrices = append(t.Matrices, warpMatrix(a, ir.F8E4M3), warpMatrix(a, ir.F8E5M2))
		}
	}
	if version >= 90 {
		t.PTX.Target = "sm_90" // which drivers compile for every later card
		t.MatrixStore, t.Elect, t.BulkCopy, t.MaxCluster = true, true, true, 8
		t.Overlap = true
		t.Multicast = version < 120 // ptxas makes it a call of the driver's code for later chips
		t.Arithmetic.Computed = append(t.Arithmetic.Computed, ir.BF16)
		t.Arithmetic.AtomicAdd = append(t.Arithmetic.AtomicAdd, ir.BF16)
		t.Arithmetic.VectorAtomicAdd = []ir.Kind{ir.F16, ir.BF16, ir.F32}
	}
	if version > 90 {
		t.PTX.Most = PTXLocalTMA
	}
	if first, known := specificPTX[version]; known {
		t.PTX.Target, t.PTX.Least, t.PTX.Most = t.Name+"a", first, max(t.PTX.Most, first)
		t.MoveRegisters = true
	}
	if version == 90 {
		for _, m := range t.Matrices {
			if m.C != ir.F64 {
				t.GroupMatrices = append(t.GroupMatrices, groupMatrix(m))
			}
		}
	}
	return t
}

// sharedKiB returns the shared memory of one core. An unknown card gets the least that any since sm_80 has.
func sharedKiB(version int) int {
	switch version {
	case 75:
		return 64
	case 80, 87:
		return 164
	case 90, 100, 101, 103, 110:
		return 228
	}
	return 100
}

// warpMatrix returns mma.sync.m16n8, whose K is 32 bytes. A lane holds 4 bytes in a row along K, four lanes make
// 16 bytes, and the other lane bits run along M or N.
func warpMatrix(a, b ir.Kind) Matrix {
	perWord := 4 / a.Bytes()
	m := Matrix{Product: Product{M: 16, N: 8, K: 8 * perWord, A: a, B: b, C: ir.F32}}
	if a == ir.I8 {
		m.C = ir.I32
	}
	for k := 1; k < perWord; k *= 2 {
		m.FragA.Elements = append(m.FragA.Elements, [2]int{0, k})
		m.FragB.Elements = append(m.FragB.Elements, [2]int{k, 0})
	}
	m.FragA.Elements = append(m.FragA.Elements, [2]int{8, 0}, [2]int{0, 4 * perWord})
	m.FragA.Lanes = [][2]int{{0, perWord}, {0, 2 * perWord}, {1, 0}, {2, 0}, {4, 0}}
	m.FragB.Elements = append(m.FragB.Elements, [2]int{4 * perWord, 0})
	m.FragB.Lanes = [][2]int{{perWord, 0}, {2 * perWord, 0}, {0, 1}, {0, 2}, {0, 4}}
	m.FragC.Elements = [][2]int{{0, 1}, {8, 0}}
	m.FragC.Lanes = [][2]int{{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}
	return m
}

// turingMatrices returns mma.sync.m16n8k8 for f16 and m8n8k16 for i8, which are the first half and quarter of later products.
func turingMatrices() []Matrix {
	halves, bytes := warpMatrix(ir.F16, ir.F16), warpMatrix(ir.I8, ir.I8)
	halves.K, halves.FragA.Elements, halves.FragB.Elements = 8, halves.FragA.Elements[:2], halves.FragB.Elements[:1]
	bytes.M, bytes.FragC.Elements = 8, bytes.FragC.Elements[:1]
	bytes.K, bytes.FragA.Elements, bytes.FragB.Elements = 16, bytes.FragA.Elements[:2], bytes.FragB.Elements[:2]
	return []Matrix{halves, bytes}
}

// doubleMatrix returns mma.sync.m8n8k4.
func doubleMatrix() Matrix {
	return Matrix{
		Product: Product{M: 8, N: 8, K: 4, A: ir.F64, B: ir.F64, C: ir.F64},
		FragA:   Fragment{Lanes: [][2]int{{0, 1}, {0, 2}, {1, 0}, {2, 0}, {4, 0}}},
		FragB:   Fragment{Lanes: [][2]int{{1, 0}, {2, 0}, {0, 1}, {0, 2}, {0, 4}}},
		FragC:   Fragment{Elements: [][2]int{{0, 1}}, Lanes: [][2]int{{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}},
	}
}

// groupMatrix returns wgmma.m64n8: four warps' products one below the other, with B in shared memory.
func groupMatrix(m Matrix) Matrix {
	m.M, m.MaxN, m.Transposes = 64, 256, m.A.Bits() == 16
	m.FragA.Warps = [][2]int{{16, 0}, {32, 0}}
	m.FragC.Warps = m.FragA.Warps
	m.FragB = Fragment{}
	return m
}
