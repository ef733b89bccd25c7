// Package exchange puts collectives in a graph. Each is a Kernel node, so fusion and memory planning take it for a user's kernel.
//
// Ranks must run their collectives in one order, though their graphs and plans may differ a little. So [Order] goes only by what
// they share, and chains the nodes so that no later pass can swap two. [Overlap] then moves kernels in between.
package exchange

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/ranks"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Collective is an op that has no tensors yet.
type Collective struct {
	group  *ranks.Group
	op     ranks.Op
	serial int64
}

var serials atomic.Int64

// New returns a collective that comes after all earlier ones, where nothing else decides.
func New(group *ranks.Group, op ranks.Op) *Collective { return &Collective{group, op, serials.Add(1)} }

// Launch returns the attribute of a node that takes one tensor and gives one. It cannot run before Order has seen it.
func (c *Collective) Launch(result prim.Type) *prim.Launch {
	return &prim.Launch{Name: strings.ToLower(c.op.Kind.String()), Results: []prim.Type{result}, Collective: c}
}

// bucket is collectives that go as one. Its node gives a token and then their results, and takes the token of the bucket
// before, if there is one, and then their arguments.
type bucket struct {
	group   *ranks.Group
	ops     []ranks.Op
	members []*prim.Node
	bytes   int
}

// A bucket is full at bucketBytes. Its latency counts for little then, so joining more would only delay it.
const bucketBytes = 4 << 20

var token = prim.Type{Elem: prim.Uint8, Shape: []int{1}}

// withViews takes those of the node's results and arguments.
func (b *bucket) withViews(views []any) []ranks.Op {
	ops := slices.Clone(b.ops)
	for i := range ops {
		ops[i].Dst, ops[i].Src = views[1+i].(device.View), views[len(views)-len(ops)+i].(device.View)
	}
	return ops
}

func collectiveOf(n *prim.Node) (c *Collective) {
	if n.Op == prim.Kernel {
		c, _ = n.Attr.Launch.Collective.(*Collective)
	}
	return c
}

// Order returns a static function with its collectives in a chain, in which small neighbours are joined.
func Order(f *prim.Func) *prim.Func {
	nodes := f.Nodes()
	if !slices.ContainsFunc(nodes, func(n *prim.Node) bool { return collectiveOf(n) != nil }) {
		return f
	}
	r := rewriter{}
	var before []*prim.Node
	for _, b := range fillBuckets(nodes, inTurns(nodes)) {
		before = []*prim.Node{r.add(b, before)}
	}
	return &prim.Func{Params: f.Params, Results: r.visitAll(f.Results), Checks: r.visitAll(f.Checks)}
}

// inTurns sorts the collectives by how many products and kernels come before each on its longest path. That is about when their
// arguments are ready: the last layer's gradients go first, whichever was asked for first.
func inTurns(nodes []*prim.Node) (turns []*prim.Node) {
	depths := map[*prim.Node]int{}
	for _, n := range nodes {
		for _, arg := range n.Args {
			depths[n] = max(depths[n], depths[arg])
		}
		if n.Op == prim.Dot || n.Op == prim.Conv || n.Op == prim.Kernel {
			depths[n]++
		}
		if collectiveOf(n) != nil {
			turns = append(turns, n)
		}
	}
	slices.SortStableFunc(turns, func(a, b *prim.Node) int { return cmp.Or(depths[a]-depths[b], bySerial(a, b)) })
	return turns
}

func bySerial(a, b *prim.Node) int {
	return cmp.Compare(collectiveOf(a).serial, collectiveOf(b).serial)
}

// fillBuckets labels each op with its place in the order of building, so that ranks whose turns differ get an error.
func fillBuckets(nodes, turns []*prim.Node) (buckets []*bucket) {
	labels, needs := map[*prim.Node]int{}, map[*prim.Node]int{} // how many turns must be over before a node has its value
	for i, n := range slices.SortedStableFunc(slices.Values(turns), bySerial) {
		labels[n] = i + 1
	}
	for i, n := range turns {
		needs[n] = i + 1
	}
	for _, n := range nodes {
		for _, arg := range n.Args {
			needs[n] = max(needs[n], needs[arg])
		}
	}
	b := &bucket{}
	for turn, n := range turns {
		c, bytes := collectiveOf(n), max(n.Args[0].Bytes(), n.Attr.Launch.Results[0].Bytes())
		if c.op.Kind == ranks.SendRecv { // whose size may differ from rank to rank
			bytes = bucketBytes
		}
		if c.group != b.group || b.bytes >= bucketBytes || needs[n.Args[0]] > turn-len(b.members) {
			b = &bucket{group: c.group}
			buckets = append(buckets, b)
		}
		op := c.op
		op.Label = labels[n]
		b.ops, b.members, b.bytes = append(b.ops, op), append(b.members, n), b.bytes+bytes
	}
	return buckets
}

// rewriter has what each node has become. A collective becomes its result.
type rewriter map[*prim.Node]*prim.Node

// add makes a bucket's node, and returns its token.
func (r rewriter) add(b *bucket, args []*prim.Node) *prim.Node {
	first := b.members[0]
	launch := &prim.Launch{Name: first.Attr.Launch.Name, Results: []prim.Type{token}, Collective: b}
	launch.Bind = func(views []any) (any, error) { return b.group.Bind(b.withViews(views)) }
	for _, n := range b.members {
		launch.Results, args = append(launch.Results, n.Attr.Launch.Results[0]), append(args, r.visit(n.Args[0]))
	}
	node := prim.Must(prim.Kernel, &prim.Attr{Launch: launch}, first.Origin, args...)
	for i, n := range b.members {
		r[n] = prim.Must(prim.Result, &prim.Attr{Size: 1 + i, Type: launch.Results[1+i]}, n.Origin, node)
	}
	return prim.Must(prim.Result, &prim.Attr{Type: token}, first.Origin, node)
}

func (r rewriter) visitAll(nodes []*prim.Node) []*prim.Node {
	rewritten := make([]*prim.Node, len(nodes))
	for i, n := range nodes {
		rewritten[i] = r.visit(n)
	}
	return rewritten
}

func (r rewriter) visit(n *prim.Node) *prim.Node {
	switch {
	case n.Constant:
		return n
	case n.Op == prim.Result && collectiveOf(n.Args[0]) != nil:
		return r[n.Args[0]]
	case r[n] == nil:
		r[n] = n
		if args := r.visitAll(n.Args); !slices.Equal(args, n.Args) {
			r[n] = new(*n)
			r[n].Args = args
		}
	}
	return r[n]
}
