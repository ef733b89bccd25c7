// Package ptx writes thread IR as PTX, the text that NVIDIA's driver compiles.
//
// The writer is thin: one walk over the function appends an instruction or a few for each op, and ptxas does the
// scheduling and the real register allocation. Loading the word after the one at %p becomes
//
//	ld.global.b32 %r2, [%rd1+4];
//
// Registers are untyped. An i1 is a predicate; an element of 8 bits sits in a 16-bit register whose upper half means
// nothing. Constants are immediates, and a constant added to an address goes into the access. Every float instruction
// names its rounding, which keeps ptxas from fusing what the IR did not.
//
// Values get registers of their own, with moves at the ends of blocks, but for one case. A warp group's product
// updates its accumulators in place long after it is issued, and ptxas gives up the overlap if they are touched
// meanwhile. So values that flow into such a product, through any loops and ifs, share a register wherever their
// lifetimes allow: see coalesce.go.
//
// The entry's parameters are the function's, and then 128 bytes for each tensor map. Shared memory is dynamic: the
// launch must ask for the kernel's SharedBytes.
package ptx

import (
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// sharedSymbol names the shared buffer. No entry's name has a dollar sign before a letter past f.
const sharedSymbol = "$shared"

// writer holds the text of an entry's body so far.
type writer struct {
	text    []byte
	kernel  *thread.Kernel
	target  *target.Target
	version int // the least of PTX that has the instructions so far
	err     error
	marks   []diag.Mark // nil unless a listing is wanted

	registers []operand // by value ID, for the first value of each group that shares one
	groups    groups
	uses      []int // by value ID, without the uses that addresses fold away
	declared  [numClasses]uint64
	labels    uint64

	acquiresByFence bool
	wholeProducts   map[[2]*ir.Value]bool
	weights         weights

	sharedBase operand
	tensorMaps []operand
	absolute   map[int]operand // by value ID: a shared address with the buffer's own added, while that is in scope
	scope      []int           // the IDs set in absolute, in order
}

// Write returns a PTX module whose one entry is k.
func Write(k *thread.Kernel, t *target.Target) ([]byte, error) {
	w, err := writeBody(k, t, nil)
	if err != nil {
		return nil, err
	}
	return append(w.header(k), w.text...), nil
}

// Version returns the version of PTX that a module from [Write] asks for, as 10·major + minor.
func Version(module []byte) int {
	var major, minor int
	_, _ = fmt.Sscanf(string(module[:min(len(module), 20)]), ".version %d.%d", &major, &minor)
	return 10*major + minor
}

// Listing returns the lines that Write gives, each with its op's position.
func Listing(k *thread.Kernel, t *target.Target) ([]diag.Line, error) {
	w, err := writeBody(k, t, []diag.Mark{})
	if err != nil {
		return nil, err
	}
	return append(diag.Lines(string(w.header(k)), nil), diag.Lines(string(w.text), w.marks)...), nil
}

func writeBody(k *thread.Kernel, t *target.Target, marks []diag.Mark) (*writer, error) {
	if t.PTX == (target.PTX{}) {
		return nil, fmt.Errorf("%s takes no PTX", t.Name)
	}
	if err := k.Fits(t); err != nil {
		return nil, err
	}
	const bytesPerValue = 40
	n := k.Func.NumValues()
	w := &writer{
		text: make([]byte, 0, n*bytesPerValue), kernel: k, target: t, version: t.PTX.Least, marks: marks,
		registers: make([]operand, n), absolute: map[int]operand{}, groups: coalesce(k.Func), uses: k.Func.UseCounts(),
		acquiresByFence: (&ir.Op{Blocks: []*ir.Block{k.Func.Body}}).Contains(isAcquireFence),
		wholeProducts:   wholeProducts(k.Func),
		weights:         weights{},
	}
	w.discountAddresses(k.Func)
	w.prologue(k)
	w.block(k.Func.Body)
	w.line("ret")
	w.text = append(w.text, "}\n"...)
	return w, w.err
}

func (w *writer) mark(pos diag.Pos) {
	if w.marks != nil {
		w.marks = append(w.marks, diag.Mark{Offset: len(w.text), Pos: pos})
	}
}

func (w *writer) header(k *thread.Kernel) []byte {
	text := make([]byte, 0, len(w.text)+1024)
	text = fmt.Appendf(text, ".version %d.%d\n.target %s\n.address_size 64\n\n", w.version/10, w.version%10, w.target.PTX.Target)
	text = fmt.Appendf(text, ".extern .shared .align 1024 .b8 %s[];\n\n", sharedSymbol)
	text = appendAborts(text, k)
	var params []string
	for i, param := range k.Func.Body.Params {
		params = append(params, fmt.Sprintf("\n\t.param .b%d $param%d", 8*param.Type.Elem.Bytes(), i))
	}
	for i := range k.TensorMaps {
		params = append(params, fmt.Sprintf("\n\t.param .align 64 .b8 $map%d[128]", i))
	}
	text = fmt.Appendf(text, ".visible .entry %s(%s\n)\n", k.Symbol(), strings.Join(params, ","))
	text = fmt.Appendf(text, ".reqntid %d\n", k.Warps*w.target.WarpSize)
	if k.MaxRegisters > 0 {
		text = fmt.Appendf(text, ".maxnreg %d\n", k.MaxRegisters)
	}
	if k.Cluster > 1 {
		text = fmt.Appendf(text, ".reqnctapercluster %d, 1, 1\n", k.Cluster)
	}
	text = append(text, "{\n"...)
	for c, count := range w.declared {
		if count > 0 {
			text = fmt.Appendf(text, "\t.reg .%s %s<%d>;\n", classes[c].suffix, classes[c].prefix, count)
		}
	}
	return append(text, '\n')
}

func (w *writer) prologue(k *thread.Kernel) {
	for i, param := range k.Func.Body.Params {
		switch kind := param.Type.Elem; {
		case w.uses[param.ID] == 0:
		case kind == ir.I1:
			flag := w.temp(half)
			w.line("ld.param.b8 #, [$param#]", flag, number(i))
			w.line("setp.ne.b16 #, #, 0", w.def(param), flag)
		default:
			w.line("ld.param.b# #, [$param#]", number(kind.Bits()), w.def(param), number(i))
		}
	}
	w.sharedBase = w.temp(word)
	w.line("mov.u32 #, "+sharedSymbol, w.sharedBase)
	for i := range k.TensorMaps {
		param, generic := w.temp(double), w.temp(double)
		w.line("mov.b64 #, $map#", param, number(i))
		w.line("cvta.param.u64 #, #", generic, param)
		w.tensorMaps = append(w.tensorMaps, generic)
	}
}

func (w *writer) block(b *ir.Block) {
	outer := len(w.scope)
	for _, op := range b.Ops {
		w.mark(op.Pos)
		w.op(op)
	}
	w.mark(diag.Pos{})
	for _, id := range w.scope[outer:] {
		delete(w.absolute, id)
	}
	w.scope = w.scope[:outer]
}

func (w *writer) op(op *ir.Op) {
	switch op.Code {
	case ir.OpConst:
	case ir.OpProgramID:
		w.line("mov.u32 #, %ctaid.#", w.def(op.Result()), gridAxis(op))
	case ir.OpNumPrograms:
		w.line("mov.u32 #, %nctaid.#", w.def(op.Result()), gridAxis(op))
	case ir.OpFor:
		countedLoop(w, op)
	case ir.OpWhile:
		whileLoop(w, op)
	case ir.OpIf:
		branch(w, op)
	case ir.OpBarrier:
		w.line("bar.sync 0")
	case ir.OpExit:
		w.line("exit")
	case ir.OpAsm:
		asm(w, op)
	case ir.OpIntrinsic:
		intrinsic(w, op, op.Attr.(thread.Intrinsic))
	default:
		if err := thread.CheckElementwise(op, w.target); err != nil {
			w.fail(op, "%v", err)
		} else if w.uses[op.Result().ID] > 0 {
			elementwise(w, op)
		}
	}
}

// needs notes that an instruction came with a version of PTX.
func (w *writer) needs(version int) { w.version = max(w.version, version) }

func gridAxis(op *ir.Op) operand { return verbatim("xyz"[op.Axis():][:1]) }

func (w *writer) fail(op *ir.Op, format string, args ...any) {
	if w.err == nil {
		w.err = diag.Errorf(op.Pos, format, args...)
	}
}
