package exec

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tilego/tilego/internal/graph/run"
)

// makeshift is a plan that took tiles for which there were kernels already. Once it has lost about as much time by them as
// compiling the best ones takes, it is made again with those.
type makeshift struct {
	current atomic.Pointer[plan]
	lost    atomic.Int64 // nanoseconds
	tuned   func(context.Context) (*plan, error)
}

// loss returns about what part of p's time its tiles waste.
func (p *plan) loss() float64 {
	sum, count := 0.0, 1e-9
	for _, s := range p.steps {
		if s.kernel.Anchor != nil {
			sum, count = sum+s.Loss, count+1
		}
	}
	return sum / count
}

func (b *Backend) compileTime() time.Duration {
	if b.machine.GPU() {
		return 500 * time.Millisecond
	}
	return 20 * time.Millisecond
}

func (m *makeshift) Run(ctx context.Context, args, into []run.Value) ([]run.Value, error) {
	results, _, err := m.Repeat(ctx, run.Once, args, into)
	return results, err
}

func (m *makeshift) Repeat(ctx context.Context, r run.Rounds, args, into []run.Value) ([]run.Value, int, error) {
	p := m.current.Load()
	if lost := m.lost.Load(); lost > int64(p.compileTime()) && m.lost.CompareAndSwap(lost, 0) {
		tuned, err := m.tuned(ctx)
		if err != nil {
			return nil, 0, err
		}
		m.current.Store(tuned)
		p = tuned
	}
	start := time.Now()
	results, done, err := p.Repeat(ctx, r, args, into)
	m.lost.Add(int64(p.wasted * float64(time.Since(start))))
	return results, done, err
}
