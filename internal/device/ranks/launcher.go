package ranks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tilego/tilego/internal/device"
)

// Place is where a launcher has put this process.
type Place struct {
	Rank, Size int
	Local      int // its number among the ranks of its host
	*launcher
}

// launcher names the variables that a launcher sets.
type launcher struct {
	name              string
	sign              string // only this launcher sets it
	rank, size, local string
	mpi               mpiFamily

	// root returns the host of rank 0, and a number that differs between the jobs on it. It is nil if MPI must tell the ranks that.
	root func() (host string, job int, err error)
}

type mpiFamily int

const (
	noMPI mpiFamily = iota
	anyMPI
	mpich
	openMPI
)

// launchers has the innermost first: Slurm may start mpirun's daemons or torchrun, whose children inherit its variables.
var launchers = []*launcher{
	{"torchrun", "WORLD_SIZE", "RANK", "WORLD_SIZE", "LOCAL_RANK", noMPI, torchrunRoot},
	{"mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", openMPI, nil},
	{"mpirun", "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", mpich, nil},
	{"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", anyMPI, slurmRoot},
	{"mpirun", "PMI_SIZE", "PMI_RANK", "PMI_SIZE", "PMI_RANK", mpich, nil},
}

func number(variable string) (int, error) {
	n, err := strconv.ParseUint(os.Getenv(variable), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, and not a number from 0 up", variable, os.Getenv(variable))
	}
	return int(n), nil
}

// Find reads the environment. With no launcher, the process is the only rank.
func Find() (Place, error) {
	for _, l := range launchers {
		if os.Getenv(l.sign) == "" {
			continue
		}
		rank, rankErr := number(l.rank)
		size, sizeErr := number(l.size)
		local, localErr := number(l.local)
		if err := cmp.Or(rankErr, sizeErr, localErr); err != nil {
			return Place{}, fmt.Errorf("%s is set, as by %s, but %w", l.sign, l.name, err)
		}
		if rank >= size {
			return Place{}, fmt.Errorf("%s is %d, but %s is only %d", l.rank, rank, l.size, size)
		}
		return Place{rank, size, local, l}, nil
	}
	return Place{Size: 1}, nil
}

func torchrunRoot() (host string, job int, err error) {
	job, err = number("MASTER_PORT")
	return os.Getenv("MASTER_ADDR"), job, err
}

func slurmRoot() (host string, job int, err error) {
	job, jobErr := number("SLURM_JOB_ID")
	step, stepErr := number("SLURM_STEP_ID")
	return firstHost(os.Getenv("SLURM_STEP_NODELIST")), job + 257*step, cmp.Or(jobErr, stepErr)
}

// firstHost returns rack1-n07 for a list such as rack[1-2]-n[07,09],other.
func firstHost(list string) (host string) {
	for {
		end := strings.IndexAny(list, ",[")
		if end < 0 {
			return host + list
		}
		host += list[:end]
		if list[end] == ',' {
			return host
		}
		var ranges string
		ranges, list, _ = strings.Cut(list[end+1:], "]")
		host += ranges[:strings.IndexAny(ranges+",", ",-")]
	}
}

// rootAddress returns where rank 0's NCCL listens for the others, or "" if it may choose. The port is above those that
// Linux hands out, since torchrun keeps its own, and the next is often another job's.
func (p Place) rootAddress() (string, error) {
	const firstPort, ports = 61440, 4096
	if chosen := os.Getenv("NCCL_COMM_ID"); chosen != "" || p.root == nil {
		return chosen, nil
	}
	host, job, err := p.root()
	if err == nil && host == "" {
		err = errors.New("it has named no host")
	}
	if err != nil {
		return "", fmt.Errorf("cannot tell from %s where rank 0 is: %w; set NCCL_COMM_ID to its host:port", p.name, err)
	}
	if strings.Contains(host, ":") { // IPv6
		host = "[" + host + "]"
	}
	return fmt.Sprintf("%s:%d", host, firstPort+job%ports), nil
}

func isCUDA(dev *device.Device) bool { return strings.HasPrefix(dev.Info().Name, "cuda") }

// Join returns the group of all the launcher's processes, once they have come.
func Join(ctx context.Context, dev *device.Device, timeout time.Duration) (*Group, error) {
	p, err := Find()
	switch {
	case err != nil:
		return nil, err
	case p.Size == 1, isCUDA(dev):
		return newGroup(ctx, dev, p.Rank, p.Size, timeout, p.connectNCCL)
	case !dev.OnHost():
		return nil, fmt.Errorf("device %s has no collectives; cuda and cpu have", dev.Info().Name)
	case p.mpi == noMPI:
		return nil, fmt.Errorf("ranks on %s talk through MPI, so start them with mpirun or srun, not %s", dev.Info().Name, p.name)
	}
	return newGroup(ctx, dev, p.Rank, p.Size, timeout, p.connectMPI)
}

// JoinLocal returns a rank for each of several cards.
func JoinLocal(ctx context.Context, devs []*device.Device, timeout time.Duration) ([]*Group, error) {
	for _, dev := range devs {
		if len(devs) > 1 && !isCUDA(dev) {
			return nil, fmt.Errorf("one process can be several ranks only on cuda, not on %s", dev.Info().Name)
		}
	}
	groups, errs, connect := make([]*Group, len(devs)), make([]error, len(devs)), localNCCL()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var joining sync.WaitGroup
	for rank, dev := range devs {
		joining.Go(func() {
			groups[rank], errs[rank] = newGroup(ctx, dev, rank, len(devs), timeout, connect)
			if errs[rank] != nil {
				cancel(errs[rank])
			}
		})
	}
	joining.Wait()
	if cmp.Or(errs...) == nil {
		return groups, nil
	}
	err := context.Cause(ctx)
	for _, g := range groups {
		if g != nil {
			_ = g.fail(err) // so that closing waits for nobody
			joining.Go(func() { _ = g.Close() })
		}
	}
	joining.Wait()
	return nil, err
}
