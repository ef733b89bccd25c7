package plugin

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/format/safetensors"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/ir"
)

// ErrUnrecordable is the cause of an error for a launch that a file could not reproduce.
var ErrUnrecordable = errors.New("cannot record the launch")

// Recording says how to record a launch.
type Recording struct {
	Path      string   `json:"path"`
	SourceIR  string   `json:"source"`    // before Triton's passes, if known
	Tolerance *float64 `json:"tolerance"` // 0 asks for equal bits; if nil it follows from the kernel
}

// Record makes a launch, waits for it, and writes it as a launch file. A launch that fails is written too, as far as
// it got, since that is the file for a bug report.
func (k *Kernel) Record(words []byte, recording Recording) error {
	r, err := k.decode(words)
	if err != nil {
		return err
	}
	f := k.file(r)
	buffers, err := k.describe(f, r, recording)
	if err != nil {
		return fmt.Errorf("%w of %s: %w", ErrUnrecordable, k.source.Kernel, err)
	}
	if err := k.device.finish(r.stream); err != nil {
		return err
	}
	f.Before, err = snapshot(f.Before, buffers)
	if err != nil {
		return err
	}

	_, failure := k.Launch(words)
	if failure == nil {
		failure = k.device.finish(r.stream)
	}
	after, err := snapshot(f.Before, buffers)
	for i, t := range after {
		if !bytes.Equal(t.Data, f.Before[i].Data) {
			f.After = append(f.After, t)
		}
	}
	return errors.Join(failure, err, write(f, recording.Path))
}

func write(f *launch.File, path string) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Write(out), out.Close())
}

func snapshot(tensors []safetensors.Tensor, buffers []*device.Buffer) ([]safetensors.Tensor, error) {
	tensors = slices.Clone(tensors)
	for i, buffer := range buffers {
		tensors[i].Data = make([]byte, buffer.Size())
		if err := buffer.Read(0, tensors[i].Data); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

// describe completes f but for the buffers' contents, and returns where those are.
func (k *Kernel) describe(f *launch.File, r *request, recording Recording) (buffers []*device.Buffer, err error) {
	parsed, err := source.Recorded(f, false)
	if err != nil {
		return nil, err
	}
	code, err := parsed.Build(front.Binding{})
	if err != nil {
		return nil, err
	}
	if op := addressAsData(code); op != nil {
		return nil, diag.Errorf(op.Pos, "the kernel uses an address as data, and addresses differ in every process")
	}
	f.Tolerance = recording.Tolerance
	if f.Tolerance == nil {
		f.Tolerance = new(launch.DefaultTolerance(code))
	}
	if *f.Tolerance == 0 {
		f.Tolerance = nil
	}
	f.IR = withoutFolders(f.IR)
	if recording.SourceIR != "" {
		f.SourceIR = withoutFolders([]byte(recording.SourceIR))
	}

	total := int64(0)
	for i, given := range r.args {
		arg := &f.Args[i]
		_, elem, err := launch.ParseType(arg.Type)
		if err != nil {
			return nil, err
		}
		if given.Buffer == nil {
			arg.Value = decimal(given, elem)
			continue
		}
		b := given.Buffer
		shared := slices.IndexFunc(buffers, func(other *device.Buffer) bool {
			return other.Address() < b.Address()+uint64(b.Size()) && b.Address() < other.Address()+uint64(other.Size())
		})
		switch {
		case b.Address() == anywhereStart:
			return nil, fmt.Errorf("%s is a bare address, so the size of its memory is unknown", arg.Name)
		case shared < 0:
			shared, total = len(buffers), total+b.Size()
			buffers, f.Before = append(buffers, b), append(f.Before, flat(arg.Name, elem, b.Size()))
		case buffers[shared].Address() != b.Address() || buffers[shared].Size() != b.Size():
			return nil, fmt.Errorf("the storages of %s and %s overlap in part", f.Before[shared].Name, arg.Name)
		}
		arg.Buffer, arg.Offset, arg.Shape, arg.Strides = f.Before[shared].Name, given.Offset, given.Sizes, given.Strides
	}
	if total > launch.MaxBuffers-launch.MaxHeader {
		return nil, fmt.Errorf("its tensors' storages hold %d bytes, and the limit is %d", total, int64(launch.MaxBuffers))
	}
	return buffers, nil
}

// located matches a location's file, with the part to keep: its name, or its path within Triton's library.
var located = regexp.MustCompile(`"/[^"]*?(triton/language/[^"]*|[^"/]*)":`)

// withoutFolders keeps the author's folders out of a file that is made to be passed on.
func withoutFolders(text []byte) []byte { return located.ReplaceAll(text, []byte(`"$1":`)) }

func flat(name string, elem front.Elem, size int64) safetensors.Tensor {
	if size%int64(elem.Kind.Bytes()) != 0 {
		elem = device.Byte
	}
	return safetensors.Tensor{Name: name, Elem: elem, Shape: []int64{size / int64(elem.Kind.Bytes())}}
}

func decimal(given device.Arg, elem front.Elem) string {
	switch {
	case elem.Kind.IsFloat():
		return strconv.FormatFloat(math.Float64frombits(given.Bits), 'g', -1, 64)
	case elem.Unsigned || elem.Kind == ir.I1:
		return strconv.FormatUint(given.Bits, 10)
	}
	return strconv.FormatInt(elem.Kind.Signed(given.Bits), 10)
}
