package device

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/ir"
)

const placeKernel = `package k

import "github.com/tilego/tilego/tl"

func Place(out tl.Tensor[int32], a, b, c, d int32) {
	n := (tl.ProgramID(2)*tl.NumPrograms(1)+tl.ProgramID(1))*tl.NumPrograms(0) + tl.ProgramID(0)
	out.Tiles(1).Store(tl.Full(n*a+b*c+d, 1), n)
	if n == 104 {
		tl.Printf("last is %d", n)
	}
}
`

// The grid takes 18 dispatches, most arguments are spilled, the log's are not, and the result is staged.
func TestAMeagreCard(t *testing.T) {
	d, _ := openVulkanCard(t, meagre)
	var printed strings.Builder
	d.SetOutput(&printed)
	k := NewKernel(need(gosrc.Load(fstest.MapFS{"k.go": {Data: []byte(placeKernel)}}))[0])
	i32 := front.Elem{Kind: ir.I32}
	out := need(d.NewView(i32, []int64{105}))
	args := []Arg{out.Arg(), Scalar(i32, 3), Scalar(i32, 5), Scalar(i32, 7), Scalar(i32, 11)}
	need(0, need(k.Bind(d, [3]int{7, 5, 3}, args, Options{})).Launch(d.Stream()))
	need(0, d.Stream().Wait(t.Context()))
	got := make([]byte, 4*105)
	need(0, out.Buffer.Read(0, got))
	for n := range 105 {
		if x := binary.LittleEndian.Uint32(got[4*n:]); x != uint32(3*n+46) {
			t.Fatalf("program %d wrote %d, want %d", n, x, 3*n+46)
		}
	}
	if !strings.Contains(printed.String(), "last is 104") {
		t.Errorf("printed %q", printed.String())
	}
}

func TestStagingInChunks(t *testing.T) {
	d, _ := openVulkanCard(t, meagre)
	data := bytes.Repeat([]byte("seventeen letters"), 1<<20+1)
	b, got := need(d.Alloc(int64(len(data)+5))), make([]byte, len(data)+5)
	need(0, errors.Join(b.Write(3, data), b.Read(0, got)))
	if !bytes.Equal(got, slices.Concat([]byte{0, 0, 0}, data, []byte{0, 0})) {
		t.Error("the bytes came back changed")
	}
	if _, err := d.Alloc(1 << 50); !errors.Is(err, ErrOutOfMemory) || !strings.Contains(err.Error(), "at once") {
		t.Errorf("a petabyte: got %v", err)
	}
	if err := need(d.WrapPointer(256, 8)).Read(0, got[:8]); err == nil || !strings.Contains(err.Error(), "not allocated on this device") {
		t.Errorf("a foreign address: got %v", err)
	}
}

func TestSoftwareDriversComeLast(t *testing.T) {
	infos := List()
	first := slices.IndexFunc(infos, func(info Info) bool { return info.Software })
	if first < 0 {
		t.Skip("no software driver is installed")
	}
	for _, info := range infos[first:] {
		if !info.Software || info.Name == best() {
			t.Errorf("%s is the default, or follows a software driver", info.Name)
		}
	}
}
