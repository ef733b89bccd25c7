// Package asmtest holds an encoder to LLVM's disassembler.
package asmtest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/testing/testenv"
)

// Case is machine code, and the instructions that it should be, with semicolons between them.
type Case struct {
	Code []byte
	Want string
}

// Compare disassembles each case. LLVM prints what is wanted too, so any spelling of an instruction will do.
func Compare(t *testing.T, cases []Case, flags ...string) {
	t.Helper()
	var code, source strings.Builder
	for _, c := range cases {
		fmt.Fprintf(&code, "% #x\n", c.Code)
		fmt.Fprintln(&source, strings.ReplaceAll(c.Want, ";", "\n"))
	}
	want, got := run(t, source.String(), flags), run(t, code.String(), append(flags, "--disassemble"))
	for _, c := range cases {
		n := strings.Count(c.Want, ";") + 1
		if g, w := strings.Join(got[:min(n, len(got))], "; "), strings.Join(want[:n], "; "); g != w {
			t.Fatalf("% x is\n%s, want\n%s", c.Code, g, w)
		}
		got, want = got[n:], want[n:]
	}
}

// run returns the instructions that llvm-mc prints, without comments.
func run(t *testing.T, input string, flags []string) (lines []string) {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "llvm-mc-22"), flags...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("%v: %v\n%.2000s", cmd, err, complaints.String())
	}
	for line := range strings.Lines(string(out)) {
		line, _, _ = strings.Cut(line, "# ")
		line, _, _ = strings.Cut(strings.Replace(line, "{vex3}", "", 1), "//")
		line = strings.Join(strings.Fields(line), " ")
		if line != "" && line[0] != '.' {
			lines = append(lines, line)
		}
	}
	return lines
}

// Covers fails if the test file does not mention some constant of the table file's blocks of instructions.
func Covers(t *testing.T, table, test string) {
	t.Helper()
	parse := func(name string) *ast.File {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	mentioned, found := map[string]bool{}, false
	for node := range ast.Preorder(parse(test)) {
		if name, ok := node.(*ast.Ident); ok {
			mentioned[name.Name] = true
		}
	}
	for _, decl := range parse(table).Decls {
		block, ok := decl.(*ast.GenDecl)
		if !ok || block.Tok != token.CONST || !strings.Contains(strings.ToLower(block.Doc.Text()), "instructions") {
			continue
		}
		for _, spec := range block.Specs {
			found = true
			if name := spec.(*ast.ValueSpec).Names[0].Name; !mentioned[name] {
				t.Errorf("%s has no case for %s", test, name)
			}
		}
	}
	if !found {
		t.Errorf("%s has no block of instructions", table)
	}
}
