package visa

import (
	"errors"
	"fmt"
	"slices"
)

// verify holds every instruction against the table. It sees what the finalizer lets through: regions that leave their
// variables, raw operands that are too short, and 64-bit arithmetic on a chip that has none.
func (p *program) verify() error {
	for _, in := range p.code {
		if err := p.check(in); err != nil {
			return fmt.Errorf("%s: %w", newPrinter(p).inst(nil, in), err)
		}
	}
	return nil
}

func (p *program) check(in *inst) error {
	row := in.row()
	switch {
	case in.op == opLifetime:
		return nil
	case row.needs != nil && !row.needs(p.target):
		return errors.New("the chip has no such instruction")
	case len(in.operands) > len(row.operands) || len(in.operands) < len(row.operands)-row.optional:
		return errors.New("the number of operands is wrong")
	case row.sizeFrom != unsized && !row.sizes.has(in.size):
		return errors.New("the execution size is not allowed")
	case in.first%4 != 0 || in.size > 0 && in.first%in.size != 0 || !in.noMask && in.first+in.size > p.lanes:
		return errors.New("the channels do not match lanes")
	case in.noMask && row.masking == alwaysMasked || !in.noMask && row.masking == neverMasked:
		return errors.New("the use of the lanes' mask is wrong")
	case in.guard.form == absent && row.predication == mustGuard || in.guard.form != absent && row.predication == unguarded:
		return errors.New("the use of a predicate is wrong")
	case in.saturate && row.result.allows&saturation == 0:
		return errors.New("the result cannot saturate")
	}
	if err := p.checkResult(in); err != nil {
		return fmt.Errorf("the result %w", err)
	}
	for i, o := range in.operands {
		r := &row.operands[i]
		if r.tied && o.form != absent && !o.samePlace(in.result) {
			return fmt.Errorf("operand %d is not in the result's place", i)
		}
		if err := p.checkOperand(in, o, r); err != nil && !r.tied {
			return fmt.Errorf("operand %d %w", i, err)
		}
	}
	return nil
}

func (p *program) checkResult(in *inst) error {
	o, r := in.result, &in.row().result
	if r.category == general && o.form == region && !writable(in, o) || o.mod != 0 || o.form == indirect {
		return errors.New("cannot be written")
	}
	return p.checkOperand(in, o, r)
}

func writable(in *inst, o operand) bool {
	return in.size == 1 || slices.Contains([]int{1, 2, 4}, o.pitch/o.typ.bytes())
}

func (p *program) checkOperand(in *inst, o operand, r *rule) error {
	switch {
	case o.form == absent && (r.category == nothing || r.allows&null != 0):
		return nil
	case !fitsCategory(o, r.category):
		return errors.New("is of the wrong category")
	case r.category != general && r.category != raw:
		return nil
	case !r.types.has(o.typ) || o.typ.with(r.sign) != o.typ:
		return fmt.Errorf("cannot be of type %v", o.typ)
	case r.category == general && (o.typ == typeDF && p.target.Arithmetic.NoFloat64 || qwords.has(o.typ) && !p.target.VISA.Int64):
		return fmt.Errorf("is of type %v, which the chip lacks", o.typ)
	}
	if err := p.misplaced(in, o, r); err != nil || o.form != region {
		return err
	}
	switch bytes := p.extent(in, o, r); {
	case o.offset < 0 || o.offset+bytes > o.of.bytes:
		return fmt.Errorf("reaches byte %d of a variable of %d", o.offset+bytes, o.of.bytes)
	case r.category == general && p.straddles(o, in.size):
		return errors.New("spans more than two registers")
	}
	return nil
}

func fitsCategory(o operand, c category) bool {
	switch c {
	case general, raw:
		return o.form == region || o.form == immediate || o.form == indirect
	case predicate:
		return o.form == flags
	case address:
		return o.form == pointers
	case surface:
		return o.form == keyword && (o == global || o == shared)
	case channelMask:
		return o.form == keyword && 0 < o.bits && o.bits < 16
	case blockWidth:
		return o.form == keyword && 0 < o.bits && o.bits <= 64
	case blockHeight:
		return o.form == keyword && 0 < o.bits && o.bits <= 32
	}
	return c == literal && o.form == keyword
}

// The faults of an operand that a copy cures.
var (
	errImmediate = errors.New("cannot be that immediate")
	errModifier  = errors.New("cannot have a modifier")
	errIndirect  = errors.New("cannot be indirect")
	errAlignment = errors.New("is misaligned")
	errStride    = errors.New("has a stride that is not allowed")
)

// misplaced returns why an operand that has the right value cannot be used where it is, or nil.
func (p *program) misplaced(in *inst, o operand, r *rule) error {
	dense := o.pitch == o.typ.bytes()
	switch {
	case o.form == immediate:
		if o.typ.bytes() == 1 || r.allows&immediates == 0 && (r.allows&shortImmediates == 0 || o.typ.bytes() > 2) {
			return errImmediate
		}
	case o.mod != 0 && r.allows&modifiers == 0:
		return errModifier
	case o.form == indirect:
		if r.regions&directOnly != 0 {
			return errIndirect
		}
	case p.alignment(o) < p.required(in, o, r):
		return errAlignment
	case r.regions&contiguous != 0 && o.pitch != o.typ.slot(),
		r.regions&(scalarOrContiguous|strideOne) != 0 && !dense && !o.isScalar(),
		r.regions&scalarOnly != 0 && !o.isScalar(),
		o.pitch%o.typ.bytes() != 0 || o.pitch&(o.pitch-1) != 0 || o.pitch > 32*o.typ.bytes():
		return errStride
	}
	return nil
}

func (p *program) required(in *inst, o operand, r *rule) int {
	switch {
	case r.align == registerAligned:
		return p.register
	case r.align == owordAligned && in.size > 1:
		return 16
	}
	return o.typ.bytes()
}

// extent returns how many bytes an instruction touches, from a region's first.
func (p *program) extent(in *inst, o operand, r *rule) int {
	switch {
	case r.extent != nil:
		return r.extent(p, in)
	case r.regions&doubleWidth != 0:
		return p.roundUp(o.span(in.size)) + o.span(in.size)
	}
	return o.span(max(in.size, 1))
}

func (p *program) roundUp(bytes int) int { return (bytes + p.register - 1) &^ (p.register - 1) }

func (p *program) straddles(o operand, size int) bool {
	return o.form == region && o.offset%p.register+o.span(size) > 2*p.register
}
