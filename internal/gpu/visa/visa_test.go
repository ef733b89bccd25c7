package visa_test

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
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
