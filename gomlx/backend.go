// Package gomlx is a back end for GoMLX, Go's framework for gradients, layers and optimisers. Import it, and choose it with
// GOMLX_BACKEND=tilego, or tilego:cuda for a device of your choice:
//
//	import _ "github.com/tilego/tilego/gomlx"
//
// After the colon come a device's name, as for [tilego.Open], and after a comma a precision for products of float32:
// tf32, bf16 or f16, as in "tilego:cuda,bf16". See [graph.Precision].
//
// Each op is recorded with GoMLX's shape and a function that writes it in terms of package graph. Compiling replays
// that record. [NewOp] makes a kernel of your own an op with a gradient.
package gomlx

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/profile"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
)

// Name is the back end's name in GOMLX_BACKEND.
const Name = "tilego"

func init() { compute.Register(Name, New) }

type backend struct {
	dev     *tilego.Device
	options graph.Options
	session atomic.Pointer[profile.Session]

	mu        sync.RWMutex // read-locked by all work on the device
	finalized bool
}

var precisions = map[string]graph.Precision{"": graph.Exact, "tf32": graph.TF32, "bf16": graph.RoundToBF16, "f16": graph.RoundToF16}

// New opens a back end. Config is what follows "tilego:" in GOMLX_BACKEND. With no device it takes the best GPU, or else the CPU.
func New(config string) (compute.Backend, error) { return open(config, tilego.Open) }

func open(config string, openDevice func(name string) (*tilego.Device, error)) (compute.Backend, error) {
	name, precision, _ := strings.Cut(config, ",")
	chosen, ok := precisions[precision]
	if !ok {
		return nil, fmt.Errorf("tilego: there is no precision %q; want tf32, bf16 or f16", precision)
	}
	dev, err := openDevice(name)
	if err != nil {
		return nil, err
	}
	return &backend{dev: dev, options: graph.Options{Precision: chosen}}, nil
}

func (b *backend) Name() string        { return Name }
func (b *backend) String() string      { return Name }
func (b *backend) Description() string { return "tilego on " + b.DeviceDescription(0) }
func (b *backend) NumDevices() int     { return 1 }

func (b *backend) DeviceDescription(compute.DeviceNum) string { return b.dev.Info().Name }

// Finalize waits for the work that is under way, and frees all of the device's memory.
func (b *backend) Finalize() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.finalized {
		b.finalized = true
		_ = b.dev.Close() // GoMLX has no way to hear of a failure
	}
}

func (b *backend) IsFinalized() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.finalized
}

// use keeps the back end from being finalized until done is called, unless it fails.
func (b *backend) use(device compute.DeviceNum) (done func(), err error) {
	if device != 0 {
		return nil, fmt.Errorf("tilego: there is no device %d", device)
	}
	b.mu.RLock()
	if b.finalized {
		b.mu.RUnlock()
		return nil, errFinalized
	}
	return b.mu.RUnlock, nil
}

var errFinalized = fmt.Errorf("tilego: %w", compute.ErrBackendFinalized)

func notImplemented(format string, args ...any) error {
	return fmt.Errorf("tilego: %s: %w", fmt.Sprintf(format, args...), compute.ErrNotImplemented)
}

// elems has the type that stands for each of GoMLX's in a graph. Those narrower than a byte are packed only in buffers.
var elems = map[dtypes.DType]graph.Elem{
	dtypes.Bool: graph.Bool,
	dtypes.Int2: graph.Int8, dtypes.Int4: graph.Int8, dtypes.Uint2: graph.Uint8, dtypes.Uint4: graph.Uint8,
	dtypes.Int8: graph.Int8, dtypes.Int16: graph.Int16, dtypes.Int32: graph.Int32, dtypes.Int64: graph.Int64,
	dtypes.Uint8: graph.Uint8, dtypes.Uint16: graph.Uint16, dtypes.Uint32: graph.Uint32, dtypes.Uint64: graph.Uint64,
	dtypes.Float16: graph.F16, dtypes.BFloat16: graph.BF16, dtypes.Float32: graph.Float32, dtypes.Float64: graph.Float64,
}

// lacking has the ops that are left to package notimplemented.
var lacking = []compute.OpType{
	compute.OpTypeInvalid, compute.OpTypeLast, compute.OpTypeBlockForDotGeneral, compute.OpTypeFusedGelu, compute.OpTypeSelectAndScatterSum,
	compute.OpTypeComplex, compute.OpTypeConj, compute.OpTypeReal, compute.OpTypeImag, compute.OpTypeFFT,
	compute.OpTypeAllReduce, compute.OpTypeAllGather, compute.OpTypeCollectiveBroadcast,
}

var capabilities = sync.OnceValue(func() compute.Capabilities {
	c := compute.Capabilities{
		Operations: map[compute.OpType]bool{}, DTypes: map[dtypes.DType]bool{}, RNGAlgorithms: map[compute.RNGAlgorithm]bool{},
		Functions: true, DynamicShapes: compute.DynamicShapesNative, DynamicDimDType: dtypes.Int64,
		DynamicAxes:                 true, //nolint:staticcheck // some of GoMLX's own tests still ask this
		PreferConstantsForVariables: true, SharedConstants: true, DefaultRNGAlgorithm: compute.RNGPhilox,
		Profiling: compute.ProfilingCapabilities{RuntimeToggle: true, OpTimers: true, Timeline: true},
	}
	for _, op := range compute.OpTypeValues() {
		c.Operations[op] = !slices.Contains(lacking, op)
	}
	for dtype := range elems {
		c.DTypes[dtype] = true
	}
	for algorithm := range generators {
		c.RNGAlgorithms[algorithm] = true
	}
	return c
})

func (b *backend) Capabilities() compute.Capabilities { return capabilities() }
