package emit

import (
	"cmp"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/vec"
)

// assembly returns a CPU's code as input for the GNU assembler. It is bytes, so that it assembles to just what tilego runs,
// with each instruction in a comment before them. A disassembler on this machine names those, and without one the text says so.
func assembly(name string, code *cpu.Code, arch vec.Arch) []byte {
	text := fmt.Appendf(nil, "\t.text\n\t.balign 64\n%q:\n", name)
	instructions, err := disassemble(code.Bytes[:code.Data], arch)
	if err != nil {
		return append(fmt.Appendf(text, "/* %v */\n", err), ByteDirectives(code.Bytes)...)
	}
	end := code.Data
	lines := make([][]byte, len(instructions))
	for i, in := range slices.Backward(instructions) {
		lines[i] = fmt.Appendf(nil, "/* %5x: %-64s */%s", in.at, in.text, ByteDirectives(code.Bytes[in.at:end]))
		end = in.at
	}
	return slices.Concat(text, slices.Concat(lines...), ByteDirectives(code.Bytes[code.Data:]))
}

// ByteDirectives returns machine code as input for the GNU assembler, whose object file any disassembler reads.
func ByteDirectives(code []byte) (text []byte) {
	for line := range slices.Chunk(code, 16) {
		separator := "\t.byte "
		for _, b := range line {
			text, separator = strconv.AppendUint(append(text, separator+"0x"...), uint64(b), 16), ", "
		}
		text = append(text, '\n')
	}
	return text
}

type instruction struct {
	at   int
	text string
}

var instructionLine = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\s+(\S.*)$`)

// disassemble asks the first objdump, GNU's or LLVM's, that knows the architecture.
func disassemble(code []byte, arch vec.Arch) ([]instruction, error) {
	machine, cross, flags := elf.EM_X86_64, "x86_64-linux-gnu-objdump", []string{"-d", "--no-show-raw-insn", "-Mintel"}
	if arch == vec.ARM64 {
		machine, cross, flags = elf.EM_AARCH64, "aarch64-linux-gnu-objdump", flags[:2]
	}
	file, err := os.CreateTemp("", "tilego-*.o")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(writeObject(file, code, machine), file.Close()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, tool := range []string{"objdump", cross, "llvm-objdump"} {
		out, err := exec.CommandContext(ctx, tool, append(flags, file.Name())...).Output()
		if found := parseListing(string(out), len(code)); err == nil && len(found) > 0 && found[0].at == 0 {
			return found, nil
		}
	}
	return nil, errors.New("to see the instructions, install an objdump or llvm-objdump that knows " + string(arch))
}

// parseListing returns the instructions that objdump has listed of so many bytes.
func parseListing(listing string, size int) (found []instruction) {
	for _, match := range instructionLine.FindAllStringSubmatch(listing, -1) {
		at, err := strconv.ParseInt(match[1], 16, 32)
		if err == nil && int(at) < size && (len(found) == 0 || int(at) > found[len(found)-1].at) {
			found = append(found, instruction{int(at), strings.Join(strings.Fields(match[2]), " ")})
		}
	}
	return found
}

// writeObject writes an ELF object file that has only code, since LLVM's objdump reads no bare bytes.
func writeObject(file *os.File, code []byte, machine elf.Machine) error {
	const names, headerSize, sectionSize = "\x00.text\x00.shstrtab\x00", 64, 64
	const start = headerSize + 3*sectionSize
	header := elf.Header64{
		Type: uint16(elf.ET_REL), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
		Ehsize: headerSize, Shoff: headerSize, Shentsize: sectionSize, Shnum: 3, Shstrndx: 2,
	}
	copy(header.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)))
	size := uint64(len(code))
	sections := []elf.Section64{
		{},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Off: start, Size: size},
		{Name: 7, Type: uint32(elf.SHT_STRTAB), Off: start + size, Size: uint64(len(names))},
	}
	for _, part := range []any{header, sections, code, []byte(names)} {
		if err := binary.Write(file, binary.LittleEndian, part); err != nil {
			return err
		}
	}
	return nil
}
