package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/tilego/tilego/internal/device/driver/dynlib"
)

// Family is an ABI, which several libraries may share.
type Family int

// The families.
const (
	AnyFamily Family = iota
	MPICH            // also Intel's, Cray's and MVAPICH
	OpenMPI
)

// Name is one of the handles that MPI predefines.
type Name int

// The types, the reductions, and the rest.
const (
	Int8 Name = iota
	Uint8
	Uint16
	Int32
	Uint32
	Int64
	Uint64
	Float32
	Float64

	Sum
	Product
	Min
	Max

	world
	errorsReturn
	numNames
)

// handles has each name's number in MPICH, and the variable whose address it is in Open MPI.
var handles = [numNames]struct {
	mpich   uintptr
	openMPI string
}{
	Int8:         {0x4c000137, "ompi_mpi_int8_t"},
	Uint8:        {0x4c00013b, "ompi_mpi_uint8_t"},
	Uint16:       {0x4c00023c, "ompi_mpi_uint16_t"},
	Int32:        {0x4c000439, "ompi_mpi_int32_t"},
	Uint32:       {0x4c00043d, "ompi_mpi_uint32_t"},
	Int64:        {0x4c00083a, "ompi_mpi_int64_t"},
	Uint64:       {0x4c00083e, "ompi_mpi_uint64_t"},
	Float32:      {0x4c00040a, "ompi_mpi_float"},
	Float64:      {0x4c00080b, "ompi_mpi_double"},
	Sum:          {0x58000003, "ompi_mpi_op_sum"},
	Product:      {0x58000004, "ompi_mpi_op_prod"},
	Min:          {0x58000002, "ompi_mpi_op_min"},
	Max:          {0x58000001, "ompi_mpi_op_max"},
	world:        {0x44000000, "ompi_mpi_comm_world"},
	errorsReturn: {0x54000001, "ompi_mpi_errors_return"},
}

type function int

const (
	initThread function = iota
	finalize
	errorString
	commSize
	commRank
	commSetErrhandler
	commIdup
	commFree
	test
	iallreduce
	iallgather
	ireduceScatterBlock
	ibcast
	ialltoall
	isend
	irecv
	numFunctions
)

var symbols = [numFunctions]string{
	initThread: "MPI_Init_thread", finalize: "MPI_Finalize", errorString: "MPI_Error_string", commSize: "MPI_Comm_size",
	commRank: "MPI_Comm_rank", commSetErrhandler: "MPI_Comm_set_errhandler", commIdup: "MPI_Comm_idup", commFree: "MPI_Comm_free",
	test: "MPI_Test", iallreduce: "MPI_Iallreduce", iallgather: "MPI_Iallgather", ireduceScatterBlock: "MPI_Ireduce_scatter_block", ibcast: "MPI_Ibcast",
	ialltoall: "MPI_Ialltoall", isend: "MPI_Isend", irecv: "MPI_Irecv",
}

// abi is a loaded library. A handle has 32 bits in MPICH and 64 in Open MPI, and so fits in a zeroed uintptr with either.
type abi struct {
	path                  string
	library               dynlib.Library
	isOpenMPI             bool
	functions             [numFunctions]uintptr
	handles               [numNames]uintptr
	inPlace, ignoreStatus uintptr
}

const advice = "install MPICH or Open MPI, as with `apt install mpich` or `pip install mpich`, or name its libmpi in TILEGO_MPI"

// candidates puts the library beside mpirun first, since pip and conda leave theirs where the system does not look.
func candidates(family Family) (paths []string) {
	if path := os.Getenv("TILEGO_MPI"); path != "" {
		return []string{path}
	}
	mpich, openMPI := []string{"libmpi.so.12", "libmpich.so.12"}, []string{"libmpi.so.40"}
	if runtime.GOOS == "darwin" {
		mpich, openMPI = []string{"libmpi.12.dylib"}, []string{"libmpi.40.dylib"}
	}
	names := [][]string{AnyFamily: append(openMPI, mpich...), MPICH: mpich, OpenMPI: openMPI}[family]
	if mpirun, err := exec.LookPath("mpirun"); err == nil {
		for _, name := range names {
			path := filepath.Join(filepath.Dir(mpirun), "..", "lib", name)
			if _, err := os.Stat(path); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return append(paths, names...)
}

// defaults go into the environment, unless the user has set them.
var defaults = map[string]string{
	// These signals are Go's, which makes panics of them.
	"UCX_ERROR_SIGNALS": "",
	"UCX_DEBUG_SIGNO":   "0",

	// Go gives memory back without the C library, so a cache of pages that are registered with a network card would go stale.
	"UCX_MEM_EVENTS":            "no",
	"FI_MR_CACHE_MAX_COUNT":     "0",
	"OMPI_MCA_mpi_leave_pinned": "0",
}

func load(family Family) (*abi, error) {
	for name, value := range defaults {
		if _, set := os.LookupEnv(name); !set {
			if err := os.Setenv(name, value); err != nil {
				return nil, err
			}
		}
	}
	paths := candidates(family)
	library, err := dynlib.Open(paths...)
	if err != nil {
		return nil, fmt.Errorf("no MPI library (%w): %s", err, advice)
	}
	a := &abi{path: paths[0], library: library, inPlace: ^uintptr(0), ignoreStatus: 1}
	for f, symbol := range symbols {
		a.functions[f], err = library.Lookup(symbol)
		if err != nil {
			return nil, fmt.Errorf("%s lacks %s, and so is no library of MPI 3: %s", a.path, symbol, advice)
		}
	}
	_, err = library.Lookup(handles[world].openMPI)
	a.isOpenMPI = err == nil
	if a.isOpenMPI {
		a.inPlace, a.ignoreStatus = 1, 0
	}
	for name, h := range handles {
		a.handles[name] = h.mpich
		if a.isOpenMPI {
			a.handles[name], err = library.Lookup(h.openMPI)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", a.path, err)
			}
		}
	}
	return a, nil
}
