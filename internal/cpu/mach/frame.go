package mach

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
)

// assignSlots lays out the frame. Slots whose times do not overlap share their bytes.
func assignSlots(f *Func, isa *vec.ISA) {
	shortenJumps(f)
	first, last := slotTimes(f)
	ending := make(map[int32][]Reg)
	offsets := make([]int32, len(f.virtuals))
	size := int32(FrameSpare + vec.SpareBytes)
	var vacant [2][]int32 // slots of eight bytes, and of a vector
	isVector := func(r Reg) int { return int(f.virtuals[r].class) & int(Vector) }

	for i := range f.Insts {
		if mem := &f.Insts[i].Mem; mem.Place == slot {
			r := Reg(mem.Disp)
			if kind := isVector(r); first[r] == int32(i) {
				if len(vacant[kind]) == 0 {
					for at := int32(0); at < 64; at += [2]int32{8, int32(isa.Bytes())}[kind] {
						vacant[kind] = append(vacant[kind], size+at)
					}
					size += 64
				}
				top := len(vacant[kind]) - 1
				offsets[r], vacant[kind] = vacant[kind][top], vacant[kind][:top]
				ending[last[r]] = append(ending[last[r]], r)
			}
			*mem = InFrame(offsets[r])
		}
		for _, r := range ending[int32(i)] {
			vacant[isVector(r)] = append(vacant[isVector(r)], offsets[r])
		}
	}
	f.Frame = int(size)
}

// placeSaves adds room to the frame for every register that f writes.
func placeSaves(f *Func, isa *vec.ISA) {
	var written locks
	for i := range f.Insts {
		if r := f.Insts[i].Dst; r > None {
			written.add(r)
		}
	}
	for _, class := range []Class{Vector, General, Mask} {
		size := 8
		if class == Vector {
			size = isa.Bytes()
		}
		for number := range uint8(32) {
			if r := Real(class, number); written.has(r) {
				f.Saves = append(f.Saves, Inst{Kind: Spill, Mem: InFrame(int32(f.Frame))}.With(r))
				f.Frame += size
			}
		}
	}
	f.Frame += -f.Frame & 63
}

// slotTimes returns each slot's first and last position. One that enters a loop lasts to the loop's end.
func slotTimes(f *Func) (first, last []int32) {
	type loop struct{ begin, end int32 }
	ends := make([]int32, f.Labels) // of the last branch to each label
	for i := range f.Insts {
		if in := &f.Insts[i]; in.Kind == Branch {
			ends[in.Imm] = int32(i)
		}
	}
	first, last = slices.Repeat([]int32{-1}, len(f.virtuals)), make([]int32, len(f.virtuals))
	var loops []loop
	for i := range f.Insts {
		in, at := &f.Insts[i], int32(i)
		switch {
		case in.Kind == Label && ends[in.Imm] > at:
			loops = append(loops, loop{at, ends[in.Imm]})
		case len(loops) > 0 && loops[len(loops)-1].end == at:
			loops = loops[:len(loops)-1]
		case in.Mem.Place == slot:
			r := in.Mem.Disp
			if first[r] < 0 {
				first[r] = at
			}
			last[r] = max(last[r], at)
			if outermost := slices.IndexFunc(loops, func(l loop) bool { return l.begin > first[r] }); outermost >= 0 {
				last[r] = max(last[r], loops[outermost].end)
			}
		}
	}
	return first, last
}

// shortenJumps drops jumps that cannot be reached or that lead to the next instruction, and turns a branch over a jump
// into one branch.
func shortenJumps(f *Func) {
	kept := f.Insts[:0]
	for i, in := range f.Insts {
		n := len(kept)
		if in.Kind == Jump && (n > 0 && kept[n-1].Kind == Jump || isNext(f.Insts[i+1:], in.Imm)) {
			continue
		}
		if in.Kind == Label && n > 1 && kept[n-1].Kind == Jump && kept[n-2].Kind == Branch && kept[n-2].Imm == in.Imm {
			kept[n-2].Cond, kept[n-2].Imm = kept[n-2].Cond^1, kept[n-1].Imm
			kept = kept[:n-1]
		}
		kept = append(kept, in)
	}
	f.Insts = kept
}

func isNext(insts []Inst, label int64) bool {
	for i := 0; i < len(insts) && insts[i].Kind == Label; i++ {
		if insts[i].Imm == label {
			return true
		}
	}
	return false
}
