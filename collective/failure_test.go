package collective_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/internal/testing/ranktest"
)

// onTwoRanks runs a test in which the group fails.
func onTwoRanks(t *testing.T, test func(t *testing.T, device string, process *ranktest.Rank)) {
	t.Helper()
	for _, device := range ranktest.Devices() {
		t.Run(device, func(t *testing.T) {
			if process := (ranktest.Job{Ranks: 2, Device: device, Failing: true}).Run(t); process != nil {
				test(t, device, process)
			}
		})
	}
}

// joinBriefly has a short deadline, which the ranks must not miss by starting slowly.
func joinBriefly(t *testing.T, device string) rank {
	t.Helper()
	first := join(t, device, time.Minute)
	timeout := time.Second
	if device == "cuda" {
		timeout = 4 * time.Second
	}
	return rankOf(t, must(collective.Join(t.Context(), first.g.Device(), collective.Options{Timeout: timeout})))
}

// sum returns the error of an all-reduce and of reading its result, which must be right if there is none.
func (r rank) sum(shape ...int) error {
	r.Helper()
	x := upload(r, filled(shape[0]*shape[1], func(int) int32 { return 1 }), shape...)
	if err := collective.AllReduce(r.g, r.s, x, x, collective.Sum); err != nil {
		return err
	}
	got, err := x.ToSlice(context.Background(), r.s)
	if err == nil && got[0] != int32(r.size) {
		r.Errorf("rank %d: got %v with no error", r.me, got)
	}
	return err
}

func (r rank) wantFailure(err error, text string) {
	r.Helper()
	r.Log(err)
	if !errors.Is(err, collective.ErrFailed) || !strings.Contains(err.Error(), text) {
		r.Errorf("rank %d: got error %v, want a failure with %q", r.me, err, text)
	}
	if err := r.sum(1, 1); !errors.Is(err, collective.ErrFailed) {
		r.Errorf("rank %d: the next call gave %v", r.me, err)
	}
}

func TestAnotherShape(t *testing.T) {
	onTwoRanks(t, func(t *testing.T, device string, _ *ranktest.Rank) {
		r := join(t, device, time.Minute)
		r.wantFailure(r.sum(2+r.me, 3-r.me), "is AllReduce (sum) of int32[3 2]")
	})
}

func TestAnotherShapeSent(t *testing.T) {
	onTwoRanks(t, func(t *testing.T, device string, _ *ranktest.Rank) {
		r := join(t, device, time.Minute)
		call := map[int]func() error{
			0: func() error { return collective.Send(r.g, r.s, upload(r, make([]int32, 4)), 1) },
			1: func() error { return collective.Recv(r.g, r.s, upload(r, make([]float32, 4)), 0) },
		}[r.me]
		r.wantFailure(call(), "is Recv of float32[4] from rank 0")
	})
}

// Both shapes have been agreed before, and one rank's is the predicted one, so that it does not ask.
func TestAnotherShapeInALoop(t *testing.T) {
	onTwoRanks(t, func(t *testing.T, device string, _ *ranktest.Rank) {
		r := joinBriefly(t, device)
		for range 5 {
			r.ok(r.sum(2, 3), r.sum(3, 2))
		}
		r.wantFailure(r.sum(2+r.me, 3-r.me), "did not finish within")
	})
}

func TestRankIsLate(t *testing.T) {
	onTwoRanks(t, func(t *testing.T, device string, process *ranktest.Rank) {
		r := joinBriefly(t, device)
		r.ok(r.sum(1, 2), r.sum(1, 2))
		if r.me == 0 {
			r.wantFailure(r.sum(1, 2), "did not finish within")
			process.Say(t, "gave up")
			return
		}
		process.Await("gave up")
		// Under MPI the first rank has left all that this one needs for one right sum.
		r.wantFailure(cmp.Or(r.sum(1, 2), r.sum(1, 2)), "did not finish within")
	})
}

func TestFailedResultIsNotSent(t *testing.T) {
	onTwoRanks(t, func(t *testing.T, device string, _ *ranktest.Rank) {
		r, double := joinBriefly(t, device), doubleKernel()
		x, copied := upload(r, make([]int32, 4)), upload(r, make([]int32, 4))
		graph := must(r.g.Device().Capture(func(s *tilego.Stream) error {
			return cmp.Or(double.Launch(s, tilego.Grid{1}, x), copied.CopyFrom(s, x), collective.AllReduce(r.g, s, copied, copied, collective.Sum))
		}))
		step := func(first int32) error {
			r.ok(x.Write(context.Background(), r.s, []int32{first, 1, 1, 1}))
			if err := graph.Launch(r.s); err != nil {
				return err
			}
			return copied.Read(context.Background(), r.s, make([]int32, 4))
		}
		r.ok(step(1), step(1))
		if err := step(int32(-r.me)); r.me == 0 {
			r.wantFailure(err, "")
		} else if err == nil || !strings.Contains(err.Error(), "it is negative") {
			t.Errorf("got error %v", err)
		}
		_ = r.s.Wait(context.Background()) // which tells it again
	})
}

func TestRankNeverComes(t *testing.T) {
	onTwoRanks(t, func(t *testing.T, device string, process *ranktest.Rank) {
		if process.Number == 1 {
			process.Await("gave up")
			return
		}
		defer process.Say(t, "gave up")
		_, err := collective.Join(t.Context(), must(collective.OpenDevice(device)), collective.Options{Timeout: 300 * time.Millisecond})
		if err == nil || !strings.Contains(err.Error(), "not all 2 ranks came within 300ms") {
			t.Errorf("got error %v", err)
		}
	})
}

func TestRankDies(t *testing.T) {
	for _, device := range ranktest.Devices() {
		t.Run(device, func(t *testing.T) {
			lost := []int{1}
			if device != "cuda" {
				lost = []int{0, 1} // mpirun ends the job
			}
			process := ranktest.Job{Ranks: 2, Device: device, Failing: true, Lost: lost}.Run(t)
			if process == nil {
				return
			}
			r := joinBriefly(t, device)
			m := newMoves(r, 5)
			graph := must(r.g.Device().Capture(m.queue))
			m.check(0, graph.Launch)
			m.check(1, graph.Launch)
			if r.me == 1 {
				r.ok(must(os.FindProcess(os.Getpid())).Kill())
			}
			r.wantFailure(cmp.Or(graph.Launch(r.s), r.s.Wait(context.Background())), "")
			r.ok(r.g.Close())
		})
	}
}
