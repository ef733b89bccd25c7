// Package inlineptx turns inline PTX of the plain kind into tile IR, for devices that cannot run PTX.
//
//	{ .reg .f32 t; mul.f32 t, $1, $1; add.f32 $0, t, 0f3F800000; }
//
// becomes a product and a sum. Plain code computes on registers and has no branches: arithmetic, logic, comparisons,
// conversions and the approximate functions, which are computed as accurately as the maths library can.
//
// A register is a tile of integers with its bits. Which elements share a pack is unspecified, so each fills one alone.
package inlineptx

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// Translate replaces the inline PTX in f that is plain. The rest is left for the back end to refuse.
func Translate(f *ir.Func) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpAsm {
			return
		}
		m := &machine{Builder: &ir.Builder{Func: f, Block: &ir.Block{}, Pos: op.Pos}, registers: map[string]*ir.Value{}}
		if results, err := m.translate(op); err == nil {
			r.Block.Ops = append(r.Block.Ops, m.Block.Ops...)
			r.Replace(op, results...)
		}
	})
}

var errNotPlain = errors.New("not plain PTX")

// machine runs code by emitting what it computes. After a refusal it goes on with zeros, and its ops are thrown away.
type machine struct {
	*ir.Builder
	shape     ir.Shape
	registers map[string]*ir.Value
	scopes    [][]string // the names that each open brace has declared
	err       error
}

func (m *machine) refuse() { m.err = errNotPlain }

func (m *machine) zero(k ir.Kind) *ir.Value { return m.Const(ir.Scalar(k).WithShape(m.shape), 0) }

// constraintKinds gives the register that a constraint asks for. With any other, an operand keeps its own width.
var constraintKinds = map[string]ir.Kind{"c": ir.I16, "h": ir.I16, "r": ir.I32, "f": ir.I32, "l": ir.I64, "d": ir.I64}

func (m *machine) translate(op *ir.Op) (results []*ir.Value, err error) {
	asm := op.Attr.(ir.Asm)
	constraints := slices.DeleteFunc(strings.Split(asm.Constraints, ","), func(c string) bool {
		return strings.TrimSpace(c) == "" || strings.Contains(c, "~")
	})
	next, outputs := 0, make([]string, len(op.Results))
	for i, v := range slices.Concat(op.Results, op.Args) {
		m.shape = v.Type.Shape
		word, words := m.word(v, i < len(op.Results), asm.Pack)
		if words > len(constraints)-next {
			return nil, errNotPlain
		}
		if i < len(op.Results) {
			outputs[i] = "$" + strconv.Itoa(next)
		}
		for range words {
			m.bind(next, strings.Trim(constraints[next], " =&"), word)
			next++
		}
	}
	if next != len(constraints) {
		return nil, errNotPlain
	}
	m.run(m.spellOut(asm.Text, constraints))
	for i, v := range op.Results {
		bits := m.Resize(ir.OpZExt, m.registers[outputs[i]], ir.IntKind(v.Type.Elem.Bits()))
		if bits.Type != v.Type {
			bits = m.Value(ir.OpBitcast, v.Type, nil, bits)
		}
		results = append(results, bits)
	}
	return results, m.err
}

// word returns what each of an operand's registers starts with, and how many it has. Narrow elements of a pack share a word.
func (m *machine) word(v *ir.Value, isResult bool, pack int) (word *ir.Value, count int) {
	bits, lanes := v.Type.Elem.Bits(), 1
	if v.Type.Elem != ir.I1 {
		lanes = min(max(32/bits, 1), pack)
	}
	if lanes == 3 || pack%lanes != 0 {
		m.refuse()
		lanes = 1
	}
	if isResult {
		return m.zero(ir.IntKind(bits * lanes)), pack / lanes
	}
	return m.join(slices.Repeat([]*ir.Value{m.bits(v)}, lanes)), pack / lanes
}

// bind sets the register of the operand with the given number. One that is tied to a result is that result's.
func (m *machine) bind(number int, constraint string, word *ir.Value) {
	if tied := m.registers["$"+constraint]; tied != nil {
		m.registers["$"+constraint] = m.Resize(ir.OpZExt, word, tied.Type.Elem)
	} else if kind, known := constraintKinds[constraint]; known && word.Type.Elem != ir.I1 {
		word = m.Resize(ir.OpZExt, word, kind)
	}
	m.registers["$"+strconv.Itoa(number)] = word
}

var (
	comment     = regexp.MustCompile(`//.*|(?s:/\*.*?\*/)`)
	placeholder = regexp.MustCompile(`\$(?:(\d+)|\{(\d+)(?::\w+)?\})`)
)

// spellOut drops the comments of some code, and gives each operand one name.
func (m *machine) spellOut(code string, constraints []string) string {
	return placeholder.ReplaceAllStringFunc(comment.ReplaceAllString(code, " "), func(match string) string {
		groups := placeholder.FindStringSubmatch(match)
		number := groups[1] + groups[2]
		if n, err := strconv.Atoi(number); err == nil && n < len(constraints) && m.registers["$"+strings.TrimSpace(constraints[n])] != nil {
			number = strings.TrimSpace(constraints[n])
		}
		return "$" + number
	})
}

// bits returns x as integers of its width.
func (m *machine) bits(x *ir.Value) *ir.Value {
	return m.Convert(ir.OpBitcast, x, ir.IntKind(x.Type.Elem.Bits()))
}

// with applies a binary op to x and a constant.
func (m *machine) with(code ir.Code, x *ir.Value, n int64) *ir.Value {
	return m.Arith(code, x, m.Int(x.Type, n))
}

// join packs integers of one width into a word, the first lowest.
func (m *machine) join(lanes []*ir.Value) *ir.Value {
	width := lanes[0].Type.Elem.Bits()
	word := m.Resize(ir.OpZExt, lanes[0], ir.IntKind(width*len(lanes)))
	for i, lane := range lanes[1:] {
		word = m.Arith(ir.OpOr, word, m.with(ir.OpShl, m.Resize(ir.OpZExt, lane, word.Type.Elem), int64(width*(i+1))))
	}
	return word
}

// split is the inverse of join.
func (m *machine) split(word *ir.Value, count int) []*ir.Value {
	lanes, width := make([]*ir.Value, count), word.Type.Elem.Bits()/count
	for i := range lanes {
		lane := word
		if i > 0 {
			lane = m.with(ir.OpLShr, word, int64(width*i))
		}
		lanes[i] = m.Resize(ir.OpZExt, lane, ir.IntKind(width))
	}
	return lanes
}
