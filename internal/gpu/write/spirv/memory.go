package spirv

import (
	"math/bits"

	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// access is a place in global or in shared memory.
type access interface {
	// reaches reports whether one instruction can move that many bytes. It always can a word.
	reaches(bytes int) bool
	// at returns a pointer to the piece of that many bytes which holds the byte at an offset from the place.
	at(offset, bytes int) id
	// byteInWord returns the two low bits of the address.
	byteInWord() id
	operands(bytes int) []uint32
	scope() id
}

// piece returns the type in which that many bytes move, with its component and their number.
func piece(w *writer, bytes int) (whole, component id, n int) {
	component, n = w.exact(ir.IntKind(8*min(bytes, 4))), max(bytes/4, 1)
	return w.vector(component, n), component, n
}

func loadWords(w *writer, a access, k ir.Kind, n int) []id {
	bytes := n * k.Bytes()
	step := bytes
	if !a.reaches(bytes) {
		step = 4
	}
	whole, component, count := piece(w, step)
	var words []id
	for offset := 0; offset < bytes; offset += step {
		loaded := w.Value(spv.OpLoad, whole, append([]uint32{a.at(offset, step)}, a.operands(step)...)...)
		words = append(words, w.split(loaded, component, count)...)
	}
	if step < 4 {
		words[0] = w.do(spv.OpUConvert, ir.I32, words[0])
	} else if bytes < 4 {
		words[0] = w.do(spv.OpShiftRightLogical, ir.I32, words[0], w.with(spv.OpIMul, ir.I32, a.byteInWord(), 8))
	}
	return unpack(w, k, n, words)
}

func storeWords(w *writer, a access, values []*ir.Value) {
	k := values[0].Type.Elem
	bytes, words := len(values)*k.Bytes(), pack(w, k, w.all(values))
	step := bytes
	if !a.reaches(bytes) {
		step = 4
	}
	if step > bytes {
		storeInWord(w, a, bytes, words[0])
		return
	}
	_, component, count := piece(w, step)
	if step < 4 {
		words[0] = w.Value(spv.OpUConvert, component, words[0])
	}
	for offset := 0; offset < bytes; offset += step {
		w.Do(spv.OpStore, append([]uint32{a.at(offset, step), w.join(component, words[offset/4:][:count]...)}, a.operands(step)...)...)
	}
}

// storeInWord clears the bits that must be 0 and sets those that must be 1, whatever others do to the rest of the word.
func storeInWord(w *writer, a access, bytes int, x id) {
	word, shift := a.at(0, 4), w.with(spv.OpIMul, ir.I32, a.byteInWord(), 8)
	zeros := w.do(spv.OpShiftLeftLogical, ir.I32, w.with(spv.OpBitwiseXor, ir.I32, x, 1<<(8*bytes)-1), shift)
	w.do(spv.OpAtomicAnd, ir.I32, word, a.scope(), w.word(0), w.do(spv.OpNot, ir.I32, zeros))
	w.do(spv.OpAtomicOr, ir.I32, word, a.scope(), w.word(0), w.do(spv.OpShiftLeftLogical, ir.I32, x, shift))
}

type globalAccess struct {
	*writer
	address id
	flags   thread.Flags
}

func (a globalAccess) reaches(bytes int) bool {
	return bytes >= 4 || bytes == 2 && a.Global16 || bytes == 1 && a.Global8
}

func (a globalAccess) at(_, bytes int) id {
	address := a.address
	switch {
	case a.Kernel:
	case bytes == 1:
		a.Capability(spv.CapabilityStorageBuffer8BitAccess)
	case bytes == 2:
		a.Capability(spv.CapabilityStorageBuffer16BitAccess)
	case bytes == 4 && (!a.Global8 || !a.Global16):
		address = a.with(spv.OpBitwiseAnd, ir.I64, address, 1<<64-4)
	}
	whole, _, _ := piece(a.writer, bytes)
	return globalPointer(a.writer, whole, address)
}

func globalPointer(w *writer, to, address id) id {
	class := uint32(spv.StorageClassPhysicalStorageBuffer)
	if w.Kernel {
		class = spv.StorageClassCrossWorkgroup
	}
	return w.Value(spv.OpConvertUToPtr, w.pointer(class, to), address)
}

func (a globalAccess) byteInWord() id {
	return a.with(spv.OpBitwiseAnd, ir.I32, a.do(spv.OpUConvert, ir.I32, a.address), 3)
}

func (a globalAccess) scope() id { return a.word(spv.ScopeDevice) }

func (a globalAccess) operands(bytes int) []uint32 {
	mask := uint32(spv.MemoryAccessAligned)
	if !a.Kernel && a.flags&thread.ReadOnly == 0 {
		mask |= spv.MemoryAccessNonPrivatePointer
	}
	if a.flags&thread.Volatile == 0 {
		return []uint32{mask, uint32(bytes)}
	}
	mask |= spv.MemoryAccessVolatile
	if a.Kernel {
		return []uint32{mask, uint32(bytes)}
	}
	return []uint32{mask | spv.MemoryAccessNonPrivatePointer | spv.MemoryAccessMakePointerVisible, uint32(bytes), a.scope()}
}

type sharedAccess struct {
	*writer
	address *ir.Value
}

func (a sharedAccess) reaches(bytes int) bool { return bytes == 4 || a.SharedViews }
func (a sharedAccess) byteInWord() id         { return a.with(spv.OpBitwiseAnd, ir.I32, a.get(a.address), 3) }
func (a sharedAccess) scope() id              { return a.word(spv.ScopeWorkgroup) }

func (a sharedAccess) operands(bytes int) []uint32 {
	if a.Kernel {
		return []uint32{spv.MemoryAccessAligned, uint32(bytes)}
	}
	return []uint32{spv.MemoryAccessNonPrivatePointer}
}

func (a sharedAccess) at(offset, bytes int) id {
	// Constants are added to the index and not to the address, where a driver can fold them into the access.
	base := a.address
	for base.Is(ir.OpAdd) {
		n, known := base.Def.Args[1].ConstInt()
		if !known || int(n)%bytes != 0 {
			break
		}
		base, offset = base.Def.Args[0], offset+int(n)
	}
	index := a.with(spv.OpShiftRightArithmetic, ir.I32, a.get(base), uint64(bits.TrailingZeros(uint(bytes))))
	if offset != 0 {
		index = a.with(spv.OpIAdd, ir.I32, index, uint64(offset/bytes))
	}
	whole, _, _ := piece(a.writer, bytes)
	to := a.pointer(spv.StorageClassWorkgroup, whole)
	switch {
	case a.Kernel:
		return a.Value(spv.OpInBoundsPtrAccessChain, to, a.Value(spv.OpBitcast, to, view(a.writer, 16)), index)
	case a.SharedViews:
		return a.Value(spv.OpAccessChain, to, view(a.writer, bytes), a.word(0), index)
	}
	return a.Value(spv.OpAccessChain, to, view(a.writer, bytes), index)
}

// view returns the shared buffer as an array of pieces of that many bytes.
func view(w *writer, bytes int) id {
	if v, ok := w.views[bytes]; ok {
		return v
	}
	whole, _, _ := piece(w, bytes)
	t := w.DeclareType(w.NewID(), spv.OpTypeArray, whole, w.word((max(w.kernel.SharedBytes, 1)+15)/16*16/bytes))
	overlaid := w.SharedViews && !w.Kernel
	if overlaid {
		w.Capability(spv.CapabilityWorkgroupMemoryExplicitLayoutKHR, "SPV_KHR_workgroup_memory_explicit_layout")
		if bytes < 4 {
			w.Capability([]uint32{
				1: spv.CapabilityWorkgroupMemoryExplicitLayout8BitAccessKHR, 2: spv.CapabilityWorkgroupMemoryExplicitLayout16BitAccessKHR,
			}[bytes])
		}
		w.Do(spv.OpDecorate, t, spv.DecorationArrayStride, uint32(bytes))
		t = w.DeclareType(w.NewID(), spv.OpTypeStruct, t)
		w.Do(spv.OpDecorate, t, spv.DecorationBlock)
		w.Do(spv.OpMemberDecorate, t, 0, spv.DecorationOffset, 0)
	}
	w.views[bytes] = w.variable(spv.StorageClassWorkgroup, t)
	if overlaid {
		w.Do(spv.OpDecorate, w.views[bytes], spv.DecorationAliased)
	}
	return w.views[bytes]
}
