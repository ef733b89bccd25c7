package graph

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tilego/tilego/internal/graph/exec"
	"github.com/tilego/tilego/internal/graph/fuse"
)

// Kernel describes one launch of a run.
type Kernel struct {
	Ops    []Op   // what it computes, in order
	Reads  []int  // the earlier kernels whose results it loads
	Reason string // why its last op is not fused with what uses it

	Source   string // in the kernel language; empty for a user's kernel
	Programs int
	Count    int           // how often it ran, which is more than once in a loop
	Time     time.Duration // of all those on the device, each launched by itself
}

// Op is a primitive in a kernel.
type Op struct {
	Name   string // such as "dot" or "exp"
	Type   string // of its result, such as "float32[32, 384]"
	Origin string // its label, or its Go line
}

// Explain runs the model, and returns the kernels that did it, in order. For their times when warm, run it first.
// Device "interp" has none.
func (m *Model) Explain(ctx context.Context, inputs ...*Tensor) ([]Kernel, error) {
	ctx, kernels := Explaining(ctx)
	if _, err := m.Run(ctx, inputs...); err != nil {
		return nil, err
	}
	return kernels(), nil
}

// Explaining is [Model.Explain] for runs of any kind, one at a time, that are given the context which it returns.
// The function returns their kernels.
func Explaining(ctx context.Context) (context.Context, func() []Kernel) {
	profile := new(exec.Profile)
	return profile.With(ctx), func() []Kernel { return explain(profile) }
}

func explain(profile *exec.Profile) []Kernel {
	kernels, writers := make([]Kernel, len(profile.Launches)), map[*fuse.Buffer]int{}
	for i, l := range profile.Launches {
		k := Kernel{Reason: l.Reason, Source: l.Source, Programs: l.Programs, Count: l.Count, Time: l.Time}
		for _, op := range l.Ops {
			k.Ops = append(k.Ops, Op{op.Name, op.Type.String(), op.Origin.String()})
		}
		for _, b := range l.Buffers {
			if writer, ok := writers[b]; ok && !slices.Contains(k.Reads, writer) {
				k.Reads = append(k.Reads, writer)
			}
		}
		for _, b := range l.Writes {
			writers[b] = i
		}
		kernels[i] = k
	}
	return kernels
}

// String lists the ops, and gives the type of the last.
func (k Kernel) String() string {
	names, result := make([]string, len(k.Ops)), ""
	for i, op := range k.Ops {
		names[i], result = op.Name, op.Type
	}
	return fmt.Sprint(names, " ", result)
}
