package visa

import "slices"

// A thread has smallFile registers, or largeFile if only half as many threads share a core.
const (
	smallFile = 128
	largeFile = 256
)

// registerFile returns how many registers each of a program's hardware threads should have.
func (p *program) registerFile(warps int) int {
	const spare = 16 // for the finalizer's own use, and for gaps between variables
	if warps <= p.target.VISA.LargeFileWarps && p.pressure() > smallFile-spare {
		return largeFile
	}
	return smallFile
}

// pressure estimates the most registers that are live at once: a variable lives from its first mention to its last, or
// to the end of a loop that it enters.
func (p *program) pressure() int {
	type span struct{ first, last int }
	lives, labels := make([]span, len(p.variables)), map[uint64]int{}
	var loops []span
	for i, in := range p.code {
		at := i + 1
		mention := func(v *variable) {
			lives[v.id].last = at
			if lives[v.id].first == 0 {
				lives[v.id].first = at
			}
		}
		in.reads(mention)
		if in.result.form == region {
			mention(in.result.of)
		}
		if in.op == opLabel {
			labels[in.operands[0].bits] = at
		} else if (in.op == opGoto || in.op == opJump) && labels[in.operands[0].bits] > 0 {
			loops = append(loops, span{labels[in.operands[0].bits], at})
		}
	}
	changes := make([]int, len(p.code)+2)
	for id, life := range lives {
		// Loops are in the order of their ends.
		next, _ := slices.BinarySearchFunc(loops, life.last, func(loop span, at int) int { return loop.last - at })
		for _, loop := range loops[next:] {
			if life.first < loop.first && loop.first <= life.last {
				life.last = loop.last
			}
		}
		if life.first > 0 {
			changes[life.first] += p.variables[id].bytes
			changes[life.last+1] -= p.variables[id].bytes
		}
	}
	var live, most int
	for _, change := range changes {
		live += change
		most = max(most, live)
	}
	return most / p.register
}
