package spirv

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Text validates m, and returns it in the syntax of Khronos's assembler, with IDs as numbers.
func (m *Module) Text() (string, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "; SPIR-V %d.%d, generator %#08x, bound %d\n", m.Version>>16, m.Version>>8&0xff, m.Generator, m.Bound)
	_, err := m.walk(func(in Instruction, operands []operand) {
		result, fields := "", []string{in.Op.String()}
		if !in.Op.known() {
			fields[0] = fmt.Sprintf("OpUnknown(%d, %d)", uint16(in.Op), len(in.Words)+1)
		}
		for _, o := range operands {
			if o.kind == "result" {
				result = o.String() + " ="
			} else {
				fields = append(fields, o.String())
			}
		}
		fmt.Fprintf(&text, "%9s %s\n", result, strings.Join(fields, " "))
	})
	if err != nil {
		return "", err
	}
	return text.String(), nil
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (o operand) String() string {
	word := o.words[0]
	switch o.kind {
	case "id", "type", "result":
		return fmt.Sprintf("%%%d", word)
	case "string":
		text, _ := literalAt(o.words)
		return `"` + escapes.Replace(text) + `"`
	case "word", raw:
		return fmt.Sprint(word)
	case "float":
		return fmt.Sprint(math.Float32frombits(word))
	case "number":
		return o.number()
	case "opcode":
		return nameOf("Op", word)
	}
	masks := []uint32{word}
	if tables()[o.kind].bits && word != 0 {
		masks = setBits(word)
	}
	var names []string
	for _, mask := range masks {
		e, ok := lookUp(o.kind, mask)
		if !ok {
			return o.injected()
		}
		names = append(names, e.name)
	}
	return strings.Join(names, "|")
}

func (o operand) number() string {
	t, n := o.typed, o.typed.integer(o.words)
	_, encoded := t.Encoding()
	switch {
	case t.Bits() > 64 || encoded:
		return o.injected()
	case t.Signed():
		return fmt.Sprint(n)
	case t.Op == OpTypeInt:
		return fmt.Sprint(uint64(n))
	}
	x := math.Float64frombits(uint64(n))
	if t.Bits() == 32 {
		x = float64(math.Float32frombits(uint32(n)))
	}
	if t.Bits() == 16 || math.IsNaN(x) || math.IsInf(x, 0) {
		return o.injected()
	}
	return strconv.FormatFloat(x, 'g', -1, t.Bits())
}

// injected is the assembler's way to write bare words.
func (o operand) injected() string {
	var words []string
	for _, word := range o.words {
		words = append(words, fmt.Sprintf("!%#x", word))
	}
	return strings.Join(words, " ")
}
