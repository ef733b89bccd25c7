package schedule

import (
	"github.com/tilego/tilego/internal/gpu/occupancy"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Producer is the warps that warp specialisation adds to a kernel.
type Producer struct {
	Warps int

	// If not zero, each thread starts with Start registers, and setmaxnreg moves them from the producer to the consumers.
	Start, ProducerRegisters, ConsumerRegisters int
}

const (
	producerRegisters = 40 // that a producer thread keeps
	smallAccumulators = 64 // registers of a thread, in each of two warp groups
)

// fitsTwice reports whether a core has the registers for two programs.
func fitsTwice(k *kernel) bool {
	return occupancy.AccumulatorRegisters(k.Func) <= smallAccumulators*2*target.GroupWarps*k.Target.WarpSize
}

// hasWideDot reports whether one instruction would take more registers than paired programs start with, which the assembler refuses.
func hasWideDot(k *kernel) bool {
	const mostColumns = 192
	for op := range k.Func.All() {
		if op.Code == ir.OpDot && op.Result().Type.Shape.Dim(op.Result().Type.Shape.Rank()-1) > mostColumns {
			return true
		}
	}
	return false
}

// producerOf returns one warp, or a whole warp group where the consumers need its registers, since only a group can give
// them up. programs is how many shared memory has room for on a core.
func producerOf(k *kernel, programs int) *Producer {
	consumers, accumulators := 1<<k.Machine.Warps, occupancy.AccumulatorRegisters(k.Func)/k.Threads()
	// Two programs of five warps have only 168 registers for each thread, and a kernel's rare body counts towards those too.
	paired := consumers == target.GroupWarps && programs >= 2 && accumulators <= 5*smallAccumulators/2 && !hasWideDot(k) &&
		(accumulators > smallAccumulators || programs == 2 && plan.RareArm(k.Func.Body) != nil)
	if !k.Target.MoveRegisters || !paired && (consumers <= target.GroupWarps || fitsTwice(k) && consumers <= 2*target.GroupWarps) {
		return &Producer{Warps: 1}
	}
	threads := (consumers + target.GroupWarps) * k.Target.WarpSize
	if paired {
		threads *= 2
	}
	start := k.Target.RegistersPerCore / threads &^ 7
	spare := (start - producerRegisters) * target.GroupWarps
	return &Producer{target.GroupWarps, start, producerRegisters, (start + spare>>k.Machine.Warps) &^ 7}
}
