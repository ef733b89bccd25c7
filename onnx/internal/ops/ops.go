// Package ops writes each op of ONNX in terms of package graph.
//
// An op is a row of a table and a function, which sees static shapes:
//
//	"Softsign": op(1, 1, "", func(c *Call) value { x := c.in(0); return x.Div(x.Abs().Add(1)) }),
//
// A row names every attribute that its function honours, so that a model with any other is refused. A function gives
// up through [Call.failf], which unwinds to [Op.Apply], so that it needs no line for each error.
package ops

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx/internal/proto"
)

type value = graph.Value

// The versions of the standard ops that are understood.
const (
	oldestOpset = 7
	newestOpset = 29
)

// ageless are the ops that were in the oldest opset as they had been from the first.
var ageless = strings.Fields(`ArgMax ArgMin Conv ConvTranspose DepthToSpace Flatten Gather GlobalAveragePool GlobalMaxPool Hardmax If LRN
	LogSoftmax Loop LpNormalization MatMul MaxPool Not RandomNormal RandomNormalLike RandomUniform RandomUniformLike ReduceL1 ReduceL2
	ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Shape Size Slice Softmax Softplus
	Softsign SpaceToDepth Squeeze TopK Transpose Unsqueeze`)

// many is the count of inputs or outputs that has no limit.
const many = math.MaxInt

// Op is a row of the table.
type Op struct {
	least, most int // inputs
	outputs     int // at most
	attributes  []string
	build       func(*Call) []value

	isRandom func(*Node) bool // if it ever is

	TakesPacked   bool // its inputs may be integers of 2 or 4 bits, widened to a byte
	TakesSequence bool // as its first input
	GivesSequence bool
}

// op returns the row of an op with one output.
func op(least, most int, attributes string, build func(*Call) value) *Op {
	return tuple(least, most, 1, attributes, func(c *Call) []value { return []value{build(c)} })
}

// tuple returns the row of an op with several outputs. Its function may leave off the last ones if they are not wanted.
func tuple(least, most, outputs int, attributes string, build func(*Call) []value) *Op {
	return &Op{least: least, most: most, outputs: outputs, attributes: strings.Fields(attributes), build: build}
}

func (o *Op) with(change func(*Op)) *Op {
	change(o)
	return o
}

// IsRandom reports whether a node may draw random numbers.
func (o *Op) IsRandom(n *Node) bool { return o.isRandom != nil && o.isRandom(n) }

type table = map[string]*Op

func merged(tables ...table) table {
	all := table{}
	for _, t := range tables {
		maps.Copy(all, t)
	}
	return all
}

var domains = map[string]table{
	"": merged(elementwiseOps, shapeOps, indexOps, reduceOps, normOps, productOps, windowOps, quantOps, controlOps, sequenceOps,
		recurrentOps, attentionOps, resampleOps, detectionOps, signalOps, randomOps, packingOps),
	"ai.onnx.preview": previewOps,
	"com.microsoft":   merged(fusedOps, fusedAttentionOps, fusedQuantOps),
	Idioms:            {"Log": op(2, 2, "", logOfSum)},
}

// Idioms is the domain of the ops that the linker puts in place of some chains of standard ones.
const Idioms = "tilego.idioms"

// Find returns an op, or nil.
func Find(domain, name string) *Op { return domains[domain][name] }

// Node is what a file says about one use of an op.
type Node struct {
	Name            string // of the op
	Number          int    // differs from every other node's
	Opset           int
	Attributes      map[string]*proto.Attribute
	Tensors         map[string]*graph.Tensor // the attributes that are tensors
	Present, Wanted []bool                   // which inputs and outputs are not left out
	Constants       []*graph.Tensor          // the inputs that are in the file, and nil for the others
	WasPacked       []bool                   // which of those were integers of less than a byte
}

// typeAttributes are those that name an element type.
var typeAttributes = []string{"to", "dtype", "output_dtype", "output_datatype"}

// Check returns what a node needs that is not supported, or an error if it is malformed.
func (o *Op) Check(domain string, n *Node) (lacks []string, err error) {
	unchanged := n.Opset > 0 && slices.Contains(ageless, n.Name)
	if domain == "" && (n.Opset < oldestOpset && !unchanged || n.Opset > newestOpset) {
		return []string{fmt.Sprintf("opset %d, which is not from %d to %d", n.Opset, oldestOpset, newestOpset)}, nil
	}
	if len(n.Present) < o.least || slices.Contains(n.Present[:o.least], false) {
		return nil, fmt.Errorf("it needs %d inputs", o.least)
	}
	for i, present := range n.Present {
		if present && i >= o.most {
			lacks = append(lacks, fmt.Sprintf("input %d of %s", i, n.Name))
		}
	}
	for i, wanted := range n.Wanted {
		if wanted && i >= o.outputs {
			lacks = append(lacks, fmt.Sprintf("output %d of %s", i, n.Name))
		}
	}
	for name, a := range n.Attributes {
		switch {
		case strings.HasPrefix(name, "_"): // a tool's own note
		case !slices.Contains(o.attributes, name):
			lacks = append(lacks, fmt.Sprintf("attribute %s of %s", name, n.Name))
		case slices.Contains(typeAttributes, name) && len(a.Ints) == 1 && a.Ints[0] != 0 && proto.DataType(a.Ints[0]).Elem() == 0:
			lacks = append(lacks, fmt.Sprint("element type ", proto.DataType(a.Ints[0])))
		}
	}
	return lacks, nil
}

// Body is a graph within a node.
type Body struct {
	Inputs  int
	Outputs []proto.Value
	Build   func(seed value, args []value) []value
}

// refusal carries an error from an op's function to Apply.
type refusal struct{ error }

// ErrInternal marks a fault of this package.
var ErrInternal = errors.New("internal error in the ONNX importer")

// Apply builds an op, and returns a value for each output, or the tensors of the sequence that it gives.
func (o *Op) Apply(c *Call) (results []value, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = r.error
		default:
			err = fmt.Errorf("%w: %v", ErrInternal, r)
		}
	}()
	built := o.build(c)
	if o.GivesSequence {
		return built, nil
	}
	results = make([]value, len(c.Wanted))
	for i, wanted := range c.Wanted {
		switch {
		case !wanted:
			results[i] = c.Graph.Scalar(graph.Bool, false)
		case i < len(built):
			results[i] = built[i]
		default:
			c.failf("it has no output %d", i)
		}
	}
	return results, nil
}
