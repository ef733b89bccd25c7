package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// Way is how an access or a dot is done. Its text follows "loaded", "stored" or "multiplied".
type Way string

// The ways of an access, the fastest first.
const (
	TMA            Way = "by TMA"                             // between a tensor and shared memory, started by one thread
	AsyncCopy      Way = "by cp.async"                        // to shared memory, a vector for each thread
	LinearCopy     Way = "straight to shared memory"          // likewise, where a warp's lanes must write side by side
	Block          Way = "in 2-D blocks"                      // between a tensor and a dot's fragments
	RegistersAhead Way = "into registers, an iteration ahead" // the loop carries the tile
	Realigned      Way = "through shared memory, to align it" // see [Rows]
	Registers      Way = "through registers"                  // by each thread, a vector at a time
)

// The ways of a dot, the fastest first.
const (
	GroupMMA    Way = "by wgmma"                      // the asynchronous instruction of a warp group
	WarpMMA     Way = "by warps' matrix instructions" // such as mma and MFMA, on fragments in registers
	Cooperative Way = "as cooperative matrices"       // whose layout only the driver knows
	Scalar      Way = "without the matrix units"
)

// Reason says why a way cannot be taken, in the terms of the kernel's author, as a clause that can follow "since".
// The empty Reason means that it can.
type Reason string

// Because formats a Reason.
func Because(format string, args ...any) Reason { return Reason(fmt.Sprintf(format, args...)) }

// Refusal is a way that the target has, and the reason why it was not taken.
type Refusal struct {
	Way    Way
	Reason Reason
}

// Decision is the part of a record that all accesses and dots have.
type Decision struct {
	Way     Way
	Refused []Refusal // the fastest first
}

// Try takes a way if there is no reason against it, and otherwise records the reason. It reports whether it took the way.
func (d *Decision) Try(way Way, against Reason) bool {
	if against != "" {
		d.Refused = append(d.Refused, Refusal{way, against})
		return false
	}
	d.Way = way
	return true
}

// Notes collects what an author should hear of.
type Notes []diag.Note

// Add notes that something is so for a reason, if there is one.
func (n *Notes) Add(op *ir.Op, what string, since Reason) {
	if since != "" {
		*n = append(*n, diag.Note{Pos: op.Pos, Text: what + ", since " + string(since)})
	}
}

// Notes tells the author of op which ways were refused, if any were.
func (d Decision) Notes(op *ir.Op) []diag.Note {
	if len(d.Refused) == 0 {
		return nil
	}
	var clauses []string
	for _, r := range d.Refused {
		clauses = append(clauses, fmt.Sprintf("not %s, since %s", r.Way, r.Reason))
	}
	why := ": " + strings.Join(clauses, "; ")
	oneReason := !slices.ContainsFunc(d.Refused, func(r Refusal) bool { return r.Reason != d.Refused[0].Reason })
	if oneReason && (d.Way == Registers && op.IsLoad() || d.Way == Scalar) { // the way's name shows what was missed
		why = ", since " + string(d.Refused[0].Reason)
	}
	return []diag.Note{{Pos: op.Pos, Text: verb(op) + " " + string(d.Way) + why}}
}

func verb(op *ir.Op) string {
	switch {
	case op.Code == ir.OpDot:
		return "multiplied"
	case op.IsLoad():
		return "loaded"
	}
	return "stored"
}

// Line names an op's place in a Reason.
func Line(op *ir.Op) string {
	if op.Pos.Line == 0 {
		return "an unknown line"
	}
	return fmt.Sprint("line ", op.Pos.Line)
}
