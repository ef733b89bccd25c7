package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/exchange"
	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/run"
	"github.com/tilego/tilego/internal/tiling"
)

// binding is a plan's launches at the addresses of one workspace and one set of arguments.
type binding struct {
	arena, pinned *device.Buffer
	sources       []source
	args          []address // where the kernels find each argument
	results       []address
	mailIn        []int // where in the mail each argument from the host is, if the device needs that
	mailOut       []int // and each result for the host

	before, after []transfer // from the host and to it
	calls         []run.Launcher
	updates       []transfer // of the arguments that are not overwritten in place

	whole, round *device.Graph // with the copies for the host, and without
	used         bool
}

// source says how an argument reaches the kernels: where it lies if that is set, and else by a copy into the arena.
type source struct {
	address
	onHost bool
}

type transfer struct{ to, from device.View }

// copiedBelow is the size under which copying a tensor costs less than binding the kernels to its address.
const copiedBelow = 256 << 10

func (p *plan) sourcesOf(args []run.Value) []source {
	sources, overwritten := make([]source, len(args)), map[*device.Buffer]bool{}
	for _, r := range p.results {
		if r.place >= 0 {
			sources[r.place].address, overwritten[args[r.place].View.Buffer] = addressOf(args[r.place].View), true
		}
	}
	for i, arg := range args {
		switch v := arg.View; {
		case !arg.OnDevice():
			sources[i].onHost = true
		case overwritten[v.Buffer]: // a state that is also an input is copied before it changes
		case arg.Bytes() >= copiedBelow && (v.Buffer.Address()+uint64(v.Offset))%tiling.Alignment == 0:
			sources[i].address = addressOf(v)
		}
	}
	return sources
}

// bindingFor keeps the last few for each workspace, which serves loops that take turns between two buffers.
func (p *plan) bindingFor(ctx context.Context, w *workspace, args []run.Value) (*binding, error) {
	const kept = 3
	sources := p.sourcesOf(args)
	p.mu.Lock()
	earlier := p.bindings[w]
	p.mu.Unlock()
	for _, b := range earlier {
		if b.arena == w.arena && b.pinned == w.pinned && slices.Equal(b.sources, sources) {
			return b, nil
		}
	}
	b, err := p.bind(ctx, w, sources)
	if err != nil {
		return nil, err
	}
	if len(earlier) == kept {
		for _, old := range []*device.Graph{earlier[0].whole, earlier[0].round} {
			if old != nil {
				err = cmp.Or(err, old.Close())
			}
		}
		earlier = earlier[1:]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bindings[w] = append(earlier, b)
	return b, err
}

// bind puts the copies of the arguments after the plan's own part of the arena, those from the host first.
func (p *plan) bind(ctx context.Context, w *workspace, sources []source) (_ *binding, err error) {
	b := &binding{sources: sources, mailIn: make([]int, len(sources)), mailOut: make([]int, len(p.results))}
	// Ranks agree on a captured launch as a whole, and may bind at different times, so they capture from the first run.
	b.used = slices.ContainsFunc(p.steps, func(s *step) bool { return exchange.IsCollective(s.kernel) })
	copies, mail := 0, 0
	for _, fromHost := range []bool{true, false} {
		for i, s := range sources {
			if s.buffer == nil && s.onHost == fromHost {
				b.mailIn[i], copies = copies, copies+aligned(p.params[i].Bytes())
			}
		}
		if fromHost && !p.dev.OnHost() {
			mail = copies
		}
	}
	incoming := mail
	for i, r := range p.results {
		if p.isMailed(r) {
			b.mailOut[i], mail = mail, mail+aligned(r.buffer.Bytes())
		}
	}
	if err := w.reserve(p.dev, p.arena+copies, mail); err != nil {
		return nil, err
	}
	b.arena, b.pinned = w.arena, w.pinned

	arena, pinned, params := address{buffer: w.arena}, address{buffer: w.pinned}, map[*fuse.Buffer]address{}
	for i, s := range sources {
		b.args = append(b.args, cmp.Or(s.address, arena.plus(p.arena+b.mailIn[i])))
		params[p.params[i]] = b.args[i]
	}
	locate := func(buffer *fuse.Buffer) address {
		if c := p.fixed[buffer]; c != nil {
			return c.address
		}
		return cmp.Or(params[buffer], params[p.aliases[buffer]], arena.plus(p.offsets[buffer]))
	}
	if incoming > 0 {
		b.before = append(b.before, transfer{arena.plus(p.arena).bytes(incoming), pinned.bytes(incoming)})
	}
	for i, r := range p.results {
		b.results = append(b.results, locate(r.buffer))
		switch {
		case p.isMailed(r):
			b.after = append(b.after, transfer{pinned.plus(b.mailOut[i]).bytes(r.buffer.Bytes()), b.results[i].bytes(r.buffer.Bytes())})
		case r.place >= 0 && p.aliases[r.buffer] == nil:
			b.updates = append(b.updates, transfer{b.args[r.place].bytes(r.buffer.Bytes()), b.results[i].bytes(r.buffer.Bytes())})
		}
	}
	b.calls, err = p.bindAll(ctx, locate)
	return b, err
}

func (p *plan) isMailed(r result) bool {
	return r.place == run.Host && r.known == nil && !p.dev.OnHost()
}

func copyAll(s *device.Stream, transfers ...transfer) error {
	for _, t := range transfers {
		if t.to.Len() == 0 {
			continue
		}
		if err := s.Copy(t.to, t.from); err != nil {
			return err
		}
	}
	return nil
}

func (b *binding) queueWhole(s *device.Stream) error {
	if err := copyAll(s, b.before...); err != nil {
		return err
	}
	if err := b.queueRound(s); err != nil {
		return err
	}
	return copyAll(s, b.after...)
}

func (b *binding) queueRound(s *device.Stream) error {
	for _, call := range b.calls {
		if err := call.Launch(s); err != nil {
			return err
		}
	}
	return copyAll(s, b.updates...)
}

// launch captures only a binding that is used again, since that costs more than one run's launches.
func (b *binding) launch(s *device.Stream) error {
	if b.used {
		return replay(s, &b.whole, b.queueWhole)
	}
	b.used = true
	return b.queueWhole(s)
}

// replay launches a graph, which it first captures if that is nil.
func replay(s *device.Stream, graph **device.Graph, work func(*device.Stream) error) (err error) {
	if *graph == nil {
		*graph, err = s.Device().Capture(work)
	}
	if err != nil {
		return err
	}
	return (*graph).Launch(s)
}

// Run runs the plan in a workspace of its own.
func (p *plan) Run(ctx context.Context, args, into []run.Value) ([]run.Value, error) {
	results, _, err := p.Repeat(ctx, run.Once, args, into)
	return results, err
}

// Repeat does only one round if that is timed, or if the device is the host, which has nothing to run ahead of.
func (p *plan) Repeat(ctx context.Context, r run.Rounds, args, into []run.Value) ([]run.Value, int, error) {
	if p.dev.OnHost() || profileOf(ctx) != nil {
		r = run.Once
	}
	w, err := p.borrow(ctx)
	if err != nil {
		return nil, 0, err
	}
	results, done, err := p.runIn(ctx, w, r, args, into)
	if err != nil {
		w.abandon()
	}
	return results, done, cmp.Or(err, p.giveBack(w))
}

func (p *plan) runIn(ctx context.Context, w *workspace, r run.Rounds, args, into []run.Value) (_ []run.Value, done int, err error) {
	b, err := p.bindingFor(ctx, w, args)
	if err == nil {
		err = p.send(ctx, w, b, args, into)
	}
	switch profile := profileOf(ctx); {
	case err != nil:
	case r.Times > 1:
		done, err = p.queueRounds(ctx, w, b, r, args)
	case profile != nil && len(p.results) > 0:
		done, err = 1, profile.launch(ctx, p, b, w.stream)
	default:
		done, err = 1, b.launch(w.stream)
	}
	if err != nil {
		return nil, 0, err
	}
	results, err := p.finish(ctx, w, b, args, into)
	return results, done, err
}

// finish waits for the work that is queued, and returns its results.
func (p *plan) finish(ctx context.Context, w *workspace, b *binding, args, into []run.Value) ([]run.Value, error) {
	results, err := p.destinations(args, into)
	for i, r := range p.results {
		if err == nil && r.place == run.Device {
			err = copyAll(w.stream, transfer{results[i].View, b.results[i].view(results[i].Type)})
		}
	}
	if len(into) > 0 || slices.ContainsFunc(p.results, func(r result) bool { return r.place >= 0 }) {
		ctx = context.WithoutCancel(ctx) // work on the caller's memory must not outlast the call
	}
	if err := cmp.Or(err, w.stream.Wait(ctx)); err != nil {
		return nil, err
	}
	return results, p.receive(b, results, func(v device.View, dst []byte) error { return w.stream.Read(ctx, v, dst) })
}

// send puts the arguments where the kernels find them, after the work that other streams have queued on them.
func (p *plan) send(ctx context.Context, w *workspace, b *binding, args, into []run.Value) (err error) {
	var views []device.View
	for _, v := range slices.Concat(args, into) {
		if v.OnDevice() {
			views = append(views, v.View)
		}
	}
	if len(views) > 0 {
		err = w.stream.WaitFor(ctx, views...)
	}
	for i, arg := range args {
		switch {
		case err != nil, b.sources[i].buffer != nil, arg.Len() == 0:
		case arg.OnDevice():
			err = w.stream.Copy(b.args[i].view(arg.Type), arg.View)
		case p.dev.OnHost():
			err = w.arena.Write(b.args[i].offset, arg.Data)
		default:
			copy(w.mail[b.mailIn[i]:], arg.Data)
		}
	}
	return err
}

// destinations returns the memory for each result.
func (p *plan) destinations(args, into []run.Value) (results []run.Value, err error) {
	results = make([]run.Value, len(p.results))
	for i, r := range p.results {
		switch t := r.typ(); {
		case i < len(into):
			results[i] = into[i]
		case r.place == run.Host:
			results[i].Array = *prim.NewArray(t)
		case r.place == run.Device:
			results[i], err = p.allocate(t)
		default:
			results[i] = args[r.place]
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (r result) typ() prim.Type {
	if r.known != nil {
		return r.known.Type
	}
	return r.buffer.Node.Type
}

// receive reads through the stream, which tells if a result came from a tensor that failed work has spoilt.
func (p *plan) receive(b *binding, results []run.Value, read func(device.View, []byte) error) (err error) {
	for i, r := range p.results {
		switch from := b.results[i]; {
		case r.place != run.Host || results[i].Len() == 0:
		case r.known != nil:
			copy(results[i].Data, r.known.Data)
		default:
			if p.isMailed(r) {
				from = address{b.pinned, int64(b.mailOut[i])}
			}
			err = cmp.Or(err, read(from.bytes(results[i].Bytes()), results[i].Data))
		}
	}
	return err
}
