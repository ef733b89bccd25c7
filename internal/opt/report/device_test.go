package report_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/ir"
)

const source = `package k

import "github.com/tilego/tilego/tl"

func Show(x tl.Ptr[int32], n int32) {
	i := tl.Rows(5)*7 + tl.Cols(7)
	for iteration := range n {
		tl.Printf("%d.%d: %d %v %v %v", tl.ProgramID(0), iteration, uint8(i*9), tl.F16(i)/4, -float64(i), i%2 == 0)
	}
	tl.Assert(i < 30 || tl.ProgramID(0) != 1, "%d is too much", i)
	tl.Printf("done")
}

func Overrun(x tl.Ptr[int32], n int32) {
	x.Add(tl.Arange(300) * n).Mask(tl.ProgramID(0) == 1).Store(1)
}

func Divide(x tl.Ptr[int32], n int32) {
	x.Add(tl.Arange(50)).Mask(tl.ProgramID(0) == 1).Store(7 / (tl.Arange(50) + 1 - tl.ProgramID(0)*n))
}

func Guarded(x tl.Ptr[int32], n int32) {
	quotients := tl.Map(tl.Arange(4), func(i int32) int32 {
		switch {
		case i == 0:
			return -1
		case i > 5:
			return i / (n - 2)
		case i != n && 12%(i-n) == 0:
			return 12 / i / (i - n)
		}
		return 0
	})
	tl.Printf("%d", tl.ReduceSum(quotients))
}

func Unguarded(x tl.Ptr[int32], n int32) {
	x.Add(tl.Arange(4)).Mask(tl.ProgramID(0) == 1).Store(tl.Map(tl.Arange(4), func(i int32) int32 {
		if i != 0 && tl.ProgramID(0) == 1 {
			return 12 / (i - n)
		}
		return 0
	}))
}

func FarGather(x tl.Ptr[int32], n int32) {
	tl.Printf("%d", tl.Gather(tl.Arange(4), int64(n*tl.ProgramID(0))<<31, 0))
}
`

// outcome returns what two programs of k print in checked mode, and their error.
func outcome(t *testing.T, name string, k front.Kernel) string {
	t.Helper()
	dev, err := device.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	var out strings.Builder
	dev.SetOutput(&out)
	x, err := dev.NewView(front.Elem{Kind: ir.I32}, []int64{401})
	if err != nil {
		t.Fatal(err)
	}
	var options device.Options
	options.Checked = true
	call, err := device.NewKernel(k).Bind(dev, [3]int{2, 1, 1}, []device.Arg{x.Arg(), device.Scalar(x.Elem, 2)}, options)
	if err == nil {
		err = call.Launch(dev.Stream())
	}
	if err != nil {
		t.Fatal(err)
	}
	err = dev.Stream().Wait(t.Context())
	return fmt.Sprint(&out, err)
}

func TestDevicesAgreeWithInterpreter(t *testing.T) {
	kernels, err := gosrc.Load(fstest.MapFS{"k.go": {Data: []byte(source)}})
	if err != nil {
		t.Fatal(err)
	}
	endings := map[string]string{
		"Show": "30 is too much", "Overrun": "x[402] is outside its buffer, x[0:401]", "Divide": "division by zero",
		"Guarded": "-9\n <nil>", "Unguarded": "division by zero", "FarGather": "is 4294967296, but the axis has 4 elements",
	}
	for _, k := range kernels {
		want := outcome(t, "interp", k)
		if !strings.HasSuffix(want, endings[k.Name()]) {
			t.Errorf("%s on interp gives %s", k.Name(), want)
		}
		for _, name := range device.ForTests() {
			if got := outcome(t, name, k); got != want {
				t.Errorf("%s on %s gives\n%s\nwant\n%s", k.Name(), name, got, want)
			}
		}
	}
}
