package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/run"
)

// On returns t on a device: itself if it is there, or a copy if it is in the host's memory.
func (t *Tensor) On(dev *tilego.Device) *Tensor {
	if err := t.Err(); err != nil {
		return &Tensor{err: err}
	}
	value, err := t.on(dev)
	if err == nil && t.value.OnDevice() {
		return t
	}
	return &Tensor{value: value, err: err}
}

var errDonated = fmt.Errorf("the tensor has been donated, and is %w", tilego.ErrClosed)

// RunDonating is RunOnDevice, to which the inputs that donate marks are given up, even if it fails. Each output takes the
// memory of one with its type and static shape, by choice the one that it is an update of, and is computed in place where
// nothing needs the old value afterwards. The others are freed. A step of training that is given its own outputs back
// thus allocates nothing, and stays one captured launch. A view of part of a larger tensor is only read, as if not donated.
func (m *Model) RunDonating(ctx context.Context, donate []bool, inputs ...*Tensor) (outputs []*Tensor, err error) {
	if len(donate) != len(inputs) {
		return nil, fmt.Errorf("got %d inputs, and %d choices to donate", len(inputs), len(donate))
	}
	given, inputs, unused := inputs, slices.Clone(inputs), map[*device.Buffer]bool{}
	donate = slices.Clone(donate)
	for i, t := range inputs {
		donate[i] = donate[i] && t != nil && !t.part
		if !donate[i] {
			continue
		}
		inputs[i] = t.On(m.dev)
		if buffer := inputs[i].value.View.Buffer; unused[buffer] {
			err = errors.New("a tensor is donated twice")
		} else if buffer != nil {
			unused[buffer] = true
		}
	}
	if err == nil {
		outputs, err = m.run(ctx, m.donating(donate), run.Once, inputs, nil)
	}
	for i, t := range given {
		if donate[i] {
			*t = Tensor{err: errDonated}
		}
	}
	for _, t := range outputs {
		delete(unused, t.value.View.Buffer)
	}
	for buffer := range unused {
		err = cmp.Or(err, buffer.Close())
	}
	return outputs, err
}

// donating returns the model's function, with its outputs in the places of donated inputs.
func (m *Model) donating(donate []bool) *run.Callee {
	if !slices.Contains(donate, true) || len(donate) != len(m.inputs) {
		return m.toDevice
	}
	key := make([]byte, len(donate))
	for i, donated := range donate {
		if donated {
			key[i] = 1
		}
	}
	callee, ok := m.donations.Load(string(key))
	if !ok {
		f := m.toDevice.Func
		places := slices.Clone(m.toDevice.Places)
		pair(places[:m.outputs], f, donate)
		callee, _ = m.donations.LoadOrStore(string(key), &run.Callee{Func: f, Places: places})
	}
	return callee.(*run.Callee)
}

// pair gives results the places of donated parameters. Those that are the fewest ops apart come first: a new weight
// depends on its momentum too, but the new momentum depends on that more directly.
func pair(places []run.Place, f *prim.Func, donate []bool) {
	type candidate struct{ result, param, distance int }
	var candidates []candidate
	free := map[*prim.Node]int{}
	for i, donated := range donate {
		if donated && f.Params[i].IsStatic() {
			free[f.Params[i]] = i
		}
	}
	for i := range places {
		for distance, n := range sources(f.Results[i]) {
			if param, ok := free[n]; ok {
				candidates = append(candidates, candidate{i, param, distance})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return a.distance - b.distance })
	take := func(result, param int) {
		if _, ok := free[f.Params[param]]; ok && places[result] < 0 && f.Params[param].Equal(f.Results[result].Type) {
			places[result] = run.Place(param)
			delete(free, f.Params[param])
		}
	}
	for _, c := range candidates {
		take(c.result, c.param)
	}
	for result := range places {
		for param := 0; places[result] < 0 && param < len(donate); param++ {
			take(result, param)
		}
	}
}

// sources lists n and the nearest nodes of its size that it is made from, breadth first.
func sources(n *prim.Node) []*prim.Node {
	const most = 64
	list := []*prim.Node{n}
	for i := 0; i < len(list) && len(list) < most && n.IsStatic(); i++ {
		for _, arg := range list[i].Args {
			if arg.IsStatic() && arg.Len() == n.Len() && !arg.Constant && !slices.Contains(list, arg) {
				list = append(list, arg)
			}
		}
	}
	return list
}
