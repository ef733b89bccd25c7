package visa

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

func (s *selector) intrinsic(op *ir.Op, in thread.Intrinsic) {
	switch in.Code {
	case thread.ThreadID:
		s.define(op.Result(), s.threadID)
	case thread.Pack:
		whole := s.result(op)
		for i, part := range s.all(op.Args) {
			s.move(whole.part(i*part.typ.bytes(), part.typ), part)
		}
	case thread.Unpack:
		for i, v := range op.Results {
			s.define(v, s.of(op.Args[0]).part(i*v.Type.Elem.Bytes(), typeOf(v)))
		}
	case thread.ConvertPair:
		for i, x := range s.all(op.Args) {
			s.narrowFloat(s.result(op).part(2*i, typeUW), in.Kind, x)
		}
	case thread.Load, thread.LoadShared:
		s.load(op, in)
	case thread.Store, thread.StoreShared:
		s.store(op, in)
	case thread.Atomic, thread.CAS, thread.AtomicShared:
		s.atomic(op, in)
	case thread.BlockLoad:
		s.blockLoad(op, in)
	case thread.BlockStore:
		s.blockStore(op, in)
	case thread.SyncWarp:
		s.fence(ir.Program)
	case thread.ShuffleXor, thread.ShuffleUp, thread.ShuffleDown, thread.ShuffleIndex:
		s.shuffle(op, in.Code)
	case thread.Ballot:
		bits := s.fresh(typeUD, 1)
		s.emit(opFlagBits, bits, s.holds(op.Args[0], s.lanes))
		s.emit(opAnd, s.place(op.Result(), 1), bits, dword(1<<s.lanes-1))
	case thread.MMA:
		s.product(op, in)
	default:
		panic("no vISA for " + in.Code.String())
	}
}

// shuffle reads another lane's element of a register: directly if that lane is known, or else through an address.
func (s *selector) shuffle(op *ir.Op, code thread.Code) {
	x, n := s.of(op.Args[0]).as(typeUD), s.of(op.Args[1])
	if x.isScalar() {
		s.define(op.Result(), x)
		return
	}
	if code == thread.ShuffleIndex && n.form == immediate {
		s.move(s.place(op.Result(), 1), x.elements(int(n.bits)%s.lanes, 1).repeated())
		return
	}
	last, source := dword(s.lanes-1), n
	if code == thread.ShuffleXor {
		source = s.value(opXor, typeUD, s.threadID, n)
	} else if code != thread.ShuffleIndex {
		n = n.signed()
		if code == thread.ShuffleUp {
			n = n.minus()
		}
		lane := s.value(opAnd, typeUD, s.threadID, last)
		other := s.value(opAdd, typeD, lane.signed(), n).as(typeUD)
		source = s.value(opMov, typeUD, lane)
		inside := s.test(s.lanes, "le", other, last)
		s.emit(opMov, source, other).guard = inside
	}
	offsets, pointer, held := s.fresh(typeUD, s.lanes), s.freshAddress(), s.fresh(typeUD, s.lanes)
	s.emit(opShl, offsets, s.value(opAnd, typeUD, source, last), dword(2))
	// The finalizer keeps all of a variable whose address is taken in registers, so only a copy's is.
	s.move(held, x)
	s.emit(opAddrAdd, pointer, held, offsets.as(typeUW))
	s.emit(opMov, s.place(op.Result(), s.lanes).as(typeUD), operand{form: indirect, typ: typeUD, of: pointer.of, count: s.lanes})
}

var precisions = map[ir.Kind]string{ir.F16: "hf", ir.BF16: "bf", ir.F32: "tf32", ir.I8: "s8"}

func (s *selector) product(op *ir.Op, in thread.Intrinsic) {
	tuples := s.tuples(op)
	t := typeOf(op.Result()).with(signed)
	a, b, sums := s.payload(tuples[0]), s.payload(tuples[1]), operand{}
	if slices.ContainsFunc(tuples[2], func(v *ir.Value) bool { return !v.IsZero() }) {
		sums = s.payload(tuples[2]).as(t)
	}
	// Sums that nothing else can see are updated in place, so that a loop carries them with no moves.
	result := sums
	if sums.form == absent || slices.ContainsFunc(tuples[2], func(v *ir.Value) bool {
		return s.uses[v.ID] > 1 || s.blocks[v.ID] != s.blocks[op.Result().ID] || v.Def != nil && thread.CodeOf(v.Def) != thread.MMA
	}) {
		result = s.fresh(t, len(op.Results)*s.lanes)
	} else {
		sums.of.mutable = true
	}
	s.emit(opDpas, result, word(precisions[in.Product.B]), word(precisions[in.Product.A]), sums, b, a)
	for i, v := range op.Results {
		s.define(v, result.elements(i*s.lanes, s.lanes))
	}
}
