package visa_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/gpu/write/visa"
	"github.com/tilego/tilego/internal/ir"
)

func TestSamplesInterpreted(t *testing.T) {
	forEachChip(t, func(t *testing.T, c chip) {
		for _, s := range threadtest.Samples(c.Target) {
			t.Run(s.Name, func(t *testing.T) {
				mem, args := s.Memory()
				if err := c.interpret(t.Context(), c.write(t, s.Kernel), c.launchOf(s.Kernel, s.Grid, args, mem)); err != nil {
					t.Fatal(err)
				}
				if err := s.Check(mem[len(mem)-1].Data); err != nil {
					t.Error(err)
				}
			})
		}
	})
}

func TestSamplesFinalized(t *testing.T) {
	forEachChip(t, func(t *testing.T, c chip) {
		for _, s := range threadtest.Samples(c.Target) {
			t.Run(s.Name, func(t *testing.T) {
				dir, _ := c.finalize(t, c.write(t, s.Kernel))
				if got, want := strings.Contains(c.disassemble(t, dir), "dpas.8x8"), strings.HasPrefix(s.Name, "mma"); got != want {
					t.Errorf("dpas is in the machine code: %v, want %v", got, want)
				}
			})
		}
	})
}

func TestRefusals(t *testing.T) {
	dg2 := must(target.ParseIntel("visa-dg2"))
	for want, build := range map[string]func(b *threadtest.Builder){
		"visa-dg2 has no float64 arithmetic": func(b *threadtest.Builder) { b.Convert(ir.OpSToF, b.Thread, ir.F64) },
		"inline assembly is PTX": func(b *threadtest.Builder) {
			b.Value(ir.OpAsm, b.Thread.Type, ir.Asm{Text: "mov.b32 $0, $1;", Constraints: "=r,r", Pack: 1}, b.Thread)
		},
	} {
		b := threadtest.New(1, 0)
		build(b)
		if _, err := visa.Write(b.Kernel, dg2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The finalizer must find a message's elements where the writer puts them: a register for each, on either chip.
func TestPayloadsHaveTheirSize(t *testing.T) {
	forEachChip(t, func(t *testing.T, c chip) {
		b := threadtest.New(1, 0, "p")
		at := b.At(0, b.Linear(b.Thread, 16, 0), 0)
		b.StoreGlobal(0, at, nil, b.LoadGlobal(0, ir.I32, 4, at, nil)...)
		dir, _ := c.finalize(t, c.write(t, b.Kernel))
		if code := c.disassemble(t, dir); !regexp.MustCompile(`wr:2\+0, rd:4; load.ugm.d32x4`).MatchString(code) {
			t.Errorf("want a load of 4 registers from addresses in 2, in\n%s", code)
		}
	})
}
