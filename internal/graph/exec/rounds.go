package exec

import (
	"cmp"
	"context"

	"github.com/tilego/tilego/internal/graph/run"
)

// queueRounds returns how many rounds it has queued. The host reads the results of some while the next are under way, so
// the device never waits for it. The results are for the host, and those of the last round are left to the caller.
func (p *plan) queueRounds(ctx context.Context, w *workspace, b *binding, r run.Rounds, args []run.Value) (done int, err error) {
	queueNext := func() (err error) {
		for end := done + min(r.Every, r.Times-done); done < end && err == nil; done++ {
			err = replay(w.stream, &b.round, b.queueRound)
		}
		return err
	}
	err = cmp.Or(copyAll(w.stream, b.before...), queueNext(), copyAll(w.stream, b.after...))
	for more := true; more && err == nil && done < r.Times; {
		var results []run.Value
		results, err = p.receiveDuring(ctx, w, b, args, queueNext)
		if err == nil {
			err, more = copyAll(w.stream, b.after...), r.More(results) && ctx.Err() == nil
		}
	}
	if err != nil { // work on the caller's memory must not outlast the call
		err = cmp.Or(err, w.stream.Wait(context.WithoutCancel(ctx)))
	}
	return done, err
}

// receiveDuring queues more work, and then returns the results that are in the mail before that starts.
func (p *plan) receiveDuring(ctx context.Context, w *workspace, b *binding, args []run.Value, queue func() error) ([]run.Value, error) {
	mailed, err := w.stream.Record()
	if err != nil {
		return nil, err
	}
	defer mailed.Close()
	results, err := p.destinations(args, nil)
	if err := cmp.Or(err, queue()); err != nil {
		return nil, err
	}
	if err := mailed.Wait(ctx); err != nil {
		return nil, err
	}
	return results, p.receive(b, results, w.stream.ReadNow)
}
