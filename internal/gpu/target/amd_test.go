package target

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/ir"
)

func TestParseAMD(t *testing.T) {
	for name, want := range map[string]string{
		"gfx908":                      "gfx908: 64 lanes, 64 KiB, 4 products, copies []",
		"gfx90a:xnack+:direct+":       "gfx90a:xnack+: 64 lanes, 64 KiB, 5 products, copies [4]",
		"gfx942:xnack-:sramecc+:dpp+": "gfx942:sramecc+:xnack-: 64 lanes, 64 KiB, 5 products, copies []",
		"gfx950:direct+:mfma32-":      "gfx950: 64 lanes, 160 KiB, 9 products, copies [4 16]",
		"gfx1032":                     "gfx1032: 32 lanes, 64 KiB, 0 products, copies []",
		"gfx1151":                     "gfx1151: 32 lanes, 64 KiB, 3 products, copies []",
		"gfx1201":                     "gfx1201: 32 lanes, 64 KiB, 7 products, copies []",

		"gfx906":               "the known ones are gfx908, gfx90a, gfx942, gfx950, gfx1030",
		"gfx942:":              `bad suffix ""`,
		"gfx942:xnack":         `bad suffix "xnack"`,
		"gfx942:xnack+-":       `bad suffix "xnack+-"`,
		"gfx942:xnack+:xnack-": `bad suffix "xnack-"`,
		"gfx1100:mfma32+":      "gfx1100 has the features [dpp]",
	} {
		gpu, err := ParseAMD(name)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%v: %d lanes, %d KiB, %d products, copies %v", gpu.AMD, gpu.WarpSize, gpu.SharedBytes>>10, len(gpu.Matrices), gpu.LinearCopy)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// calculated spells a fragment as the file does: what each bit of the element and then of the lane contributes.
func calculated(f Fragment, transposed bool) (text string) {
	for _, bases := range [][][2]int{f.Elements, f.Lanes} {
		text += " |"
		for _, base := range bases {
			if transposed {
				base[0], base[1] = base[1], base[0]
			}
			text += fmt.Sprintf(" %d,%d", base[0], base[1])
		}
	}
	return text
}

// The hardware's A is the transpose of our B, and so on. AMD's calculator does not know CDNA4, whose other products are CDNA3's.
func TestFragmentsAreThoseOfAMDsCalculator(t *testing.T) {
	text, err := os.ReadFile("testdata/amd.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.ReplaceAll(string(text), "\r", ""), "\n")
	for name, architecture := range map[string]string{
		"gfx908:mfma32+": "cdna1", "gfx90a:mfma32+": "cdna2", "gfx942:mfma32+:xf32+": "cdna3", "gfx950:mfma32+": "cdna3", "gfx1100": "rdna3", "gfx1201": "rdna4",
	} {
		gpu, _ := ParseAMD(name)
		for _, m := range gpu.Matrices {
			if err := m.Validate(); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			want := fmt.Sprintf("%s %dx%dx%d %d:%s%s%s", architecture, m.M, m.N, m.K, m.A.Bits(),
				calculated(m.FragB, true), calculated(m.FragA, true), calculated(m.FragC, true))
			newInCDNA4 := gpu.AMD.Family == CDNA4 && (m.A == ir.I8 || m.A.Bits() == 16)
			if !newInCDNA4 && !slices.Contains(lines, want) {
				t.Errorf("%s: %v is not as calculated:\n%s", name, m.Product, want)
			}
		}
	}
}
