// Package occupancy estimates the registers that a kernel's tiles take, and from that chooses how many warps share them.
//
// If two tiles of f32[128, 64] are live at once they take 16,384 registers, which is 128 for each thread of four warps.
//
// The estimates need no layouts, so they can be made before anything is planned. They bear only on speed.
package occupancy

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// OwnRegisters is how many a thread needs beside its tiles.
const OwnRegisters = 32

// Registers estimates how many each of so many threads needs.
func Registers(f *ir.Func, threads int) int { return OwnRegisters + footprintOf(f).registers/threads }

// TileRegisters returns how many of a thread's registers tiles can have around a dot. Where lanes hold copies of each
// other's operands, fragments take twice the room.
func TileRegisters(t *target.Target) int {
	if len(t.Matrices) > 0 && slices.Contains(t.Matrices[0].FragA.Lanes, [2]int{}) {
		return t.MaxRegisters * 3 / 5
	}
	return t.MaxRegisters
}

// AccumulatorRegisters returns the most registers, among all threads, that the dots of one innermost loop add to.
func AccumulatorRegisters(f *ir.Func) (most int) {
	for loop := range f.All() {
		if !loop.IsInnermostLoop() {
			continue
		}
		total := 0
		for _, op := range loop.Blocks[len(loop.Blocks)-1].Ops {
			if op.Code == ir.OpDot && !op.Args[2].Is(ir.OpDot) {
				total += layout.Bytes(op.Result()) / 4
			}
		}
		most = max(most, total)
	}
	return most
}
