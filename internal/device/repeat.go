package device

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/tilego/tilego/internal/compile"
)

// maxRecent is how many launches a stream remembers.
const maxRecent = 1024

// recentCalls spares a loop that repeats its launches the checking of them. It holds the calls weakly, so as to keep no
// tensor from being collected.
type recentCalls struct {
	mu    sync.Mutex
	calls map[recentKey]weak.Pointer[Call]
	seen  [maxRecent]atomic.Uint32 // hashes of launches, since most are never repeated and not worth keeping
}

var hashSeed = maphash.MakeSeed()

type recentKey struct {
	options compile.Options
	rest    string
}

// Launch checks a launch, unless s has lately had the same, and queues it on s. It allocates only to compile, and to
// remember a launch that comes a second time.
func (k *Kernel) Launch(s *Stream, grid [3]int, args []Arg, options Options) (err error) {
	key := k.appendKey(make([]byte, 0, 2048), grid, args, options)
	call := s.Recall(key, options.Options)
	if call == nil {
		call, err = k.BindNext(s, key, grid, args, options)
		if err != nil {
			return err
		}
	}
	return call.Launch(s)
}

// BindNext is Bind for a call that is to be launched once, on s. Its key, unless nil, says all that the call depends on but
// the compiler's options. If the same has come lately, s remembers the call.
func (k *Kernel) BindNext(s *Stream, key []byte, grid [3]int, args []Arg, options Options) (*Call, error) {
	if s.recording == nil && !s.recent.repeats(key) {
		call := spareCall()
		return call, call.bind(k, s.device, grid, args, options)
	}
	call, err := k.Bind(s.device, grid, args, options)
	if err == nil {
		s.recent.add(options.Options, key, call)
	}
	return call, err
}

// spareCalls holds calls that have been launched once.
var spareCalls = make(chan *Call, mostSpare)

// spareCall returns an unbound call, which comes back by itself once a stream is done with it.
func spareCall() *Call {
	select {
	case c := <-spareCalls:
		return c
	default:
	}
	c := newCall()
	c.work.recycle = func() {
		// It must keep no tensor and no code from being collected.
		c.device, c.variant, c.reached = nil, nil, slices.Delete(c.reached, 0, len(c.reached))
		c.invocation.Output, c.invocation.Trace = nil, nil
		c.work.uses = slices.Delete(c.work.uses, 0, len(c.work.uses))
		c.invocation.Memory = slices.Delete(c.invocation.Memory, 0, len(c.invocation.Memory))
		select {
		case spareCalls <- c:
		default:
		}
	}
	return c
}

// appendKey describes a launch, or returns nil for one with rare options. Buffers go by their
// addresses, which nothing else can have while a call of theirs lives.
func (k *Kernel) appendKey(key []byte, grid [3]int, args []Arg, o Options) []byte {
	if len(o.Types) > 0 || o.Trace != nil || len(o.Reach) > 0 || o.Unheard {
		return nil
	}
	add := func(numbers ...int64) {
		for _, n := range numbers {
			key = binary.LittleEndian.AppendUint64(key, uint64(n))
		}
	}
	add(k.ID, int64(grid[0]), int64(grid[1]), int64(grid[2]))
	key = strconv.AppendBool(key, o.Races)
	for i := range args {
		a := &args[i]
		key = append(strconv.AppendBool(key, a.Elem.Unsigned), byte(a.Elem.Kind))
		add(int64(a.Bits), addressOf(a.Buffer))
		if a.Buffer != nil {
			add(a.Offset, int64(len(a.Sizes)))
			add(a.Sizes...)
			add(a.Strides...)
		}
	}
	return key
}

func addressOf[T any](p *T) int64 { return int64(uintptr(unsafe.Pointer(p))) }

// Recall returns a call that s remembers, or nil.
func (s *Stream) Recall(key []byte, options compile.Options) *Call {
	r := &s.recent
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls[recentKey{options, unsafe.String(unsafe.SliceData(key), len(key))}].Value()
}

// repeats notes a key, and reports whether it has likely come before.
func (r *recentCalls) repeats(key []byte) bool {
	hash := uint32(maphash.Bytes(hashSeed, key))
	return key != nil && r.seen[hash%maxRecent].Swap(hash) == hash
}

func (r *recentCalls) add(options compile.Options, key []byte, call *Call) {
	if key == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls == nil {
		r.calls = map[recentKey]weak.Pointer[Call]{}
	}
	if len(r.calls) == maxRecent {
		clear(r.calls)
	}
	r.calls[recentKey{options, string(key)}] = weak.Make(call)
}
