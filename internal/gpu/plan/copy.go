package plan

import (
	"cmp"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// FewElements of a tile in each thread are cheap, however they are loaded.
const FewElements = 4

// CopyWay returns how the target's threads copy from global to shared memory without registers, or "" if they cannot.
func CopyWay(t *target.Target) Way {
	switch {
	case t.AsyncCopy:
		return AsyncCopy
	case len(t.LinearCopy) > 0:
		return LinearCopy
	}
	return ""
}

// leastCopyBytes is the narrowest cp.async.
const leastCopyBytes = 4

// CopyRefusal says why a load cannot go the target's [CopyWay].
func CopyRefusal(k *Kernel, load *ir.Op) Reason {
	const leastRun = 16
	p := patternOf(k, load)
	switch {
	case CopyWay(k.Target) != AsyncCopy && linearBytes(k, load) == 0:
		return cmp.Or(p.narrow, "its tile is too small, or its rows are no power of two long")
	case CopyWay(k.Target) != AsyncCopy:
	case load.Result().Type.Elem == ir.Ptr || p.elem == ir.I1:
		return "its elements are no numbers"
	case len(p.shape) == 0 && p.size >= leastCopyBytes && load.Code == ir.OpLoad:
	case len(p.shape) == 0:
		return Because("cp.async takes at least %d bytes", leastCopyBytes)
	case p.size<<p.run < leastRun && 1<<p.shape.Bits() > FewElements*k.Threads():
		return p.shortRun()
	case p.size<<len(p.vectorIn(p.coalesced(k.Machine))) < leastCopyBytes:
		return cmp.Or(p.narrow, "its tile is too small")
	}
	return ""
}

// linearBytes returns how much each lane takes in a linear copy of what a load reads, or 0 if there can be none.
func linearBytes(k *Kernel, load *ir.Op) (bytes int) {
	p := patternOf(k, load)
	if p.size<<p.run < layout.PanelsOf(p.shape, p.axis, p.size).Width || !load.IsViewAccess() && p.shape.Padded(p.axis) {
		return 0
	}
	for _, width := range k.Target.LinearCopy {
		if p.size <= width && width <= p.size<<p.vector && width*k.Target.WarpSize <= p.size<<p.shape.Bits() {
			bytes = max(bytes, width)
		}
	}
	return bytes
}
