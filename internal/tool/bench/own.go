package bench

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/ir"
)

// Time measures any call as the suite's workloads are measured, after filling some row-major tensors with random data.
// Those of bool, and of integers wider than a byte, are left as they are, since they usually hold indices or sizes.
func Time(ctx context.Context, d *device.Device, call *device.Call, random []device.View) (time.Duration, error) {
	loaded, err := loadKernels()
	if err != nil {
		return 0, err
	}
	r := rig{ctx: ctx, device: d, kernels: loaded, source: rand.New(rand.NewPCG(1, 2))}
	for _, v := range random {
		if v.Len() > 0 && (v.Elem.Kind.IsFloat() || v.Elem.Kind == ir.I8) {
			r.randomise(v)
		}
	}
	median, _, full := r.timer()
	elapsed := median(call, full)
	for range full.rounds - 1 {
		elapsed = min(elapsed, median(call, full))
	}
	r.release()
	return elapsed, r.err
}
