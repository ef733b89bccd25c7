package amdgcn

import (
	"fmt"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

func intrinsic(w *writer, op *ir.Op, in thread.Intrinsic, args []value) []value {
	switch in.Code {
	case thread.ThreadID:
		return []value{threadID(w)}
	case thread.Pack:
		return []value{w.join(args, typeOf(op.Result().Type.Elem))}
	case thread.Unpack:
		return w.split(args[0], op.Results)
	case thread.ConvertPair:
		return []value{w.join([]value{convertFloat(w, args[0], ir.F32, in.Kind, false), convertFloat(w, args[1], ir.F32, in.Kind, false)}, "i32")}

	case thread.Load, thread.LoadShared:
		return load(w, op, in, args)
	case thread.Store, thread.StoreShared:
		return store(w, op, in, args)
	case thread.Atomic, thread.CAS, thread.AtomicVector, thread.AtomicShared:
		return atomic(w, in, op.Args[2].Type.Elem, args)

	case thread.ShuffleXor, thread.ShuffleUp, thread.ShuffleDown, thread.ShuffleIndex:
		return []value{w.cast(shuffle(w, in.Code, w.cast(args[0], "i32"), op.Args[1]), args[0].typ)}
	case thread.Ballot:
		mask := integer(w.target.WarpSize)
		return []value{w.call(mask, "amdgcn.ballot"+suffix(mask), args[0])}
	case thread.SyncWarp:
		w.barrier("wavefront", "amdgcn.wave.barrier", false)

	case thread.MMA:
		return w.split(product(w, in.Product, args, len(op.Results)), op.Results)
	case thread.LoadColumn:
		p, typ := pointer(w, args[0]), vector(4, "i16")
		return w.split(w.let(typ, "%s%s", w.declare(typ, "amdgcn.ds.read.tr16.b64.v4i16", p), metadata(w, in, p)), op.Results)
	case thread.LinearCopy:
		linearCopy(w, in.Count, args[0], args[1], args[2])
	case thread.AsyncCommit:
	case thread.AsyncWait:
		awaitCopies(w)
	default:
		panic(diag.Errorf(op.Pos, "%v has no form for %s", in.Code, w.target.Name))
	}
	return nil
}

func threadID(w *writer) value { return w.call("i32", "amdgcn.workitem.id.x") }

func shuffle(w *writer, code thread.Code, x value, operand *ir.Value) value {
	size := w.target.WarpSize
	if bits, ok := operand.Const(); ok {
		switch n := int(bits) & (size - 1); {
		case code == thread.ShuffleIndex:
			return w.call("i32", "amdgcn.readlane", x, word(n))
		case code == thread.ShuffleXor && w.target.AMD.DPP && (n < 16 || size == 32):
			return exchange(w, x, n)
		}
	}
	source := w.binary("and", w.values[operand.ID], word(size-1))
	switch code {
	case thread.ShuffleXor:
		source = w.binary("xor", w.lane, source)
	case thread.ShuffleUp:
		source = w.binary("sub", w.lane, source)
	case thread.ShuffleDown:
		source = w.binary("add", w.lane, source)
	}
	if code == thread.ShuffleUp || code == thread.ShuffleDown {
		source = w.choose(w.compare("icmp ult", source, word(size)), source, w.lane)
	}
	return w.call("i32", "amdgcn.ds.bpermute", w.binary("shl", source, word(2)), x)
}

// exchange gives the x of lane^n by permutations within rows of 16 lanes, and on RDNA between its two rows.
func exchange(w *writer, x value, n int) value {
	const rotateBy8, mirrorHalves, rowXor, identity = 0x128, 0x141, 0x160, 0b11_10_01_00
	permute := func(control int) value {
		return w.call("i32", "amdgcn.update.dpp.i32", word(0), x, word(control), word(0xF), word(0xF), yes)
	}
	switch {
	case n == 0:
		return x
	case n >= 16:
		nibbles := n % 16 * 0x11111111
		return w.call("i32", "amdgcn.permlanex16", x, x, word(0x76543210^nibbles), word(0xFEDCBA98^nibbles), no, no)
	case w.target.WarpSize == 32:
		return permute(rowXor + n)
	case n >= 8:
		return exchange(w, permute(rotateBy8), n^8)
	case n >= 4:
		return exchange(w, permute(mirrorHalves), n^7)
	}
	return permute(identity ^ n*0b01_01_01_01)
}

func product(w *writer, p target.Product, args []value, sums int) value {
	m, _ := w.target.MatrixOf(p)
	words, _ := m.Words()
	m.A, m.B = m.B, m.A // the target's fragments are those of the transposed product
	name, operand := mfma(w.target.AMD.Family, m)
	if w.target.WarpSize == 32 {
		name, operand = wmma(m)
	}
	b, a, c := w.join(args[:words], operand), w.join(args[words:2*words], operand), w.join(args[2*words:], vector(sums, typeOf(p.C)))
	switch {
	case w.target.WarpSize == 64:
		return w.call(c.typ, name, a, b, c, word(0), word(0), word(0))
	case p.A == ir.I8:
		signed, clamped := yes, no
		return w.call(c.typ, name, signed, a, signed, b, c, clamped)
	}
	return w.call(c.typ, name, a, b, c)
}

var operandNames = [ir.Ptr]string{ir.I8: "i8", ir.F8E4M3: "fp8", ir.F8E5M2: "bf8", ir.F16: "f16", ir.BF16: "bf16", ir.F32: "f32", ir.F64: "f64"}

// mfma returns the intrinsic for m and the type of its operands, which each generation spells in its own way.
func mfma(family target.Family, m target.Matrix) (name, operand string) {
	n, kind := 1<<len(m.FragA.Elements), operandNames[m.A]
	switch {
	case m.A == ir.I8 && n == 4:
		operand = "i32"
	case m.A == ir.I8 && n == 8:
		kind, operand = ".i8", "i64"
	case m.A == ir.I8:
		kind, operand = ".i8", vector(n/4, "i32")
	case m.A.Bits() == 8:
		kind, operand = "."+kind+"."+operandNames[m.B], "i64"
	case m.A == ir.F32 && !m.Exact:
		kind, operand = ".xf32", vector(n, "float")
	case n == 8:
		kind, operand = "."+kind, vector(n, floatTypes[m.A])
	case m.A == ir.BF16 && family == target.CDNA1:
		operand = vector(n, "i16")
	case m.A == ir.BF16:
		kind, operand = "bf16.1k", vector(n, "i16")
	default:
		operand = vector(n, floatTypes[m.A])
	}
	return fmt.Sprintf("amdgcn.mfma.%v.%dx%dx%d%s", m.C, m.M, m.N, m.K, kind), operand
}

func wmma(m target.Matrix) (name, operand string) {
	n, kind, element, mangled := 1<<len(m.FragA.Elements), operandNames[m.A], "i16", "i16"
	switch m.A {
	case ir.F16:
		element, mangled = "half", "f16"
	case ir.I8:
		n, kind, element, mangled = n/4, "iu8", "i32", "i32"
	case ir.F8E4M3, ir.F8E5M2:
		n, kind, element, mangled = n/4, kind+"."+operandNames[m.B], "i32", "i32"
	}
	return fmt.Sprintf("amdgcn.wmma.%v.16x16x16.%s.v8%[1]v.v%[3]d%s", m.C, kind, n, mangled), vector(n, element)
}
