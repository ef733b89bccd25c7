package target

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// Parse returns the target of the given name, such as sm_80 or sm_90.
func Parse(name string) (*Target, error) {
	digits, ok := strings.CutPrefix(name, "sm_")
	version, err := strconv.ParseUint(strings.TrimSuffix(digits, "a"), 10, 16)
	if !ok || err != nil {
		return nil, fmt.Errorf("unknown GPU target %q: want sm_80, sm_86, sm_87, sm_89, sm_90 or a later one", name)
	}
	if version < 80 {
		return nil, fmt.Errorf("GPU target %s is too old: the oldest is sm_80", name)
	}
	return nvidia(int(version)), nil
}

func nvidia(version int) *Target {
	const reserved = 1024 // bytes of shared memory that the driver keeps for each program
	shared := sharedKiB(version) * 1024
	t := &Target{
		Name:             fmt.Sprintf("sm_%d", version),
		PTX:              PTX{Version: "8.0", Target: "sm_80"},
		WarpSize:         32,
		MaxThreads:       1024,
		MaxCluster:       1,
		NamedBarriers:    16,
		SharedBytes:      shared - reserved,
		SharedPerCore:    shared,
		MaxRegisters:     255,
		RegistersPerCore: 65536,
		VectorBytes:      16,
		AsyncCopy:        true,
		Fences:           true,
		PickBytes:        true,
		MatrixLoad:       true,
		Arithmetic: Arithmetic{
			SlowDivision:    true,
			Converted:       []ir.Kind{ir.F16, ir.BF16},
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
	for _, k := range []ir.Kind{ir.F16, ir.BF16, ir.F32, ir.I8} {
		t.Matrices = append(t.Matrices, warpMatrix(k, k))
	}
	t.Matrices = append(t.Matrices, doubleMatrix())
	if version >= 89 {
		t.PTX = PTX{Version: "8.4", Target: "sm_89"}
		t.Arithmetic.Converted = append(t.Arithmetic.Converted, ir.F8E4M3, ir.F8E5M2)
		for _, a := range []ir.Kind{ir.F8E4M3, ir.F8E5M2} {
			t.Matrices = append(t.Matrices, warpMatrix(a, ir.F8E4M3), warpMatrix(a, ir.F8E5M2))
		}
	}
	if version >= 90 {
		// Drivers compile plain sm_90 for every later card.
		t.PTX.Target = "sm_90"
		t.MatrixStore, t.Elect = true, true
		t.Arithmetic.Computed = append(t.Arithmetic.Computed, ir.BF16)
		t.Arithmetic.AtomicAdd = append(t.Arithmetic.AtomicAdd, ir.BF16)
		t.Arithmetic.VectorAtomicAdd = []ir.Kind{ir.F16, ir.BF16, ir.F32}
	}
	if version == 90 {
		t.PTX.Target = "sm_90a"
		t.MaxCluster, t.BulkCopy, t.MoveRegisters = 8, true, true
		for _, m := range t.Matrices {
			if m.C != ir.F64 {
				t.GroupMatrices = append(t.GroupMatrices, groupMatrix(m))
			}
		}
	}
	return t
}

// sharedKiB returns the shared memory of one core. An unknown card gets the least that any has.
func sharedKiB(version int) int {
	switch version {
	case 80, 87:
		return 164
	case 90, 100, 103, 110:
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
