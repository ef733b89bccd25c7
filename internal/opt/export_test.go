package opt

import "github.com/tilego/tilego/internal/ir"

// Passes are the steps that a file test may name.
var Passes = map[string]func(*ir.Func){
	"simplify": func(f *ir.Func) { simplify(f) },
	"dead":     removeDead,
	"clean":    Clean,
	"hoist":    Hoist,
	"ranges":   withFacts(useRanges),
	"exit":     withFacts(shortenLoops),
	"version":  withFacts(versionBySign),
	"split":    withFacts(splitLoops),
	"fuse":     fuse,
	"barriers": insertBarriers,
}

// Pipeline visits the passes of Optimize in order.
func Pipeline(visit func(name string, run func(*ir.Func)) bool) {
	for _, p := range passes {
		if !visit(p.Name, p.Run) {
			return
		}
	}
}
