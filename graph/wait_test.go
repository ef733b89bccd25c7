package graph_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
)

// stalled is a file of zeros whose first read waits for release.
type stalled struct {
	once             sync.Once
	reading, release chan struct{}
}

func (s *stalled) ReadAt(p []byte, _ int64) (int, error) {
	s.once.Do(func() {
		close(s.reading)
		<-s.release
	})
	clear(p)
	return len(p), nil
}

func TestDeadlineWhileAnotherRunPlans(t *testing.T) {
	const width = 256
	dev, err := tilego.Open("cpu")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	file, g := &stalled{reading: make(chan struct{}), release: make(chan struct{})}, graph.New()
	model, err := g.Compile(dev, g.Input("x", graph.Float32, graph.Any, width).MatMul(g.Constant(graph.FromReader(graph.Float32, file, 0, width, width))))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	run := func(ctx context.Context, rows int) error {
		_, err := model.Run(ctx, graph.FromSlice(make([]float32, rows*width), rows, width))
		return err
	}
	first := make(chan error)
	go func() { first <- run(t.Context(), 8) }()
	<-file.reading
	for _, rows := range []int{8, 9} { // one waits for the plan, and the other for the weights
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := run(ctx, rows); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%d rows: got %v, want the deadline's error", rows, err)
		}
		cancel()
	}
	close(file.release)
	if err := <-first; err != nil {
		t.Error(err)
	}
}
