package visa

import "strconv"

// dataType is the type of an operand's elements. Variables are only bytes here: the text declares an alias for each
// type in which one is used.
type dataType uint8

const (
	typeUD dataType = iota
	typeD
	typeUW
	typeW
	typeUB
	typeB
	typeUQ
	typeQ
	typeF
	typeDF
	typeHF
	typeBF
	numTypes
)

var dataTypes = [numTypes]struct {
	name  string
	bytes int
}{
	typeUD: {"ud", 4}, typeD: {"d", 4}, typeUW: {"uw", 2}, typeW: {"w", 2}, typeUB: {"ub", 1}, typeB: {"b", 1},
	typeUQ: {"uq", 8}, typeQ: {"q", 8}, typeF: {"f", 4}, typeDF: {"df", 8}, typeHF: {"hf", 2}, typeBF: {"bf", 2},
}

func (t dataType) String() string { return dataTypes[t].name }
func (t dataType) bytes() int     { return dataTypes[t].bytes }
func (t dataType) isFloat() bool  { return t >= typeF }

// slot is the room that a lane has for an element in a variable or a message: narrow ones take a dword each.
func (t dataType) slot() int { return max(t.bytes(), 4) }

func unsignedType(bytes int) dataType {
	return [...]dataType{1: typeUB, 2: typeUW, 4: typeUD, 8: typeUQ}[bytes]
}

type signedness uint8

const (
	eitherSign signedness = iota
	signed
	unsigned
)

// with returns the integer type of the same width and the given sign. Floats stay as they are.
func (t dataType) with(sign signedness) dataType {
	switch {
	case t.isFloat() || sign == eitherSign:
		return t
	case sign == signed:
		return t | 1
	}
	return t &^ 1
}

// typeSet has a bit for each dataType.
type typeSet uint16

const (
	words   typeSet = 1<<typeUW | 1<<typeW
	dwords  typeSet = 1<<typeUD | 1<<typeD
	qwords  typeSet = 1<<typeUQ | 1<<typeQ
	singles typeSet = 1 << typeF
	floats          = singles | 1<<typeDF
	anyType typeSet = 1<<numTypes - 1
)

func (s typeSet) has(t dataType) bool { return s>>t&1 != 0 }

// variable is a run of bytes in the register file, or a predicate or an address with an element for each lane.
type variable struct {
	id    int // dense among the variables of its form
	bytes int

	mutable bool   // assigned at several places, as a loop's is
	fixed   string // the name of one that vISA predefines
}

// form says what an operand is.
type form uint8

const (
	absent form = iota // the null register
	region             // elements of a variable, at equal distances
	immediate
	indirect // an element for each lane, wherever that lane of an address variable points
	flags    // a predicate variable
	pointers // an address variable
	keyword  // part of the spelling, which may stand for a number
)

// modifier changes a source as it is read. The absolute value is taken first.
type modifier uint8

const (
	negated modifier = 1 << iota
	absolute
)

// then returns the modifier that does m and then outer.
func (m modifier) then(outer modifier) modifier {
	if outer&absolute != 0 {
		return outer
	}
	return m ^ outer
}

type operand struct {
	form form
	typ  dataType
	mod  modifier

	of     *variable
	offset int // of the first element, in bytes
	pitch  int // from one element to the next, in bytes; 0 repeats the first
	count  int // of elements

	bits uint64 // of an immediate, or a keyword's number
	text string // of a keyword
}

func constant(t dataType, bits uint64) operand {
	return operand{form: immediate, typ: t, bits: bits, count: 1}
}

func dword(n int) operand      { return constant(typeUD, uint64(uint32(n))) }
func word(text string) operand { return operand{form: keyword, text: text} }
func number(n int) operand     { return operand{form: keyword, bits: uint64(n), text: strconv.Itoa(n)} }
func (o operand) isScalar() bool {
	return o.form == immediate || o.form == region && (o.pitch == 0 || o.count == 1)
}
func (o operand) span(n int) int  { return (n-1)*o.pitch + o.typ.bytes() }
func (o operand) minus() operand  { return o.modified(negated) }
func (o operand) signed() operand { return o.as(o.typ.with(signed)) }

// as reads the low bytes of each element as another type.
func (o operand) as(t dataType) operand {
	if o.form == immediate && t.bytes() < 8 {
		o.bits &= 1<<(8*t.bytes()) - 1
	}
	o.typ = t
	return o
}

// part is like as, for the bytes that start further into each element.
func (o operand) part(offset int, t dataType) operand {
	if o.form == immediate {
		o.bits >>= 8 * offset
	} else {
		o.offset += offset
	}
	return o.as(t)
}

// elements returns n of the elements, from the given one on. A scalar has as many as are wanted.
func (o operand) elements(first, n int) operand {
	o.offset, o.count = o.offset+first*o.pitch, n
	return o
}

func (o operand) modified(m modifier) operand {
	if o.form != immediate {
		o.mod = o.mod.then(m)
		return o
	}
	sign := uint64(1) << (8*o.typ.bytes() - 1)
	if flips := (m&negated != 0) != (m&absolute != 0 && o.bits&sign != 0); flips && o.typ.isFloat() {
		o.bits ^= sign
	} else if flips {
		o.bits = -o.bits
	}
	return o.as(o.typ)
}

// repeated returns the first element as a scalar.
func (o operand) repeated() operand {
	o.pitch = 0
	return o
}

// samePlace reports whether two regions start at the same byte and advance alike.
func (o operand) samePlace(other operand) bool {
	return o.form == region && other.form == region && o.of == other.of && o.offset == other.offset && o.pitch == other.pitch
}
