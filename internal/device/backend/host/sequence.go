package host

import (
	"context"
	"slices"

	"github.com/tilego/tilego/internal/device/backend"
)

// processor is the back end of the CPU's own code, whose launches fail only through their records or their context.
type processor struct{ loader }

// sequence is a graph's work as one task, which spares the stream its bookkeeping for each launch.
type sequence struct {
	backend.Queue // of which only launches and copies are recorded

	items []item
}

func (s *sequence) Launch(l backend.Launch, log backend.Log) error {
	s.items = append(s.items, item{l.(*task), log})
	return nil
}

func (s *sequence) Copy(dst, src backend.Block) error {
	return s.Launch(copying(dst, src), backend.Log{})
}

// Join implements [backend.Joiner].
func (processor) Join(work func(backend.Queue) error) (backend.Launch, error) {
	s := new(sequence)
	if err := work(s); err != nil {
		return nil, err
	}
	inv := new(backend.Invocation) // its one argument, if any, is the address of the records
	if slices.ContainsFunc(s.items, func(it item) bool { return it.log.Count > 0 }) {
		inv.Args = make([]uint64, 1)
	}
	return &task{inv: inv, start: s.start, run: func(ctx context.Context, _ *backend.Invocation, args []uint64) error {
		return s.runFrom(ctx, 0, recordsIn(args))
	}}, nil
}

func recordsIn(args []uint64) uint64 {
	if len(args) == 0 {
		return 0
	}
	return args[0]
}

// at returns the i-th item, with its record among those at an address.
func (s *sequence) at(i int, records uint64) item {
	it := s.items[i]
	it.log.Args[0] += records
	return it
}

// start runs items on the calling goroutine for as long as they allow that.
func (s *sequence) start(args []uint64) (rest func(context.Context) error, err error) {
	records := recordsIn(args)
	var room []uint64
	for i, next := range s.items {
		if next.start == nil {
			return func(ctx context.Context) error { return s.runFrom(ctx, i, records) }, nil
		}
		paused, err := next.start(s.at(i, records).args(&room))
		if err != nil {
			return nil, err
		}
		if paused != nil {
			return func(ctx context.Context) error {
				if err := paused(ctx); err != nil {
					return err
				}
				return s.runFrom(ctx, i+1, records)
			}, nil
		}
	}
	return nil, nil
}

func (s *sequence) runFrom(ctx context.Context, first int, records uint64) error {
	var room []uint64
	for i := first; i < len(s.items); i++ {
		next, err := s.at(i, records), ctx.Err()
		if err == nil {
			err = next.run(ctx, next.inv, next.args(&room))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
