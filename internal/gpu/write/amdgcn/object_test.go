package amdgcn_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/device/driver/hsaco"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/gpu/write/amdgcn"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// inspect runs one of LLVM's tools on a code object.
func inspect(t *testing.T, object []byte, tool, option string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Tool(t, tool), option, "-")
	command.Stdin = bytes.NewReader(object)
	return string(must(command.Output()))
}

// HIP takes a pointer to each argument, and copies as many bytes as the code object's metadata says. Ours point at the
// low bytes of words.
func TestArgumentsAreAsTheMetadataSays(t *testing.T) {
	gpu, b := must(target.ParseAMD("gfx942")), threadtest.New(2, 512, "out")
	want := "global_buffer 8"
	for k := ir.I1; k <= ir.F64; k++ {
		b.StoreShared(b.I32(8*int(k)), nil, b.Convert(ir.OpZExt, b.Cast(b.Func.AddParam("x", ir.Scalar(k)), ir.Scalar(ir.IntKind(k.Bits()))), ir.I64))
		want += fmt.Sprint(", by_value ", k.Bytes())
	}
	b.StoreGlobal(0, b.At(0, b.Thread, 0), nil, b.LoadShared(ir.I8, 1, b.Thread, nil)...)
	notes := inspect(t, build(t, hsaco.Find, b.Kernel, gpu), "llvm-readelf-22", "--notes")
	var got []string
	for _, arg := range regexp.MustCompile(`\.size: +(\d+)\s+\.value_kind: +(\w+)`).FindAllStringSubmatch(notes, -1) {
		if !strings.HasPrefix(arg[2], "hidden_") {
			got = append(got, arg[2]+" "+arg[1])
		}
	}
	if got := strings.Join(got, ", "); got != want {
		t.Errorf("the arguments are %s, want %s", got, want)
	}
	for _, entry := range []string{`\.name: +` + b.Kernel.Symbol(), `group_segment_fixed_size: 512`, `max_flat_workgroup_size: 128`} {
		if !regexp.MustCompile(entry + "\n").MatchString(notes) {
			t.Errorf("the metadata lacks %s", entry)
		}
	}
}

func TestWhatCannotBeWrittenIsRefused(t *testing.T) {
	b := threadtest.New(1, 0)
	if _, err := amdgcn.Write(b.Kernel, must(target.Parse("sm_80"))); err == nil {
		t.Error("a kernel is written for an NVIDIA GPU")
	}
	b.Value(ir.OpAsm, b.Thread.Type, ir.Asm{Text: "mov.b32 $0, $1;", Constraints: "=r,r", Pack: 1}, b.Thread)
	if _, err := amdgcn.Write(b.Kernel, must(target.ParseAMD("gfx942"))); err == nil || !strings.Contains(err.Error(), "inline assembly is PTX") {
		t.Errorf("got %v for inline PTX", err)
	}
}
