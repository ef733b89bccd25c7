package gomlx

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/gomlx/internal/philox"
	"github.com/tilego/tilego/graph"
)

// generator makes blocks of random words. Its bits are those of GoMLX's other back ends.
type generator struct {
	words        func(state graph.Value, blocks int) graph.Value // at least so many blocks, along one axis
	width, bytes int                                             // the words in a block, and the size of one
	counter      int                                             // the word of the state that counts blocks, and carries into any next one
}

var generators = map[compute.RNGAlgorithm]generator{
	compute.RNGDefault: {philoxWords, 4, 4, 1}, compute.RNGPhilox: {philoxWords, 4, 4, 1}, compute.RNGThreeFry: {inOps(threeFry), 2, 4, 1},
	compute.RNGSplitMix64: {inOps(splitMix), 1, 8, 1}, compute.RNGChaCha8: {inOps(chaCha), 16, 4, 4},
}

func parts(state graph.Value) []graph.Value {
	return each(upTo(state.Shape()[0]), func(i int) graph.Value { return state.Slice(0, i, i+1) })
}

// inOps returns the words of a generator that is written for one block, given the parts of the state and the block's number.
func inOps(block func(state []graph.Value, number graph.Value) []graph.Value) func(graph.Value, int) graph.Value {
	return func(state graph.Value, blocks int) graph.Value {
		g := state.Graph()
		words := block(parts(state), g.Iota(graph.Uint64, 0, blocks, 1))
		all, column := words[0], g.Iota(graph.Int32, 1, 1, len(words))
		for i, word := range words {
			all = column.Equal(i).Where(word, all)
		}
		return all.Reshape(blocks * len(words))
	}
}

// philoxWords is a kernel. Fused into its users, as dropout's would be, each word would cost a whole block.
func philoxWords(state graph.Value, blocks int) graph.Value {
	const perProgram = 256
	kernel, err := philox.Kernel()
	if err != nil {
		return fail(state, "%w", err)
	}
	programs := max(cdiv(blocks, perProgram), 1)
	out := graph.Output{Elem: graph.Uint32, Shape: []int{programs, 4 * perProgram}}
	return state.Graph().Launch(kernel, tilego.Grid{programs}, out, state, perProgram)[0].Reshape(-1)
}

func low(x graph.Value) graph.Value  { return x.Convert(graph.Uint32) }
func high(x graph.Value) graph.Value { return low(x.ShiftRight(32)) }

func rotate(x graph.Value, n int) graph.Value { return x.ShiftLeft(n).Or(x.ShiftRight(32 - n)) }

// advance returns the state so many blocks on.
func advance(state []graph.Value, counter int, blocks graph.Operand) []graph.Value {
	next := append(state[:counter:counter], state[counter].Add(blocks))
	if counter+1 < len(state) {
		next = append(next, state[counter+1].Add(next[counter].Less(state[counter]).Convert(graph.Uint64)))
	}
	return next
}

// threeFry is Threefry-2x32-20.
func threeFry(state []graph.Value, number graph.Value) []graph.Value {
	counter := state[1].Add(number)
	keys := [3]graph.Value{low(state[0]), high(state[0]), low(state[0]).Xor(high(state[0])).Xor(0x1BD11BDA)}
	x, y := low(counter).Add(keys[0]), high(counter).Add(keys[1])
	for i := range 5 {
		for _, n := range [2][4]int{{13, 15, 26, 6}, {17, 29, 16, 24}}[i%2] {
			x = x.Add(y)
			y = rotate(y, n).Xor(x)
		}
		x, y = x.Add(keys[(i+1)%3]), y.Add(keys[(i+2)%3]).Add(i+1)
	}
	return []graph.Value{x, y}
}

func splitMix(state []graph.Value, number graph.Value) []graph.Value {
	z := state[1].Add(number).Add(1).Mul(uint64(0x9E3779B97F4A7C15)).Add(state[0])
	z = z.Xor(z.ShiftRight(30)).Mul(uint64(0xBF58476D1CE4E5B9))
	z = z.Xor(z.ShiftRight(27)).Mul(uint64(0x94D049BB133111EB))
	return []graph.Value{z.Xor(z.ShiftRight(31))}
}

// chaCha is ChaCha with 8 rounds, a counter of 64 bits and no nonce.
func chaCha(state []graph.Value, number graph.Value) []graph.Value {
	word := func(n uint32) graph.Value { return number.Graph().Scalar(graph.Uint32, n) }
	start := each([]uint32{0x61707865, 0x3320646E, 0x79622D32, 0x6B206574}, word)
	for _, x := range advance(state, 4, number) {
		start = append(start, low(x), high(x))
	}
	start = append(start, word(0), word(0))
	x := append([]graph.Value(nil), start...)
	for round := range 8 {
		for a := range 4 {
			diagonal := round % 2
			b, c, d := 4+(a+diagonal)%4, 8+(a+2*diagonal)%4, 12+(a+3*diagonal)%4
			for _, n := range [2][2]int{{16, 12}, {8, 7}} {
				x[a] = x[a].Add(x[b])
				x[d] = rotate(x[d].Xor(x[a]), n[0])
				x[c] = x[c].Add(x[d])
				x[b] = rotate(x[b].Xor(x[c]), n[1])
			}
		}
	}
	return each(upTo(16), func(i int) graph.Value { return x[i].Add(start[i]) })
}

func (f *function) RNGBitGenerator(state compute.Value, shape shapes.Shape, algorithm compute.RNGAlgorithm) (next, bits compute.Value, err error) {
	stateShape, err := capabilities().RNGStateShape(algorithm)
	if err != nil {
		return nil, nil, err
	}
	sizes, err := f.sizes(specsOf(shape))
	if err != nil {
		return nil, nil, err
	}
	return two(f.withNumbers(compute.OpTypeRNGBitGenerator, args{state}, sizes, func(in []shapes.Shape) ([]shapes.Shape, error) {
		next, bits, err := shapeinference.RNGBitGenerator(stateShape, in[0], shape)
		return []shapes.Shape{next, bits}, err
	}, func(_ *graph.Graph, x []graph.Value, sizes []int) []graph.Value {
		next, bits := generators[algorithm].draw(x[0], shape.DType, product(sizes))
		return []graph.Value{next, bits.Reshape(sizes...)}
	}))
}

// draw gives each element one word, or two if it is wider.
func (gen generator) draw(state graph.Value, dtype dtypes.DType, count int) (next, bits graph.Value) {
	perElement := cdiv(dtype.Size(), gen.bytes)
	blocks := cdiv(count*perElement, gen.width)
	words := gen.words(state, blocks)
	bits = words.Strided(0, 0, count, perElement).Convert(elems[dtype])
	if perElement == 2 {
		bits = bits.Or(words.Strided(0, 1, count, 2).Convert(bits.Elem()).ShiftLeft(32))
	}
	later := advance(parts(state), gen.counter, blocks)
	return later[0].Concat(0, later[1:]...), bits
}
