package visatest

import (
	"encoding/binary"
	"regexp"
	"strings"
)

var (
	addressPattern = regexp.MustCompile(`^flat\[(\w+)([+-]\w+)?\]:a(32|64)$`)
	dataPattern    = regexp.MustCompile(`^([%\w]+):d(\d+)([cu]32)?(?:x(\d+))?(t)?(?:\.([xyzw]+))?$`)
)

// atomics give what memory holds afterwards. Integers come extended by their sign, which keeps both their orders.
var atomics = map[string]func(old, x, y int64) int64{
	"store": func(_, x, _ int64) int64 { return x },
	"iinc":  func(old, _, _ int64) int64 { return old + 1 },
	"iadd":  func(old, x, _ int64) int64 { return old + x },
	"and":   func(old, x, _ int64) int64 { return old & x },
	"or":    func(old, x, _ int64) int64 { return old | x },
	"xor":   func(old, x, _ int64) int64 { return old ^ x },
	"smin":  func(old, x, _ int64) int64 { return min(old, x) },
	"smax":  func(old, x, _ int64) int64 { return max(old, x) },
	"umin":  func(old, x, _ int64) int64 { return int64(min(uint64(old), uint64(x))) },
	"umax":  func(old, x, _ int64) int64 { return int64(max(uint64(old), uint64(x))) },
	"icas":  func(old, x, y int64) int64 { return pick(old == x, y, old) },
}

// scattered is a message with an address for each channel.
type scattered struct {
	isShared                bool
	addresses               operand
	addressBytes, displaced int
	data                    operand
	bytes, slot             int   // of an element in memory, and in a register
	elements                []int // which of those after the address move
	elementPitch            int
}

func compileMessage(k *Kernel, in *instruction) func(*hardwareThread) {
	require(len(in.fields) >= 2 && len(in.suffixes) > 0, "is not interpreted")
	update, isAtomic := strings.CutPrefix(in.name, "lsc_atomic_")
	switch {
	case strings.HasSuffix(in.name, "_block2d"):
		return compileBlock(k, in)
	case isAtomic:
		return compileAtomic(k, in, update)
	case in.name == "lsc_store":
		m := parseScattered(k, in, in.fields[1], in.fields[0])
		return m.each(in, func(t *hardwareThread, cell []byte, at int) { copy(cell, t.bytes[at:]) })
	}
	require(in.name == "lsc_load" || in.name == "lsc_load_quad", "is not interpreted")
	m := parseScattered(k, in, in.fields[0], in.fields[1])
	return m.each(in, func(t *hardwareThread, cell []byte, at int) {
		clear(t.bytes[at:][:m.slot])
		copy(t.bytes[at:], cell)
	})
}

func parseScattered(k *Kernel, in *instruction, data, address string) *scattered {
	d, a := dataPattern.FindStringSubmatch(data), addressPattern.FindStringSubmatch(address)
	require(d != nil && a != nil, "is not interpreted")
	m := &scattered{isShared: in.suffixes[0] == "slm", addressBytes: integer(a[3]) / 8, displaced: integer(a[2]), bytes: integer(d[2]) / 8}
	m.slot = pick(d[3] == "", m.bytes, 4)
	for i := range max(integer(d[4]), 4) {
		if d[6] == "" && i < max(integer(d[4]), 1) || i < 4 && strings.Contains(d[6], "xyzw"[i:i+1]) {
			m.elements = append(m.elements, i)
		}
	}
	m.elementPitch = pick(d[5] == "", max(in.size*m.slot, k.register), m.slot)
	m.addresses = k.payload(a[1], in.size*m.addressBytes)
	m.data = k.payload(d[1], (len(m.elements)-1)*m.elementPitch+in.size*m.slot)
	return m
}

// each calls access with every element in memory and its place in the registers.
func (m *scattered) each(in *instruction, access func(t *hardwareThread, cell []byte, at int)) func(*hardwareThread) {
	return func(t *hardwareThread) {
		var addresses [32]uint64
		for i := range in.size {
			addresses[i] = (t.get(m.addresses.at+i*m.addressBytes, m.addressBytes) + uint64(m.displaced)) & ones(m.addressBytes)
		}
		for i, on := 0, t.running(in)&t.guard(in); on != 0; i, on = i+1, on>>1 {
			for j := 0; j < len(m.elements) && on&1 != 0; j++ {
				access(t, t.cell(m.isShared, addresses[i]+uint64(m.elements[j]*m.bytes), m.bytes), m.data.at+j*m.elementPitch+i*m.slot)
			}
		}
	}
}

func compileAtomic(k *Kernel, in *instruction, update string) func(*hardwareThread) {
	m, f := parseScattered(k, in, in.fields[0], in.fields[1]), atomics[update]
	if float := typeNamed(pick(m.bytes == 4, "f", "df")); update == "fadd" {
		f = func(old, x, _ int64) int64 {
			return int64(encode(float, decode(float, uint64(old))+decode(float, uint64(x))))
		}
	}
	require(f != nil && len(in.fields) == 4, "is not interpreted")
	x, y, spare := k.payload(in.fields[2], in.size*m.slot), k.payload(in.fields[3], in.size*m.slot), 64-8*m.bytes
	return m.each(in, func(t *hardwareThread, cell []byte, at int) {
		var bytes [8]byte
		copy(bytes[:], cell)
		extended := func(bits uint64) int64 { return int64(bits) << spare >> spare }
		old, offset := binary.LittleEndian.Uint64(bytes[:]), at-m.data.at
		binary.LittleEndian.PutUint64(bytes[:], uint64(f(extended(old), extended(t.get(x.at+offset, 8)), extended(t.get(y.at+offset, 8)))))
		copy(cell, bytes[:])
		if !m.data.isNull {
			t.put(at, m.slot, old)
		}
	})
}
