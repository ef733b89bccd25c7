package device

import (
	"fmt"
	"sync/atomic"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/lifetime"
	"github.com/tilego/tilego/internal/device/lru"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/opt/report"
)

// maxVariants is how many variants a kernel keeps. One that it drops lives on while a call or a graph holds it.
const maxVariants = 1024

// Kernel is a kernel with the code that has been compiled from it, for any device.
type Kernel struct {
	front.Kernel
	ID        int64             // which no other kernel has
	Assembled map[string][]byte // as in compile.Unit; set before the first launch

	guards   lru.Cache[variantKey, compile.LaunchGuard] // by keys with no verdict
	variants lru.Cache[variantKey, variant]
	code     *lifetime.Registry // of all variants that are alive, dropped or not

	// Made once, so that a launch allocates nothing.
	closedError  func() error
	closedTensor []func() error // by parameter
}

type variantKey struct {
	device        *lifetime.Registry
	spec, verdict compile.Key
	options       compile.Options
}

// variant is a kernel compiled for one device, one Spec, and one verdict of its guard.
type variant struct {
	checked  []int         // as in compile.Unit
	report   *report.Table // nil if the code writes no log
	aborts   bool          // as in compile.Unit
	accesses compile.Accesses
	module   backend.Module
	life     *lifetime.Resource
}

var lastID atomic.Int64

// NewKernel returns k with nothing compiled yet.
func NewKernel(k front.Kernel) *Kernel {
	made := &Kernel{Kernel: k, ID: lastID.Add(1), code: lifetime.NewRegistry(func() error { return nil })}
	made.guards.Limit, made.variants.Limit = maxVariants, maxVariants
	made.closedError = func() error { return fmt.Errorf("kernel %s is %w", k.Name(), ErrClosed) }
	for i := range k.Params() {
		made.closedTensor = append(made.closedTensor, func() error { return compile.ArgError(k, i, errTensorClosed) })
	}
	return made
}

// Close frees the kernel's code, once the launches that are queued are done.
func (k *Kernel) Close() error {
	defer k.guards.Clear()
	defer k.variants.Clear()
	return k.code.CloseAll()
}

// compiled checks a launch's preconditions, and returns its code.
func (k *Kernel) compiled(d *Device, l *compile.Launch, options compile.Options) (*variant, error) {
	if !k.code.Acquire() {
		return nil, k.closedError()
	}
	defer k.code.Release()
	build := func() (*compile.Unit, error) {
		spec := l.Spec()
		spec.Host = d.info.Native
		return compile.Build(k.Kernel, spec, options)
	}

	var fresh *compile.Unit // spares the first launch a second run of the front end
	key := variantKey{device: d.life, spec: l.Key, options: options}
	guard, err := k.guards.Get(key, func() (_ *compile.LaunchGuard, err error) {
		fresh, err = build()
		if err != nil {
			return nil, err
		}
		return fresh.Guard, nil
	})
	if err != nil {
		return nil, err
	}
	key.verdict, err = guard.Verdict(l)
	if err != nil {
		return nil, err
	}
	return k.variants.Get(key, func() (*variant, error) {
		return lifetime.AfterCollecting(func() (_ *variant, err error) {
			unit := fresh
			fresh = nil // loading uses it up
			if unit == nil {
				unit, err = build()
			}
			if err != nil {
				return nil, err
			}
			return k.load(d, unit)
		})
	})
}

func (k *Kernel) load(d *Device, unit *compile.Unit) (*variant, error) {
	unit.Assembled = k.Assembled
	m, err := d.backend.Load(unit)
	if err != nil {
		return nil, err
	}
	v := &variant{checked: unit.Checked, report: unit.Report, aborts: unit.Aborts(), accesses: unit.Accesses, module: m}
	v.life = lifetime.Adopt(v, m.Close, d.life, k.code)
	return v, nil
}
