package gomlx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/profile"

	"github.com/tilego/tilego/graph"
)

func (b *backend) AttachProfiler(session *profile.Session) error {
	if !b.session.CompareAndSwap(nil, session) {
		return errors.New("tilego: a profiler is attached already")
	}
	return nil
}

func (b *backend) DetachProfiler(session *profile.Session) error {
	b.session.CompareAndSwap(session, nil)
	return nil
}

func (b *backend) HasAnnotatedExecutables() (hasCompiled, hasAnnotations bool) { return false, false }

// profile returns the context for a run, and the function that afterwards tells GoMLX's profiler of its kernels, if that listens.
func (b *backend) profile(name string) (_ context.Context, report func()) {
	session := b.session.Load()
	if session == nil {
		return context.Background(), func() {}
	}
	token, recorded := session.BeginExecution(name)
	if !recorded {
		return context.Background(), func() {}
	}
	start := session.NowNs()
	ctx, kernels := graph.Explaining(context.Background())
	return ctx, func() {
		elapsed, at := session.NowNs()-start, start
		for _, k := range kernels() {
			// A kernel goes by the ops of GoMLX that it has parts of.
			var origins []string
			for _, op := range k.Ops {
				if !slices.Contains(origins, op.Origin) {
					origins = append(origins, op.Origin)
				}
			}
			op, _ := compute.OpTypeString(origins[0])
			label := fmt.Sprintf("%s %s, %d programs", strings.Join(origins, "+"), k.Ops[len(k.Ops)-1].Type, k.Programs)
			session.RecordAdHocOp(profile.NodeMeta{ExecName: name, OpType: op, Label: label}, int64(k.Time), 0, 0, at, 1)
			at += int64(k.Time)
		}
		session.EndExecution(token, elapsed, 0)
	}
}
