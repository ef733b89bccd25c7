package visa

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// blockOperands returns what both kinds of 2-D message begin with. They take the array's measures less one, and count
// x in elements of the message's own size.
func (s *selector) blockOperands(op *ir.Op, size, width, height int, order string, x operand) []operand {
	less := func(i int) operand { return s.value(opAdd, typeUD, s.firstLane(op.Args[i]), dword(-1)) }
	element := operand{form: keyword, bits: uint64(size), text: fmt.Sprint("d", 8*size)}
	return []operand{
		global, element, number(width), number(height), word(order),
		s.firstLane(op.Args[0]), less(1), less(2), less(3), x, s.firstLane(op.Args[5]),
	}
}

func (s *selector) firstLane(v *ir.Value) operand { return s.of(v).elements(0, 1).repeated() }

// blockLoad reads A as it lies. For B the message interleaves rows into words, or else transposes whole words.
func (s *selector) blockLoad(op *ir.Op, in thread.Intrinsic) {
	p, size, x := in.Product, in.Product.A.Bytes(), s.firstLane(op.Args[4])
	var operands []operand
	switch {
	case in.Count == 0:
		operands = s.blockOperands(op, size, p.K, p.M, "nn", x)
	case in.Has(thread.Transposed):
		operands = s.blockOperands(op, 4, p.K*size/4, p.N, "tn", s.value(opAsr, typeD, x, dword(2-size/2)))
	case size < 4:
		operands = s.blockOperands(op, size, p.N, p.K, "nt", x)
	default:
		operands = s.blockOperands(op, size, p.N, p.K, "nn", x)
	}
	payload, ok := s.lying(op.Results)
	if !ok {
		payload = s.fresh(typeUD, len(op.Results)*s.lanes)
	}
	s.emit(opLoadBlock, payload, operands...)
	for i, v := range op.Results {
		s.define(v, s.member(payload, i, typeUD))
	}
}

// blockStore takes rows with nothing between their elements, however narrow.
func (s *selector) blockStore(op *ir.Op, in thread.Intrinsic) {
	values := thread.Rest(op)
	t := typeOf(values[0])
	var payload operand
	if t.bytes() == 4 {
		payload = s.payload(values)
	} else {
		payload = s.fresh(typeUD, len(values)*s.lanes*t.bytes()/4)
		rows := payload.as(t)
		rows.pitch = t.bytes()
		for i, row := range s.all(values) {
			s.move(rows.elements(i*s.lanes, s.lanes), row)
		}
	}
	s.emit(opStoreBlock, operand{}, append(s.blockOperands(op, t.bytes(), in.Product.N, in.Product.M, "nn", s.firstLane(op.Args[4])), payload)...)
}
