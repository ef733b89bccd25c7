package ops

import "github.com/tilego/tilego/graph"

const fusedAttentionAttributes = "mask_filter_value num_heads scale unidirectional "

// fusedAttentionOps are ONNX Runtime's forms of attention.
var fusedAttentionOps = table{
	"Attention":          tuple(2, 6, 2, fusedAttentionAttributes+"do_rotary past_present_share_buffer qkv_hidden_sizes", projectedAttention),
	"QAttention":         tuple(5, 9, 2, fusedAttentionAttributes+"do_rotary past_present_share_buffer", quantizedAttention),
	"MultiHeadAttention": tuple(1, 8, 3, fusedAttentionAttributes, multiHeadAttention),
	"GroupQueryAttention": tuple(1, 11, 3, "do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale smooth_softmax softcap",
		groupQueryAttention),
	"RotaryEmbedding": op(4, 4, "interleaved is_packed_batching num_heads rotary_embedding_dim scale", fusedRotaryEmbedding),
}

// refuse fails if an attribute that is honoured only when off is on.
func (c *Call) refuse(flags ...string) {
	for _, name := range flags {
		c.require(c.int(name, 0) <= 0, "%s is not supported", name)
	}
}

// absent is the number of an input that an op does not have.
const absent = many

// attend is attention with the inputs that mask keys, and that add to the scores.
func (c *Call) attend(q, k, v value, mask, bias int) value {
	scores := c.plus(c.scores(q, k), bias)
	shape, keys := c.shape(scores, 4), scores.Indices(3)
	if c.has(mask) {
		scores = scores.Add(c.seenKeys(c.in(mask).Convert(graph.Int64), keys, shape[0]).Where(like(scores, 0), c.float("mask_filter_value", -10000)))
	}
	if c.flag("unidirectional") {
		scores = keys.Greater(scores.Indices(2).Add(shape[3]-shape[2])).Where(never, scores)
	}
	return mergeHeads(c.weigh(scores.Softmax(-1), v))
}

// seenKeys reads a mask that has a number for each key, or else where each sequence ends, and perhaps then where it starts.
func (c *Call) seenKeys(mask, keys value, batch int) value {
	switch mask.Rank() {
	case 2:
		return mask.ExpandDims(1).ExpandDims(1).Greater(0)
	case 3:
		return mask.ExpandDims(1).Greater(0)
	}
	length, seen := c.shape(mask, 1)[0], keys.Less(along(mask.Slice(0, 0, batch), 0, 4))
	c.require(length == batch || length == 2*batch, "a mask of %v for a batch of %d is not supported", mask, batch)
	if length == batch {
		return seen
	}
	return seen.And(keys.GreaterEqual(along(mask.Slice(0, batch, length), 0, 4)))
}

// selfAttention takes queries, keys and values side by side, and a past that has both of the last two.
func (c *Call) selfAttention(all value, mask, past, bias int) []value {
	c.refuse("do_rotary", "past_present_share_buffer")
	sizes, heads := c.ints("qkv_hidden_sizes"), c.size("num_heads", 0)
	if len(sizes) != 3 {
		third := c.dim(all, -1) / 3
		sizes = []int{third, third, third}
	}
	parts := c.cut(all, -1, sizes...)
	q, k, v := c.heads(parts[0], heads), c.heads(parts[1], heads), c.heads(parts[2], heads)
	if c.has(past) {
		old := c.cut(c.in(past), 0, 1, 1)
		k, v = old[0].Squeeze(0).Concat(2, k), old[1].Squeeze(0).Concat(2, v)
	}
	results := []value{c.attend(q, k, v, mask, bias)}
	if c.wants(1) {
		results = append(results, k.ExpandDims(0).Concat(0, v.ExpandDims(0)))
	}
	return results
}

func projectedAttention(c *Call) []value {
	x := c.in(0)
	return c.selfAttention(c.plus(x.MatMulTo(widened(x).Elem(), c.in(1)), 2).Convert(x.Elem()), 3, 4, 5)
}

func quantizedAttention(c *Call) []value {
	all := c.scaledMatMul(c.in(0), c.in(1), c.in(3), c.in(4), c.zeroPoint(6), c.zeroPoint(7))
	return c.selfAttention(c.plus(all, 2).Convert(c.in(2).Elem()), 5, 8, absent)
}

func multiHeadAttention(c *Call) []value {
	var parts [3]value
	start := 0 // in the bias
	for i := range parts {
		var x value
		switch {
		case c.in(0).Rank() == 5: // packed as [batch, time, heads, which, width]
			x = c.in(0).Strided(3, i, 1, 1).MergeAxes(2, 4)
		case i > 0 && c.in(1).Rank() == 5:
			x = c.in(1).Strided(3, i-1, 1, 1).MergeAxes(2, 4)
		case c.in(i).Rank() == 4: // from an encoder, and ready
			parts[i] = c.in(i)
			continue
		default:
			x = c.in(i)
		}
		if c.has(3) {
			x, start = x.Add(c.in(3).Strided(0, start, c.dim(x, -1), 1)), start+c.dim(x, -1)
		}
		parts[i] = c.heads(x, c.size("num_heads", 0))
	}
	k, v := c.after(6, parts[1]), c.after(7, parts[2])
	return []value{c.attend(parts[0], k, v, 4, 5), k, v}
}

// groupQueryAttention writes each sequence's new keys where its old ones end, in a cache that grows if it has no room.
func groupQueryAttention(c *Call) []value {
	c.refuse("smooth_softmax")
	heads, shared := c.size("num_heads", 0), c.size("kv_num_heads", 0)
	var parts []value
	if c.has(1) {
		parts = []value{c.heads(c.in(0), heads), c.heads(c.in(1), shared), c.heads(c.in(2), shared)}
	} else {
		parts = c.cut(c.heads(c.in(0), heads+2*shared), 1, heads, shared, shared)
	}
	steps, total, lengths := c.dim(parts[0], 2), c.knownInt(c.in(6)), along(c.in(5).Convert(graph.Int64), 0, 4).Add(1)
	at := parts[0].Indices(2)
	if total != steps { // a first prompt starts at 0, even if it is padded
		at = at.Add(lengths.Sub(steps))
	}
	if c.flag("do_rotary") {
		positions := at.Squeeze(1, 3)
		if c.has(9) && total == steps {
			positions = positions.Add(c.in(9).Reshape(-1).Slice(0, 0, 1))
		} else if c.has(9) {
			positions = c.in(9)
		}
		for i := range 2 {
			parts[i] = c.rotate(parts[i], c.in(7).Take(0, positions), c.in(8).Take(0, positions), c.flag("rotary_interleaved"))
		}
	}
	for i := 1; i < 3; i++ {
		cache := parts[i].Slice(2, 0, 0)
		if c.has(2 + i) {
			cache = c.in(2 + i)
		}
		cache = c.frame(cache, 2, 0, max(total-c.dim(cache, 2), 0), 0)
		parts[i] = cache.Scatter(graph.Replace, parts[i], parts[i].Indices(0), parts[i].Indices(1), c.checked(at, cache, 2), parts[i].Indices(3))
	}
	scores := c.plus(c.capped(c.scores(parts[0], parts[1].Slice(2, 0, total))), 10)
	back := at.Sub(scores.Indices(3))
	hidden := back.Less(0)
	if window := c.int("local_window_size", -1); window >= 0 {
		hidden = hidden.Or(back.GreaterEqual(window))
	}
	return []value{mergeHeads(c.weigh(hidden.Where(never, scores).Softmax(-1), parts[2].Slice(2, 0, total))), parts[1], parts[2]}
}

func fusedRotaryEmbedding(c *Call) value {
	c.refuse("is_packed_batching")
	c.require(c.float("scale", 1) == 1, "a scale is not supported")
	x, positions := c.in(0), c.in(1)
	if x.Rank() == 3 {
		heads := c.int("num_heads", 0)
		if heads == 0 {
			heads = c.dim(x, 2) / max(2*c.dim(c.in(2), 1), 1)
		}
		x = c.heads(x, heads)
	}
	if product(positions.Shape()) == 1 { // that of the first token
		positions = positions.Reshape(1, 1).Add(c.count(c.dim(x, 2)))
	}
	return c.rotateInput(x, c.in(2).Take(0, positions), c.in(3).Take(0, positions))
}
