package visa

import (
	"math/bits"
	"slices"
)

// legalize makes every instruction one that the table allows, without changing what the program computes. Selection
// can then put any operand anywhere, at any size.
func (p *program) legalize() {
	p.foldModifiers()
	p.foldSaturation()
	p.removeDead()
	code := p.code
	p.code = make([]*inst, 0, len(code))
	for _, in := range code {
		p.admit(in)
	}
	p.startLifetimes()
}

// startLifetimes marks where each variable that is written piece by piece begins. The finalizer would otherwise keep it
// from the kernel's start, or all round a loop.
func (p *program) startLifetimes() {
	code, started := make([]*inst, 0, len(p.code)), make([]bool, len(p.variables))
	for _, in := range p.code {
		if to := in.result; to.form == region && to.of.fixed == "" && !started[to.of.id] {
			started[to.of.id] = true
			guarded := in.guard.form != absent && in.row().predication != mustGuard
			if in.op == opLifetime || guarded || to.count*to.typ.bytes() < to.of.bytes {
				code = append(code, &inst{op: opLifetime, result: to})
			}
		}
		if in.op != opLifetime {
			code = append(code, in)
		}
	}
	p.code = code
}

// admit appends in, with the copies that it needs before and after, and in pieces if need be.
func (p *program) admit(in *inst) {
	row := in.row()
	if row.elementwise && p.tooWide(in) {
		p.split(in)
		return
	}
	for i := range in.operands {
		switch o, r := &in.operands[i], &row.operands[i]; {
		case o.form == absent || r.category != general && r.category != raw:
		case r.tied:
			if !o.samePlace(in.result) {
				p.copy(in, in.result.as(o.typ), *o)
			}
			*o = in.result
		default:
			*o = p.placed(in, o.as(o.typ.with(r.sign)), r)
		}
	}
	in.result = in.result.as(in.result.typ.with(row.result.sign))
	wanted := in.result
	if row.elementwise && wanted.form == region && row.result.regions&doubleWidth == 0 && p.misplaced(in, wanted, &row.result) != nil {
		in.result = p.temporary(wanted.typ, in.size, &row.result)
		if in.guard.form != absent {
			p.copy(in, in.result, wanted)
		}
	}
	p.code = append(p.code, in)
	if in.result != wanted {
		p.copy(in, wanted, in.result)
	}
}

// placed returns o, or a copy of it that r accepts.
func (p *program) placed(in *inst, o operand, r *rule) operand {
	if o.form == immediate && o.typ.bytes() == 1 {
		o = widened(o)
	}
	if p.misplaced(in, o, r) == nil {
		return o
	}
	count := in.size
	switch {
	case r.category == raw:
		count = o.count
	case o.isScalar():
		count = 1
	}
	moved := p.temporary(o.typ, count, r)
	p.copy(in, moved, o)
	return moved
}

// widened returns a byte as an immediate word, since bytes cannot be immediates.
func widened(o operand) operand {
	if o.typ == typeB {
		return constant(typeW, uint64(uint16(int8(o.bits))))
	}
	return o.as(typeUW)
}

// temporary returns new elements that are aligned as r needs.
func (p *program) temporary(t dataType, count int, r *rule) operand {
	o := p.fresh(t, count)
	if r.align != byteAligned {
		o.of.bytes = p.roundUp(o.of.bytes)
	}
	return o
}

// copy admits a move on behalf of in. Where a chip has no 64-bit integers, or for any bits at all, the halves move apart.
func (p *program) copy(in *inst, to, from operand) {
	if to.typ.bytes() == 8 && from.mod == 0 && !p.target.VISA.Int64 {
		p.copy(in, to.part(0, typeUD), from.part(0, typeUD))
		p.copy(in, to.part(4, typeUD), from.part(4, typeUD))
		return
	}
	move := &inst{op: opMov, result: to, operands: []operand{from}, size: to.count, noMask: true}
	if to.count == in.size {
		move.first, move.noMask = in.first, in.noMask
	}
	p.admit(move)
}

func (p *program) tooWide(in *inst) bool {
	straddles := func(o operand) bool { return p.straddles(o, in.size) }
	return !in.row().sizes.has(in.size) || straddles(in.result) || slices.ContainsFunc(in.operands, straddles)
}

// split admits the first channels of in, a power of two of them, and then the rest.
func (p *program) split(in *inst) {
	head := 1 << (bits.Len(uint(in.size-1)) - 1)
	for _, part := range [][2]int{{0, head}, {head, in.size - head}} {
		piece, first := *in, part[0]
		piece.size, piece.operands = part[1], slices.Clone(in.operands)
		if !in.noMask || in.guard.form != absent || in.result.form == flags {
			piece.first += first
		}
		piece.result = in.result.elements(first, piece.size)
		for i, o := range in.operands {
			piece.operands[i] = o.elements(first, piece.size)
		}
		p.admit(&piece)
	}
}

// isFloatCopy reports whether in only passes a float on, with a modifier or saturation, between variables that never change.
func (in *inst) isFloatCopy() bool {
	if in.op != opMov || in.guard.form != absent {
		return false
	}
	from := in.operands[0]
	return from.form == region && from.typ.isFloat() && from.typ == in.result.typ && !from.of.mutable && !in.result.of.mutable
}

// foldModifiers lets the users of a negation or an absolute value read its source, where their rules allow modifiers.
// Integers are left alone, since the hardware negates them at a greater width, and so does not wrap.
func (p *program) foldModifiers() {
	copies := make([]*inst, len(p.variables))
	for _, in := range p.code {
		for i, o := range in.operands {
			if o.form != region || o.of.fixed != "" || in.row().operands[i].allows&modifiers == 0 {
				continue
			}
			if c := copies[o.of.id]; c != nil && o.samePlace(c.result) && o.typ == c.result.typ {
				in.operands[i] = c.operands[0].modified(o.mod)
			}
		}
		if in.isFloatCopy() && !in.saturate && in.operands[0].mod != 0 {
			copies[in.result.of.id] = in
		}
	}
}

// foldSaturation lets an instruction clamp its own result, where a saturating move is its only user.
func (p *program) foldSaturation() {
	readers, makers := p.readers(), make([]*inst, len(p.variables))
	p.code = slices.DeleteFunc(p.code, func(in *inst) bool {
		if in.saturate && in.isFloatCopy() {
			from := in.operands[0]
			if maker := makers[from.of.id]; maker != nil && maker.result == from && maker.size == in.size && readers[from.of] == 1 {
				maker.result, maker.saturate = in.result, true
				return true
			}
		}
		if row := in.row(); in.result.form == region && in.result.of.fixed == "" {
			makers[in.result.of.id] = nil
			if row.result.allows&saturation != 0 && (in.guard.form == absent || row.predication == mustGuard) {
				makers[in.result.of.id] = in
			}
		}
		return false
	})
}

func (p *program) readers() map[*variable]int {
	readers := make(map[*variable]int, len(p.variables))
	for _, in := range p.code {
		in.reads(func(v *variable) { readers[v]++ })
	}
	return readers
}

// removeDead drops what only writes a variable that nothing reads. Going backwards, a dead chain falls in one sweep.
func (p *program) removeDead() {
	readers := p.readers()
	for i, in := range slices.Backward(p.code) {
		if to := in.result; (in.row().elementwise || in.op == opLifetime) && to.form == region && to.of.fixed == "" && readers[to.of] == 0 {
			in.reads(func(v *variable) { readers[v]-- })
			p.code[i] = nil
		}
	}
	p.code = slices.DeleteFunc(p.code, func(in *inst) bool { return in == nil })
}
