package ttir

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

func (l *lowerer) constant(op instance) *ir.Value {
	a, t := op.attrs.get("value"), op.result()
	switch {
	case a.typ != nil && a.typ != op.types[0]:
		l.fail("the value is %v, not %v", a.typ, op.types[0])
	case t.Elem == ir.Ptr || t.IsTile() && a.kind != denseAttr:
		l.fail("the value does not suit %v", op.types[0])
	case a.kind != denseAttr:
		return l.literal(a, t)
	}
	var elements []*ir.Value
	switch content := a.items[0]; content.kind {
	case listAttr:
		elements = l.appendNested(nil, content, t, 0)
	case stringAttr:
		elements = l.hexElements(content.text, t)
	default:
		return l.literal(content, t)
	}
	if len(elements) == 1 {
		return l.Broadcast(elements[0], t.Shape)
	}
	for i, element := range elements {
		elements[i] = l.Reshape(element, ir.ShapeOf(1))
	}
	return l.Reshape(l.Concat(0, elements...), t.Shape)
}

// literal returns t filled with one number.
func (l *lowerer) literal(a attr, t ir.Type) *ir.Value {
	if a.kind == wordAttr && t.Elem == ir.I1 {
		return l.Bool(t.Shape, a.isSet())
	}
	digits, isHex := strings.CutPrefix(a.text, "0x")
	switch {
	case a.kind != numberAttr:
	case isHex:
		if bits, err := strconv.ParseUint(digits, 16, t.Elem.Bits()); err == nil {
			return l.Const(t, bits)
		}
	case l.op.types[0].isFNUZ():
		if x, err := strconv.ParseFloat(digits, 32); err == nil {
			return l.toFNUZ(l.op.types[0].fnuz, l.Float(t.WithElem(ir.F32), x), false)
		}
	case t.Elem.IsFloat():
		if x, err := strconv.ParseFloat(digits, 64); err == nil || errors.Is(err, strconv.ErrRange) {
			return l.Float(t, x)
		}
	default:
		if bits, err := strconv.ParseUint(digits, 10, t.Elem.Bits()); err == nil {
			return l.Const(t, bits)
		}
		if n, err := strconv.ParseInt(digits, 10, t.Elem.Bits()); err == nil {
			return l.Int(t, n)
		}
	}
	l.fail("%.40q is no value of type %v", a.text, t.Elem)
	return nil
}

func (l *lowerer) appendNested(elements []*ir.Value, a attr, t ir.Type, axis int) []*ir.Value {
	if axis == t.Shape.Rank() {
		return append(elements, l.literal(a, t.Element()))
	}
	if a.kind != listAttr || len(a.items) != t.Shape.Dim(axis) {
		l.fail("the elements do not fill the shape %v", t.Shape)
	}
	for _, item := range a.items {
		elements = l.appendNested(elements, item, t, axis+1)
	}
	return elements
}

// hexElements reads the little-endian bytes in which MLIR prints a long constant. Truth values take a bit each.
func (l *lowerer) hexElements(text string, t ir.Type) (elements []*ir.Value) {
	data, err := hex.DecodeString(strings.TrimPrefix(text, "0x"))
	if t.Elem == ir.I1 && err == nil && len(data) == (t.Shape.Size()+7)/8 {
		for i := range t.Shape.Size() {
			elements = append(elements, l.Const(t.Element(), uint64(data[i/8]>>(i%8))))
		}
		return elements
	}
	if size := t.Elem.Bytes(); err != nil || len(data) != size && len(data) != size*t.Shape.Size() {
		l.fail("the string is not the bytes of %v in hexadecimal", t)
	}
	for element := range slices.Chunk(data, t.Elem.Bytes()) {
		var word [8]byte
		copy(word[:], element)
		elements = append(elements, l.Const(t.Element(), binary.LittleEndian.Uint64(word[:])))
	}
	return elements
}
