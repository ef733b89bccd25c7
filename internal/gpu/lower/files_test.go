package lower_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/parse"
	"github.com/tilego/tilego/internal/testing/filetest"
)

// TestFiles lowers each file's function, and holds the simulator's results to the interpreter's. The section "options" has
// a target, and may set warps, stages, overlap, overlap=lead, settled in binary, or a hint for the warps. The section "show" has one of:
//
//	PASS            the IR after that pass
//	PASS NAME…      only its ops with those names
//	plan            the records of accesses and dots
//	shared          the bytes of shared memory
//	notes           what the author is told
func TestFiles(t *testing.T) {
	filetest.Run(t, "testdata/*.txtar", func(t *testing.T, file filetest.File) string {
		t.Parallel()
		options, show := strings.Fields(file["options"]), strings.Fields(file["show"])
		gpu, o, shown := must(compile.GPUTarget(options[0])), optionsOf(options[1:]), map[string]string{}
		o.Choices = &lower.Choices{}
		o.WatchPlan = func(plan fmt.Stringer) { shown["plan"] = plan.String() }
		o.Watch = func(pass string, f *ir.Func) {
			filetest.Verifier(t)(pass, f)
			shown[pass] = listing(f, show[1:])
			if pass == "pipeline" && show[0] != "notes" {
				reparse(t, f)
			}
		}
		k := must(lower.Lower(file.Func(t), gpu, o))
		if err := thread.Verify(k, gpu); err != nil {
			t.Fatal(err)
		}
		filetest.SameMeaning(t, file.Func(t), func(args [][]uint64, buffers memory.Map) ([][]uint64, error) {
			return nil, sim.Run(t.Context(), k, gpu, [3]int{1, 1, 1}, slices.Concat(args...), buffers)
		}, filetest.Trials{Count: 3, Length: 128 * 128})

		shown["shared"], shown["notes"] = fmt.Sprintln(k.SharedBytes), ""
		for _, note := range o.Choices.Notes {
			shown["notes"] += fmt.Sprintf("line %d: %s\n", note.Pos.Line, note.Text)
		}
		text, ok := shown[show[0]]
		if !ok {
			t.Fatalf("there is no stage %q", show[0])
		}
		return text
	})
}

func optionsOf(words []string) lower.Options {
	o := lower.Options{Warps: 4}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		if name == "overlap" {
			o.Overlap, o.Lead = true, value == "lead"
			continue
		}
		if name == "settled" {
			o.Settled = must(strconv.ParseUint(value, 2, 64))
			continue
		}
		*map[string]*int{"warps": &o.Warps, "hint": &o.Warps, "stages": &o.Stages}[name] = must(strconv.Atoi(value))
		o.WarpsHinted = o.WarpsHinted || name == "hint"
	}
	o.StagesHinted = o.WarpsHinted
	return o
}

// reparse replaces f by what its text says, so that the simulator's results depend on nothing that is not printed.
func reparse(t *testing.T, f *ir.Func) {
	parsed, err := parse.Func("pipelined", ir.Print(f), async.Parse)
	if err != nil {
		t.Fatal(err)
	}
	*f = *parsed
}

// listing prints f, or given names only those ops, without their operands and results.
func listing(f *ir.Func, names []string) string {
	if len(names) == 0 {
		return ir.Print(f)
	}
	var text strings.Builder
	var visit func(block *ir.Block, indent string)
	visit = func(block *ir.Block, indent string) {
		for _, op := range block.Ops {
			inner := indent
			name := thread.Name(op)
			if code := async.Of(op).Code; code != async.None {
				name = code.String()
			}
			if slices.Contains(names, name) {
				if op.Attr != nil {
					name = op.Attr.String()
				}
				text.WriteString(indent + name + "\n")
				inner += "\t"
			}
			for _, block := range op.Blocks {
				visit(block, inner)
			}
		}
	}
	visit(f.Body, "")
	return text.String()
}
