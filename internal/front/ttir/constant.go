package ttir

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

func constant(l *lowerer, op instance) *ir.Value {
	a, t := op.Attrs.Get("value"), op.Result()
	switch {
	case a.Type != nil && a.Type != op.Types[0]:
		l.fail("the value is %v, not %v", a.Type, op.Types[0])
	case t.Elem == ir.Ptr || t.IsTile() && a.Kind != syntax.DenseAttr:
		l.fail("the value does not suit %v", op.Types[0])
	case a.Kind != syntax.DenseAttr:
		return literal(l, a, t)
	}
	var elements []*ir.Value
	switch content := a.Items[0]; content.Kind {
	case syntax.ListAttr:
		elements = appendNested(l, nil, content, t, 0)
	case syntax.StringAttr:
		elements = hexElements(l, content.Text, t)
	default:
		return literal(l, content, t)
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
func literal(l *lowerer, a syntax.Attr, t ir.Type) *ir.Value {
	if a.Kind == syntax.WordAttr && t.Elem == ir.I1 {
		return l.Bool(t.Shape, a.IsSet())
	}
	digits, isHex := strings.CutPrefix(a.Text, "0x")
	switch {
	case a.Kind != syntax.NumberAttr:
	case isHex:
		if bits, err := strconv.ParseUint(digits, 16, t.Elem.Bits()); err == nil {
			return l.Const(t, bits)
		}
	case l.op.Types[0].IsFNUZ():
		if x, err := strconv.ParseFloat(digits, 32); err == nil {
			return toFNUZ(l, l.op.Types[0].FNUZ, l.Float(t.WithElem(ir.F32), x), false)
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
	l.fail("%.40q is no value of type %v", a.Text, t.Elem)
	return nil
}

func appendNested(l *lowerer, elements []*ir.Value, a syntax.Attr, t ir.Type, axis int) []*ir.Value {
	if axis == t.Shape.Rank() {
		return append(elements, literal(l, a, t.Element()))
	}
	if a.Kind != syntax.ListAttr || len(a.Items) != t.Shape.Dim(axis) {
		l.fail("the elements do not fill the shape %v", t.Shape)
	}
	for _, item := range a.Items {
		elements = appendNested(l, elements, item, t, axis+1)
	}
	return elements
}

// hexElements reads the little-endian bytes in which MLIR prints a long constant. Truth values take a bit each.
func hexElements(l *lowerer, text string, t ir.Type) (elements []*ir.Value) {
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
