package codegen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var parameter = regexp.MustCompile(`a\d+ ([^,]+)`)

// Join returns one launch that does the work of several, which are independent and have no product. Each becomes a helper,
// and gets a range of the programs:
//
//	func Fused(a0 …) {
//		id := tl.ProgramID(0)
//		if id >= a0 && id < a1 {
//			part0(id-a0, a2, a3)
//		}
//		…
func Join(launches []Launch) Launch {
	w, programs := &writer{depth: 1}, 0
	var helpers []string
	w.line("id := tl.ProgramID(0)")
	for _, l := range launches {
		_, helper, _ := strings.Cut(l.Source, "func "+Name+"(")
		helper = strings.ReplaceAll(helper, "tl.ProgramID(0)", "id")
		if !slices.Contains(helpers, helper) {
			helpers = append(helpers, helper)
		}
		start, end := w.size(programs), w.size(programs+l.Programs)
		signature, _, _ := strings.Cut(helper, ") {\n")
		args := []string{"id - " + start}
		for i, match := range parameter.FindAllStringSubmatch(signature, -1) {
			args = append(args, w.param(match[1], l.Args[i]))
		}
		w.block(fmt.Sprintf("if id >= %s && id < %s", start, end), func() { w.line("part%d(%s)", slices.Index(helpers, helper), list(args)) }, "}")
		programs += l.Programs
	}
	source := "package fused\n\nimport \"github.com/tilego/tilego/tl\"\n\nfunc " + Name + "(" + list(w.params) + ") {\n" + w.body.String() + "}\n"
	for i, helper := range helpers {
		source += fmt.Sprintf("\nfunc part%d(id int32, %s", i, helper)
	}
	return Launch{Source: source, Args: w.args, Programs: programs}
}
