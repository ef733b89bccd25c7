package ir

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/tilego/tilego/internal/diag"
)

// Print returns f in the text form that package parse reads. An op is
//
//	results = name<attribute> flags operands : types (block parameters) { … yield values }
//
// less the parts that it lacks, and a hint follows its value's type in braces. Values with no name are numbered in
// order, and a name that repeats gets a suffix. Positions are left out. Print takes IR that does not verify.
func Print(f *Func) string { return printed(f).String() }

// Listing returns the lines that Print gives, each with its op's position.
func Listing(f *Func) []diag.Line {
	p := printed(f)
	return diag.Lines(p.String(), p.marks)
}

// Names returns the name that Print gives each of f's values, so that other text can refer to them.
func Names(f *Func) map[*Value]string { return printed(f).names }

func printed(f *Func) *printer {
	p := &printer{names: map[*Value]string{}, taken: map[string]int{}}
	p.WriteString("func @" + identifier(f.Name))
	p.params(f.Body.Params)
	p.block(f.Body, "return", "")
	p.WriteString("\n")
	return p
}

type printer struct {
	strings.Builder
	names map[*Value]string
	taken map[string]int // how many values have each name
	marks []diag.Mark
}

// BlockWords returns the word that comes before each of an op's blocks in the text form. The first has none.
func (c Code) BlockWords() []string {
	return []string{"", map[Code]string{OpIf: "else", OpWhile: "do"}[c]}[:ops[c].blocks]
}

// ExampleAttr returns an Attr of the type that ops with this code have, or nil.
func (c Code) ExampleAttr() Attr { return ops[c].attr }

func (p *printer) block(b *Block, yield, indent string) {
	p.WriteString(" {\n")
	for _, op := range b.Ops {
		p.marks = append(p.marks, diag.Mark{Offset: p.Len(), Pos: op.Pos})
		p.op(op, indent+"\t")
	}
	p.marks = append(p.marks, diag.Mark{Offset: p.Len()})
	if len(b.Yields) > 0 {
		p.WriteString(indent + "\t" + yield + " " + joinFunc(b.Yields, p.name) + "\n")
	}
	p.WriteString(indent + "}")
}

func (p *printer) op(op *Op, indent string) {
	p.WriteString(indent)
	if len(op.Results) > 0 {
		p.WriteString(joinFunc(op.Results, p.name) + " = ")
	}
	p.WriteString(op.Code.String())
	if bits, ok := op.Attr.(Bits); ok && len(op.Results) == 1 {
		p.WriteString("<" + formatConst(op.Result().Type.Elem, uint64(bits)) + ">")
	} else if op.Attr != nil {
		p.WriteString("<" + op.Attr.String() + ">")
	}
	p.WriteString(op.Flags.String())
	if len(op.Args) > 0 {
		p.WriteString(" " + joinFunc(op.Args, p.name))
	}
	if len(op.Results) > 0 {
		p.WriteString(" : " + joinFunc(op.Results, typeAndHint))
	}
	for i, block := range op.Blocks {
		if i > 0 && op.Code == OpIf && len(block.Ops)+len(block.Yields) == 0 {
			break
		}
		if words := op.Code.BlockWords(); 0 < i && i < len(words) {
			p.WriteString(" " + words[i])
		}
		if len(block.Params) > 0 {
			p.WriteString(" ")
			p.params(block.Params)
		}
		p.block(block, "yield", indent)
	}
	p.WriteString("\n")
}

func (p *printer) params(params []*Value) {
	p.WriteString("(" + joinFunc(params, func(v *Value) string { return p.name(v) + ": " + typeAndHint(v) }) + ")")
}

func (p *printer) name(v *Value) string {
	if v == nil {
		return "%<nil>"
	}
	if name, ok := p.names[v]; ok {
		return name
	}
	name := identifier(v.Name)
	n := p.taken[name]
	p.taken[name]++
	switch {
	case name == "":
		name = strconv.Itoa(n)
	case n > 0:
		name += "." + strconv.Itoa(n)
	}
	p.names[v] = "%" + name
	return p.names[v]
}

// IsWordRune reports whether r can be part of a name in the text form.
func IsWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// identifier returns name as one word that does not start with a digit.
func identifier(name string) string {
	if strings.IndexFunc(name, unicode.IsDigit) == 0 {
		name = "_" + name
	}
	return strings.Map(func(r rune) rune {
		if IsWordRune(r) {
			return r
		}
		return '_'
	}, name)
}

func typeAndHint(v *Value) string {
	if v.Hint == nil {
		return v.Type.String()
	}
	return v.Type.String() + " " + v.Hint.String()
}

// HintList is one of a Hint's lists under its key in the text form.
type HintList struct {
	Key  string
	List *[]int64
}

// Lists returns the lists that the text form can show.
func (h *Hint) Lists() []HintList {
	return []HintList{{"divisibility", &h.Divisibility}, {"contiguity", &h.Contiguity}, {"constancy", &h.Constancy}}
}

func (h *Hint) String() string {
	var parts []string
	for _, l := range h.Lists() {
		if len(*l.List) > 0 {
			parts = append(parts, l.Key+"=["+joinInts(*l.List)+"]")
		}
	}
	if h.Range != nil {
		parts = append(parts, fmt.Sprintf("range=[%d, %d]", h.Range.Min, h.Range.Max))
	}
	if h.Alias != 0 {
		parts = append(parts, fmt.Sprintf("alias=%d", h.Alias))
	}
	if h.Compact {
		parts = append(parts, "compact")
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// formatConst gives a number where that is exact and easy, and otherwise the bits in hexadecimal.
func formatConst(k Kind, bits uint64) string {
	x := math.Float64frombits(bits)
	if k == F32 {
		x = float64(math.Float32frombits(uint32(bits)))
	}
	switch {
	case bits == 0 || k == I1:
		return strconv.FormatUint(bits, 10)
	case k.IsInt():
		return strconv.FormatInt(k.Signed(bits), 10)
	case (k == F32 || k == F64) && !math.IsNaN(x):
		return strconv.FormatFloat(x, 'g', -1, k.Bits())
	}
	return Bits(bits).String()
}

func joinFunc[T any](list []T, text func(T) string) string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}
