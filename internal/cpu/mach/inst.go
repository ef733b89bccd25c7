package mach

// Class is a kind of register.
type Class uint8

// The classes. Scalar floats live in vector registers.
const (
	General Class = iota
	Vector
	Mask
	NumClasses
)

// Reg is a virtual register, which is written once, or after allocation a real one.
type Reg int32

// Operands that are no register.
const (
	None   Reg = 0
	Memory Reg = -1 // the instruction's memory operand
)

const numReal = 32*int(NumClasses) + 1

// Real returns the real register with the given number.
func Real(class Class, number uint8) Reg { return Reg(class)*32 + Reg(number) + 1 }

// Number returns a real register's number within its class.
func (r Reg) Number() uint8 { return uint8(r-1) % 32 }

// Class returns a real register's class.
func (r Reg) Class() Class { return Class((r - 1) / 32) }

// Cond is a target's condition on the flags. Its lowest bit negates it.
type Cond uint8

// Kind says whether an instruction is the target's own or one that every target encodes.
type Kind uint8

// Always is the Imm of a Poll that pauses unasked.
const Always = 1

// The kinds. None of those that the allocator adds may change the flags.
const (
	Plain  Kind = iota // the target's Op
	Move               // Dst = Args[0], a register or Memory
	Spill              // Memory = Args[0]
	Label              // Imm names this place; Aligned asks for the alignment of a loop
	Jump               // to the label Imm
	Branch             // to the label Imm if Cond holds
	Poll               // may pause, and may overwrite Args[0] and the flags

	// Before allocation, control flow is these brackets, whose Imm is the index of their region.

	beginLoop
	endLoop // repeats if Cond holds
	beginIf // takes the first branch if Cond holds
	beginElse
	endIf
)

// ExitLabel is the end of the program, which the target places.
const ExitLabel = 0

// Traits are what the allocator must know of an instruction besides its operands.
type Traits uint8

// The traits.
const (
	Effect    Traits = 1 << iota // must run though Dst is unused, as must any instruction without Dst
	SetsFlags                    // matters only to the next instruction
	Early                        // Dst is written before the operands are read, and so shares a register with none
	Aligned
)

// The places in Inst.Args after the three sources.
const (
	MaskArg = 3 + iota
	Base
	Index
	numArgs
)

// Place says where a memory operand is.
type Place uint8

// The places.
const (
	Nowhere Place = iota
	Address       // Args[Base] + Args[Index]·Scale + Disp
	Frame         // Disp bytes above the stack pointer
	Pool          // the constant Func.Consts[Disp]
	slot          // the stack slot of the virtual register Disp
)

// Mem describes a memory operand.
type Mem struct {
	Place     Place
	Scale     uint8
	Broadcast bool // one element stands for every lane
	Disp      int32
}

// InFrame returns the operand at an offset from the stack pointer.
func InFrame(offset int32) Mem { return Mem{Place: Frame, Disp: offset} }

// The frame starts with these fixed parts, and its start is a multiple of 64.
const (
	FrameCall  = 0  // the address of the call block
	FrameOuter = 8  // free for the target's prologue
	FramePoll  = 16 // the address of the word to poll
	FrameAfter = 24 // free for the address at which to go on after a pause
	FrameSpare = 64
)

// Inst is one instruction, or a short fixed run of them.
type Inst struct {
	Op       uint64 // the target's encoding
	Imm      int64
	Dst      Reg
	Args     [numArgs]Reg
	Mem      Mem
	Clobbers uint32 // general registers that it overwrites and that hold none of its operands, a bit each
	Kind     Kind
	Size     uint8 // of the operands, in bytes
	Cond     Cond
	Traits   Traits
	Tied     uint8 // Dst is the register of one of these sources, a bit each
	Folds    uint8 // one of these sources may be Memory, a bit each
}

// With returns the instruction with the given sources.
func (in Inst) With(sources ...Reg) Inst {
	copy(in.Args[:MaskArg], sources)
	return in
}

// Undone returns the load that undoes a spill.
func (in Inst) Undone() Inst { return Inst{Kind: Move, Dst: in.Args[0], Mem: in.Mem}.With(Memory) }

// Func is a function as a list of instructions.
type Func struct {
	Insts  []Inst
	Consts []string // little-endian bytes: 8 for a general register or a mask, else a whole vector's
	Saves  []Inst   // the spill of each register in use, for a pause
	Labels int      // a bound on the labels
	Frame  int      // bytes of stack, a multiple of 64

	virtuals []virtual
	regions  []region
}

type virtual struct {
	class    Class
	constant int32 // one more than its index in Consts, or 0
}

// region holds the values that flow through a loop or an if. A loop's results are what would be its next parameters.
type region struct {
	params  []Reg
	sources [2][]Reg // a loop's first and next parameters, or what each branch yields
	results []Reg
}

// NewLabel returns a label that is not yet in use.
func (f *Func) NewLabel() int64 {
	f.Labels++
	return int64(f.Labels - 1)
}

func (f *Func) newReg(class Class) Reg {
	f.virtuals = append(f.virtuals, virtual{class: class})
	return Reg(len(f.virtuals) - 1)
}

// reads returns the registers that in reads, among which may be None and Memory.
func (f *Func) reads(in *Inst) []Reg {
	switch in.Kind {
	case beginLoop, beginElse:
		return f.regions[in.Imm].sources[0]
	case endLoop, endIf:
		return f.regions[in.Imm].sources[1]
	}
	return in.Args[:]
}

// eachWrite visits the registers that in defines.
func (f *Func) eachWrite(in *Inst, visit func(Reg)) {
	var written []Reg
	switch {
	case in.Dst != None:
		visit(in.Dst)
	case in.Kind == beginLoop:
		written = f.regions[in.Imm].params
	case in.Kind == endLoop || in.Kind == endIf:
		written = f.regions[in.Imm].results
	}
	for _, r := range written {
		visit(r)
	}
}

// removeUnused drops the instructions whose results nothing reads. Selection relies on it: a pattern that folds an op
// into its user leaves that op's own instructions behind.
func removeUnused(f *Func) {
	used := make([]bool, len(f.virtuals))
	first, keep := len(f.Insts), false
	for i := len(f.Insts) - 1; i >= 0; i-- {
		in := &f.Insts[i]
		if in.Traits&SetsFlags == 0 {
			keep = in.Dst == None || used[in.Dst] || in.Traits&Effect != 0
		}
		if !keep {
			continue
		}
		for _, r := range f.reads(in) {
			if r > None {
				used[r] = true
			}
		}
		first--
		f.Insts[first] = *in
	}
	f.Insts = f.Insts[first:]
}
