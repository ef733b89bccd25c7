package host

import (
	"context"

	"github.com/tilego/tilego/internal/device/backend"
)

// Task returns a launch that calls run on the queue's goroutine. The context ends if the queue is abandoned.
func Task(run func(context.Context) error) backend.Launch {
	return &task{run: func(ctx context.Context, _ *backend.Invocation, _ []uint64) error { return run(ctx) }}
}
