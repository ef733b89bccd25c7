package ptx_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// Any word from ptxas fails the test, for that is how it says that it has serialised a warp group's products.
func TestSamplesAssembleWithoutAWarning(t *testing.T) {
	ptxas, dir := testenv.Tool(t, "ptxas"), t.TempDir()
	for _, name := range []string{"sm_75", "sm_80", "sm_90", "sm_120"} {
		gpu := parse(t, name)
		for _, s := range threadtest.Samples(gpu) {
			source := filepath.Join(dir, "sample.ptx")
			if err := os.WriteFile(source, []byte(write(t, s.Kernel, gpu)), 0o600); err != nil {
				t.Fatal(err)
			}
			command := exec.CommandContext(t.Context(), ptxas, "-O1", "-arch", gpu.PTX.Target, "-o", source+".cubin", source)
			if out, err := command.CombinedOutput(); err != nil || len(out) > 0 {
				t.Errorf("%s for %s: %v\n%s", s.Name, name, err, out)
			}
		}
	}
}

// ptxas would store x·−2³¹ twice. On a GPU, tl's TestLongProductsOfWords checks the numbers.
func TestALongSumIsNotTakenForAnother(t *testing.T) {
	ptxas, nvdisasm := testenv.Tool(t, "ptxas"), testenv.Tool(t, "nvdisasm")
	b := threadtest.New(1, 0, "p")
	x := b.LoadGlobal(0, ir.I64, 1, b.At(0, b.I32(0), 0), nil)[0]
	b.StoreGlobal(0, b.At(0, b.I32(0), 8), nil, b.With(ir.OpMul, x, -1<<31))
	sum := b.Arith(ir.OpAdd, b.With(ir.OpMul, x, 0x7fff0000), b.With(ir.OpMul, x, 0x10000))
	b.StoreGlobal(0, b.At(0, b.I32(0), 16), nil, sum)
	source := filepath.Join(t.TempDir(), "sum.ptx")
	if err := os.WriteFile(source, []byte(write(t, b.Kernel, parse(t, "sm_90"))), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), ptxas, "-arch", "sm_90a", "-o", source+".cubin", source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	code, err := exec.CommandContext(t.Context(), nvdisasm, "-c", source+".cubin").Output()
	if err != nil || !bytes.Contains(code, []byte("0x7fff0000")) {
		t.Errorf("the sum is gone, with error %v:\n%s", err, code)
	}
}
