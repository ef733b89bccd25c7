package lower_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/lower"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/filetest"
)

var trials = filetest.Trials{Count: 6, Length: 2304}

// TestFiles lowers each file's function for the instruction set that its section "show" names, and shows the stage named
// after that: a pass, "plan" or "notes". The function must then keep its meaning as machine code for this processor.
func TestFiles(t *testing.T) {
	sets := map[string]*vec.ISA{}
	for _, isa := range vec.Sets() {
		sets[isa.Name] = isa
	}

	filetest.Run(t, "testdata/*/*.txtar", func(t *testing.T, file filetest.File) string {
		f := file.Func(t)
		set, stage, _ := strings.Cut(strings.TrimSpace(file["show"]), " ")
		if sets[set] == nil {
			t.Fatalf("no instruction set is called %q", set)
		}
		shown, ok := stagesOf(t, f, sets[set])[stage]
		if !ok {
			t.Fatalf("no stage is called %q", stage)
		}
		for _, isa := range cpu.Supported() {
			filetest.SameMeaning(t, f, compiled(t, f, isa), trials)
		}
		return shown
	})
}

// stagesOf returns the text of each stage. It verifies each function, and interprets those that are still plain tile IR.
func stagesOf(t *testing.T, f *ir.Func, isa *vec.ISA) map[string]string {
	stages, last := map[string]string{}, ir.Print(f)
	var notes []diag.Note
	_, err := lower.Lower(f, isa, lower.Options{
		Watch: func(pass string, after *ir.Func) {
			filetest.Verifier(t)(pass, after)
			stages[pass] = ir.Print(after)
			if stages[pass] != last && !strings.Contains(stages[pass], "intrinsic<") {
				filetest.SameMeaning(t, f, filetest.Interpret(t, after), trials)
			}
			last = stages[pass]
		},
		WatchPlan: func(plan fmt.Stringer) { stages["plan"] = plan.String() },
		Notes:     &notes,
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, note := range notes {
		stages["notes"] += fmt.Sprintf("line %d: %s\n", note.Pos.Line, note.Text)
	}
	return stages
}

func compiled(t *testing.T, f *ir.Func, isa *vec.ISA) filetest.Runner {
	k, err := cpu.Compile(f, isa, cpu.Options{Watch: filetest.Verifier(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = k.Close() })
	return func(args [][]uint64, _ memory.Map) ([][]uint64, error) {
		words := make([]uint64, len(args))
		for i, arg := range args {
			words[i] = arg[0]
		}
		return nil, k.Run(t.Context(), [3]int{1, 1, 1}, words)
	}
}
