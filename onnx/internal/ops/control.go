package ops

import (
	"math"
	"slices"

	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx/internal/proto"
)

var controlOps = table{
	"If":   tuple(1, 1, many, "then_branch else_branch", branch),
	"Loop": tuple(0, many, many, "body", loop),
	"Scan": tuple(0, many, many, "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions", scan),
}

func (c *Call) body(name string, inputs int) Body {
	b, ok := c.Bodies[name]
	c.require(ok && b.Inputs == inputs, "%s must be a graph with %d inputs", name, inputs)
	return b
}

// branch builds only the branch that is taken, since the other need not make sense for these shapes.
func branch(c *Call) []value {
	if c.knownInt(c.in(0)) != 0 {
		return c.body("then_branch", 0).Build(c.Seed, nil)
	}
	return c.body("else_branch", 0).Build(c.Seed, nil)
}

// later applies f once the types of its arguments are known, as those that come from a body may not be.
func (c *Call) later(f func(*Call) value, args ...value) value {
	node := &Node{Present: slices.Repeat([]bool{true}, len(args)), Wanted: []bool{true}}
	return c.Graph.Late(1, args, func(g *graph.Graph, args []value) ([]value, error) {
		return op(0, many, "", f).Apply(&Call{Node: node, Graph: g, Inputs: args})
	})[0]
}

// iteration does step i of a loop. It returns the next state, and a row for each stack.
type iteration func(i value, state []value) (next, rows []value)

// maxUnrolled is the most steps that are built one by one.
const maxUnrolled = 4

// iterate takes count steps, which is at least one, and returns the last state and the rows stacked along a new first axis.
// If mayStop is set, the first of the state is a bool that says whether to go on, and count is only a limit.
func (c *Call) iterate(count int, mayStop bool, state []value, step iteration) (last, stacks []value) {
	// The first step is outside the loop, to give the rows' shapes.
	g, room := c.Graph, count
	state, rows := step(g.Scalar(graph.Int64, 0), state)
	if mayStop {
		room = min(count, 16)
	}
	for _, row := range rows {
		stacks = append(stacks, c.later(func(c *Call) value { return c.in(0).ExpandDims(0).Pad(0, 0, room-1, 0, 0) }, row))
	}
	// A loop carries the number of steps taken, the room in the stacks, the state and the stacks.
	carried, firstStack := slices.Concat([]value{g.Scalar(graph.Int64, 1), g.Scalar(graph.Int64, room)}, state, stacks), 2+len(state)
	advance := func(v []value) []value {
		next, rows := step(v[0], v[2:firstStack])
		for k, row := range rows {
			next = append(next, c.later(func(c *Call) value { return c.in(0).Update(0, c.in(1), c.in(2).ExpandDims(0)) }, v[firstStack+k], v[0], row))
		}
		return append([]value{v[0].Add(1), v[1]}, next...)
	}
	goesOn := func(v []value) value {
		if mayStop {
			return v[0].Less(count).And(v[2].As(graph.Bool))
		}
		return v[0].Less(count)
	}
	switch {
	case !mayStop && count <= maxUnrolled:
		for range count - 1 {
			carried = advance(carried)
		}
	case !mayStop || len(stacks) == 0:
		carried = g.While(resizable(carried), goesOn, advance)
	default: // stacks double when they are full, so that there are few plans
		carried = g.While(resizable(carried), goesOn, func(v []value) []value {
			v[1] = v[1].Mul(2)
			for k := firstStack; k < len(v); k++ {
				v[k] = c.later(func(c *Call) value { return c.in(0).Pad(0, 0, c.dim(c.in(0), 0), 0, 0) }, v[k])
			}
			return g.While(resizable(v), func(v []value) value { return goesOn(v).And(v[0].Less(v[1])) }, advance)
		})
		for k := firstStack; k < len(carried); k++ {
			carried[k] = c.later(func(c *Call) value { return c.in(0).Slice(0, 0, c.knownInt(c.in(1))) }, carried[k], carried[0])
		}
	}
	return carried[2:firstStack], carried[firstStack:]
}

// resizable lets a loop change the sizes of what it carries.
func resizable(values []value) []value {
	values = slices.Clone(values)
	for i, x := range values {
		if x.Elem() != 0 {
			values[i] = x.As(x.Elem(), slices.Repeat([]int{graph.Any}, x.Rank())...)
		}
	}
	return values
}

// noRows returns the stacks of a loop that takes no step, whose types only the file can tell.
func (c *Call) noRows(declared []proto.Value) (stacks []value) {
	for _, row := range declared {
		c.require(row.Type.Elem() != 0, "the loop takes no step, and the type of %s is not declared", row.Name)
		shape := []int{0}
		for _, size := range row.Shape {
			shape = append(shape, max(size, 0))
		}
		stacks = append(stacks, c.Graph.Scalar(row.Type.Elem(), 0).Broadcast(shape...))
	}
	return stacks
}

// seedAt returns the seed for one step of a loop.
func (c *Call) seedAt(i value) value {
	if c.Seed == (value{}) {
		return c.Seed
	}
	return mix(c.Seed, i.Convert(graph.Uint64))
}

func loop(c *Call) []value {
	c.require(len(c.Inputs) >= 2 && !slices.Contains(c.Present[2:], false), "an input is left out")
	state, count, body := slices.Clone(c.Inputs[1:]), math.MaxInt64, c.body("body", len(c.Inputs))
	c.require(len(body.Outputs) >= len(state), "the body has too few outputs")
	if c.has(0) {
		count = c.knownInt(c.in(0))
	}
	if count <= 0 || c.has(1) && c.knownInt(c.in(1)) == 0 {
		return append(state[1:], c.noRows(body.Outputs[len(state):])...)
	}
	yes := c.Graph.Scalar(graph.Bool, true)
	last, stacks := c.iterate(count, c.has(1) || !c.has(0), append([]value{yes}, state[1:]...), func(i value, state []value) (next, rows []value) {
		results := body.Build(c.seedAt(i), append([]value{i, yes}, state[1:]...))
		results[0] = c.later(func(c *Call) value { return c.in(0).Reshape() }, results[0])
		return slices.Clone(results[:len(state)]), results[len(state):]
	})
	return append(last[1:], stacks...)
}

func scan(c *Call) []value {
	if c.Opset >= 9 {
		return c.scanOver(c.all(), c.ints("scan_input_directions"))
	}
	// Opset 8 has lengths first, and a batch.
	c.require(len(c.Inputs) > 1 && !c.has(0) && !slices.Contains(c.Present[1:], false), "sequence_lens is not supported")
	batch := c.dim(c.in(1), 0)
	c.require(0 < batch && batch <= 1024, "the batch must have from 1 to 1024 entries")
	var results []value
	for b := range batch {
		var inputs []value
		for _, x := range c.Inputs[1:] {
			inputs = append(inputs, x.Slice(0, b, b+1).Squeeze(0))
		}
		for k, x := range c.scanOver(inputs, c.ints("directions")) {
			x = c.later(func(c *Call) value { return c.in(0).ExpandDims(0) }, x)
			if b == 0 {
				results = append(results, x)
			} else {
				results[k] = c.later(func(c *Call) value { return concat(0, c.Inputs) }, results[k], x)
			}
		}
	}
	return results
}

func nthOrZero(list []int, i int) int {
	if i < len(list) {
		return list[i]
	}
	return 0
}

func (c *Call) scanOver(inputs []value, directions []int) []value {
	body, states := c.body("body", len(inputs)), len(inputs)-c.size("num_scan_inputs", 0)
	c.require(states >= 0 && len(body.Outputs) >= states, "there are too few inputs, or the body has too few outputs")
	scanned := slices.Clone(inputs[states:])
	for k, x := range scanned {
		scanned[k] = c.moveAxis(x, nthOrZero(c.ints("scan_input_axes"), k), 0)
		c.require(c.dim(scanned[k], 0) == c.dim(scanned[0], 0), "the scanned inputs differ in length")
		if nthOrZero(directions, k) != 0 {
			scanned[k] = scanned[k].Reverse(0)
		}
	}
	var stacks []value
	last := slices.Clone(inputs[:states])
	if count := c.dim(scanned[0], 0); count == 0 {
		stacks = c.noRows(body.Outputs[states:])
	} else {
		last, stacks = c.iterate(count, false, last, func(i value, state []value) (next, rows []value) {
			args := slices.Clone(state)
			for _, x := range scanned {
				args = append(args, c.pick(x, 0, i))
			}
			results := body.Build(c.seedAt(i), args)
			return slices.Clone(results[:states]), results[states:]
		})
	}
	for k, stack := range stacks {
		axis, backward := nthOrZero(c.ints("scan_output_axes"), k), nthOrZero(c.ints("scan_output_directions"), k) != 0
		stacks[k] = c.later(func(c *Call) value {
			x := c.in(0)
			if backward {
				x = x.Reverse(0)
			}
			return c.moveAxis(x, 0, axis)
		}, stack)
	}
	return slices.Concat(last, stacks)
}
