package plan

import (
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// String lists the record of each access and dot, under the names that [ir.Print] gives their values.
func (p *Plan) String() string {
	var text strings.Builder
	names := ir.Names(p.k.Func)
	record := func(op *ir.Op, v *ir.Value, d Decision, detail string, in layout.Layout) {
		fmt.Fprintf(&text, "%v %s : %v, %s%s\n", op.Code, names[v], v.Type, d.Way, detail)
		if in.Lanes != nil {
			fmt.Fprintf(&text, "\tlayout: %v\n", in)
		}
		for _, r := range d.Refused {
			fmt.Fprintf(&text, "\tnot %s, since %s\n", r.Way, r.Reason)
		}
	}
	for op := range p.k.Func.All() {
		if d := p.Dots[op]; d != nil {
			record(op, op.Result(), d.Decision, dotDetail(d), d.Acc)
		}
		switch a := p.Accesses[op]; {
		case a == nil:
		case len(op.Results) > 0:
			record(op, op.Result(), a.Decision, accessDetail(op, a), a.Layout)
		default:
			record(op, op.Args[1], a.Decision, accessDetail(op, a), a.Layout)
		}
	}
	return text.String()
}

func accessDetail(op *ir.Op, a *Access) string {
	switch a.Way {
	case TMA:
		return fmt.Sprintf(", in boxes of %v", a.Map.Box)
	case Block, Realigned:
		return ""
	}
	return ", " + width(op, a)
}

func dotDetail(d *Dot) string {
	sources := [...]string{FromRegisters: "registers", FromShared: "shared memory", ByDescriptor: "a descriptor"}
	detail := fmt.Sprintf(", left from %s, right from %s", sources[d.Operands[0].Source], sources[d.Operands[1].Source])
	if d.Way == Scalar {
		return detail
	}
	return fmt.Sprintf(" %v%s", d.Product, detail)
}
