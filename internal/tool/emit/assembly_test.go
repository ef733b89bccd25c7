package emit

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/testing/testenv"
)

func TestAssemblyNamesInstructions(t *testing.T) {
	testenv.Tool(t, "objdump")
	testenv.Tool(t, "aarch64-linux-gnu-objdump")
	for _, c := range []struct {
		arch  vec.Arch
		code  string
		wants []string
	}{
		{vec.AMD64, "\xc4\xe2\x4a\x5c\xc4\xc3", []string{"0: tdpbf16ps tmm0,", "*/\t.byte 0xc4, 0xe2, 0x4a, 0x5c, 0xc4\n", "5: ret", "\n\t.byte 0x7\n"}},
		{vec.ARM64, "\x20\x94\x82\x4e", []string{"0: sdot v0.4s, v1.16b, v2.16b", "\n\t.byte 0x7\n"}},
	} {
		text := string(assembly("k", &cpu.Code{Bytes: []byte(c.code + "\x07"), Data: len(c.code)}, c.arch))
		for _, want := range c.wants {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in\n%s", want, text)
			}
		}
	}
}

func TestAssemblyWithoutDisassembler(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	text := string(assembly("k", &cpu.Code{Bytes: []byte{0xc3}, Data: 1}, vec.AMD64))
	if !strings.Contains(text, "install an objdump") || !strings.HasSuffix(text, "\t.byte 0xc3\n") {
		t.Errorf("got\n%s", text)
	}
}
