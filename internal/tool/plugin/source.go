package plugin

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/gpu/spill"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
	"github.com/tilego/tilego/internal/ir"
)

// Source is a kernel as Triton's front end leaves it. Its header has no grid, and its arguments only names and types.
type Source struct {
	launch.Header
	IR      string `json:"ir"`
	Checked bool   `json:"checked"`

	// For NVIDIA's cards.
	MaxRegisters int    `json:"maxnreg"`
	Cooperative  bool   `json:"launch_cooperative_grid"`
	Dependent    bool   `json:"launch_pdl"`
	Unheard      bool   `json:"unheard"` // as in device.Options, for every launch
	PTX          string `json:"ptx"`     // from [Source.Compile]
	Cubin        []byte `json:"cubin"`   // made of that
}

func (s Source) file() *launch.File {
	f := &launch.File{Name: s.Kernel, Header: s.Header, IR: []byte(s.IR)}
	f.Format = launch.Format
	return f
}

func (s Source) parse() (front.Kernel, error) { return source.Recorded(s.file(), false) }

func (s Source) options(onCard bool) compile.Options {
	o := compile.Options{Checked: s.Checked}.OrTritons(s.Warps, s.Stages)
	if onCard {
		o.MaxRegisters, o.Start, o.MayAbort = s.MaxRegisters, thread.Start{Cooperative: s.Cooperative, Dependent: s.Dependent}, true
	}
	return o
}

// Check reports whether the front end accepts the kernel.
func (s Source) Check() error {
	_, err := s.parse()
	return err
}

// Code is a kernel compiled for one of NVIDIA's cards.
type Code struct {
	PTX         string `json:"ptx"`
	SharedBytes int    `json:"shared"`
}

// hopeless is how many registers a thread may need, four times what it can have. Beyond that ptxas takes minutes, and
// the code mostly moves its spills.
const hopeless = 1024

// Compile returns the code of a usual launch, with no card at hand. That lets Triton assemble it in its own processes,
// keep it in its cache, and say what it takes. A launch that gives other code has the driver assemble that.
func (s Source) Compile(targetName string) (*Code, error) {
	t, err := compile.GPUTarget(targetName)
	if err != nil {
		return nil, err
	}
	k, err := s.parse()
	if err != nil {
		return nil, err
	}
	spec, err := usualSpec(k)
	if err != nil {
		return nil, err
	}
	unit, err := compile.Build(k, spec, s.options(true))
	if err != nil {
		return nil, err
	}
	lowered, err := unit.Lower(t)
	if err != nil {
		return nil, err
	}
	if need, at := spill.Need(lowered); need > hopeless {
		why := diag.Errorf(at, "each thread needs %d registers here, and can have %d: use smaller tiles", need, t.MaxRegisters)
		return nil, fmt.Errorf("%w: %w", thread.ErrTooLarge, why)
	}
	text, err := unit.Write(ptx.Write, lowered, t)
	return &Code{string(text), lowered.SharedBytes}, err
}

// usualSpec is that of a launch on tensors that lie apart, with positive integers, all as aligned as Triton has found them.
func usualSpec(k front.Kernel) (compile.Spec, error) {
	const round = 4096
	f, err := k.Build(front.Binding{})
	if err != nil {
		return compile.Spec{}, err
	}
	origins, args := compile.Origins(k, f), make([]compile.Arg, len(k.Params()))
	for i, p := range k.Params() {
		hint := f.Body.Params[slices.IndexFunc(origins, func(o compile.Origin) bool { return o.Param == i })].Hint
		odd := uint64(1)
		if p.Class == front.Tensor || hint != nil && len(hint.Divisibility) > 0 {
			odd = 0
		}
		args[i].Elem = p.Elem
		if p.Class == front.Scalar {
			if p.Elem.Kind == ir.I32 || p.Elem.Kind == ir.I64 {
				args[i].Bits = round + odd
			}
			continue
		}
		start := uint64(i+1) << 40
		args[i].InMemory, args[i].Bits, args[i].Buffer = true, start+odd*uint64(p.Elem.Kind.Bytes()), compile.Span{Start: start, End: start + round}
		if p.Class == front.Tensor {
			args[i].Sizes, args[i].Strides = slices.Repeat([]int64{round}, p.Rank), append(slices.Repeat([]int64{round}, p.Rank-1), 1)
		}
	}
	l, err := compile.Specialise(k, [3]int{round, 1, 1}, args, nil)
	if err != nil {
		return compile.Spec{}, err
	}
	spec := l.Spec() // of which only the facts are wanted, since made-up numbers may fail the kernel's assertions
	return compile.Spec{Binding: spec.Binding, Facts: spec.Facts, SmallGrid: spec.SmallGrid}, nil
}

// addressAsData returns an op that makes a pointer of an integer or an integer of a pointer, or nil.
func addressAsData(f *ir.Func) *ir.Op {
	for op := range f.All() {
		if op.Code == ir.OpBitcast && (op.Args[0].Type.Elem == ir.Ptr) != (op.Result().Type.Elem == ir.Ptr) {
			return op
		}
	}
	return nil
}
