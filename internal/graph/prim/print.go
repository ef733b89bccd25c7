package prim

import (
	"fmt"
	"slices"
	"strings"
)

// String prints f, a line for each node.
func (f *Func) String() string {
	var out strings.Builder
	f.print(&out, "")
	return out.String()
}

func (f *Func) print(out *strings.Builder, indent string) {
	numbers := map[*Node]int{}
	list := func(nodes []*Node) string {
		names := make([]string, len(nodes))
		for i, n := range nodes {
			names[i] = fmt.Sprintf(" %%%d", numbers[n])
		}
		return strings.Join(names, ",")
	}
	for i, n := range f.Nodes() {
		numbers[n] = i
		fmt.Fprintf(out, "%s%%%d = %v%s%s", indent, i, n.Op, n.attrText(), list(n.Args))
		if n.Elem != Unknown {
			fmt.Fprintf(out, " : %v", n.Type)
		}
		out.WriteByte('\n')
		for _, inner := range n.Attr.Funcs {
			inner.print(out, indent+"\t")
		}
	}
	fmt.Fprintf(out, "%sreturn%s\n", indent, list(f.Results))
}

// attrText shows the attributes that are not zero, but for those that the node's type shows.
func (n *Node) attrText() (text string) {
	a := n.Attr
	add := func(set bool, format string, value any) {
		if set {
			text += " " + fmt.Sprintf(format, value)
		}
	}
	add(a.Name != "", "%q", a.Name)
	add(a.Data != nil, "%v", a.Data)
	add(a.Axis != 0, "axis=%d", a.Axis)
	add(a.Axes != nil, "axes=%v", a.Axes)
	add(a.Start != 0, "start=%d", a.Start)
	add(a.Size != 0, "size=%d", a.Size)
	add(a.Step != 0, "step=%d", a.Step)
	add(a.Dilation != 0, "dilation=%d", a.Dilation)
	add(a.Extra != 0, "extra=%d", a.Extra)
	add(a.Combine != 0, "combine=%v", a.Combine)
	add(a.Descending, "%s", "descending")
	if a.Conv != nil {
		text += fmt.Sprintf(" %+v", *a.Conv)
	}
	return text
}

// Verify reports the first node whose type does not follow from its arguments, or that is a parameter of another Func.
func (f *Func) Verify() error {
	for i, n := range f.Nodes() {
		t, err := infer(n.Op, n.Attr, n.Args)
		switch {
		case err != nil:
			return fmt.Errorf("%%%d = %v: %w", i, n.Op, err)
		case !t.Equal(n.Type):
			return fmt.Errorf("%%%d = %v has type %v, but gives %v", i, n.Op, n.Type, t)
		case n.Op == Param && !slices.Contains(f.Params, n):
			return fmt.Errorf("%%%d is a parameter of another function", i)
		}
		for _, inner := range n.Attr.Funcs {
			if err := inner.Verify(); err != nil {
				return fmt.Errorf("in %%%d: %w", i, err)
			}
		}
	}
	return nil
}

// Name says what n does in a word: its op, or the function or the kernel that it applies.
func (n *Node) Name() string {
	switch n.Op {
	case Math:
		return n.Attr.Name
	case Kernel:
		return n.Attr.Launch.Name
	case Reduce, Scan:
		return n.Op.String() + "-" + n.Attr.Combine.String()
	}
	return n.Op.String()
}
