// Package target describes GPUs as data. Lowering asks a Target what it can do, never who made it.
//
// A matrix instruction is a record that says which thread holds which element of each operand. In the accumulator of
// NVIDIA's 16×8×16 product the element bits give (0, 1) and (8, 0), and the lane bits (0, 2), (0, 4), (1, 0), (2, 0)
// and (4, 0). So element 3 of lane 5 is at (0, 1) ^ (8, 0) ^ (0, 2) ^ (1, 0) = row 9, column 3.
//
// Every call of [Parse] returns a new Target, which its caller may adjust to what a driver reports.
package target

// Target is one kind of GPU.
type Target struct {
	Name  string
	PTX   PTX    // zero for a target that takes no PTX
	VISA  VISA   // likewise
	SPIRV *SPIRV // nil for one that takes no SPIR-V
	AMD   AMD    // zero for a target that takes no AMD code object

	WarpSize         int
	MaxThreads       int // in a program
	MaxCluster       int // programs that can run together and reach each other's shared memory; 1 without clusters
	NamedBarriers    int // number 0 is the barrier of the whole program
	SharedBytes      int // the most that one program can have
	SharedPerCore    int // for all the programs that are resident on one core
	MaxRegisters     int // of 32 bits, for a thread
	RegistersPerCore int
	VectorBytes      int // the widest access of one thread

	AsyncCopy     bool // copies from global to shared memory that bypass registers
	MatrixLoad    bool // 8×8 matrices from shared memory to fragments
	MatrixStore   bool // and back
	BlockAccess   bool // fragments straight from and to 2-D arrays in global memory
	BulkCopy      bool // tiles moved through tensor maps, with the mbarriers and proxy fences that they need
	Multicast     bool // and from one copy to several programs of a cluster, in hardware
	Overlap       bool // a launch can start before the previous one has ended, and wait for it by itself
	Elect         bool // an instruction that picks one lane
	Fences        bool // a fence can order many relaxed atomics, each of which would otherwise have one of its own
	PickBytes     bool // an instruction that makes a word of any bytes of two others
	SlowCompiler  bool // the driver takes so long over long code that a dot should be a loop
	MoveRegisters bool // warp groups can pass registers to each other, as with setmaxnreg

	LinearCopy     []int // widths, in bytes, of copies to shared memory in which a warp's lanes write side by side
	TransposedLoad bool  // 4×16 matrices of 16-bit elements from shared memory, a column to each lane

	Matrices      []Matrix  // products of one warp
	Cooperative   []Product // products of one warp on matrices with no visible layout, the best first
	GroupMatrices []Matrix  // asynchronous products of a warp group, at their least N: see [Matrix.Widened]

	Arithmetic Arithmetic
}

// RegisterLimit returns how many registers each thread can have at most, in a program of the given warps that has a core to itself.
func (t *Target) RegisterLimit(warps int) int {
	most := t.MaxRegisters
	if t.AMD.Family >= CDNA1 && t.AMD.Family <= CDNA4 || warps <= t.VISA.LargeFileWarps {
		most *= 2 // with the accumulation registers, or the large register file
	}
	return min(most, t.RegistersPerCore/(warps*t.WarpSize))
}
