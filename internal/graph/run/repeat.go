package run

import "context"

// Rounds asks for several runs on the same arguments.
type Rounds struct {
	Times, Every int

	// More gets the results of every so many runs that others follow. After it has returned false, only those that are
	// queued already follow. It must not use the plan.
	More func(results []Value) bool
}

// Once is a plain run.
var Once = Rounds{Times: 1}

// repeater is a Plan that can queue runs before the earlier ones have ended.
type repeater interface {
	// Repeat returns the last results, and how many runs it has done. That may be only one.
	Repeat(ctx context.Context, r Rounds, args, into []Value) (results []Value, done int, err error)
}

// Repeat does some rounds, and returns how many that was: only one if the host has something to decide or to check.
func (p *Program) Repeat(ctx context.Context, c *Callee, r Rounds, args, into []Value) (results []Value, done int, err error) {
	if r.Times > 1 {
		s, err := p.stage(ctx, c, args)
		if err != nil {
			return nil, 0, err
		}
		if plan, ok := s.plan.(repeater); ok && s.Rest == nil && len(s.Checks) == 0 {
			return plan.Repeat(ctx, r, args, into)
		}
	}
	results, err = p.Run(ctx, c, args, into)
	return results, 1, err
}
