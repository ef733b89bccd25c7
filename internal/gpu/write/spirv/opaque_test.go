package spirv_test

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
	"github.com/tilego/tilego/internal/ir"
)

// The kernel's addresses are all constant offsets, so that nothing in it may keep a plain extension.
const scalings = `package k

import "github.com/tilego/tilego/tl"

func K(word tl.Ptr[int32], long tl.Ptr[int64]) {
	extended, loaded := int64(word.Load()), long.Load()
	long.Add(1).Store(extended)
	long.Add(2).Store(loaded << 32 >> 32 * 1000)
	long.Add(3).Store(loaded << 3)
	long.Add(4).Store(loaded * (loaded + 1))
	long.Add(5).Store(loaded << (loaded & 31))
}
`

// Only hardware shows the fault itself, in package tl's TestLongProductsOfWords.
func TestShadersHideExtensionsAndFactors(t *testing.T) {
	gpu := target.Vulkan()
	k := must(source.Load(fstest.MapFS{"k.go": {Data: []byte(scalings)}}))[0]
	defs := map[string][]string{} // by result: the instruction, its type and its operands
	for line := range strings.Lines(string(must(spirv.WriteText(lower(k, ir.Invalid, gpu), gpu)))) {
		if words := strings.Fields(line); len(words) > 3 && words[1] == "=" {
			defs[words[0]] = words[2:]
		}
	}
	var isUnknown func(id string) bool // whether it is computed from the grid's size, as the writer's zero is
	isUnknown = func(id string) bool {
		switch def := defs[id]; def[0] {
		case "OpShiftRightLogical":
			return defs[def[2]][0] == "OpBitwiseAnd" && defs[def[3]][2] == "21" || isUnknown(def[3])
		case "OpUConvert", "OpBitwiseXor":
			return slices.ContainsFunc(def[2:], isUnknown)
		}
		return false
	}
	products := 0
	for id, def := range defs {
		switch {
		case def[0] == "OpSConvert":
			t.Errorf("%s = %v is a plain extension", id, def)
		case (def[0] == "OpIMul" || def[0] == "OpShiftLeftLogical") && defs[def[1]][1] == "64":
			products++
			if !isUnknown(def[3]) {
				t.Errorf("%s = %v has no opaque operand", id, def)
			}
		}
	}
	if products < 4 {
		t.Errorf("found %d products, want at least 4", products)
	}
}
