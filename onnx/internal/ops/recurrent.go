package ops

import (
	"math"
	"slices"
	"strings"

	"github.com/tilego/tilego/graph"
)

const recurrentAttributes = "activation_alpha activation_beta activations clip direction hidden_size layout "

var recurrentOps = table{
	"RNN":             tuple(3, 6, 2, recurrentAttributes, recurrent(1, 1, rnnCell, "Tanh")),
	"GRU":             tuple(3, 6, 2, recurrentAttributes+"linear_before_reset", recurrent(3, 1, gruCell, "Sigmoid", "Tanh")),
	"LSTM":            tuple(3, 8, 3, recurrentAttributes+"input_forget", lstm),
	"LinearAttention": tuple(3, 6, 3, "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads", linearAttention),
}

var lstm = recurrent(4, 2, lstmCell, "Sigmoid", "Tanh", "Tanh")

// cell is one direction of a recurrent layer.
type cell struct {
	*Call
	direction, hidden int
	weights, bias     value // of the recurrence: [hidden, gates·hidden] and [gates·hidden]
	functions         []func(value) value
}

// gates cuts the last axis into parts of the hidden size.
func (c cell) gates(x value) []value {
	return c.cut(x, -1, slices.Repeat([]int{c.hidden}, c.dim(x, -1)/c.hidden)...)
}

// activate applies one of the layer's functions to a gate.
func (c cell) activate(function int, x value) value {
	if c.Attributes["clip"] != nil {
		x = x.Max(-c.float("clip", 0)).Min(c.float("clip", 0))
	}
	return c.functions[function](x)
}

// own returns the cell's part of an input that has one for each direction.
func (c cell) own(x value, axis int) value {
	return widened(x).Slice(axis, c.direction, c.direction+1).Squeeze(axis)
}

// The cells take the input's share of the gates, and return the next state, whose first value is the output.

func rnnCell(c cell, x value, state []value) []value {
	return []value{c.activate(0, x.Add(state[0].MatMul(c.weights)).Add(c.bias))}
}

func gruCell(c cell, x value, state []value) []value {
	h, in := state[0], c.gates(x)
	through := func(h value, first, end int) []value {
		return c.gates(h.MatMul(c.weights.Slice(1, first*c.hidden, end*c.hidden)).Add(c.bias.Slice(0, first*c.hidden, end*c.hidden)))
	}
	linearFirst, together := c.flag("linear_before_reset"), 2
	if linearFirst {
		together = 3
	}
	back := through(h, 0, together)
	update, reset := c.activate(0, in[0].Add(back[0])), c.activate(0, in[1].Add(back[1]))
	if linearFirst {
		back[2] = back[2].Mul(reset)
	} else {
		back = append(back, through(h.Mul(reset), 2, 3)...)
	}
	return []value{update.Neg().Add(1).Mul(c.activate(1, in[2].Add(back[2]))).Add(update.Mul(h))}
}

func lstmCell(c cell, x value, state []value) []value {
	const input, output, forget, candidate = 0, 1, 2, 3
	sums := c.gates(x.Add(state[0].MatMul(c.weights)).Add(c.bias))
	gate := func(which int, memory value) value {
		if c.has(7) {
			return c.activate(0, sums[which].Add(c.own(c.in(7), 0).Strided(0, which*c.hidden, c.hidden, 1).Mul(memory)))
		}
		return c.activate(0, sums[which])
	}
	taken, kept := gate(input, state[1]), gate(forget, state[1])
	if c.flag("input_forget") {
		kept = taken.Neg().Add(1)
	}
	memory := kept.Mul(state[1]).Add(taken.Mul(c.activate(1, sums[candidate])))
	return []value{gate(output, memory).Mul(c.functions[2](memory)), memory}
}

// activationFunctions has the functions that an attribute may name, in lower case, and the defaults of their parameters.
var activationFunctions = map[string]struct {
	defaults []float64
	apply    func(x value, p []float64) value
}{
	"relu":            {nil, func(x value, _ []float64) value { return x.ReLU() }},
	"tanh":            {nil, func(x value, _ []float64) value { return x.Tanh() }},
	"sigmoid":         {nil, func(x value, _ []float64) value { return x.Sigmoid() }},
	"softsign":        {nil, func(x value, _ []float64) value { return softsign(x) }},
	"softplus":        {nil, func(x value, _ []float64) value { return softplus(x) }},
	"elu":             {[]float64{1}, func(x value, p []float64) value { return elu(x, x, p[0]) }},
	"leakyrelu":       {[]float64{0.01}, func(x value, p []float64) value { return leakyReLU(x, p[0]) }},
	"thresholdedrelu": {[]float64{1}, func(x value, p []float64) value { return x.Greater(p[0]).Where(x, 0) }},
	"affine":          {[]float64{1, 0}, func(x value, p []float64) value { return x.Mul(p[0]).Add(p[1]) }},
	"scaledtanh":      {[]float64{1, 1}, func(x value, p []float64) value { return x.Mul(p[1]).Tanh().Mul(p[0]) }},
	"hardsigmoid":     {[]float64{0.2, 0.5}, func(x value, p []float64) value { return hardSigmoid(x, p[0], p[1]) }},
	"clip":            {[]float64{math.Inf(-1), math.Inf(1)}, func(x value, p []float64) value { return x.Max(p[0]).Min(p[1]) }},
}

// activations returns functions by name. Each takes what parameters it has from the front of the lists.
func (c *Call) activations(names []string, alphas, betas []float64) (functions []func(value) value) {
	given := [2][]float64{alphas, betas}
	for _, name := range names {
		f, ok := activationFunctions[strings.ToLower(name)]
		c.require(ok, "activation %q is not supported", name)
		parameters := slices.Clone(f.defaults)
		for i := range parameters {
			if len(given[i]) > 0 {
				parameters[i], given[i] = given[i][0], given[i][1:]
			}
		}
		functions = append(functions, func(x value) value { return f.apply(x, parameters) })
	}
	return functions
}

// recurrent returns the function of a layer whose cell has so many gates, and so many values in its state.
func recurrent(gates, states int, step func(cell, value, []value) []value, defaults ...string) func(*Call) []value {
	return func(c *Call) []value {
		direction, batchAxis := c.choice("direction", "forward", "reverse", "bidirectional"), 1
		if c.flag("layout") {
			batchAxis = 0
		}
		shape, names := c.shape(c.in(2), 3), c.attribute("activations").Strings
		directions, hidden := shape[0], shape[2]
		c.require(directions == 1 && direction != "bidirectional" || directions == 2 && direction == "bidirectional", "%v is not %s", c.in(2), direction)
		c.require(hidden > 0 && shape[1] == gates*hidden && c.shape(c.in(1), 3)[1] == shape[1], "the weights do not have %d gates", gates)
		if names == nil {
			names = slices.Repeat(defaults, directions)
		}
		c.require(len(names) >= directions*len(defaults), "there are too few activations")
		functions := c.activations(names, c.attribute("activation_alpha").Floats, c.attribute("activation_beta").Floats)
		x, parts := c.moveAxis(widened(c.in(0)), batchAxis, 1), make([][]value, 1+states)
		for d := range directions {
			layer := cell{Call: c, direction: d, hidden: hidden, functions: functions[d*len(defaults):]}
			state := slices.Repeat([]value{like(x, 0).Broadcast(c.shape(x, 3)[1], hidden)}, states)
			for k := range state {
				if c.has(5 + k) {
					state[k] = layer.own(c.in(5+k), 1-batchAxis).Reshape(state[k].Shape()...)
				}
			}
			for k, y := range layer.run(x, state, d == 1 || direction == "reverse", step) {
				parts[k] = append(parts[k], y.ExpandDims(-3))
			}
		}
		results := make([]value, len(parts))
		for k := range parts {
			results[k] = parts[k][0].Concat(-3, parts[k][1:]...).Convert(c.in(0).Elem())
			if batchAxis == 0 {
				results[k] = c.moveAxis(results[k], -2, 0)
			}
		}
		return results
	}
}

// run returns the outputs for all of x, which is [time, batch, features], and then the last state.
func (c cell) run(x value, state []value, backward bool, step func(cell, value, []value) []value) []value {
	steps, batch := c.dim(x, 0), c.dim(x, 1)
	flip := func(x value) value {
		switch {
		case !backward:
			return x
		case c.has(4):
			return c.reversed(x, 0, along(c.in(4), 1, 3))
		}
		return x.Reverse(0)
	}
	x, c.weights = flip(x).MatMul(c.own(c.in(1), 0).Transpose()), c.own(c.in(2), 0).Transpose()
	width := c.dim(x, -1)
	c.bias = like(x, 0).Broadcast(width)
	if c.has(3) {
		biases := c.cut(c.own(c.in(3), 0), 0, width, width)
		x, c.bias = x.Add(biases[0]), biases[1]
	}
	outputs, last := c.recur(steps, state, [][]int{{batch, c.hidden}}, func(i value, state []value) (next, rows []value) {
		next = step(c, c.pick(x, 0, i), state)
		if !c.has(4) {
			return next, []value{next[0]}
		}
		within := i.Less(along(c.in(4).Convert(graph.Int64), 0, 2))
		rows = []value{within.Where(next[0], 0)}
		for k := range next {
			next[k] = within.Where(next[k], state[k])
		}
		return next, rows
	})
	for k := 0; k < len(last) && c.has(4); k++ { // an empty sequence has no last state
		last[k] = along(c.in(4), 0, 2).Equal(0).Where(0, last[k])
	}
	return append([]value{flip(outputs[0])}, last...)
}

// recur is iterate for any count, where the state keeps its types, and the rows have given shapes and the state's elements.
func (c *Call) recur(count int, state []value, rows [][]int, step iteration) (stacks, last []value) {
	typed := func(values []value) []value {
		values = slices.Clone(values)
		for k, first := range state {
			values[k] = values[k].As(first.Elem(), first.Shape()...)
		}
		return values
	}
	last = state
	if count > 0 {
		last, stacks = c.iterate(count, false, state, func(i value, now []value) (next, rows []value) { return step(i, typed(now)) })
	}
	for k, row := range rows {
		if count == 0 {
			stacks = append(stacks, like(state[0], 0).Broadcast(append([]int{0}, row...)...))
		}
		stacks[k] = stacks[k].As(state[0].Elem(), append([]int{count}, row...)...)
	}
	return stacks, typed(last)
}

func linearAttention(c *Call) []value {
	rule, keyHeads := c.choice("update_rule", "gated_delta", "linear", "gated", "delta"), c.size("kv_num_heads", 0)
	heads := max(c.int("v_num_heads", 0), keyHeads) // of the state
	// Each input becomes [time, batch, heads, queries of a head, width].
	byTime := func(input, count int) value {
		x := c.heads(c.in(input).Convert(graph.Float32), count)
		x = c.repeat(x, 1, max(heads/count, 1), true)
		return c.moveAxis(x.SplitAxis(1, heads, c.dim(x, 1)/heads), 3, 0)
	}
	q, k, v := byTime(0, c.size("q_num_heads", 0)), byTime(1, keyHeads), byTime(2, heads)
	shape, stateElem := c.shape(q, 5), c.in(0).Elem()
	state := like(q, 0).Broadcast(shape[1], heads, shape[4], c.dim(v, -1))
	if c.has(3) {
		state, stateElem = c.in(3).Convert(graph.Float32).Reshape(state.Shape()...), c.in(3).Elem()
	}
	rows := [][]int{{shape[1], heads, shape[3], c.dim(v, -1)}}
	if c.wants(2) {
		rows = append(rows, state.Shape())
	}
	stacks, last := c.recur(shape[0], []value{state}, rows, func(i value, now []value) (next, outputs []value) {
		s, key, update := now[0], c.pick(k, 0, i), c.pick(v, 0, i)
		if strings.Contains(rule, "gated") {
			s = s.Mul(c.pick(byTime(4, heads), 0, i).Transpose().Exp())
		}
		if strings.Contains(rule, "delta") {
			update = update.Sub(key.MatMul(s)).Mul(c.pick(byTime(5, max(c.dim(c.in(5), -1), 1)), 0, i))
		}
		s = s.Add(key.Transpose().Mul(update))
		return []value{s}, []value{c.pick(q, 0, i).MatMul(s).Mul(c.scale(q)), s}[:len(rows)]
	})
	results := []value{c.moveAxis(stacks[0], 0, 1).MergeAxes(2, 4).Convert(c.in(0).Elem()), last[0].Convert(stateElem)}
	if c.wants(2) {
		results = append(results, c.moveAxis(stacks[1], 0, 1).Convert(stateElem))
	}
	return results
}
