package launch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tilego/tilego/internal/format/safetensors"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Judge compares every buffer after a launch with the recording. Its error has a line for each buffer that fails.
func (f *File) Judge(buffers []safetensors.Tensor) error {
	var faults []error
	for _, before := range f.Before {
		got := safetensors.Find(buffers, before.Name)
		if got == nil || len(got.Data) != len(before.Data) {
			return fmt.Errorf("buffer %q is missing, or has changed its size", before.Name)
		}
		want, accepts := before, func(_, _ uint64) bool { return false }
		if after := safetensors.Find(f.After, before.Name); after != nil {
			want = *after
			if want.Elem.Kind.IsFloat() {
				accepts = f.floatRule(before, want)
			}
		}
		faults = append(faults, compare(*got, want, accepts))
	}
	return errors.Join(faults...)
}

func length(t safetensors.Tensor) int { return len(t.Data) / t.Elem.Kind.Bytes() }

func element(t safetensors.Tensor, i int) uint64 {
	var word [8]byte
	size := t.Elem.Kind.Bytes()
	copy(word[:], t.Data[i*size:][:size])
	return binary.LittleEndian.Uint64(word[:])
}

// floatRule returns the test for floats whose bits differ.
func (f *File) floatRule(before, after safetensors.Tensor) func(got, want uint64) bool {
	kind, typical := after.Elem.Kind, changedRMS(before, after)
	return func(gotBits, wantBits uint64) bool {
		got, want := scalar.ToFloat(kind, gotBits), scalar.ToFloat(kind, wantBits)
		if math.IsNaN(want) {
			return math.IsNaN(got)
		}
		return f.Tolerance != nil && !math.IsInf(want, 0) && math.Abs(got-want) <= *f.Tolerance*max(math.Abs(want), typical)
	}
}

// changedRMS returns the root mean square of the finite elements of after that differ from before.
func changedRMS(before, after safetensors.Tensor) float64 {
	var changed []float64
	for i := range length(after) {
		bits := element(after, i)
		if x := scalar.ToFloat(after.Elem.Kind, bits); bits != element(before, i) && !math.IsNaN(x) && !math.IsInf(x, 0) {
			changed = append(changed, x)
		}
	}
	rms, root := 0.0, math.Sqrt(float64(len(changed)))
	for _, x := range changed {
		rms = math.Hypot(rms, x/root) // squares of f64 values would overflow
	}
	return rms
}

func compare(got, want safetensors.Tensor, accepts func(got, want uint64) bool) error {
	if bytes.Equal(got.Data, want.Data) {
		return nil
	}
	got.Elem = want.Elem
	first, wrong := 0, 0
	for i := length(want) - 1; i >= 0; i-- {
		if x, y := element(got, i), element(want, i); x != y && !accepts(x, y) {
			first, wrong = i, wrong+1
		}
	}
	if wrong == 0 {
		return nil
	}
	return fmt.Errorf("%s[%d] is %s, want %s (%d of %d elements are wrong)", want.Name, first, show(got, first), show(want, first), wrong, length(want))
}

func show(t safetensors.Tensor, i int) string {
	switch kind, bits := t.Elem.Kind, element(t, i); {
	case kind == ir.F64:
		return fmt.Sprintf("%v (%#x)", scalar.ToFloat(kind, bits), bits)
	case kind.IsFloat():
		return fmt.Sprintf("%v (%#x)", float32(scalar.ToFloat(kind, bits)), bits)
	case t.Elem.Unsigned || kind == ir.I1:
		return fmt.Sprint(bits)
	default:
		return fmt.Sprint(kind.Signed(bits))
	}
}
