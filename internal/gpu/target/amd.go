package target

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// Family is a generation of AMD GPUs.
type Family uint8

// The families.
const (
	CDNA1 Family = iota + 1
	CDNA2
	CDNA3
	CDNA4
	RDNA2
	RDNA3
	RDNA4
)

// AMD is what the writer of an AMD target's code needs to know.
type AMD struct {
	Family    Family
	Processor string   // such as gfx942
	Modes     []string // the hardware modes that the name asks for, in order, such as sramecc+ and xnack-

	DPP       bool // shuffles within rows of 16 lanes are operand modifiers, and do not pass through the LDS
	NaNMinMax bool // an f32 minimum and maximum that propagate NaN
}

// String returns ROCm's name for the processor in its modes.
func (g AMD) String() string { return strings.Join(append([]string{g.Processor}, g.Modes...), ":") }

// Features spells the modes for LLVM. In CU mode an RDNA program's waves share one cache, so its barriers flush nothing.
// LLVM is kept from allocating halves of registers, as by default before version 22: the emulator gets more of them wrong.
func (g AMD) Features() string {
	features := "+wavefrontsize64"
	if g.Family >= RDNA2 {
		features = "+wavefrontsize32,+cumode"
	}
	if g.Family >= RDNA3 {
		features += ",-real-true16"
	}
	for _, mode := range g.Modes {
		features += "," + mode[len(mode)-1:] + mode[:len(mode)-1]
	}
	return features
}

var amdFamilies = map[Family][]string{
	CDNA1: {"gfx908"},
	CDNA2: {"gfx90a"},
	CDNA3: {"gfx942"},
	CDNA4: {"gfx950"},
	RDNA2: {"gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"},
	RDNA3: {"gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"},
	RDNA4: {"gfx1200", "gfx1201"},
}

var cdna = []Family{CDNA1, CDNA2, CDNA3, CDNA4}

// amdFeatures lists the families that have each suffix of a name. The first two are modes of the hardware. The others
// are instructions that no independent executor has run for us, which are left alone unless the name asks for them.
var amdFeatures = map[string][]Family{
	"sramecc": cdna,
	"xnack":   cdna,

	"direct":    cdna,
	"dpp":       {CDNA2, CDNA3, CDNA4, RDNA3, RDNA4},
	"mfma32":    cdna,
	"transpose": {CDNA4},
	"xf32":      {CDNA3},
}

// ParseAMD returns the target of a name such as gfx1100 or gfx942:sramecc+:xnack-.
func ParseAMD(name string) (*Target, error) {
	parts := strings.Split(name, ":")
	gpu, on := AMD{Processor: parts[0]}, map[string]bool{}
	var known []string
	for family := CDNA1; family <= RDNA4; family++ {
		known = append(known, amdFamilies[family]...)
		if slices.Contains(amdFamilies[family], gpu.Processor) {
			gpu.Family = family
		}
	}
	if gpu.Family == 0 {
		return nil, fmt.Errorf("unknown AMD GPU %q; the known ones are %s", gpu.Processor, strings.Join(known, ", "))
	}
	features := slices.DeleteFunc(slices.Sorted(maps.Keys(amdFeatures)), func(feature string) bool {
		return !slices.Contains(amdFeatures[feature], gpu.Family)
	})
	for _, suffix := range slices.Sorted(slices.Values(parts[1:])) {
		feature := strings.TrimRight(suffix, "+-")
		if _, repeated := on[feature]; repeated || len(suffix) != len(feature)+1 || !slices.Contains(features, feature) {
			return nil, fmt.Errorf("%s: bad suffix %q; %s has the features %v, each given once with + or -", name, suffix, gpu.Processor, features)
		}
		on[feature] = strings.HasSuffix(suffix, "+")
		if feature == "sramecc" || feature == "xnack" {
			gpu.Modes = append(gpu.Modes, suffix)
		}
	}
	return amd(name, gpu, on), nil
}

func amd(name string, gpu AMD, on map[string]bool) *Target {
	const KiB = 1024
	family := gpu.Family
	gpu.DPP, gpu.NaNMinMax = on["dpp"], family == CDNA4 || family == RDNA4
	t := &Target{
		Name:             name,
		AMD:              gpu,
		WarpSize:         64,
		MaxThreads:       1024,
		MaxCluster:       1,
		NamedBarriers:    1,
		SharedBytes:      64 * KiB,
		SharedPerCore:    64 * KiB,
		MaxRegisters:     256,
		RegistersPerCore: 128 * KiB,
		VectorBytes:      16,
		TransposedLoad:   on["transpose"],
		Arithmetic: Arithmetic{
			Converted:  []ir.Kind{ir.F16},
			AtomicAdd:  []ir.Kind{ir.F32, ir.F64},
			AtomicBits: 32,
			CASBits:    32,
			Math:       []string{"exp2", "rsqrt"},
			ApproxMath: []string{"log2", "sin", "cos"},
		},
	}
	switch family {
	case CDNA1:
		t.RegistersPerCore = 64 * KiB
	case CDNA2:
		t.Arithmetic.PairedAtomicAdd = []ir.Kind{ir.F16}
	case CDNA4:
		t.SharedBytes, t.SharedPerCore = 160*KiB, 160*KiB
		t.Arithmetic.Converted = append(t.Arithmetic.Converted, ir.BF16)
	case RDNA2, RDNA3, RDNA4:
		t.WarpSize, t.RegistersPerCore = 32, 64*KiB
	}
	if family == CDNA3 || family == CDNA4 || family == RDNA4 {
		t.Arithmetic.PairedAtomicAdd = []ir.Kind{ir.F16, ir.BF16}
	}
	if paired := t.Arithmetic.PairedAtomicAdd; paired != nil {
		// An element with no neighbour is left to LLVM, which swaps the word that holds it.
		t.Arithmetic.AtomicAdd, t.Arithmetic.CASBits = append(t.Arithmetic.AtomicAdd, paired...), 16
	}
	if on["direct"] {
		t.LinearCopy = []int{4}
		if family == CDNA4 {
			t.LinearCopy = []int{4, 16}
		}
	}
	if on["xf32"] {
		t.Matrices = append(t.Matrices, mfma(16, 8, ir.F32, ir.F32))
	}
	if on["mfma32"] {
		t.Matrices = append(t.Matrices, amdMatrices(family, 32)...)
	}
	t.Matrices = append(t.Matrices, amdMatrices(family, 16)...)
	return t
}

// mfmaDepths gives K of each family's 16×16 instructions; that of a 32×32 one is half. CDNA3's fp8 instructions take
// the FNUZ formats, which no kernel has.
var mfmaDepths = map[Family][ir.Ptr]int{
	CDNA1: {ir.F16: 16, ir.BF16: 8, ir.F32: 4, ir.I8: 16},
	CDNA2: {ir.F16: 16, ir.BF16: 16, ir.F32: 4, ir.I8: 16, ir.F64: 4},
	CDNA3: {ir.F16: 16, ir.BF16: 16, ir.F32: 4, ir.I8: 32, ir.F64: 4},
	CDNA4: {ir.F16: 32, ir.BF16: 32, ir.F32: 4, ir.I8: 64, ir.F64: 4, ir.F8E4M3: 32, ir.F8E5M2: 32},
}

func amdMatrices(family Family, size int) (matrices []Matrix) {
	const e4, e5 = ir.F8E4M3, ir.F8E5M2
	for _, kinds := range [][2]ir.Kind{
		{ir.F16, ir.F16}, {ir.BF16, ir.BF16}, {ir.I8, ir.I8}, {ir.F32, ir.F32}, {ir.F64, ir.F64}, {e4, e4}, {e4, e5}, {e5, e4}, {e5, e5},
	} {
		a, b := kinds[0], kinds[1]
		switch depth := mfmaDepths[family][a]; {
		case depth > 0 && (size == 16 || a != ir.F64):
			m := mfma(size, depth*16/size, a, b)
			m.Exact = a == ir.F32
			matrices = append(matrices, m)
		case family == RDNA3 && (a.Bits() == 16 || a == ir.I8), family == RDNA4 && a.Bits() <= 16:
			matrices = append(matrices, wmma(family, a, b))
		}
	}
	return matrices
}

// doubling returns the bases from, 2·from, … below to, along the rows for axis 0 and along the columns for axis 1.
func doubling(axis, from, to int) (bases [][2]int) {
	for step := from; step < to; step *= 2 {
		var base [2]int
		base[axis] = step
		bases = append(bases, base)
	}
	return bases
}

// squareMatrix returns a product whose B is laid out as the transpose of its A. The writer swaps the two, so that the
// hardware works out Cᵀ = Bᵀ·Aᵀ: then a lane holds runs along a row of C, ready to be stored or to be the next A.
func squareMatrix(size, depth int, a, b ir.Kind, fragA, fragC Fragment) Matrix {
	m := Matrix{Product: Product{M: size, N: size, K: depth, A: a, B: b, C: max(a, ir.F32)}, FragA: fragA, FragC: fragC}
	if a == ir.I8 {
		m.C = ir.I32
	}
	for _, base := range fragA.Elements {
		m.FragB.Elements = append(m.FragB.Elements, [2]int{base[1], base[0]})
	}
	for _, base := range fragA.Lanes {
		m.FragB.Lanes = append(m.FragB.Lanes, [2]int{base[1], base[0]})
	}
	return m
}

// mfma returns a product of 64 lanes. The low lane bits choose a row of A, and the others share out K in runs. A lane
// holds C in runs of four, or of one for f64.
func mfma(size, depth int, a, b ir.Kind) Matrix {
	groups, run := 64/size, 4
	if a == ir.F64 {
		run = 1
	}
	return squareMatrix(size, depth, a, b,
		Fragment{
			Elements: doubling(1, 1, depth/groups),
			Lanes:    slices.Concat(doubling(0, 1, size), doubling(1, depth/groups, depth)),
		},
		Fragment{
			Elements: slices.Concat(doubling(1, 1, run), doubling(1, run*groups, size)),
			Lanes:    slices.Concat(doubling(0, 1, size), doubling(1, run, run*groups)),
		})
}

// wmma returns a 16×16×16 product of 32 lanes. On RDNA3 both halves of the wave hold all of A and B; on RDNA4 they
// take turns along K, 8 bytes at a time.
func wmma(family Family, a, b ir.Kind) Matrix {
	rows, cols := doubling(0, 1, 16), doubling(1, 1, 16)
	if family == RDNA3 {
		return squareMatrix(16, 16, a, b,
			Fragment{Elements: cols, Lanes: slices.Concat(rows, [][2]int{{0, 0}})},
			Fragment{Elements: doubling(1, 2, 16), Lanes: slices.Concat(rows, [][2]int{{0, 1}})})
	}
	run := 8 / a.Bytes()
	return squareMatrix(16, 16, a, b,
		Fragment{Elements: slices.Concat(doubling(1, 1, run), doubling(1, 2*run, 16)), Lanes: slices.Concat(rows, [][2]int{{0, run}})},
		Fragment{Elements: doubling(1, 1, 8), Lanes: slices.Concat(rows, [][2]int{{0, 8}})})
}
