package visa_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tool/emit"
	"github.com/tilego/tilego/kernels"
)

// sizes has a usual value for each constant of the ready-made kernels.
var sizes = map[string]int32{
	"block": 1024, "width": 1024, "rows": 4, "cols": 256, "d": 64, "bm": 128, "bn": 64, "bk": 32, "bo": 64, "bi": 32, "bw": 64,
	"bins": 64, "heads": 8, "k": 8, "stride": 1, "causal": 1, "fast": 1, "interleaved": 0,
}

func TestKernelsFinalized(t *testing.T) {
	program, err := source.Load(kernels.Source())
	if err != nil {
		t.Fatal(err)
	}
	forEachChip(t, func(t *testing.T, c chip) {
		for _, k := range program {
			t.Run(k.Name(), func(t *testing.T) {
				binding := front.Binding{Types: map[string]front.Elem{}, Consts: maps.Clone(sizes)}
				for _, p := range k.Params() {
					if p.TypeParam != "" {
						binding.Types[p.TypeParam] = front.Elem{Kind: ir.F16}
					}
				}
				written := func(form emit.Form) string {
					unit, err := compile.Build(k, compile.Spec{Binding: binding}, compile.Options{Verify: true})
					if err != nil {
						t.Fatal(err)
					}
					text, err := emit.Write(unit, c.Name, form)
					if err != nil {
						t.Fatal(err)
					}
					return string(text)
				}
				multiplies := strings.Contains(written(emit.TileIR), " = dot")
				dir, spilled := c.finalize(t, []byte(written(emit.Assembly)))
				if spilled > 0 {
					t.Errorf("spills %d bytes of registers", spilled)
				}
				code := c.disassemble(t, dir)
				if strings.Contains(code, "dpas.8x8") != multiplies {
					t.Errorf("the kernel has a dot: %v; but its machine code disagrees", multiplies)
				}
			})
		}
	})
}
