package visa

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/target"
)

func programFor(t *testing.T, name string) *program {
	chip, err := target.ParseIntel(name)
	if err != nil {
		t.Fatal(err)
	}
	return newProgram(chip)
}

func (p *program) text() string { return strings.ReplaceAll(string(newPrinter(p).body()), "\t", "") }

// keep stores a value, so that it is not dead.
func (p *program) keep(o operand) {
	size := operand{form: keyword, bits: 4, text: "d32"}
	p.emit(opStore, operand{}, shared, word(""), size, number(1), p.fresh(typeUD, p.lanes), o)
}

func TestLegalisation(t *testing.T) {
	for _, c := range []struct {
		name  string
		build func(p *program) (result operand)
		want  string
	}{
		{"an illegal size is split", func(p *program) operand {
			x := p.fresh(typeUD, 24)
			p.emit(opMov, x, dword(0))
			return x
		}, `lifetime.start v0
mov (M1_NM, 16) v0(0,0)<1> 0x0:ud
mov (M1_NM, 8) v0(2,0)<1> 0x0:ud`},
		{"a badly strided operand is copied", func(p *program) operand {
			x := p.fresh(typeF, 8)
			p.emit(opInv, x, p.fresh(typeUQ, 8).as(typeF))
			return x
		}, `mov (M1, 8) v3f(0,0)<1> v1f(0,0)<2;1,0>
inv (M1, 8) v0f(0,0)<1> v3f(0,0)<1;1,0>`},
		{"a misaligned operand is copied", func(p *program) operand {
			x := p.fresh(typeUD, 8)
			p.emit(opBfe, x, dword(2), dword(3), p.fresh(typeUD, 16).elements(1, 8))
			return x
		}, `mov (M1, 8) v3(0,0)<1> v1(0,1)<1;1,0>
bfe (M1, 8) v0(0,0)<1> 0x2:ud 0x3:ud v3(0,0)<1;1,0>`},
		{"a forbidden immediate goes into a register", func(p *program) operand {
			x, y := p.fresh(typeF, 8), p.fresh(typeF, 8)
			p.emit(opMad, x, y, y, floatOne)
			return x
		}, `mov (M1_NM, 1) v3f(0,0)<1> 0x3f800000:f
mad (M1, 8) v0f(0,0)<1> v1f(0,0)<1;1,0> v1f(0,0)<1;1,0> v3f(0,0)<0;1,0>`},
		{"modifiers and saturation fold", func(p *program) operand {
			x, size, minus, sum, clamped := p.fresh(typeF, 8), p.fresh(typeF, 8), p.fresh(typeF, 8), p.fresh(typeF, 8), p.fresh(typeF, 8)
			p.emit(opMov, size, x.modified(absolute))
			p.emit(opMov, minus, size.minus())
			p.emit(opAdd, sum, minus, x)
			p.emit(opMov, clamped, sum).saturate = true
			return clamped
		}, `add.sat (M1, 8) v4f(0,0)<1> (-abs)v0f(0,0)<1;1,0> v0f(0,0)<1;1,0>`},
		{"a modifier stays where it is not allowed", func(p *program) operand {
			x := p.fresh(typeF, 8)
			p.emit(opMov, x, p.fresh(typeF, 8).minus())
			return x
		}, `mov (M1, 8) v0f(0,0)<1> (-)v1f(0,0)<1;1,0>`},
		{"a tied operand goes to the result's place", func(p *program) operand {
			x := p.fresh(typeUD, 8)
			p.emit(opLoad, x, shared, word(""), operand{form: keyword, bits: 4, text: "d32"}, number(1), p.fresh(typeUD, 8), dword(7))
			return x
		}, `mov (M1, 8) v0(0,0)<1> 0x7:ud
lsc_load.slm (M1, 8) v0:d32x1 flat[v1]:a32`},
	} {
		p := programFor(t, "visa-dg2")
		p.keep(c.build(p))
		p.legalize()
		if got, _, _ := strings.Cut(p.text(), "\nlsc_store"); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", c.name, got, c.want)
		}
		if err := p.verify(); err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestVerifier(t *testing.T) {
	var p *program
	lanes := func(t dataType, n int) operand { return p.fresh(t, 8*n) }
	for want, build := range map[string]func(){
		"operand 0 reaches byte 36 of a variable of 32": func() { p.emit(opMov, lanes(typeUD, 1), lanes(typeUD, 1).elements(1, 8)) },
		"the result reaches byte 64":                    func() { p.emit(opMadw, lanes(typeUD, 1), lanes(typeUD, 1), dword(1), dword(0)) },
		"operand 3 reaches byte 256 of a variable of 128": func() {
			p.emit(opDpas, lanes(typeF, 8), word("hf"), word("hf"), operand{}, lanes(typeUD, 4), lanes(typeUD, 8))
		},
		"operand 4 reaches byte 256 of a variable of 224": func() {
			p.emit(opDpas, lanes(typeF, 8), word("hf"), word("hf"), operand{}, lanes(typeUD, 8), lanes(typeUD, 7))
		},
		"df, which the chip lacks":      func() { p.emit(opMov, lanes(typeDF, 1), lanes(typeF, 1)) },
		"no such instruction":           func() { p.emit(opSqrtm, lanes(typeF, 1), lanes(typeF, 1)) },
		"size is not allowed":           func() { p.emit(opMov, lanes(typeUD, 3), dword(0)) },
		"spans more than two registers": func() { p.emit(opMov, lanes(typeUD, 4), dword(0)) },
		"use of a predicate":            func() { p.emit(opSel, lanes(typeUD, 1), dword(0), dword(1)) },
		"use of the lanes' mask":        func() { p.emit(opFlagBits, p.fresh(typeUD, 1), p.freshFlags(8)).noMask = false },
		"cannot saturate":               func() { p.emit(opXor, lanes(typeUD, 1), dword(0), dword(1)).saturate = true },
		"cannot be of type d":           func() { p.emit(opShr, lanes(typeUD, 1), lanes(typeD, 1), dword(1)) },
		"cannot have a modifier":        func() { p.emit(opOr, lanes(typeUD, 1), lanes(typeUD, 1).minus(), dword(1)) },
		"cannot be that immediate":      func() { p.emit(opInv, lanes(typeF, 1), constant(typeF, 0)) },
		"wrong category":                func() { p.emit(opMov, lanes(typeUD, 1), p.freshFlags(8)) },
		"number of operands":            func() { p.emit(opAdd, lanes(typeUD, 1), dword(1)) },
		"not in the result's place": func() {
			p.emit(opLoad, lanes(typeUD, 1), shared, word(""), number(4), number(1), lanes(typeUD, 1), dword(7))
		},
	} {
		p = programFor(t, "visa-dg2")
		build()
		if err := p.verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
