package visatest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// elementType is one of vISA's data types.
type elementType struct {
	name          string
	bytes         int
	signed, float bool
}

var elementTypes = map[string]elementType{
	"ub": {"ub", 1, false, false}, "uw": {"uw", 2, false, false}, "ud": {"ud", 4, false, false}, "uq": {"uq", 8, false, false},
	"b": {"b", 1, true, false}, "w": {"w", 2, true, false}, "d": {"d", 4, true, false}, "q": {"q", 8, true, false},
	"hf": {"hf", 2, true, true}, "bf": {"bf", 2, true, true}, "f": {"f", 4, true, true}, "df": {"df", 8, true, true},
}

// variable is a run of a thread's bytes. A predicate takes a dword, and an address a dword for each element.
type variable struct {
	at, end     int
	typ         elementType
	isPredicate bool
}

type operand struct {
	variable
	offsets []int // of each channel's element; for an indirect operand, of the address that it comes through
	extra   []int // what an indirect operand adds to each of those addresses

	isImmediate, isNull bool
	bits                uint64
	negated, absolute   bool
}

type instruction struct {
	line     string
	name     string
	suffixes []string // the rest of the mnemonic
	operands []operand
	fields   []string // as they are spelt

	guard       *operand
	size, first int
	noMask      bool

	run func(*hardwareThread)
}

var (
	instructionPattern = regexp.MustCompile(`^(?:\((!?)(\w+)\) )?([\w.]+)(?: \(M(\d)(_NM)?, ?(\d+)\))?(.*)$`)
	regionPattern      = regexp.MustCompile(`^(?:\((-?)(abs)?\))?(?:([%\w]+)\((\d+),(\d+)\)|r\[(\w+)\((\d+)\),(\w+)\])<(?:(\d+);)?(?:(\d+),)?(\d+)>(?::(\w+))?$`)
	namePattern        = regexp.MustCompile(`^&?([%\w]+)(?:[.+](\d+)|\((\d+)\)<1>|\(0,0\))?$`)
	attributePattern   = regexp.MustCompile(`(\w+)=(?:<(\S+), (\d+)>|(\S+))`)
)

// Parse reads a .visaasm file for a chip whose registers have the given size in bytes.
func Parse(text string, register int) (k *Kernel, err error) {
	dwords := elementTypes["ud"]
	k = &Kernel{register: register, bytes: 2 * register, labels: map[string]int{}, variables: map[string]variable{
		"%r0": {0, register, dwords, false}, "%cr0": {register, register + 4, dwords, false},
	}}
	var line string
	defer catch(&err, func() string { return line })
	for line = range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "//")
		line = strings.TrimSpace(line)
		switch {
		case line == "":
		case line[0] == '.':
			k.directive(line)
		case strings.HasSuffix(line, ":"):
			k.labels[line[:len(line)-1]] = len(k.code)
		default:
			k.code = append(k.code, k.instruction(line))
		}
	}
	for _, in := range k.code {
		line = in.line
		in.run = k.compile(in)
	}
	return k, nil
}

func integer(text string) int {
	if text == "" {
		return 0
	}
	n, err := strconv.ParseInt(text, 0, 64)
	require(err == nil, "%q is no number", text)
	return int(n)
}

func typeNamed(name string) elementType {
	t, ok := elementTypes[name]
	require(ok, "no type %q", name)
	return t
}

func (k *Kernel) variable(name string) variable {
	v, ok := k.variables[name]
	require(ok, "%s is not declared", name)
	return v
}

func (k *Kernel) directive(line string) {
	fields, attributes, aliasOffset := strings.Fields(line), map[string]string{}, 0
	for _, m := range attributePattern.FindAllStringSubmatch(line, -1) {
		attributes[m[1]], aliasOffset = m[2]+m[4], aliasOffset+integer(m[3])
	}
	switch fields[0] {
	case ".kernel_attr":
		k.lanes += integer(attributes["SimdSize"])
		k.perThreadBytes += integer(attributes["PerThreadInputSize"])
	case ".input":
		k.inputs = append(k.inputs, input{k.variable(fields[1]), integer(attributes["offset"])})
	case ".decl":
		v, count := variable{typ: elementTypes["ud"]}, integer(attributes["num_elts"])
		switch attributes["v_type"] {
		case "P":
			v.isPredicate, count = true, 1
		case "G":
			v.typ = typeNamed(attributes["type"])
		}
		size := count * v.typ.bytes
		if name := attributes["alias"]; name != "" {
			base := k.variable(name)
			v.at = base.at + aliasOffset
			require(v.at+size <= base.end, "the alias is larger than %s", name)
		} else {
			// Only what must start a register does, so that a raw operand that is not sure to is found out.
			v.at = (k.bytes + 7) &^ 7
			if align := attributes["align"]; size >= k.register || strings.Contains(align, "GRF") || align == "wordx32" || align == "hword" && k.register == 32 {
				v.at = (k.bytes + k.register - 1) &^ (k.register - 1)
			}
			k.bytes = v.at + size
		}
		v.end = v.at + size
		k.variables[fields[1]] = v
	}
}

func (k *Kernel) instruction(line string) *instruction {
	m := instructionPattern.FindStringSubmatch(line)
	require(m != nil, "is no instruction")
	mnemonic := strings.Split(m[3], ".")
	in := &instruction{
		line: line, name: mnemonic[0], suffixes: mnemonic[1:], fields: strings.Fields(strings.ReplaceAll(m[7], ", ", ",")),
		first: 4 * max(integer(m[4])-1, 0), noMask: m[5] != "", size: integer(m[6]),
	}
	if m[2] != "" {
		in.guard = &operand{variable: k.variable(m[2]), negated: m[1] != ""}
	}
	if !strings.HasPrefix(in.name, "lsc_") && in.name != "goto" {
		for _, field := range in.fields {
			in.operands = append(in.operands, k.operand(field, in.size))
		}
	}
	return in
}

func (k *Kernel) operand(text string, size int) operand {
	if digits, typ, ok := strings.Cut(text, ":"); ok && '0' <= text[0] && text[0] <= '9' {
		bits, err := strconv.ParseUint(digits, 0, 64)
		require(err == nil, "%q is no immediate", text)
		return operand{variable: variable{typ: typeNamed(typ)}, isImmediate: true, bits: bits}
	}
	if m := namePattern.FindStringSubmatch(text); m != nil {
		if m[1] == "%null" {
			return operand{isNull: true}
		}
		v := k.variable(m[1])
		v.at += integer(m[2]) + 4*integer(m[3])
		return operand{variable: v}
	}
	m := regionPattern.FindStringSubmatch(text)
	require(m != nil, "%q is no operand", text)
	o := operand{variable: k.variable(m[3] + m[6]), negated: m[1] != "", absolute: m[2] != ""}
	vertical, width, horizontal := integer(m[9]), integer(m[10]), integer(m[11])
	if m[10] == "" {
		width = size
	}
	if m[6] != "" {
		o.typ = typeNamed(m[12])
	}
	for i := range size {
		step := (i/width*vertical + i%width*horizontal) * o.typ.bytes
		if m[6] == "" {
			at := o.at + integer(m[4])*k.register + integer(m[5])*o.typ.bytes + step
			require(at+o.typ.bytes <= o.end, "%s leaves its variable", text)
			o.offsets = append(o.offsets, at)
			continue
		}
		address := integer(m[7])
		if m[9] == "" {
			address += i / width
		}
		o.offsets, o.extra = append(o.offsets, o.at+4*address), append(o.extra, integer(m[8])+step)
	}
	require(m[6] != "" || o.offsets[size-1]/k.register-o.offsets[0]/k.register < 2 || size == k.lanes, "%s spans more than two registers", text)
	return o
}

func (k *Kernel) payload(name string, bytes int) operand {
	o := k.operand(name, 0)
	require(o.isNull || o.at%k.register == 0 && o.at+bytes <= o.end, "%s is short or misaligned", name)
	return o
}

// failure is what a mistake in a kernel panics with.
type failure string

func require(ok bool, format string, args ...any) {
	if !ok {
		fail(format, args...)
	}
}

func fail(format string, args ...any) { panic(failure(fmt.Sprintf(format, args...))) }

func catch(err *error, where func() string) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = fmt.Errorf("%s: %s", where(), r)
	default:
		panic(r)
	}
}
