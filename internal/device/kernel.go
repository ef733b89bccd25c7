package device

import (
	"cmp"
	"fmt"
	"maps"
	"sync"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/opt/report"
)

// Kernel is a kernel with the code that has been compiled from it, for any device.
type Kernel struct {
	front.Kernel

	mu       sync.Mutex
	variants map[variantKey]*variant // nil once closed
}

type variantKey struct {
	device  *registry
	spec    string
	options compile.Options
}

// variant is a kernel compiled for one device and one Spec.
type variant struct {
	once     sync.Once
	err      error
	limits   compile.Limits
	checked  []int         // as in compile.Unit
	report   *report.Table // nil if the code writes no log
	accesses compile.Accesses
	module   backend.Module
	life     *resource
}

// NewKernel returns k with nothing compiled yet.
func NewKernel(k front.Kernel) *Kernel {
	return &Kernel{Kernel: k, variants: map[variantKey]*variant{}}
}

// Close frees the kernel's code, once the launches that are queued are done.
func (k *Kernel) Close() error {
	k.mu.Lock()
	variants := k.variants
	k.variants = nil
	k.mu.Unlock()
	var err error
	for _, v := range variants {
		v.once.Do(func() { v.err = k.closedError() })
		if v.err == nil {
			err = cmp.Or(err, v.life.close())
		}
	}
	return err
}

func (k *Kernel) closedError() error { return fmt.Errorf("kernel %s is %w", k.Name(), ErrClosed) }

// compiled returns the code for a launch. Of many goroutines that ask for the same, one compiles it.
func (k *Kernel) compiled(d *Device, l compile.Launch, options compile.Options) (*variant, error) {
	key := variantKey{d.life, l.Key, options}
	k.mu.Lock()
	v := k.variants[key]
	if v == nil && k.variants != nil {
		maps.DeleteFunc(k.variants, func(key variantKey, _ *variant) bool { return key.device.closed() })
		v = &variant{}
		k.variants[key] = v
	}
	k.mu.Unlock()
	if v == nil {
		return nil, k.closedError()
	}
	v.once.Do(func() {
		_, v.err = afterCollecting(func() (*variant, error) { return v, v.compile(d, k.Kernel, l, options) })
	})
	if v.err != nil {
		// The cause may pass, as when the device was full.
		k.mu.Lock()
		if k.variants[key] == v {
			delete(k.variants, key)
		}
		k.mu.Unlock()
		return nil, v.err
	}
	return v, v.limits.Check(k, l.Values)
}

func (v *variant) compile(d *Device, k front.Kernel, l compile.Launch, options compile.Options) error {
	unit, err := compile.Build(k, l.Spec(), options)
	if err != nil {
		return err
	}
	if err := unit.Limits.Check(k, l.Values); err != nil {
		return err
	}
	m, err := d.backend.Load(unit)
	if err != nil {
		return err
	}
	v.limits, v.checked, v.report, v.accesses = unit.Limits, unit.Checked, unit.Report, unit.Accesses
	v.module, v.life = m, adopt(d.life, v, m.Close)
	return nil
}
