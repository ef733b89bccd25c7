// Package ranktest runs a test as several ranks, each a process of the test's own binary.
//
//	rank := ranktest.Job{Ranks: 2, Device: "cpu"}.Run(t)
//	if rank == nil {
//		return // the ranks have run this test
//	}
//
// The ranks talk only over shared memory and the loopback interface.
package ranktest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/ranks"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// Job says how ranks are started: by mpirun on the host's devices, and on cuda with the variables of torchrun.
type Job struct {
	Ranks  int
	Device string
	Mpirun bool // on cuda too

	Variables string // in place of torchrun's, with # for the rank

	// Failing says that the group fails, so that mpirun may too. The ranks that are not Lost must still pass.
	Failing bool
	Lost    []int
}

// Rank is a process of a job.
type Rank struct {
	Number int
	Folder string // which all ranks share
}

const folderVariable = "TILEGO_RANKS"

// Devices returns those of the tests' devices that have a library of collectives.
func Devices() []string {
	return slices.DeleteFunc(device.ForTests(), func(name string) bool { return name != "cpu" && name != "cuda" })
}

// Loopback keeps the libraries off every network.
var Loopback = []string{
	"HYDRA_IFACE=lo", "HYDRA_LAUNCHER=fork", "UCX_TLS=self,sm", "FI_PROVIDER=shm",
	"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_btl_vader_single_copy_mechanism=none", "OMPI_MCA_oob_tcp_if_include=lo",
	"OMPI_MCA_plm=isolated", "OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_MCA_hwloc_base_binding_policy=none",
	"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
	"NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_RAS_ENABLE=0",
}

// Run returns this process's rank if it is one. If not, it runs t in all ranks and returns nil.
func (j Job) Run(t *testing.T) *Rank {
	t.Helper()
	if folder := os.Getenv(folderVariable); folder != "" {
		return j.become(t, folder)
	}
	if runtime.GOOS != "linux" {
		t.Skip("the tests of ranks need Linux")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	folder := t.TempDir()
	var running sync.WaitGroup
	for _, command := range j.commands(ctx, t) {
		command.Env = slices.Concat(os.Environ(), Loopback, command.Env, []string{folderVariable + "=" + folder, "TILEGO_DEVICES=" + j.Device})
		command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, 5*time.Second
		running.Go(func() {
			out, err := command.CombinedOutput()
			if err != nil && !j.Failing || ctx.Err() != nil || bytes.Contains(out, []byte("--- FAIL")) || bytes.Contains(out, []byte("panic: ")) {
				t.Errorf("the job has failed: %v", err)
			}
			if err == nil && len(j.Lost) == j.Ranks {
				t.Error("the job has lost all its ranks, and still succeeded")
			}
			t.Logf("%s", out)
		})
	}
	running.Wait()
	if !j.passed(folder) {
		t.Error("not all ranks passed")
	}
	return nil
}

func (j Job) commands(ctx context.Context, t *testing.T) (commands []*exec.Cmd) {
	t.Helper()
	limit := 100 * time.Second // no rank outlives its test, whatever becomes of this process
	if deadline, ok := t.Deadline(); ok {
		limit = max(min(limit, time.Until(deadline)-2*time.Second), time.Second)
	}
	args := []string{"-test.v", "-test.timeout=" + limit.String(), "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"}
	if j.Device != "cuda" || j.Mpirun {
		return []*exec.Cmd{exec.CommandContext(ctx, testenv.Tool(t, "mpirun"), append([]string{"-n", strconv.Itoa(j.Ranks), os.Args[0]}, args...)...)}
	}
	variables := cmp.Or(j.Variables, fmt.Sprintf("RANK=# LOCAL_RANK=# WORLD_SIZE=%d NCCL_COMM_ID=%s", j.Ranks, freeAddress(t)))
	for rank := range j.Ranks {
		command := exec.CommandContext(ctx, os.Args[0], args...)
		command.Env = strings.Fields(strings.ReplaceAll(variables, "#", strconv.Itoa(rank)))
		commands = append(commands, command)
	}
	return commands
}

// freeAddress returns a port of the loopback interface on which nothing listens.
func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func (j Job) become(t *testing.T, folder string) *Rank {
	t.Helper()
	place, err := ranks.Find()
	if err != nil {
		t.Fatal(err)
	}
	r := &Rank{place.Rank, folder}
	t.Setenv("NCCL_HOSTID", fmt.Sprint("rank", r.Number)) // NCCL lets two ranks share a card if they seem to be on two hosts
	t.Cleanup(func() {
		if !t.Failed() {
			r.Say(t, fmt.Sprint("passed", r.Number))
		}
		// mpirun ends a failed job as soon as one rank exits.
		for start := time.Now(); j.Failing && !j.passed(folder) && time.Since(start) < 20*time.Second; {
			time.Sleep(10 * time.Millisecond)
		}
	})
	return r
}

func (j Job) passed(folder string) bool {
	for rank := range j.Ranks {
		if _, err := os.Stat(filepath.Join(folder, fmt.Sprint("passed", rank))); err != nil && !slices.Contains(j.Lost, rank) {
			return false
		}
	}
	return true
}

// Say lets the ranks that await a word go on.
func (r *Rank) Say(t testing.TB, word string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(r.Folder, word), nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

// Await returns once a rank has said a word.
func (r *Rank) Await(word string) {
	for ; ; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(r.Folder, word)); err == nil {
			return
		}
	}
}
