package ttir_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

// steps are the kinds of long kernel. Each turns %v< into %v>, and @ keeps its other names apart.
var steps = map[string]string{
	"arithmetic": `%m@ = arith.mulf %v<, %v0 : TILE
		%v> = arith.subf %m@, %v< : TILE`,
	"memory": `%c@ = arith.constant dense<@> : tensor<256xi32>
		%q@ = tt.addptr %ps, %c@ : POINTERS, tensor<256xi32>
		%x@ = tt.load %q@ : POINTERS
		%v> = arith.addf %x@, %v< : TILE
		tt.store %q@, %v> : POINTERS`,
	"reductions": `%r@ = "tt.reduce"(%v<) <{axis = 0 : i32}> ({ ^bb0(%a: f32, %c: f32):
			%s = arith.addf %a, %c : f32
			tt.reduce.return %s : f32
		}) : (TILE) -> f32
		%t@ = tt.splat %r@ : f32 -> TILE
		%v> = arith.subf %v<, %t@ : TILE`,
	"loops": `%v> = scf.for %i = %one to %n step %one iter_args(%a = %v<) -> (TILE) : i32 {
			%s = arith.mulf %a, %v0 : TILE
			scf.yield %s : TILE
		}`,
	"returns": `%c@ = arith.constant @ : i32
		%ends@ = arith.cmpi eq, %n, %c@ : i32
		%v> = arith.mulf %v<, %v0 : TILE
		cf.cond_br %ends@, ^end@, ^on@
		^end@: tt.return
		^on@:`,
}

func longKernel(step string, count int) string {
	var text strings.Builder
	text.WriteString(`%one = arith.constant 1 : i32
		%range = tt.make_range {start = 0 : i32, end = 256 : i32} : tensor<256xi32>
		%base = tt.splat %p : !tt.ptr<f32> -> POINTERS
		%ps = tt.addptr %base, %range : POINTERS, tensor<256xi32>
		%v0 = tt.load %ps : POINTERS`)
	for i := range count {
		text.WriteString("\n" + strings.NewReplacer("@", fmt.Sprint(i), "%v<", fmt.Sprintf("%%v%d", i), "%v>", fmt.Sprintf("%%v%d", i+1)).Replace(step))
	}
	fmt.Fprintf(&text, "\ntt.store %%ps, %%v%d : POINTERS", count)
	return strings.NewReplacer("TILE", "tensor<256xf32>", "POINTERS", "tensor<256x!tt.ptr<f32>>").Replace(kernelOf(text.String()))
}

// BenchmarkLength times the way from text to code on each device. The time of a step should not grow with the length.
func BenchmarkLength(b *testing.B) {
	for _, dev := range tilegotest.Devices(b) {
		x, err := tilego.Zeros[float32](dev, 4096)
		if err != nil {
			b.Fatal(err)
		}
		for name, step := range steps {
			for _, count := range []int{200, 2000} {
				b.Run(fmt.Sprintf("%s/%s/%d", dev.Info().Name, name, count), func(b *testing.B) {
					text := longKernel(step, count)
					for b.Loop() {
						if _, err := load(b, text).Bind(tilego.Grid{1}, x, 7, 0.0, true); err != nil {
							b.Fatal(err)
						}
					}
					b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/step")
				})
			}
		}
	}
}
