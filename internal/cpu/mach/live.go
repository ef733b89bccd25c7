package mach

import (
	"math"
	"math/bits"
	"slices"
)

const never = math.MaxInt32

// liveness says where each virtual register is used. Positions are indices of instructions.
// A value from outside a loop that is used in it counts as used at the loop's end too.
type liveness struct {
	def    []int32 // −1 for a constant
	starts []int32 // uses[starts[r]:starts[r+1]] are r's, in order
	uses   []int32
	spans  []span // by region
}

// span describes a loop or an if.
type span struct {
	begin, middle, end int32 // middle is where the second branch begins

	outside   []outsideUse    // the values from outside that a loop uses
	pressure  [NumClasses]int // the most registers that a loop's own values need at once
	innermost bool
}

type outsideUse struct {
	reg    Reg
	weight int  // roughly how often it is used in one iteration
	loaded bool // some use cannot take it from memory
}

func analyze(f *Func) *liveness {
	l := &liveness{def: slices.Repeat([]int32{-1}, len(f.virtuals)), spans: make([]span, len(f.regions))}
	type use struct {
		reg Reg
		at  int32
	}
	type openLoop struct {
		*span
		index map[Reg]int // into outside
	}
	uses := make([]use, 0, 3*len(f.Insts))
	var loops []openLoop
	note := func(u outsideUse, at int32) {
		uses = append(uses, use{u.reg, at})
		if len(loops) == 0 || l.def[u.reg] >= loops[len(loops)-1].begin {
			return
		}
		loop := loops[len(loops)-1]
		if i, seen := loop.index[u.reg]; seen {
			loop.outside[i].weight += u.weight
			loop.outside[i].loaded = loop.outside[i].loaded || u.loaded
		} else {
			loop.index[u.reg], loop.outside = len(loop.outside), append(loop.outside, u)
		}
	}
	for i := range f.Insts {
		in, at := &f.Insts[i], int32(i)
		for arg, r := range f.reads(in) {
			if r <= None {
				continue
			}
			if l.def[r] < 0 && f.virtuals[r].constant == 0 {
				l.def[r] = at // a temporary
			}
			note(outsideUse{r, 1, in.Kind == Plain && (in.Folds>>arg&1 == 0 || in.Mem.Place != Nowhere)}, at)
		}
		f.eachWrite(in, func(r Reg) { l.def[r] = at })
		switch in.Kind {
		case beginIf:
			l.spans[in.Imm].begin = at
		case beginElse:
			l.spans[in.Imm].middle = at
		case endIf:
			l.spans[in.Imm].end = at
		case beginLoop:
			if len(loops) > 0 {
				loops[len(loops)-1].innermost = false
			}
			l.spans[in.Imm] = span{begin: at, innermost: true}
			loops = append(loops, openLoop{&l.spans[in.Imm], map[Reg]int{}})
		case endLoop:
			loops, l.spans[in.Imm].end = loops[:len(loops)-1], at
			for _, u := range l.spans[in.Imm].outside {
				note(outsideUse{u.reg, min(4*u.weight, 1<<20), u.loaded}, at)
			}
		}
	}

	l.starts, l.uses = make([]int32, len(f.virtuals)+2), make([]int32, len(uses))
	for _, u := range uses {
		l.starts[u.reg+2]++
	}
	for r := 2; r < len(l.starts); r++ {
		l.starts[r] += l.starts[r-1]
	}
	for _, u := range uses {
		l.uses[l.starts[u.reg+1]] = u.at
		l.starts[u.reg+1]++
	}
	return l
}

// nextUse returns r's first use after a position, or never.
func (l *liveness) nextUse(r Reg, after int32) int32 {
	uses := l.uses[l.starts[r]:l.starts[r+1]]
	if i, _ := slices.BinarySearch(uses, after+1); i < len(uses) {
		return uses[i]
	}
	return never
}

// measure sets a loop's pressure.
func (l *liveness) measure(f *Func, loop *span) {
	changes := make([][NumClasses]int32, loop.end-loop.begin+1)
	for at := loop.begin; at < loop.end; at++ {
		f.eachWrite(&f.Insts[at], func(r Reg) {
			last := at + 1
			if l.starts[r+1] > l.starts[r] {
				last = l.uses[l.starts[r+1]-1]
			}
			changes[at-loop.begin][f.virtuals[r].class]++
			changes[last-loop.begin][f.virtuals[r].class]--
		})
	}
	var live [NumClasses]int
	for i, change := range changes {
		in := &f.Insts[int(loop.begin)+i]
		extra := [NumClasses]int{General: bits.OnesCount32(in.Clobbers)}
		if in.Kind == Poll {
			extra[General]++
		}
		if in.Traits&Early != 0 {
			extra[f.virtuals[in.Dst].class] += 2
		}
		for class := range NumClasses {
			loop.pressure[class] = max(loop.pressure[class], live[class]+extra[class])
			live[class] += int(change[class])
		}
	}
}
