package spirv

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/testing/testenv"
)

// sample builds a library with one function, after more has added to its declarations.
func sample(more func(b *Builder, u32 ID)) *Module {
	b := NewBuilder(Version(1, 4))
	b.Capability(CapabilityLinkage)
	b.Do(OpMemoryModel, AddressingModelPhysical64, MemoryModelOpenCL)
	u32 := b.Type(OpTypeInt, 32, 0)
	more(b, u32)
	f := b.Value(OpFunction, u32, FunctionControlNone, b.Type(OpTypeFunction, u32, u32))
	b.Do(OpName, append([]uint32{f}, Literal(`say "7"`)...)...)
	x := b.Value(OpFunctionParameter, u32)
	b.Do(OpLabel, b.NewID())
	b.Do(OpReturnValue, b.Value(OpExtInst, u32, b.Import("OpenCL.std"), OpenCLUmin, x, b.Constant(u32, 7)))
	b.Do(OpFunctionEnd)
	return b.Module()
}

func plain(*Builder, ID) {}

func TestText(t *testing.T) {
	text, err := sample(func(b *Builder, _ ID) { b.Declare(60000, 1, 2) }).Text()
	const want = `; SPIR-V 1.4, generator 0x00000000, bound 9
          OpCapability Linkage
     %6 = OpExtInstImport "OpenCL.std"
          OpMemoryModel Physical64 OpenCL
          OpName %3 "say \"7\""
     %1 = OpTypeInt 32 0
          OpUnknown(60000, 3) 1 2
     %2 = OpTypeFunction %1 %1
     %7 = OpConstant %1 7
     %3 = OpFunction %1 None %2
     %4 = OpFunctionParameter %1
     %5 = OpLabel
     %8 = OpExtInst %1 %6 u_min %4 %7
          OpReturnValue %8
          OpFunctionEnd
`
	if text != want || err != nil {
		t.Errorf("got %v and\n%s", err, text)
	}
}

func TestBothByteOrders(t *testing.T) {
	little := sample(plain).Encode()
	big := slices.Clone(little)
	for word := range slices.Chunk(big, 4) {
		slices.Reverse(word)
	}
	if a, b := textOf(t, little), textOf(t, big); a != b {
		t.Errorf("little-endian:\n%s\nbig-endian:\n%s", a, b)
	}
}

// textOf also checks that the file comes back byte for byte.
func textOf(t *testing.T, data []byte) string {
	t.Helper()
	m, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	text, err := m.Text()
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(m.Encode(), data) {
		t.Error("encoding changed the file")
	}
	return text
}

func TestTypeQuestions(t *testing.T) {
	var matrix, array, node, pointer ID
	types, err := sample(func(b *Builder, u32 ID) {
		n := func(n uint64) ID { return b.Constant(u32, n) }
		bf16 := b.Type(OpTypeFloat, 16, FPEncodingBFloat16KHR)
		if b.Type(OpTypeFloat, 16, FPEncodingBFloat16KHR) != bf16 || b.Type(OpTypeFloat, 16) == bf16 {
			t.Error("types are not interned by their operands")
		}
		matrix = b.Type(OpTypeCooperativeMatrixKHR, bf16, n(ScopeSubgroup), n(16), n(8), n(CooperativeMatrixUseMatrixBKHR))
		array = b.Type(OpTypeArray, b.Type(OpTypeMatrix, b.Type(OpTypeVector, b.Type(OpTypeFloat, 64), 3), 2), n(5))
		pointer = b.DeclareType(b.NewID(), OpTypeForwardPointer, StorageClassCrossWorkgroup)
		node = b.DeclareType(b.NewID(), OpTypeStruct, array, pointer)
		b.Do(OpDecorate, node, DecorationCPacked)
		b.DeclareType(pointer, OpTypePointer, StorageClassCrossWorkgroup, node)
	}).Validate()
	if err != nil {
		t.Fatal(err)
	}
	m, a, s := types.Lookup(matrix), types.Lookup(array), types.Lookup(node)
	shape, _ := m.Matrix()
	class, _ := s.Members()[1].StorageClass()
	for i, pair := range [][2]any{
		{shape, Matrix{16, 8, ScopeSubgroup, CooperativeMatrixUseMatrixBKHR}}, {m.Bits(), 16}, {m.String(), "CooperativeMatrixKHR of BFloat16KHR"},
		{a.Len(), int64(5)}, {a.Element().Len(), int64(2)}, {a.Element().Component().Len(), int64(3)}, {a.Scalar().String(), "Float64"},
		{s.Packed(), true}, {a.Packed(), false}, {s.Members()[0], a}, {s.Members()[1].Element(), s}, {s.Bits(), 0},
		{class, uint32(StorageClassCrossWorkgroup)},
	} {
		if pair[0] != pair[1] {
			t.Errorf("question %d: got %v, want %v", i, pair[0], pair[1])
		}
	}
}

func TestFaults(t *testing.T) {
	matrix := func(scope, use uint64) func(*Builder, ID) {
		return func(b *Builder, u32 ID) {
			b.Declare(OpTypeCooperativeMatrixKHR, b.NewID(), u32, b.Constant(u32, scope), b.Constant(u32, 8), b.Constant(u32, 8), b.Constant(u32, use))
		}
	}
	for want, more := range map[string]func(b *Builder, u32 ID){
		"word 23: OpTypeInt: repeats type %1":                   func(b *Builder, _ ID) { b.Declare(OpTypeInt, b.NewID(), 32, 0) },
		"word 23: OpTypeInt: ends before its operand 3":         func(b *Builder, _ ID) { b.Declare(OpTypeInt, b.NewID(), 8) },
		"word 23: OpTypeBool: has 1 words too many":             func(b *Builder, _ ID) { b.Declare(OpTypeBool, b.NewID(), 8) },
		"word 23: OpTypeBool: %1 is defined twice":              func(b *Builder, u32 ID) { b.Declare(OpTypeBool, u32) },
		"word 23: OpTypeBool: %99 is outside":                   func(b *Builder, _ ID) { b.Declare(OpTypeBool, 99) },
		"word 23: OpString: has a string with no end":           func(b *Builder, _ ID) { b.Declare(OpString, b.NewID(), 0x41414141) },
		"word 23: OpReturn: stands outside a function":          func(b *Builder, _ ID) { b.Declare(OpReturn) },
		"word 23: OpTypeForwardPointer: %2 is never defined":    func(b *Builder, _ ID) { b.Declare(OpTypeForwardPointer, b.NewID(), 5) },
		"word 23: OpTypeFloat: BFloat16KHR does not have 32":    func(b *Builder, _ ID) { b.Declare(OpTypeFloat, b.NewID(), 32, 0) },
		"word 23: OpTypeMatrix: %1 is Int32, want a vector of":  func(b *Builder, u32 ID) { b.Declare(OpTypeMatrix, b.NewID(), u32, 2) },
		"OpTypeArray: its length is 0":                          func(b *Builder, u32 ID) { b.Declare(OpTypeArray, b.NewID(), u32, b.Constant(u32, 0)) },
		"OpTypeArray: its length, %3, is no integer constant":   func(b *Builder, u32 ID) { b.Declare(OpTypeArray, b.NewID(), u32, b.Global(OpUndef, u32)) },
		"OpTypeStruct: %3 is Void, want a type that has values": func(b *Builder, _ ID) { b.Declare(OpTypeStruct, b.NewID(), b.Type(OpTypeVoid)) },
		"has scope Device, want Subgroup or Workgroup":          matrix(ScopeDevice, 0),
		"has use 3, want MatrixA":                               matrix(ScopeSubgroup, 3),
	} {
		if _, err := sample(more).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTruncated(t *testing.T) {
	whole := run(t, "glslang", "-V", "--target-env", "vulkan1.3", "testdata/matrices.comp")
	for size := range whole {
		m, err := Decode(whole[:size])
		if err == nil {
			_, err = m.Validate()
		}
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Word > size/4 {
			t.Fatalf("the first %d bytes: got %v", size, err)
		}
	}
}

// run returns the file that a tool writes.
func run(t *testing.T, tool string, args ...string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out")
	if output, err := exec.Command(testenv.Tool(t, tool), append(args, "-o", path)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, output)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func save(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in")
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// Khronos's assembler makes the same instructions of our text, which shows that we name every word rightly.
func TestFromGlslang(t *testing.T) {
	for _, args := range [][]string{{"testdata/graphics.frag"}, {"testdata/matrices.comp"}, {"-gVS", "testdata/graphics.frag"}} {
		data := run(t, "glslang", append([]string{"-V", "--target-env", "vulkan1.3"}, args...)...)
		again := run(t, "spirv-as", "--preserve-numeric-ids", save(t, []byte(textOf(t, data))))
		if !bytes.Equal(again[4*headerWords:], data[4*headerWords:]) {
			t.Errorf("%v: the text assembles to other words", args)
		}
	}
}

func TestFromLLVM(t *testing.T) {
	text := textOf(t, run(t, "llvm-spirv-19", "--spirv-ext=+all", save(t, run(t, "llvm-as-19", "testdata/kernel.ll"))))
	for _, want := range []string{"OpTypeJointMatrixINTEL", "CPacked", "OpTypePipe ReadOnly", "OpTypeEvent",
		"OpTypeInt 72", "OpTypeSampler", "Volatile|Aligned 16"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s in\n%s", want, text)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample(plain).Encode())
	f.Add(sample(func(b *Builder, u32 ID) {
		b.Declare(60000, 1, 2)
		n := b.Constant(u32, 3)
		b.Type(OpTypeStruct, b.Type(OpTypeArray, b.Type(OpTypeVector, u32, 2), n), b.Type(OpTypeJointMatrixINTEL, u32, n, n, n, n))
		b.Global(OpSpecConstantOp, u32, uint32(OpIAdd), n, n)
	}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Decode(data)
		if err == nil {
			if !bytes.Equal(m.Encode(), data) {
				t.Error("encoding changed the file")
			}
			_, err = m.Text()
		}
		if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.Word > len(data)/4) {
			t.Errorf("got %v, want an offset in the file", err)
		}
	})
}
