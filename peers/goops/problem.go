package main

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
)

// problem is a case of ops_shapes.py.
type problem struct {
	Op, Name                string
	Tensors                 []layout
	Causal                  bool
	Stride, Padding, Groups int
	Ends                    []int32
	Layers                  int // if not 0, each has its share of the tensors

	first int // the place of this layer's first tensor
}

type layout struct {
	Shape, Strides []int
	Type           string
}

func (l layout) len() int {
	n := 1
	for _, size := range l.Shape {
		n *= size
	}
	return n
}

const (
	period  = 1 << 22 // of the numbers that both sides compute on
	spacing = 4096    // between the places in them at which a problem's tensors start
	samples = 257
)

// memory is what all problems share. Each input has its own part of numbers, so that none finds another in the cache.
type memory[T float32 | tilego.BF16] struct {
	dev              *tilego.Device
	numbers, results *tilego.Tensor[T]
	words            *tilego.Tensor[uint16]
	fp8              *tilego.Tensor[tilego.F8E4M3]
	f32              *tilego.Tensor[float32]
}

// start returns where tensor i of p lies among those of its type, and where the next may.
func (p problem) start(i int) (start, end int) {
	for _, l := range p.Tensors[:i] {
		if l.Type == p.Tensors[i].Type {
			start += (l.len() + spacing*len(p.Tensors) + period) / period * period
		}
	}
	return start + spacing*i, start + spacing*i + p.Tensors[i].len()
}

func newMemory[T float32 | tilego.BF16](dev *tilego.Device, cases []problem) *memory[T] {
	need := map[string]int{}
	for _, p := range cases {
		for i, l := range p.Tensors {
			_, end := p.start(i)
			need[l.Type] = max(need[l.Type], end)
		}
	}
	bits, numbers := make([]uint16, period), make([]float32, period)
	for i := range bits {
		x := uint32(i) * 0x9E3779B1
		bits[i] = uint16((x ^ x>>15) * 0x2C1B3C6D >> 12)
		numbers[i] = float32(bits[i])/32768 - 1
	}
	one := must(tilego.Zeros[T](dev, period))
	check(ops.Copy(dev.Stream(), one, must(tilego.FromSlice(dev, numbers))))
	return &memory[T]{
		dev, repeat[T](one, need[""]), must(tilego.Zeros[T](dev, need[""])), repeat[uint16](must(tilego.FromSlice(dev, bits)), need["words"]),
		repeat[tilego.F8E4M3](one, need["fp8"]), repeat[float32](one, need["f32"]),
	}
}

func repeat[To, From ops.Number](one *tilego.Tensor[From], count int) *tilego.Tensor[To] {
	all := must(tilego.Zeros[To](one.Device(), count/period+1, period))
	check(ops.Copy(one.Device().Stream(), all, one))
	return all
}

func view[T tilego.Element](memory *tilego.Tensor[T], p problem, i int) *tilego.Tensor[T] {
	start, _ := p.start(p.first + i)
	return must(memory.Strided(start, p.Tensors[i].Shape, p.Tensors[i].Strides))
}

func (m *memory[T]) samples(p problem) []float64 {
	size := p.Tensors[0].len()
	step := size/samples | 1
	read := make([]T, min(samples/2, (size+step-1)/step))
	for i := range read {
		check(must(m.results.Strided(i*step, nil, nil)).Read(context.Background(), m.dev.Stream(), read[i:i+1]))
	}
	return tilego.Convert[float64](read)
}

// call runs each layer of a problem.
func (m *memory[T]) call(p problem) call {
	var layers []call
	count := len(p.Tensors) / max(p.Layers, 1)
	for ; p.first < len(p.Tensors); p.first += count {
		layers = append(layers, m.layer(p, count))
	}
	return func(s *tilego.Stream) (err error) {
		for _, layer := range layers {
			err = errors.Join(err, layer(s))
		}
		return err
	}
}

func (m *memory[T]) layer(p problem, count int) call {
	out, in := view(m.results, p, 0), make([]*tilego.Tensor[T], count)
	for i, l := range p.Tensors[:count] {
		if l.Type == "" {
			in[i] = view(m.numbers, p, i)
		}
	}
	conv := ops.ConvOptions{Stride: []int{p.Stride}, Padding: []int{p.Padding}, Groups: p.Groups}
	scale := float32(1 / math.Sqrt(float64(out.Shape()[len(out.Shape())-1])))
	switch p.Op {
	case "matmul":
		return func(s *tilego.Stream) error { return ops.MatMul(s, out, in[1], in[2]) }
	case "fp8":
		a, b, o := view(m.fp8, p, 1), view(m.fp8, p, 2), ops.MatMulOptions{ScaleA: view(m.f32, p, 3), ScaleB: view(m.f32, p, 4)}
		return func(s *tilego.Stream) error { return ops.MatMul(s, out, a, b, o) }
	case "experts":
		ends := must(tilego.FromSlice(m.dev, p.Ends))
		return func(s *tilego.Stream) error { return ops.GroupedMatMul(s, out, in[1], in[2], ends) }
	case "int4":
		w := ops.Quantized{Bits: 4, Words: view(m.words, p, 2), Group: 128, Scales: in[3]}
		return func(s *tilego.Stream) error { return ops.QuantizedMatMul(s, out, in[1], w) }
	case "attention":
		return func(s *tilego.Stream) error { return ops.Attention(s, out, in[1], in[2], in[3], scale, p.Causal) }
	case "backward":
		result, dk, dv := view(m.results, p, 5), view(m.results, p, 6), view(m.results, p, 7)
		o := ops.AttentionOptions{LogSumExp: must(tilego.Zeros[float32](m.dev, out.Shape()[:3]...))}
		var forward sync.Once
		return func(s *tilego.Stream) (err error) {
			forward.Do(func() { err = ops.Attention(s, result, in[1], in[2], in[3], scale, p.Causal, o) })
			return errors.Join(err, ops.AttentionBackward(s, out, dk, dv, in[4], result, in[1], in[2], in[3], scale, p.Causal, o))
		}
	case "softmax":
		return func(s *tilego.Stream) error { return ops.Softmax(s, out, in[1]) }
	case "norm":
		return func(s *tilego.Stream) error { return ops.LayerNorm(s, out, in[1], in[2], in[3], 1e-5) }
	case "sum", "columns":
		return func(s *tilego.Stream) error { return ops.Reduce(s, out, in[1], ops.Sum) }
	case "top":
		indices := must(tilego.Zeros[int32](m.dev, out.Shape()...))
		return func(s *tilego.Stream) error { return ops.Sort(s, out, indices, in[1], true) }
	case "conv":
		return func(s *tilego.Stream) error { return ops.Conv(s, out, in[1], in[2], conv) }
	case "conv-input":
		return func(s *tilego.Stream) error { return ops.ConvTransposed(s, out, in[1], in[2], conv) }
	case "conv-weight":
		return func(s *tilego.Stream) error { return ops.ConvWeightGradient(s, out, in[1], in[2], conv) }
	}
	return func(*tilego.Stream) error { return errors.New("there is no operation " + p.Op) }
}
