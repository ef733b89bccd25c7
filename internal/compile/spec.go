package compile

import (
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"slices"
	"unique"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/safety/guard"
)

const (
	vectorBytes = 16 // the widest access that needs alignment on any target

	// small leaves an int32 room for a sum, such as that which rounds a size up to whole tiles.
	small = 1 << 30
)

// SmallGrid is a bound under which a program's id times a tile's size seldom leaves an int32.
func SmallGrid() [3]int { return [3]int{1 << 20, 1 << 16, 1 << 16} }

// Spec is all that a launch's code depends on, besides the kernel and the options.
type Spec struct {
	Binding   front.Binding
	Facts     []Fact // one for each parameter of the IR, then any for a front.Computing; if nil, those of a typical launch are assumed
	SmallGrid bool   // the grid is within [SmallGrid]
	Setting

	launch *Launch // that decides which checks are needed; if nil, the Setting does
}

// Fact is what a launch promises of one parameter of the IR.
type Fact struct {
	Divisor int64 // of the number, or of the address in bytes
	Class   Class
	Alias   int  // for a pointer, as in ir.Hint
	Compact bool // likewise
}

// Class is a range of integers.
type Class uint8

// The classes. They are few, since each may cost a compilation.
const (
	Any      Class = iota
	Zero           // of a stride: the axis is broadcast
	One            // of a stride: the axis is contiguous
	Small          // 1 to small
	MayEmpty       // 0 to small
	Positive
)

var classRanges = [...]*ir.Range{
	Zero:     {Min: 0, Max: 0},
	One:      {Min: 1, Max: 1},
	Small:    {Min: 1, Max: small},
	MayEmpty: {Min: 0, Max: small},
	Positive: {Min: 1, Max: math.MaxInt64},
}

// Range returns the integers of a class, or nil for Any.
func (c Class) Range() *ir.Range { return classRanges[c] }

// Launch is a checked list of arguments.
type Launch struct {
	Key    Key      // equal for launches of one kernel just if their bindings and facts are
	Values []uint64 // one for each parameter of the IR

	params    []front.Param
	args      []Arg
	types     map[string]front.Elem
	facts     []Fact
	grid      [3]int
	smallGrid bool
	lenient   bool

	// Room that is used again.
	text   []byte
	groups []int
	guard  guard.Room
}

// Key is an interned string, which takes no allocation to make again.
type Key = unique.Handle[string]

// Spec returns what the launch's code depends on. It is made on demand, since most launches find their code by Key.
func (l *Launch) Spec() Spec {
	b := front.Binding{Types: map[string]front.Elem{}, Consts: map[string]int32{}, Ranks: map[string]int{}}
	maps.Copy(b.Types, l.types)
	for i, p := range l.params {
		if p.TypeParam != "" {
			b.Types[p.TypeParam] = l.args[i].Elem
		}
		if p.Class == front.Tensor {
			b.Ranks[p.Name] = len(l.args[i].Sizes)
		}
		if p.Class == front.Const {
			b.Consts[p.Name] = int32(l.args[i].Bits)
		}
	}
	return Spec{Binding: b, Facts: l.facts, SmallGrid: l.smallGrid, launch: l}
}

// Specialise checks args against k's parameters, and finds what is worth knowing of them when compiling.
// It converts the numbers in args to their parameters' types. Type parameters follow from args, unless types has them.
func Specialise(k front.Kernel, grid [3]int, args []Arg, types map[string]front.Elem) (l Launch, err error) {
	err = l.Respecialise(k, grid, args, types)
	return l, err
}

// Respecialise is [Specialise] in the room of an earlier launch.
func (l *Launch) Respecialise(k front.Kernel, grid [3]int, args []Arg, types map[string]front.Elem) error {
	if err := checkArgs(k, args, types); err != nil {
		return err
	}
	params := k.Params()
	l.Values, l.facts = slices.Grow(l.Values[:0], 4*len(args)), slices.Grow(l.facts[:0], 4*len(args))
	l.params, l.args, l.types, l.grid = params, args, types, grid
	add := func(value uint64, fact Fact) { l.Values, l.facts = append(l.Values, value), append(l.facts, fact) }

	_, l.lenient = k.(front.Lenient)
	_, coarse := k.(front.Coarse)
	bound := SmallGrid()
	l.smallGrid = grid[0] <= bound[0] && grid[1] <= bound[1] && grid[2] <= bound[2]
	key := append(slices.Grow(l.text[:0], 128), flag(l.smallGrid))
	divisors, hasPointers := usefulDivisors(params, args)
	if coarse {
		divisors = 1
	}
	l.groups = appendAliasGroups(l.groups[:0], params, args)
	for i := range args {
		arg := &args[i]
		key = append(key, byte(arg.Elem.Kind), byte(len(arg.Sizes)), flag(arg.Elem.Unsigned))
		switch params[i].Class {
		case front.Const:
			key = binary.AppendUvarint(key, arg.Bits)
		case front.Scalar:
			add(arg.Bits, scalarFact(arg, divisors, hasPointers))
		case front.Pointer, front.Tensor:
			size := int64(arg.Elem.Kind.Bytes())
			compact := params[i].Class == front.Pointer && arg.Buffer.End-arg.Buffer.Start <= uint64(size)*ir.CompactElements
			add(arg.Bits, Fact{Divisor: divisor(int64(arg.Bits), vectorBytes|size), Alias: l.groups[i], Compact: compact})
		}
		if params[i].Class == front.Tensor {
			// Rows that miss a whole vector may still allow a half or a quarter, which is enough for asynchronous copies.
			whole := elementsPerVector(arg.Elem)
			own := 16 | whole | whole/2 | whole/4
			for axis, size := range arg.Sizes {
				useful := 16 | whole
				if arg.Strides[axis] == 1 {
					useful = own
				} else if coarse {
					useful = 1
				}
				add(uint64(size), Fact{Divisor: divisor(size, useful), Class: sizeClass(size)})
			}
			for _, stride := range arg.Strides {
				add(uint64(stride), Fact{Divisor: divisor(stride, own), Class: strideClass(stride)})
			}
		}
	}
	l.addComputed(k, grid, divisors)
	for _, fact := range l.facts {
		key = binary.AppendUvarint(append(key, byte(fact.Divisor), byte(fact.Class), flag(fact.Compact)), uint64(fact.Alias))
	}
	for _, p := range k.TypeParams() {
		key = append(key, byte(types[p.Name].Kind), flag(types[p.Name].Unsigned))
	}
	l.Key, l.text = unique.Make(string(key)), key
	return nil
}

func flag(b bool) byte {
	if b {
		return 1
	}
	return 0
}

func elementsPerVector(elem front.Elem) int64 {
	return vectorBytes >> bits.TrailingZeros(uint(elem.Kind.Bytes()))
}

// usefulDivisors returns the powers of two, a bit each, that keep some argument's accesses aligned.
func usefulDivisors(params []front.Param, args []Arg) (divisors int64, hasPointers bool) {
	divisors = 16
	for i := range args {
		if arg := &args[i]; arg.InMemory {
			divisors |= elementsPerVector(arg.Elem)
			hasPointers = hasPointers || params[i].Class == front.Pointer
		}
	}
	return divisors, hasPointers
}

// divisor returns the largest power of two that divides n among those in candidates, or 1.
func divisor(n, candidates int64) int64 {
	dividing := n ^ (n - 1) // its lowest bit that is set, and all below
	return 1 << (bits.Len64(uint64(candidates&dividing&31|1)) - 1)
}

// scalarFact treats a 1 beside raw pointers as a constant, since it is then most often a stride.
func scalarFact(arg *Arg, divisors int64, hasPointers bool) Fact {
	switch kind := arg.Elem.Kind; {
	case kind != ir.I32 && kind != ir.I64:
		return Fact{Divisor: 1}
	case arg.Bits == 1 && hasPointers:
		return Fact{Divisor: 1, Class: One}
	}
	fact := Fact{Divisor: divisor(int64(arg.Bits), divisors)}
	if arg.Bits <= small {
		fact.Class = sizeClass(int64(arg.Bits))
	}
	return fact
}

func sizeClass(size int64) Class {
	switch {
	case size == 0:
		return MayEmpty
	case size <= small:
		return Small
	}
	return Positive
}

func strideClass(stride int64) Class {
	switch {
	case stride < 0:
		return Any
	case stride == 0:
		return Zero
	case stride == 1:
		return One
	}
	return sizeClass(stride)
}

// appendAliasGroups numbers the arguments in memory from 1, so that those that overlap, also through others, share a number.
func appendAliasGroups(groups []int, params []front.Param, args []Arg) []int {
	reach := make([]Span, 0, 32)
	for i := range args {
		arg := &args[i]
		if !arg.InMemory {
			groups, reach = append(groups, 0), append(reach, Span{})
			continue
		}
		groups, reach = append(groups, i+1), append(reach, arg.Reach(params[i].Class))
		for j := range i {
			if groups[j] != groups[i] && reach[j].overlaps(reach[i]) {
				merge(groups, min(groups[i], groups[j]), max(groups[i], groups[j]))
			}
		}
	}
	return groups
}

func merge(groups []int, into, from int) {
	for i, group := range groups {
		if group == from {
			groups[i] = into
		}
	}
}
