package sim_test

import (
	"testing"

	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
)

// The samples have clusters and tensor maps, and read their program's number and the grid's size.
func TestSlicesDoWhatTheWholeGridDoes(t *testing.T) {
	gpu := hopper(t)
	for _, s := range threadtest.Samples(gpu) {
		if s.Grid[0] == 1 {
			continue
		}
		k, cores := s.Kernel.Sliced(), max(s.Kernel.Cluster, 1)
		mem, args := s.Memory()
		err := thread.Verify(k, gpu)
		for program := 0; program < s.Grid[0] && err == nil; program++ {
			place := []uint64{uint64(program * cores), 0, 0, uint64(s.Grid[0] * cores), 1, 1}
			err = sim.Run(t.Context(), k, gpu, [3]int{1, 1, 1}, append(place, args...), mem)
		}
		if err == nil {
			err = s.Check(mem[len(mem)-1].Data)
		}
		if err != nil {
			t.Errorf("%s: %v", s.Name, err)
		}
	}
}
