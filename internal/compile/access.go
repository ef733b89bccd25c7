package compile

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// Access is what a kernel may do to the memory of one of its arguments.
type Access struct{ Reads, Writes bool }

// Accesses is what a kernel may do to memory.
type Accesses struct {
	Params   []Access // by the parameter's number in the source
	Indirect bool     // it uses addresses that come from no argument
}

func accessesOf(f *ir.Func, from []Origin, params int) Accesses {
	aliases, all := analysis.Memory(f), Accesses{Params: make([]Access, params)}
	var read analysis.Groups
	for op := range f.All() {
		touched := aliases.Touched(op)
		all.Indirect = all.Indirect || touched == ^analysis.Groups(0)
		if op.Code != ir.OpStore && op.Code != ir.OpViewStore {
			read |= touched
		}
	}
	for i, origin := range from {
		if param := f.Body.Params[i]; origin.Role == AsAddress {
			all.Params[origin.Param] = Access{Reads: aliases.Origin(param)&read != 0, Writes: aliases.MayWrite(param)}
		}
	}
	return all
}
