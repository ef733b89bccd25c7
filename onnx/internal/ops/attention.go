package ops

import (
	"math"

	"github.com/tilego/tilego/graph"
)

var attentionOps = table{
	"Attention": tuple(3, 7, 4,
		"is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap softmax_precision", attention),
	"RotaryEmbedding": op(3, 4, "interleaved num_heads rotary_embedding_dim", rotaryEmbedding),
}

var previewOps = table{"FlexAttention": op(3, 3, "prob_mod scale score_mod softmax_precision", flexAttention)}

// heads makes [batch, heads, time, width] of [batch, time, heads·width].
func (c *Call) heads(x value, count int) value {
	shape := c.shape(x, 3)
	c.require(count > 0 && shape[2]%count == 0, "%v does not have %d heads", x, count)
	return x.Reshape(shape[0], shape[1], count, shape[2]/count).Transpose(0, 2, 1, 3)
}

func mergeHeads(x value) value { return x.Transpose(0, 2, 1, 3).MergeAxes(2, 3) }

// headsOf is heads for an input that may have them already, with their number in an attribute.
func (c *Call) headsOf(input int, attribute string) value {
	if c.in(input).Rank() == 4 {
		return c.in(input)
	}
	return c.heads(c.in(input), c.size(attribute, 0))
}

func (c *Call) scale(q value) float64 {
	if scale := c.float("scale", 0); scale != 0 {
		return scale
	}
	return 1 / math.Sqrt(float64(c.dim(q, -1)))
}

// shared repeats each head of keys or values for the heads of q that share it.
func (c *Call) shared(x, q value) value {
	heads, wanted := c.shape(x, 4)[1], c.shape(q, 4)[1]
	c.require(heads > 0 && wanted%heads == 0, "%d heads cannot share %d", wanted, heads)
	return c.repeat(x, 1, wanted/heads, true)
}

// scores returns the scaled products of queries and keys, in at least Float32.
func (c *Call) scores(q, k value) value {
	return q.MatMulTo(widened(q).Elem(), c.shared(k, q).Transpose()).Mul(c.scale(q))
}

func (c *Call) capped(scores value) value {
	if limit := c.float("softcap", 0); limit > 0 {
		return scores.Div(limit).Tanh().Mul(limit)
	}
	return scores
}

func (c *Call) weigh(weights, v value) value {
	return weights.Convert(v.Elem()).MatMul(c.shared(v, weights))
}

// after puts a cache of the past, if that input is there, before keys or values.
func (c *Call) after(past int, x value) value {
	if !c.has(past) {
		return x
	}
	return c.in(past).Concat(2, x)
}

var never = math.Inf(-1)

func attention(c *Call) []value {
	q, k, v := c.headsOf(0, "q_num_heads"), c.after(4, c.headsOf(1, "kv_num_heads")), c.after(5, c.headsOf(2, "kv_num_heads"))
	var stages [4]value
	stages[0] = c.scores(q, k)
	stages[1] = c.capped(stages[0])
	bias, mayHideAll := c.attentionBias(stages[1])
	stages[2] = stages[1]
	if bias != nil {
		stages[2] = stages[1].Add(*bias)
	}
	stages[3] = stages[2].Softmax(-1)
	y := c.weigh(stages[3], v)
	if mayHideAll { // a query that sees no key gives zeros
		blind := bias.Reduce(graph.Maximum, -1).Equal(never)
		y, stages[3] = blind.Where(0, y), blind.Where(0, stages[3])
	}
	if c.in(0).Rank() == 3 {
		y = mergeHeads(y)
	}
	return []value{y.Convert(q.Elem()), k, v, stages[c.axis(c.int("qk_matmul_output_mode", 0), len(stages))].Convert(q.Elem())}
}

// attentionBias returns what the masks add to the scores, or nil.
func (c *Call) attentionBias(scores value) (bias *value, mayHideAll bool) {
	shape := c.shape(scores, 4)
	total, keys, queries := like(scores, 0), scores.Indices(3), scores.Indices(2)
	hide := func(where value) { total, bias = where.Where(never, total), &total }
	switch {
	case c.has(3) && c.in(3).Elem() == graph.Bool:
		hide(c.frame(c.in(3), -1, 0, shape[3]-c.dim(c.in(3), -1), false).Not())
	case c.has(3):
		total, bias = c.frame(c.in(3).Convert(scores.Elem()), -1, 0, shape[3]-c.dim(c.in(3), -1), never), &total
	}
	switch {
	case c.has(4):
		queries = queries.Add(c.dim(c.in(4), 2))
	case c.has(6):
		lengths := along(c.in(6), 0, 4)
		queries = queries.Add(lengths.Sub(shape[2]))
		hide(keys.GreaterEqual(lengths))
	}
	left, right := c.int("left_window_size", -1), c.int("right_window_size", -1)
	if c.flag("is_causal") {
		right = 0
	}
	if left >= 0 {
		hide(queries.Sub(keys).Greater(left))
	}
	if right >= 0 {
		hide(keys.Sub(queries).Greater(right))
	}
	return bias, c.has(3) || c.has(6) || left >= 0
}

func flexAttention(c *Call) value {
	modified := func(name string, x value) value {
		if _, ok := c.Bodies[name]; !ok {
			return x
		}
		body := c.body(name, 1)
		c.require(len(body.Outputs) == 1, "%s must have one output", name)
		return body.Build(c.Seed, []value{x})[0].As(x.Elem(), x.Shape()...)
	}
	scores := c.scores(c.in(0), c.in(1))
	scores = scores.Convert(c.elem("softmax_precision", scores.Elem()))
	weights := modified("prob_mod", modified("score_mod", scores).Softmax(-1))
	return c.weigh(weights, c.in(2).Convert(weights.Elem())).Convert(c.in(0).Elem())
}

// rotate turns pairs among the first features of each head. The cosines and sines are [batch, time, pairs].
func (c *Call) rotate(x, cos, sin value, interleaved bool) value {
	wide, pairs := widened(x), c.shape(cos, 3)[2]
	cos, sin = cos.Convert(wide.Elem()).ExpandDims(1), sin.Convert(wide.Elem()).ExpandDims(1)
	a, b, side := wide.Slice(3, 0, pairs), wide.Slice(3, pairs, 2*pairs), 3
	if interleaved {
		a, b, side = wide.Strided(3, 0, pairs, 2), wide.Strided(3, 1, pairs, 2), 4
	}
	y := a.Mul(cos).Sub(b.Mul(sin)).ExpandDims(side).Concat(side, a.Mul(sin).Add(b.Mul(cos)).ExpandDims(side)).MergeAxes(3, 4).Convert(x.Elem())
	if 2*pairs == c.dim(x, 3) {
		return y
	}
	return y.Concat(3, x.Slice(3, 2*pairs, c.dim(x, 3)))
}

// rotateInput rotates the first input, whose heads are in x, and returns it in its own shape.
func (c *Call) rotateInput(x, cos, sin value) value {
	if width := c.int("rotary_embedding_dim", 0); width > 0 {
		cos, sin = cos.Slice(-1, 0, width/2), sin.Slice(-1, 0, width/2)
	}
	y := c.rotate(x, cos, sin, c.flag("interleaved"))
	if c.in(0).Rank() == 3 {
		return mergeHeads(y)
	}
	return y
}

func rotaryEmbedding(c *Call) value {
	cos, sin := c.in(1), c.in(2)
	if c.has(3) {
		cos, sin = cos.Take(0, c.in(3)), sin.Take(0, c.in(3))
	}
	return c.rotateInput(c.headsOf(0, "num_heads"), cos, sin)
}
