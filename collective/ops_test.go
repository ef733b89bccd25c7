package collective_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/internal/testing/ranktest"
)

// rank is a member of a group under test.
type rank struct {
	*testing.T
	g        *collective.Group
	s        *tilego.Stream
	me, size int
}

func rankOf(t *testing.T, g *collective.Group) rank {
	return rank{t, g, g.Device().Stream(), g.Rank(), g.Size()}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r rank) ok(errs ...error) {
	r.Helper()
	if err := errors.Join(errs...); err != nil {
		r.Fatalf("rank %d: %v", r.me, err)
	}
}

func join(t *testing.T, device string, timeout time.Duration) rank {
	t.Helper()
	dev := must(collective.OpenDevice(device))
	t.Cleanup(func() {
		if err := dev.Close(); err != nil && !errors.Is(err, collective.ErrFailed) {
			t.Error(err)
		}
	})
	g, err := collective.Join(t.Context(), dev, collective.Options{Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return rankOf(t, g)
}

func filled[T any](n int, at func(i int) T) []T {
	list := make([]T, n)
	for i := range list {
		list[i] = at(i)
	}
	return list
}

func upload[T tilego.Element](r rank, data []T, shape ...int) *tilego.Tensor[T] {
	return must(tilego.FromSlice(r.g.Device(), data, shape...))
}

func expect[T interface {
	tilego.Element
	comparable
}](r rank, what string, x *tilego.Tensor[T], want []T) {
	r.Helper()
	got, err := x.ToSlice(r.Context(), r.s)
	r.ok(err)
	if !slices.Equal(got, want) {
		r.Errorf("rank %d: %s of %v: got %v, want %v", r.me, what, x, got[:min(len(got), 12)], want[:min(len(want), 12)])
	}
}

// checks has what each rank of any group must pass.
var checks = []func(rank){checkMoves, checkReductions, checkCapture, checkGraphs, checkStreams, checkMistakes, checkAllocations, checkClosing}

func (r rank) checkAll() {
	for _, check := range checks {
		check(r)
	}
}

func TestRanks(t *testing.T) {
	for _, device := range ranktest.Devices() {
		for _, size := range []int{2, 3} {
			t.Run(fmt.Sprint(device, size), func(t *testing.T) {
				if (ranktest.Job{Ranks: size, Device: device}).Run(t) != nil {
					join(t, device, time.Minute).checkAll()
				}
			})
		}
	}
}

func TestRankOutlivesAnother(t *testing.T) {
	if process := (ranktest.Job{Ranks: 2, Device: "cpu"}).Run(t); process != nil {
		r := join(t, "cpu", time.Minute)
		r.ok(r.g.Close())
		if r.me == 1 {
			process.Await("passed0")
			time.Sleep(300 * time.Millisecond) // in which mpirun would kill it, had the other not taken leave
		}
	}
}

func TestCardsUnderMpirun(t *testing.T) {
	if !slices.Contains(ranktest.Devices(), "cuda") {
		t.Skip("it needs a card")
	}
	if (ranktest.Job{Ranks: 2, Device: "cuda", Mpirun: true}).Run(t) != nil {
		checkCapture(join(t, "cuda", time.Minute))
	}
}

func TestEvaluatorOnRanks(t *testing.T) {
	if (ranktest.Job{Ranks: 2, Device: "interp"}).Run(t) != nil {
		checkGraphOps(join(t, "interp", time.Minute))
	}
}

func TestAlone(t *testing.T) {
	t.Setenv("TILEGO_MPI", "none is needed")
	join(t, "cpu", 0).checkAll()
}

// moves is every collective, on tensors of n elements for each rank.
type moves struct {
	rank
	n       int
	src     *tilego.Tensor[int32]
	results map[string]*tilego.Tensor[int32]
}

func newMoves(r rank, n int) *moves {
	m := &moves{r, n, must(tilego.Zeros[int32](r.g.Device(), r.size, n)), map[string]*tilego.Tensor[int32]{}}
	for name, want := range m.wanted(0) {
		m.results[name] = must(tilego.Zeros[int32](r.g.Device(), len(want)))
	}
	return m
}

func (m *moves) of(rank, round int) []int32 {
	return filled(m.size*m.n, func(i int) int32 { return int32(7*i + 1000*rank + round) })
}

func (m *moves) wanted(round int) map[string][]int32 {
	sum, gathered, dealt := make([]int32, m.size*m.n), []int32{}, []int32{}
	for rank := range m.size {
		for i, x := range m.of(rank, round) {
			sum[i] += x
		}
		gathered, dealt = append(gathered, m.of(rank, round)...), append(dealt, m.of(rank, round)[m.me*m.n:][:m.n]...)
	}
	return map[string][]int32{
		"AllReduce": sum, "AllReduce in place": sum, "ReduceScatter": sum[m.me*m.n:][:m.n], "AllGather": gathered, "AllGather in place": gathered,
		"AllToAll": dealt, "Broadcast": m.of(m.size-1, round), "SendRecv": m.of((m.me+m.size-1)%m.size, round), "a chain of Send and Recv": m.of(0, round),
	}
}

func (m *moves) queue(s *tilego.Stream) error {
	g, src, to := m.g, must(m.src.Reshape(m.size*m.n)), m.results
	own, chain := must(to["AllGather in place"].Slice(0, m.me*src.Len(), (m.me+1)*src.Len())), to["a chain of Send and Recv"]
	err := errors.Join(
		to["AllReduce in place"].CopyFrom(s, src), to["Broadcast"].CopyFrom(s, src), own.CopyFrom(s, src), chain.CopyFrom(s, src),
		collective.AllReduce(g, s, to["AllReduce"], m.src, collective.Sum),
		collective.AllReduce(g, s, to["AllReduce in place"], to["AllReduce in place"], collective.Sum),
		collective.ReduceScatter(g, s, to["ReduceScatter"], m.src, collective.Sum),
		collective.AllGather(g, s, to["AllGather"], m.src),
		collective.AllGather(g, s, to["AllGather in place"], own),
		collective.AllToAll(g, s, to["AllToAll"], m.src),
		collective.Broadcast(g, s, to["Broadcast"], m.size-1),
		collective.SendRecv(g, s, to["SendRecv"], src, (m.me+m.size-1)%m.size, (m.me+1)%m.size),
	)
	if m.me > 0 {
		err = errors.Join(err, collective.Recv(g, s, chain, m.me-1))
	}
	if m.me < m.size-1 {
		err = errors.Join(err, collective.Send(g, s, chain, m.me+1))
	}
	return err
}

func (m *moves) check(round int, launch func(*tilego.Stream) error) {
	m.Helper()
	m.ok(m.src.Write(m.Context(), m.s, m.of(m.me, round)), launch(m.s))
	for name, want := range m.wanted(round) {
		expect(m.rank, name, m.results[name], want)
	}
}

func checkMoves(r rank) {
	for _, n := range []int{0, 1, 70001} {
		m := newMoves(r, n)
		m.check(0, m.queue)
	}
	flags := upload(r, []bool{r.me == 0, r.me != 0, true})
	r.ok(collective.Broadcast(r.g, r.s, flags, 0))
	expect(r, "Broadcast", flags, []bool{true, false, true})
}

func checkCapture(r rank) {
	m := newMoves(r, 33)
	graph := must(r.g.Device().Capture(m.queue))
	for round := range 4 {
		m.check(round, graph.Launch)
	}
	m.check(9, m.queue)
	r.ok(graph.Close())
}

func checkReductionsOf[T interface {
	tilego.Element
	comparable
}](r rank, from func(int) T) {
	r.Helper()
	number := func(rank, i int) int { return 1 + (rank+i)%4 }
	combine := map[collective.Reduction]func(a, b int) int{
		collective.Sum: func(a, b int) int { return a + b }, collective.Product: func(a, b int) int { return a * b },
		collective.Min: func(a, b int) int { return min(a, b) }, collective.Max: func(a, b int) int { return max(a, b) },
	}
	src := upload(r, filled(5*r.size, func(i int) T { return from(number(r.me, i)) }))
	all, part := upload(r, make([]T, 5*r.size)), upload(r, make([]T, 5))
	for how := range collective.Max + 1 {
		want := filled(5*r.size, func(i int) T {
			result := number(0, i)
			for rank := 1; rank < r.size; rank++ {
				result = combine[how](result, number(rank, i))
			}
			return from(result)
		})
		r.ok(collective.AllReduce(r.g, r.s, all, src, how), collective.ReduceScatter(r.g, r.s, part, src, how))
		expect(r, fmt.Sprint("AllReduce ", how), all, want)
		expect(r, fmt.Sprint("ReduceScatter ", how), part, want[5*r.me:][:5])
	}
}

// checkSigns has one rank's top bit set, which makes it the least or the greatest.
func checkSigns[T int8 | int32 | int64 | uint8 | uint32 | uint64](r rank) {
	r.Helper()
	checkReductionsOf(r, func(n int) T { return T(n) })
	all := filled(r.size, func(rank int) T { return T(rank - 1) })
	x := upload(r, all[r.me:][:1])
	r.ok(collective.AllReduce(r.g, r.s, x, x, collective.Max))
	expect(r, "Max", x, []T{slices.Max(all)})
}

func checkFloats[T interface {
	tilego.Float
	comparable
}](r rank) {
	r.Helper()
	checkReductionsOf(r, func(n int) T { return tilego.Convert[T]([]int32{int32(n)})[0] })
}

func checkReductions(r rank) {
	for _, check := range []func(rank){
		checkSigns[int8], checkSigns[int32], checkSigns[int64], checkSigns[uint8], checkSigns[uint32], checkSigns[uint64],
		checkFloats[tilego.F16], checkFloats[tilego.BF16], checkFloats[float32], checkFloats[float64],
	} {
		check(r)
	}
}

// checkStreams has each rank queue the same calls on other streams, on which they must still meet in order.
func checkStreams(r rank) {
	streams := []*tilego.Stream{r.s, must(r.g.Device().NewStream()), must(r.g.Device().NewStream())}
	streams[2].Handle() // which the watchdog must allow for
	tensors := filled(20, func(i int) *tilego.Tensor[int32] { return upload(r, []int32{int32(i)}) })
	for i, x := range tensors {
		r.ok(collective.AllReduce(r.g, streams[i*(r.me+1)%3], x, x, collective.Sum))
	}
	for i, x := range tensors {
		expect(r, "AllReduce", x, []int32{int32(i * r.size)})
	}
	r.ok(streams[1].Close(), streams[2].Close())
}

func checkMistakes(r rank) {
	g, s := r.g, r.s
	x, y, closed := upload(r, make([]float32, 12), 3, 4), upload(r, make([]float32, 7)), upload(r, make([]float32, 12))
	other := must(tilego.Open("interp"))
	defer other.Close()
	r.ok(closed.Close())
	shorts := upload(r, []int16{1})
	mistakes := map[string]error{
		"needs as many elements":  collective.AllReduce(g, s, y, x, collective.Sum),
		"times as many elements":  collective.AllGather(g, s, y, x),
		"the result needs 1/":     collective.ReduceScatter(g, s, y, x, collective.Sum),
		"int16 cannot be reduced": collective.AllReduce(g, s, shorts, shorts, collective.Sum),
		"no reduction 9":          collective.AllReduce(g, s, x, x, 9),
		"is not row-major":        collective.Broadcast(g, s, must(x.Permute(1, 0)), 0),
		"rank 7: the group has":   collective.Broadcast(g, s, x, 7),
		"rank -1: the group has":  collective.Send(g, s, x, -1),
		"only send to itself":     collective.Recv(g, s, x, r.me),
		"the tensors overlap":     collective.AllReduce(g, s, must(y.Slice(0, 1, 4)), must(y.Slice(0, 0, 3)), collective.Sum),
		"the tensor is closed":    collective.AllReduce(g, s, closed, x, collective.Sum),
		"the tensor is nil":       collective.AllToAll(g, s, nil, x),
		"the stream is nil":       collective.Broadcast(g, nil, x, 0),
		"the group is nil":        collective.Broadcast(nil, s, x, 0),
		"is on device interp":     collective.Broadcast(g, s, must(tilego.Zeros[int8](other, 1)), 0),
		"on another, interp":      collective.Broadcast(g, other.Stream(), x, 0),
	}
	for want, err := range mistakes {
		if err == nil || !strings.Contains(err.Error(), want) {
			r.Errorf("got error %v, want %q", err, want)
		}
	}
}

func checkAllocations(r rank) {
	if r.g.Device().Info().HostMemory {
		return // how many calls are under way there depends on the other ranks
	}
	x, y := upload(r, make([]int32, 6)), upload(r, make([]int32, 6))
	calls := func() {
		r.ok(collective.AllReduce(r.g, r.s, y, x, collective.Sum), collective.AllToAll(r.g, r.s, y, x))
	}
	for range 30 {
		calls()
	}
	r.ok(r.s.Wait(r.Context()))
	if count := testing.AllocsPerRun(25, calls); count > 0 {
		r.Errorf("two calls allocate %v times", count)
	}
}

func checkClosing(r rank) {
	x := upload(r, []int32{1})
	reduce := func(s *tilego.Stream) error { return collective.AllReduce(r.g, s, x, x, collective.Sum) }
	graph := must(r.g.Device().Capture(reduce))
	r.ok(graph.Launch(r.s), r.g.Close(), r.g.Close())
	expect(r, "the last call", x, []int32{int32(r.size)})
	if err := reduce(r.s); !errors.Is(err, tilego.ErrClosed) {
		r.Errorf("a call after Close: %v", err)
	}
	if err := graph.Launch(r.s); r.size > 1 && !errors.Is(err, tilego.ErrClosed) {
		r.Errorf("a launch after Close: %v", err)
	}
}
