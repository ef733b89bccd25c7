package collective_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/internal/device/driver/cuda/cudatest"
	"github.com/tilego/tilego/internal/testing/ranktest"
)

// twoCards stands in for the driver and NCCL. It runs no kernel and replays no graph.
var twoCards = cudatest.Machine{CUDA: 13000, Cards: []int{90, 90}, NCCL: true}

func TestLaunchersOfCards(t *testing.T) {
	if !twoCards.Play(t) {
		return
	}
	for name, job := range map[string]ranktest.Job{
		"mpirun":   {Mpirun: true},
		"torchrun": {Variables: "RANK=# LOCAL_RANK=# WORLD_SIZE=3 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500"},
		"srun":     {Variables: "SLURM_PROCID=# SLURM_LOCALID=# SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=localhost"},
	} {
		t.Run(name, func(t *testing.T) {
			job.Ranks, job.Device = 3, "cuda"
			if job.Run(t) == nil {
				return
			}
			r := join(t, "", time.Minute)
			if got, want := r.g.Device().Info().Name, []string{"cuda", "cuda:1", "cuda"}[r.me]; got != want {
				t.Errorf("rank %d is on %s, want %s", r.me, got, want)
			}
			checkMoves(r)
			checkAllocations(r)
		})
	}
}

func onTwoCards(t *testing.T, timeout time.Duration, test func(rank)) {
	t.Helper()
	if !twoCards.Play(t) {
		return
	}
	devs := []*tilego.Device{must(tilego.Open("cuda")), must(tilego.Open("cuda:1"))}
	var ranks sync.WaitGroup
	for _, g := range must(collective.JoinLocal(t.Context(), devs, collective.Options{Timeout: timeout})) {
		ranks.Go(func() {
			test(rankOf(t, g))
			if err := g.Device().Close(); err != nil && !errors.Is(err, collective.ErrFailed) {
				t.Error(err)
			}
		})
	}
	ranks.Wait()
}

func TestCardsOfOneProcess(t *testing.T) {
	onTwoCards(t, time.Minute, func(r rank) {
		checkMoves(r)
		checkStreams(r)
		checkMistakes(r)
	})
}

func TestAbortedKernelGivesNoResult(t *testing.T) {
	gaveUp := make(chan struct{})
	onTwoCards(t, time.Second, func(r rank) {
		r.ok(r.sum(1, 2), r.sum(1, 2))
		if r.me == 0 {
			defer close(gaveUp)
			r.wantFailure(r.sum(1, 2), "did not finish within 1s")
			return
		}
		<-gaveUp
		r.wantFailure(r.sum(1, 2), "rank 0 says")
	})
}

func TestCloseEndsACall(t *testing.T) {
	done := make(chan struct{})
	onTwoCards(t, time.Minute, func(r rank) {
		if r.me == 1 {
			<-done
			return
		}
		defer close(done)
		time.AfterFunc(100*time.Millisecond, func() { _ = r.g.Close() })
		if err := r.sum(1, 2); !errors.Is(err, tilego.ErrClosed) {
			t.Errorf("got error %v", err)
		}
	})
}

func TestRefusedJobs(t *testing.T) {
	if !(cudatest.Machine{CUDA: 13000, Cards: []int{90}}).Play(t) {
		return
	}
	t.Setenv("TILEGO_NCCL", "/absent/libnccl.so.2")
	t.Setenv("TILEGO_MPI", "/absent/libmpi.so")
	const torchrun = "RANK=1 LOCAL_RANK=1 WORLD_SIZE=2"
	for i, test := range []struct{ device, variables, want string }{
		{"cuda", torchrun, "pip install nvidia-nccl"},
		{"cpu", "PMI_RANK=0 PMI_SIZE=2", "apt install mpich"},
		{"cpu", torchrun, "start them with mpirun or srun, not torchrun"},
		{"cpu", "RANK=2 LOCAL_RANK=0 WORLD_SIZE=2", "RANK is 2, but WORLD_SIZE is only 2"},
		{"cpu", "WORLD_SIZE=2", `WORLD_SIZE is set, as by torchrun, but RANK is ""`},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			for variable := range strings.FieldsSeq(test.variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			dev := must(tilego.Open(test.device))
			defer dev.Close()
			if _, err := collective.Join(t.Context(), dev, collective.Options{}); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got error %v, want %q", err, test.want)
			}
		})
	}
}
