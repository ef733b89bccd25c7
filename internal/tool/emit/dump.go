package emit

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// everyPass asks Dump for each pass that changes something.
const everyPass = "all"

// Dump compiles a kernel, and returns its IR after the named pass, or nil if none has that name. It also returns the names of
// the passes that ran. If there are several dumps, a comment comes before each. What ran before a failure is returned with that.
func (t Target) Dump(k front.Kernel, spec compile.Spec, options compile.Options, pass string) (text []byte, passes []string, err error) {
	type dump struct{ heading, text string }
	var dumps []dump
	ran, lastIR := 0, ""
	see := func(name string, show func() string) {
		ran++
		if !slices.Contains(passes, name) {
			passes = append(passes, name)
		}
		if pass != name && pass != everyPass {
			return
		}
		if text := show(); text != lastIR || pass == name {
			dumps = append(dumps, dump{fmt.Sprintf("// after pass %d, %s\n", ran, name), text})
			if name != planPass {
				lastIR = text
			}
		}
	}
	u, err := compile.BuildWatched(k, spec, options, func(name string, f *ir.Func) { see(name, func() string { return ir.Print(f) }) })
	if err == nil {
		u.WatchPlan = func(plan fmt.Stringer) { see(planPass, plan.String) }
		_, err = t.Write(u, Assembly)
	}
	for _, d := range dumps {
		if len(dumps) > 1 {
			text = append(text, d.heading...)
		}
		text = append(text, d.text...)
	}
	return text, passes, err
}

const planPass = "plan"
