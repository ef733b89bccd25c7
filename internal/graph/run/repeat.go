package run

import "context"

// repeater is a Plan that can run several times on the same arguments, without waiting in between.
type repeater interface {
	Repeat(ctx context.Context, times int, args, into []Value) ([]Value, error)
}

// Repeat is Run up to so many times, and returns how many that was: only one if the host has something to decide or to check.
func (p *Program) Repeat(ctx context.Context, c *Callee, times int, args, into []Value) (results []Value, done int, err error) {
	if times > 1 {
		s, err := p.stage(ctx, c, args)
		if err != nil {
			return nil, 0, err
		}
		if plan, ok := s.plan.(repeater); ok && s.Rest == nil && len(s.Checks) == 0 {
			results, err = plan.Repeat(ctx, times, args, into)
			return results, times, err
		}
	}
	results, err = p.Run(ctx, c, args, into)
	return results, 1, err
}
