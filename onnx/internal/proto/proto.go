// Package proto reads the parts of onnx.proto that say what a model computes.
//
// The numbers of the fields are that file's. Bytes of tensors are not copied, and a file can ask for only so many
// messages, nested only so deep.
package proto

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"strconv"
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"
)

// Model is a ModelProto.
type Model struct {
	Opsets    map[string]int // by domain
	Graph     *Graph
	Functions []*Function
}

// Graph is a GraphProto.
type Graph struct {
	Name            string
	Nodes           []*Node
	Initializers    []*Tensor
	Inputs, Outputs []Value
	HasSparse       bool
}

// Function is a FunctionProto.
type Function struct {
	Domain, Name, Overload string
	Inputs, Outputs        []string
	Defaults               []*Attribute
	Nodes                  []*Node
	Opsets                 map[string]int
}

// Node is a NodeProto. The name of an input or output that is left out is empty.
type Node struct {
	Name, Domain, Op, Overload string
	Inputs, Outputs            []string
	Attributes                 []*Attribute
}

// Attribute is an AttributeProto, with a single number or string held as a list of one.
type Attribute struct {
	Name    string
	Ref     string // the attribute of the enclosing function that this one stands for
	Ints    []int
	Floats  []float64
	Strings []string
	Tensor  *Tensor
	Graph   *Graph
}

// Value is a ValueInfoProto.
type Value struct {
	Name     string
	Kind     string // "tensor", "sequence", "map", "optional" or "sparse tensor", or empty if no type is given
	Type     DataType
	HasShape bool
	Shape    []int    // −1 where no size is given
	Axes     []string // the name of each such size, or empty
}

const (
	maxMessages = 1 << 24
	maxNumbers  = 1 << 26 // in all attributes and shapes
	maxDepth    = 64      // of graphs within graphs
)

type decoder struct {
	err                      error
	messages, numbers, depth int
}

type field struct {
	number protowire.Number
	kind   protowire.Type
	bits   uint64
	bytes  []byte
}

// text spells out control characters, since names are printed.
func (f field) text() string {
	text := string(f.bytes)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// fields yields the fields of a message, up to the first error.
func (d *decoder) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 && d.err == nil {
			number, kind, n := protowire.ConsumeTag(message)
			f := field{number: number, kind: kind}
			if n > 0 {
				message = message[n:]
				n = f.consume(message)
			}
			if n < 0 {
				d.fail(errDamaged)
				return
			}
			message = message[n:]
			if f.kind == protowire.BytesType {
				d.count(&d.messages, maxMessages)
			}
			if !yield(f) {
				return
			}
		}
	}
}

var errDamaged = errors.New("it is cut short, damaged, or no ONNX model")

func (d *decoder) count(counter *int, limit int) {
	*counter++
	if *counter > limit {
		d.fail(errors.New("it has too many parts, or they are nested too deeply"))
	}
}

// consume reads the field's value, and returns its length, which is negative if it is damaged.
func (f *field) consume(b []byte) (n int) {
	switch f.kind {
	case protowire.VarintType:
		f.bits, n = protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		f.bits, n = protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(b)
		f.bits = uint64(bits)
	case protowire.BytesType:
		f.bytes, n = protowire.ConsumeBytes(b)
	default:
		return -1 // ONNX has no groups
	}
	return n
}

// each calls visit for the one number of a repeated field, or for all that are packed in it.
func (d *decoder) each(f field, kind protowire.Type, visit func(bits uint64)) {
	if f.kind != protowire.BytesType {
		visit(f.bits)
		return
	}
	for packed := f.bytes; len(packed) > 0 && d.err == nil; {
		item := field{kind: kind}
		n := item.consume(packed)
		if n < 0 {
			d.fail(errDamaged)
			return
		}
		packed = packed[n:]
		visit(item.bits)
	}
}

func (d *decoder) appendInts(list []int, f field) []int {
	d.each(f, protowire.VarintType, func(bits uint64) {
		d.count(&d.numbers, maxNumbers)
		list = append(list, int(bits))
	})
	return list
}

// ReadModel decodes a ModelProto, which goes on using data.
func ReadModel(data []byte) (*Model, error) {
	d, m := &decoder{}, &Model{Opsets: map[string]int{}}
	for f := range d.fields(data) {
		switch f.number {
		case 7:
			m.Graph = d.graph(f.bytes)
		case 8:
			d.opset(m.Opsets, f.bytes)
		case 25:
			m.Functions = append(m.Functions, d.function(f.bytes))
		}
	}
	if m.Graph == nil || len(m.Opsets) == 0 {
		d.fail(errDamaged)
	}
	return m, d.err
}

// domain gives the standard ops' domain, which has two names, as the empty one.
func domain(f field) string {
	if f.text() == "ai.onnx" {
		return ""
	}
	return f.text()
}

func (d *decoder) opset(opsets map[string]int, message []byte) {
	name, version := "", 0
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			name = domain(f)
		case 2:
			version = int(f.bits)
		}
	}
	opsets[name] = version
}

func (d *decoder) graph(message []byte) *Graph {
	d.count(&d.depth, maxDepth)
	defer func() { d.depth-- }()
	g := &Graph{}
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			g.Nodes = append(g.Nodes, d.node(f.bytes))
		case 2:
			g.Name = f.text()
		case 5:
			g.Initializers = append(g.Initializers, d.tensor(f.bytes))
		case 11:
			g.Inputs = append(g.Inputs, d.value(f.bytes))
		case 12:
			g.Outputs = append(g.Outputs, d.value(f.bytes))
		case 15:
			g.HasSparse = true
		}
	}
	return g
}

func (d *decoder) function(message []byte) *Function {
	fn := &Function{Opsets: map[string]int{}}
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			fn.Name = f.text()
		case 4:
			fn.Inputs = append(fn.Inputs, f.text())
		case 5:
			fn.Outputs = append(fn.Outputs, f.text())
		case 7:
			fn.Nodes = append(fn.Nodes, d.node(f.bytes))
		case 9:
			d.opset(fn.Opsets, f.bytes)
		case 10:
			fn.Domain = domain(f)
		case 11:
			fn.Defaults = append(fn.Defaults, d.attribute(f.bytes))
		case 13:
			fn.Overload = f.text()
		}
	}
	return fn
}

func (d *decoder) node(message []byte) *Node {
	n := &Node{}
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			n.Inputs = append(n.Inputs, f.text())
		case 2:
			n.Outputs = append(n.Outputs, f.text())
		case 3:
			n.Name = f.text()
		case 4:
			n.Op = f.text()
		case 5:
			n.Attributes = append(n.Attributes, d.attribute(f.bytes))
		case 7:
			n.Domain = domain(f)
		case 8:
			n.Overload = f.text()
		}
	}
	return n
}

func (d *decoder) attribute(message []byte) *Attribute {
	a, kind := &Attribute{}, uint64(0)
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			a.Name = f.text()
		case 2, 7:
			d.each(f, protowire.Fixed32Type, func(bits uint64) {
				d.count(&d.numbers, maxNumbers)
				a.Floats = append(a.Floats, float64(math.Float32frombits(uint32(bits))))
			})
		case 3, 8:
			a.Ints = d.appendInts(a.Ints, f)
		case 4, 9:
			a.Strings = append(a.Strings, f.text())
		case 5:
			a.Tensor = d.tensor(f.bytes)
		case 6:
			a.Graph = d.graph(f.bytes)
		case 20:
			kind = f.bits
		case 21:
			a.Ref = f.text()
		}
	}
	switch { // a writer that follows proto3 leaves out a zero
	case kind == 1 && a.Floats == nil:
		a.Floats = []float64{0}
	case kind == 2 && a.Ints == nil:
		a.Ints = []int{0}
	case kind == 3 && a.Strings == nil:
		a.Strings = []string{""}
	}
	return a
}

var kinds = map[protowire.Number]string{1: "tensor", 4: "sequence", 5: "map", 7: "opaque", 8: "sparse tensor", 9: "optional"}

func (d *decoder) value(message []byte) (v Value) {
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			v.Name = f.text()
		case 2:
			d.valueType(&v, f.bytes)
		}
	}
	return v
}

func (d *decoder) valueType(v *Value, message []byte) {
	for f := range d.fields(message) {
		if kind, ok := kinds[f.number]; ok {
			v.Kind = kind
		}
		if f.number != 1 {
			continue
		}
		for f := range d.fields(f.bytes) {
			switch f.number {
			case 1:
				v.Type = DataType(f.bits)
			case 2:
				d.shape(v, f.bytes)
			}
		}
	}
}

func (d *decoder) shape(v *Value, message []byte) {
	v.HasShape = true
	for axis := range d.fields(message) {
		size, name := -1, ""
		for f := range d.fields(axis.bytes) {
			switch f.number {
			case 1:
				size = max(int(f.bits), -1)
			case 2:
				name = f.text()
			}
		}
		v.Shape, v.Axes = append(v.Shape, size), append(v.Axes, name)
	}
}

func appendElement(data []byte, bits uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(data, bits)[:len(data)+size]
}
