package visa

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// The surfaces.
var (
	global = word("ugm")
	shared = word("slm")
)

// units says how a message carries values: in count units of a type. Narrow values share a unit.
func units(values []*ir.Value) (t dataType, count int) {
	size := values[0].Type.Elem.Bytes()
	unit := max(size, min(size*len(values), 4))
	return unsignedType(unit), size * len(values) / unit
}

// member returns where the i'th of some values of type t lies in a payload, which has a run of registers for each unit.
func (s *selector) member(payload operand, i int, t dataType) operand {
	at := i * t.bytes()
	return payload.elements(at/t.slot()*s.lanes, s.lanes).part(at%t.slot(), t)
}

// lying returns the payload that starts at the first of values, and whether the rest are in it.
func (s *selector) lying(values []*ir.Value) (payload operand, ok bool) {
	t, count := units(values)
	payload = s.of(values[0]).as(t).elements(0, count*s.lanes)
	ok = payload.pitch == t.slot()
	for i, o := range s.all(values) {
		ok = ok && o.samePlace(s.member(payload, i, o.typ))
	}
	return payload, ok
}

// payload returns values as a payload, with moves only if they do not form one already.
func (s *selector) payload(values []*ir.Value) operand {
	if payload, ok := s.lying(values); ok || len(values) == 1 {
		return payload
	}
	return s.copyOf(values)
}

func (s *selector) copyOf(values []*ir.Value) operand {
	t, count := units(values)
	payload := s.fresh(t, count*s.lanes)
	for i, o := range s.all(values) {
		s.move(s.member(payload, i, o.typ), o)
	}
	return payload
}

// send emits a scattered message for an op whose first operands are an address and an i1.
func (s *selector) send(code opcode, op *ir.Op, result operand, variant string, unit dataType, count operand, data ...operand) {
	var guard operand
	if !op.Args[1].IsTrue() {
		guard = s.holds(op.Args[1], s.lanes)
	}
	surface, size := shared, number(unit.bytes())
	if op.Args[0].Type.Elem == ir.Ptr {
		surface = global
	}
	size.text = fmt.Sprint("d", 8*unit.bytes())
	if unit.bytes() < 4 {
		size.text += "c32"
	}
	addresses := s.of(op.Args[0]).elements(0, s.lanes)
	s.emit(code, result, append([]operand{surface, word(variant), size, count, addresses}, data...)...).guard = guard
}

func (s *selector) load(op *ir.Op, in thread.Intrinsic) {
	var caching string
	switch {
	case in.Has(thread.Volatile):
		caching = ".uc.uc"
	case in.Has(thread.Streaming):
		caching = ".st.ca"
	}
	results, fills := op.Results, thread.Rest(op)
	unit, count := units(results)
	code, selection := opLoad, number(count)
	if used, mask := s.usedChannels(results); unit == typeUD && len(results) == count && len(used) > 0 && len(used) < count && len(fills) == 0 {
		code, selection, results, count = opLoadQuad, mask, used, len(used)
	}

	payload, previous := s.of(results[0]).as(unit), []operand(nil)
	if payload.form == absent {
		payload = s.fresh(unit, count*s.lanes)
	}
	switch {
	case op.Args[1].IsTrue():
	case !slices.ContainsFunc(fills, func(v *ir.Value) bool { return !v.IsZero() }):
		previous = append(previous, constant(unsignedType(unit.slot()), 0))
	case len(fills) == 1:
		previous = append(previous, s.of(fills[0]).as(unit))
	default:
		payload = s.copyOf(fills)
		previous = append(previous, payload)
	}
	s.send(code, op, payload, caching, unit, selection, previous...)
	for i, v := range results {
		s.define(v, s.member(payload, i, typeOf(v)))
	}
}

// usedChannels returns those of a load's results that are used, and the mask that names them.
func (s *selector) usedChannels(results []*ir.Value) (used []*ir.Value, mask operand) {
	mask.form = keyword
	for i, v := range results {
		if s.uses[v.ID] > 0 {
			used, mask.bits, mask.text = append(used, v), mask.bits|1<<i, mask.text+"xyzw"[i:i+1]
		}
	}
	return used, mask
}

func (s *selector) store(op *ir.Op, in thread.Intrinsic) {
	var caching string
	if in.Has(thread.Streaming) {
		caching = ".st.wb"
	}
	unit, count := units(thread.Rest(op))
	s.send(opStore, op, operand{}, caching, unit, number(count), s.payload(thread.Rest(op)))
}

var updates = [...]string{
	ir.Exchange: "store", ir.Add: "iadd", ir.And: "and", ir.Or: "or", ir.Xor: "xor",
	ir.Min: "smin", ir.Max: "smax", ir.UMin: "umin", ir.UMax: "umax",
}

func (s *selector) atomic(op *ir.Op, in thread.Intrinsic) {
	how, update := in.Atomic, updates[in.Atomic.Update]
	switch {
	case in.Code == thread.CAS:
		update = "icas"
	case in.Code == thread.AtomicShared:
		update = updates[ir.Add]
	case how.Update == ir.Add && op.Result().Type.Elem.IsFloat():
		update = "fadd"
	}
	unit, _ := units(op.Results)
	var result operand
	data := []operand{{}}
	if s.uses[op.Result().ID] > 0 {
		result = s.place(op.Result(), s.lanes)
		if !op.Args[1].IsTrue() {
			data[0] = constant(unit, 0)
		}
	}
	for i := 2; i < len(op.Args); i++ {
		data = append(data, s.payload(op.Args[i:i+1]))
	}
	if how.Order&ir.Release != 0 {
		s.fence(how.Scope)
	}
	s.send(opAtomic, op, result, update, unit, number(1), data...)
	if how.Order&ir.Acquire != 0 {
		s.fence(how.Scope)
	}
}

// A program's threads share a first-level cache. For anyone else it must be written back and read anew.
var fences = [...]string{ir.Program: "none.group", ir.Device: "evict.gpu", ir.System: "evict.sysrel"}

func (s *selector) fence(scope ir.Scope) {
	s.emit(opFence, operand{}, shared, word(fences[ir.Program]))
	s.emit(opFence, operand{}, global, word(fences[scope]))
}
