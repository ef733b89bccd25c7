package export

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tool/emit"
	"github.com/tilego/tilego/internal/tool/export/hostir"
)

// platform is a part of the C runtime, with the way to compile for it.
type platform struct {
	name     string // in the names of its file and its builtins
	device   string // DLPack's type
	preamble string
	host     bool // kernels run on the CPU

	compile func(u *compile.Unit, target string) (compiled, error)
}

// compiled is one variant as C.
type compiled struct {
	definitions string // whose names start with self
	fields      string // of a tilego_code
	modest      string // a target that asks less, if some card or driver that runs this target cannot run this code
}

// self stands for the name of a definition until that is known to be new. No C string holds this byte unescaped.
const self = "\x00"

// CheckTargets reports whether one export can have these targets.
func CheckTargets(targets []string) error {
	_, err := platformOf(targets)
	return err
}

func platformOf(targets []string) (platform, error) {
	var all platform
	for i, target := range targets {
		if _, err := emit.Named(target); err != nil {
			return all, err
		}
		p := platform{name: "cuda", device: "TILEGO_CUDA", compile: compilePTX}
		if isa := compile.CPUSet(target); isa != nil {
			macro := map[vec.Arch]string{vec.AMD64: "__x86_64__", vec.ARM64: "__aarch64__"}[isa.Arch]
			p = platform{name: "cpu", device: "TILEGO_CPU", host: true, compile: compileNative}
			p.preamble = fmt.Sprintf("#ifndef %s\n#error \"this kernel was exported for %s\"\n#endif\n\n", macro, isa.Arch)
		} else if gpu, err := compile.GPUTarget(target); err != nil || gpu.PTX.Target == "" {
			return all, fmt.Errorf("cannot export for %s: only CPU and NVIDIA targets have a C runtime", target)
		}
		if i > 0 && p.preamble != all.preamble {
			return all, fmt.Errorf("one export cannot serve both %s and %s; export each under its own name", targets[0], target)
		}
		all = p
	}
	if len(targets) == 0 {
		return all, errors.New("no target")
	}
	return all, nil
}

// codes is the variants of an export and their guards, as C. Those that come out the same are one.
type codes struct {
	kernel  string // its name
	symbol  string // the suffix of every definition's name
	compile func(u *compile.Unit, target string) (compiled, error)

	text  []byte
	names map[string]string
}

// code compiles a unit, and returns its tilego_code, and [compiled.modest].
func (c *codes) code(u *compile.Unit, target string) (_ *hostir.Value, modest string, _ error) {
	for op := range u.Func.All() {
		if op.Code == ir.OpClock {
			return nil, "", diag.Errorf(op.Pos, "a timeout needs a clock, which exported code does not have")
		}
	}
	params := len(u.Func.Body.Params)
	made, err := c.compile(u, target)
	if err != nil {
		return nil, "", err
	}
	fields := made.fields
	if u.Report != nil {
		fields += ",\n    .assertions = (const char *const[]){"
		for _, message := range u.Report.Assertions() {
			fields += hostir.Quote(message) + ", "
		}
		fields += "NULL}"
	}
	text := fmt.Sprintf("%sstatic tilego_code %s = {\n    .kernel = %s, .target = %s, .params = %d,\n    %s};\n\n",
		made.definitions, self, hostir.Quote(c.kernel), hostir.Quote(target), params, fields)
	return hostir.Literal(hostir.Code, "&"+c.define("code", text)), made.modest, nil
}

// define adds some C to the export unless that has it, and returns the name for self in it.
func (c *codes) define(kind, text string) string {
	name, known := c.names[text]
	if known {
		return name
	}
	name = fmt.Sprintf("tilego_%s%d_%s", kind, len(c.names), c.symbol)
	c.names[text], c.text = name, append(c.text, strings.ReplaceAll(text, self, name)...)
	return name
}

// compileNative puts machine code in the program's own text, so that nothing need be mapped as it runs.
func compileNative(u *compile.Unit, target string) (compiled, error) {
	if err := u.Optimize(nil); err != nil {
		return compiled{}, err
	}
	isa := compile.CPUSet(target)
	code, err := u.Generate(isa)
	if err != nil {
		return compiled{}, err
	}
	definitions := fmt.Sprintf("void run_%[1]s(uint64_t *call) __asm__(\"run_%[1]s\");\n__asm__(TILEGO_BEGIN_CODE(\"run_%[1]s\")%s\n    TILEGO_END_CODE);\n",
		self, quoteLines(emit.ByteDirectives(code.Bytes)))
	fields := fmt.Sprintf(".run = run_%s, .scratch_bytes = %d, .needs = %s", self, code.Scratch, needsOf(isa))
	return compiled{definitions: definitions, fields: fields}, nil
}

// needsOf returns what the C runtime must find in a processor before it runs code for isa.
func needsOf(isa *vec.ISA) string {
	needs := "TILEGO_VECTORS"
	for _, feature := range []struct {
		name   string
		needed bool
	}{
		{"AVX512", isa.Masks > 0}, {"AVX_VNNI", isa.DotQuads && isa.Masks == 0}, {"AVX512_VNNI", isa.DotQuads && isa.Masks > 0},
		{"AVX512_BF16", isa.DotHalves}, {"AMX", isa.Tiles}, {"DOTPROD", isa.DotBytes}, {"I8MM", isa.ByteSquares}, {"BF16", isa.HalfSquares},
	} {
		if feature.needed {
			needs += " | TILEGO_" + feature.name
		}
	}
	return needs
}

func compilePTX(u *compile.Unit, target string) (compiled, error) {
	gpu, err := compile.GPUTarget(target)
	if err != nil {
		return compiled{}, err
	}
	k, err := u.Lower(gpu)
	if err != nil {
		return compiled{}, err
	}
	sliced := k.Sliced() // the runtime resolves tensor maps from the kernel's own parameters
	text, err := u.Write(ptx.Write, sliced, gpu)
	if err != nil {
		return compiled{}, err
	}
	capability, exactly := strings.CutSuffix(strings.TrimPrefix(gpu.PTX.Target, "sm_"), "a")
	version := ptx.Version(text)
	fields := fmt.Sprintf(".ptx = ptx_%s, .entry = %s, .capability = %s, .exactly = %t, .version = %d,\n    .threads = %d, .shared_bytes = %d, .cluster = %d",
		self, hostir.Quote(sliced.Symbol()), capability, exactly, version, k.Warps*gpu.WarpSize, k.SharedBytes, k.Cluster)
	if len(k.TensorMaps) > 0 {
		fields += fmt.Sprintf(", .map_count = %d, .maps = (const tilego_map[]){", len(k.TensorMaps))
		for _, m := range k.TensorMaps {
			fields += "\n        " + mapInitializer(m) + ","
		}
		fields += "}"
	}
	made := compiled{definitions: fmt.Sprintf("static const char ptx_%s[] =%s;\n", self, quoteLines(text)), fields: fields}
	switch {
	case k.SharedBytes > leastShared && !exactly:
		made.modest = "sm_86"
	case version > gpu.PTX.Least && gpu.PTX.Capability <= 90: // later chips came with later drivers
		made.modest = fmt.Sprintf("sm_%d:cuda12.0", gpu.PTX.Capability)
	}
	return made, nil
}

// leastShared is the shared memory that a program has on every card since sm_80.
const leastShared = 99 << 10

func mapInitializer(m thread.TensorMap) string {
	var sizes, strides, box string
	for axis, size := range m.Sizes {
		sizes += fmt.Sprintf("{%d, %d}, ", size.Param, size.Scale)
		box += fmt.Sprintf("%d, ", m.Box[axis])
	}
	for _, stride := range m.Strides {
		strides += fmt.Sprintf("{%d, %d}, ", stride.Param, stride.Scale)
	}
	if strides == "" {
		strides = "{0, 0}"
	}
	return fmt.Sprintf("{%d, %d, %d, %d, {%s}, {%s}, {%s}}", m.Base, m.Elem.Bytes(), len(m.Box), m.Swizzle, sizes, strides, box)
}

func quoteLines(text []byte) string {
	var quoted strings.Builder
	for line := range bytes.Lines(text) {
		quoted.WriteString("\n    " + hostir.Quote(string(line)))
	}
	return quoted.String()
}
