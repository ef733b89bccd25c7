// Package library makes steps of a plan from the operations of package ops.
package library

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/kernels/ops"
)

// Call queues an operation. It is a run.Launcher.
type Call func(*tilego.Stream) error

// Launch queues c on s.
func (c Call) Launch(s *device.Stream) error { return c((*tilego.Stream)(s)) }

// Bind captures a call once, which checks its shapes, and compiles it beside the plan's other kernels.
func Bind(dev *device.Device, call Call) (any, error) {
	trial, err := dev.Capture(call.Launch)
	if err != nil {
		return nil, err
	}
	return call, trial.Close()
}

// Sort is [ops.Sort] of one argument. Its results are the values, of the given type, and their columns.
func Sort(values prim.Type, descending bool) *prim.Launch {
	results := []prim.Type{values, {Elem: prim.Int32, Shape: values.Shape}}
	return &prim.Launch{Name: "Sort", Results: results, Bind: func(views []any) (any, error) {
		tensor := func(i int) *device.Tensor { return views[i].(device.View).Tensor() }
		type anyNumbers = *tilego.Tensor[uint8] // ops takes the element type from the view
		return Bind(views[0].(device.View).Buffer.Device(), func(s *tilego.Stream) error {
			return ops.Sort(s, anyNumbers(tensor(0)), (*tilego.Tensor[int32])(tensor(1)), anyNumbers(tensor(2)), descending)
		})
	}}
}
