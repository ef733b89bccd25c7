package target

import (
	"fmt"

	"github.com/tilego/tilego/internal/ir"
)

// SPIRV says what the modules of a target that takes SPIR-V may use.
type SPIRV struct {
	Kernel     bool // OpenCL's flavour, and not Vulkan's
	ParamBytes int  // the room for push constants

	Float64, Atomics64 bool
	Global8, Global16  bool // accesses of that many bits; without them the word around is read, or updated atomically
	SharedViews        bool // shared memory can be seen through several types; without that it is words

	FMA            FMA
	OrdersZeros    bool      // its minimum and maximum take −0 to be below +0
	KeepSpecials   []ir.Kind // floats whose signed zeros, infinities and NaNs are kept on request
	KeepSubnormals []ir.Kind // and likewise subnormals
	RoundToEven    []ir.Kind // and whose rounding can be chosen

	// AvoidsNegation is for Intel's CPU runtime, which takes a negated float to be the same in all work-items, and so
	// keeps just one copy of it across a barrier.
	AvoidsNegation bool

	// LoadsInIdleBranches is for lavapipe, which loads from an address that all lanes share even in a branch that none takes.
	// So every address must seem to differ between lanes.
	LoadsInIdleBranches bool

	MatrixMultiply bool // Intel's instruction for Matrices; without it they run on shuffles
}

// FMA is what a driver makes of a fused multiply-add.
type FMA uint8

// What a driver may do.
const (
	FMAInPractice FMA = iota // fuses it, though Vulkan does not say so
	FMAGuaranteed            // has OpFmaKHR
	FMASplit                 // rounds twice, so the writer must do without
)

// Vulkan returns what most desktop cards offer. A device replaces it with what its driver reports.
func Vulkan() *Target {
	floats := []ir.Kind{ir.F16, ir.F32, ir.F64}
	t := portable("vulkan", 32, 32<<10)
	t.Cooperative = []Product{{M: 16, N: 16, K: 16, A: ir.F16, B: ir.F16, C: ir.F32}}
	t.SPIRV = &SPIRV{
		ParamBytes: 128, Float64: true, Atomics64: true, Global8: true, Global16: true, SharedViews: true,
		KeepSpecials: floats, RoundToEven: floats, KeepSubnormals: floats[:1],
	}
	return t
}

// OpenCL returns one of Intel's cards with sub-groups of 16 and matrix units.
func OpenCL() *Target {
	t := portable("opencl", 16, 64<<10)
	t.SPIRV = &SPIRV{Kernel: true, Float64: true, Atomics64: true, Global8: true, Global16: true, SharedViews: true, MatrixMultiply: true}
	for _, k := range []ir.Kind{ir.F16, ir.BF16, ir.I8} {
		t.Matrices = append(t.Matrices, subGroupMatrix(k))
	}
	return t
}

// ParseSPIRV returns the target called vulkan or opencl.
func ParseSPIRV(name string) (*Target, error) {
	switch name {
	case "vulkan":
		return Vulkan(), nil
	case "opencl":
		return OpenCL(), nil
	}
	return nil, fmt.Errorf("unknown GPU target %q: want vulkan or opencl", name)
}

func portable(name string, warpSize, sharedBytes int) *Target {
	return &Target{
		Name: name, WarpSize: warpSize, MaxThreads: 1024, MaxCluster: 1, NamedBarriers: 1,
		SharedBytes: sharedBytes, SharedPerCore: 2 * sharedBytes, MaxRegisters: 255, RegistersPerCore: 65536, VectorBytes: 16,
		Arithmetic: Arithmetic{
			Converted: []ir.Kind{ir.F16}, AtomicBits: 32, CASBits: 32,
			Math: []string{"exp2", "rsqrt"}, ApproxMath: []string{"log2"},
		},
	}
}

// subGroupMatrix returns the systolic product as SPIR-V has it, in which a lane holds two bytes of each row of A.
func subGroupMatrix(k ir.Kind) Matrix {
	m, perLane := systolicMatrix(k, 16), 2/k.Bytes()
	m.FragA = Fragment{}
	if perLane > 1 {
		m.FragA.Elements = [][2]int{{0, 1}}
	}
	m.FragA.Elements = append(m.FragA.Elements, m.FragC.Elements...)
	for col := perLane; col < m.K; col *= 2 {
		m.FragA.Lanes = append(m.FragA.Lanes, [2]int{0, col})
	}
	return m
}
