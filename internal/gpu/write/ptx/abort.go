package ptx

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// appendAborts declares the driver's function for failed assertions, and the messages for it.
func appendAborts(text []byte, k *thread.Kernel) []byte {
	if k.Aborts == nil {
		return text
	}
	const params = ".param .b64 message, .param .b64 file, .param .b32 line, .param .b64 function, .param .b64 width"
	text = append(text, ".extern .func __assertfail("+params+") .noreturn;\n"...)
	for site, message := range append([]string{k.Func.Name}, k.Aborts.Messages...) { // sites count from 1
		text = fmt.Appendf(text, ".global .b8 $text%d[] = {", site)
		for _, c := range []byte(message) {
			text = fmt.Appendf(text, "%d,", c)
		}
		text = append(text, "0};\n"...)
	}
	return append(text, '\n')
}

// abortIfUnheard goes before a compare-and-swap. If that claims the failure record, it aborts in a launch that has none.
func abortIfUnheard(w *writer, cas *ir.Op) {
	k := w.kernel
	site, constant := cas.Args[3].Const()
	if k.Aborts == nil || cas.Args[0] != k.Func.Body.Params[k.Aborts.Record] || !constant {
		return
	}
	unheard, message, name := w.temp(predicate), w.temp(double), w.temp(double)
	w.line("setp.eq.and.b64 #, #, 0, #", unheard, w.held(cas.Args[0]), w.held(cas.Args[1]))
	w.line("cvta.global.u64 #, $text#", message, number(int(site)))
	w.line("cvta.global.u64 #, $text0", name)
	w.guarded(unheard, "call __assertfail, (#, #, 0, #, 1)", message, name, name)
}
