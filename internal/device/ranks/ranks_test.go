package ranks

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestHistoryLearnsCycles(t *testing.T) {
	layers := append(slices.Repeat([]uint64{1, 2}, 40), 3)
	for _, cycle := range [][]uint64{{1}, {1, 2, 3}, {1, 1, 1, 1, 2}, layers, append(slices.Repeat(layers, 8), 4)} {
		var h history
		for round := range 20 {
			for i, hash := range cycle {
				if !h.add(hash) && round >= 3 {
					t.Fatalf("a cycle of %d: missed number %d in round %d", len(cycle), i, round)
				}
			}
		}
		if h.add(99) {
			t.Error("something new was predicted")
		}
	}
}

func TestLongestMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		list := make([]uint64, 1+random.IntN(14))
		for i := range list {
			list[i] = random.Uint64N(2)
		}
		want, longest, last := 1, 0, len(list)-1
		for d := 1; d <= last; d++ {
			n := 0
			for d+n <= last && list[last-n] == list[last-d-n] {
				n++
			}
			if n > longest {
				want, longest = d, n
			}
		}
		if got := longestMatch(list); got != want {
			t.Fatalf("%v: got %d, want %d", list, got, want)
		}
	}
}

func TestRootAddress(t *testing.T) {
	const torchrun, srun = "RANK=3 LOCAL_RANK=1 WORLD_SIZE=4 MASTER_PORT=4101 ", "SLURM_PROCID=3 SLURM_LOCALID=1 SLURM_STEP_NUM_TASKS=4 SLURM_JOB_ID=9 "
	for variables, want := range map[string]string{
		torchrun + "MASTER_ADDR=head":                                       "head:61445",
		torchrun + "MASTER_ADDR=::1":                                        "[::1]:61445",
		torchrun + "NCCL_COMM_ID=chosen:5":                                  "chosen:5",
		torchrun + srun + "MASTER_ADDR=inner":                               "inner:61445",
		srun + "SLURM_STEP_ID=0 SLURM_STEP_NODELIST=a,b[1-2]":               "a:61449",
		srun + "SLURM_STEP_ID=1 SLURM_STEP_NODELIST=rack[1-2]-n[07,09],b":   "rack1-n07:61706",
		srun + "SLURM_STEP_ID=0 SLURM_STEP_NODELIST=gpu[4":                  "gpu4:61449",
		srun + "PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=1 SLURM_PROCID=wrong": "",
	} {
		t.Run(want, func(t *testing.T) {
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			p, err := Find()
			if err != nil || p.Rank != 3 || p.Size != 4 || p.Local != 1 {
				t.Fatalf("got %+v, %v", p, err)
			}
			if got, err := p.rootAddress(); got != want || err != nil {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}
