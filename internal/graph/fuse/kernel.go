package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Program is a function as kernels that run in order.
type Program struct {
	Kernels         []*Kernel
	Params, Results []*Buffer
}

// Buffer is the memory of one node, which has no gaps.
type Buffer struct {
	Node     *prim.Node
	Elem     prim.Elem // may be narrower than the node's
	Strides  []int
	Constant bool // no kernel of the program writes it: it is the node's value in row-major order, prepared once
}

// Len returns the number of elements. A constant may hold several in each of its node's.
func (b *Buffer) Len() int {
	if b.Constant {
		return b.Node.Bytes() / b.Elem.Bytes()
	}
	return b.Node.Len()
}

// Bytes returns the room that b takes.
func (b *Buffer) Bytes() int { return b.Len() * b.Elem.Bytes() }

// Kernel is a nest of loops, or else a call of a user's kernel.
type Kernel struct {
	Rows    []*index.Atom // the variables whose iterations are independent
	Columns []*index.Atom // those that its reductions or its scan run over
	Stores  []*Store
	Anchor  *Expr // the Product or the Attention that the stores are the epilogue of, if any
	MatVec  int   // if its reductions multiply weights by a vector, the bits of a weight

	Call    *prim.Node // of op Kernel
	Operand []*Buffer  // its results, and then its arguments

	Root   *prim.Node
	Nodes  []*prim.Node // all that it computes, last first
	Reason string       // why Root is not computed where it is used

	at     []index.Form  // the index of an iteration in shape
	shape  []int         // that it started with
	order  int           // its place from the end of the program
	forms  []*index.Form // all that it has, once it is finished
	onGPU  bool
	sealed bool // it can take no reduction, anchor or further store
	edges  int  // how many loads it would have if nothing more were fused
}

// Access is an element of a buffer. It may lie outside where a guard fails, and its value is then not used.
type Access struct {
	Buffer  *Buffer
	Address index.Form
	Guards  []index.Bound
}

// Store writes a value.
type Store struct {
	Access
	Value   *Expr
	Combine prim.Op // of a scatter, which writes only where the guards hold; else zero
}

// Kind says what an expression is.
type Kind uint8

// The kinds. Each comment has the fields that it uses.
const (
	Elementwise Kind = iota // Op, Name, Args
	Scalar                  // Bits
	Index                   // Address: its value
	Inside                  // Guards: whether they all hold
	Load                    // Access
	Reduce                  // Op, Args: over all the kernel's columns
	Scan                    // likewise
	Sort                    // likewise, with the identity of Op as padding
	Product                 // Matrix, Args: the left operand and the right
	Attention               // Matrix, Args: the scores, the values, and any more that its node has
	Unpack                  // Matrix, Packing, Args: weights, from loads of their words and of any scales and offsets
	same                    // Args: stands for another until the kernel is finished
)

// Expr is a value for each iteration of a kernel's loops.
type Expr struct {
	Kind Kind
	Elem prim.Elem
	Args []*Expr
	Op   prim.Op
	Name string
	Bits uint64
	Access
	*Matrix
	Packing *Packing
}

// Matrix says which iterations make up a product.
type Matrix struct {
	Row, Column index.Form  // the indices of the result
	M, N        *index.Atom // once the kernel is finished, the variables along which a tile of it lies
	K           *index.Atom // counts the terms, or the keys
	Operands    prim.Elem

	Patches *Patches // the left operand, if set, in place of Args[0]

	// If set, the right operand is packed for tl.FromPanels, and these count its panels and the elements of one.
	Panel, InPanel *index.Atom

	Group *index.Atom // counts an Attention's groups of queries, if it has bounds on their keys

	Scores *Expr // the Product within an Attention's scores, if any
	Zeros  bool  // an Attention gives zeros for a row of −∞, and not NaN
}

// Patches is the input of a convolution.
type Patches struct {
	*prim.ConvAttr
	Window       []int
	Buffer       *Buffer
	Offset       int
	Sizes, Steps []int // the shape and the strides of [batch, space…, channels]
	Group        index.Form
	Winograd     bool // the right operand is transformed for template.Winograd
}

// Walk visits each expression of k once, after those that it uses.
func (k *Kernel) Walk(visit func(*Expr)) {
	seen := map[*Expr]bool{}
	var walk func(e *Expr)
	walkAccess := func(a *Access) {
		for _, f := range a.forms() {
			eachAtom(*f, func(atom *index.Atom) {
				if atom.Kind == index.Data {
					walk(atom.Value.(*Expr))
				}
			})
		}
	}
	walk = func(e *Expr) {
		if e == nil || seen[e] {
			return
		}
		seen[e] = true
		for _, arg := range e.Args {
			walk(arg)
		}
		walkAccess(&e.Access)
		visit(e)
	}
	for _, s := range k.Stores {
		walkAccess(&s.Access)
		walk(s.Value)
	}
}

// Buffers returns what k reads, and what it writes.
func (k *Kernel) Buffers() (reads, writes []*Buffer) {
	if k.Call != nil {
		return k.Operand[len(k.Writes()):], k.Writes()
	}
	k.Walk(func(e *Expr) {
		if e.Kind == Load {
			reads = append(reads, e.Buffer)
		} else if e.Kind == Product && e.Patches != nil {
			reads = append(reads, e.Patches.Buffer)
		}
	})
	return reads, k.Writes()
}

// Writes returns the second result of Buffers.
func (k *Kernel) Writes() (writes []*Buffer) {
	if k.Call != nil {
		return k.Operand[:len(k.Operand)-len(k.Call.Args)]
	}
	for _, s := range k.Stores {
		writes = append(writes, s.Buffer)
	}
	return writes
}

func (a *Access) forms() []*index.Form {
	forms := []*index.Form{&a.Address}
	for i := range a.Guards {
		forms = append(forms, &a.Guards[i].Form)
	}
	return forms
}

func eachAtom(f index.Form, visit func(*index.Atom)) {
	for _, t := range f.Terms {
		visit(t.Atom)
		eachAtom(t.Of, visit)
	}
}

// VariablesOf returns the variables in some forms, also within their quotients and remainders.
func VariablesOf(forms ...index.Form) (variables []*index.Atom) {
	for _, f := range forms {
		eachAtom(f.Resolved(), func(a *index.Atom) {
			if a.Kind == index.Variable && !slices.Contains(variables, a) {
				variables = append(variables, a)
			}
		})
	}
	return variables
}

// current returns what some variables have become.
func current(variables []*index.Atom) []*index.Atom {
	forms := make([]index.Form, len(variables))
	for i, v := range variables {
		forms[i] = v.Form()
	}
	return VariablesOf(forms...)
}

func extent(variables []*index.Atom) int {
	count := 1
	for _, v := range variables {
		count *= v.Size
	}
	return count
}

func without(all, some []*index.Atom) []*index.Atom {
	return slices.DeleteFunc(slices.Clone(all), func(v *index.Atom) bool { return slices.Contains(some, v) })
}

// MayOverwrite reports whether k can store one buffer in the memory of another that it reads: each iteration reads just the
// element that it then writes, and nothing is read after a store.
func (k *Kernel) MayOverwrite(old, result *Buffer) bool {
	i := slices.IndexFunc(k.Stores, func(s *Store) bool { return s.Buffer == result })
	safe := i >= 0 && old.Elem == result.Elem && (len(k.Columns) == 0 || !k.sealed && k.storesLast(k.Stores[i]))
	k.Walk(func(e *Expr) {
		if safe && e.Kind == Load && e.Buffer == old {
			safe = e.Address.Equal(k.Stores[i].Address) && len(e.Guards) == 0
		}
	})
	return safe && (k.Anchor == nil || !slices.Contains(k.operands(), old))
}

// OnlyCopies reports whether k stores nothing but elements of one buffer.
func (k *Kernel) OnlyCopies(from *Buffer) bool {
	return len(k.Stores) == 1 && k.Stores[0].Value.Kind == Load && k.Stores[0].Value.Buffer == from
}

// storesLast reports whether a store is in the last part of a kernel with reductions. That stores what is the same along
// the columns first, and then passes over those once more if anything is not.
func (k *Kernel) storesLast(s *Store) bool {
	isWide := func(s *Store) bool { return len(without(k.Columns, VariablesOf(s.Address))) < len(k.Columns) }
	return isWide(s) || !slices.ContainsFunc(k.Stores, isWide)
}

// operands returns what k's product or attention reads, and not only its epilogue.
func (k *Kernel) operands() []*Buffer {
	reads, _ := (&Kernel{Stores: []*Store{{Value: k.Anchor}}}).Buffers()
	return reads
}
