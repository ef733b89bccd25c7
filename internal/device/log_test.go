package device

import (
	"io"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/ir"
)

const logKernels = `package k

import "github.com/tilego/tilego/tl"

func Asserts(x tl.Tensor[int32]) { tl.Assert(x.Load(0) == 0, "not zero") }
func Prints(x tl.Tensor[int32])  { tl.Printf("%d", x.Load(0)) }
`

func TestLogGrowsOnlyAsNeeded(t *testing.T) {
	d := need(Open("cpu"))
	defer func() { need(0, d.Close()) }()
	d.SetOutput(io.Discard)
	kernels := need(gosrc.Load(fstest.MapFS{"k.go": {Data: []byte(logKernels)}}))
	x, log := need(d.NewView(front.Elem{Kind: ir.I32}, []int64{1})), &d.stream.backlog.log
	for printBuffers, k := range kernels {
		call := need(NewKernel(k).Bind(d, [3]int{1, 1, 1}, []Arg{x.Arg()}, Options{}))
		for range 3 * pageRecords {
			need(0, call.Launch(d.stream))
			need(0, d.stream.Wait(t.Context()))
		}
		if len(log.pages) != 1 || len(log.spare) != printBuffers {
			t.Errorf("after %s there are %d pages of failure records and %d print buffers", k.Name(), len(log.pages), len(log.spare))
		}
	}
}
