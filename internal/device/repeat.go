package device

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strconv"
	"sync"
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
	seen  *[maxRecent]uint64 // hashes of launches, since most are never repeated and not worth keeping
}

var hashSeed = maphash.MakeSeed()

type recentKey struct {
	options compile.Options
	rest    string
}

// Launch checks a launch, unless s has lately had the same, and queues it on s. It allocates only to compile, and to
// remember a launch that comes a second time.
func (k *Kernel) Launch(s *Stream, grid [3]int, args []Arg, options Options) (err error) {
	key := k.appendKey(make([]byte, 0, 512), grid, args, options)
	call, repeated := s.recent.find(options.Options, key)
	switch {
	case call != nil:
	case repeated || s.recording != nil:
		call, err = k.Bind(s.device, grid, args, options)
		if err == nil {
			s.recent.add(options.Options, key, call)
		}
	default:
		call = spareCall()
		err = call.bind(k, s.device, grid, args, options)
	}
	if err != nil {
		return err
	}
	return call.Launch(s)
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

// appendKey describes a launch, or returns nil for one with rare options. The kernel and the buffers go by their
// addresses, which nothing else can have while a call of theirs lives.
func (k *Kernel) appendKey(key []byte, grid [3]int, args []Arg, o Options) []byte {
	if len(o.Types) > 0 || o.Trace != nil || len(o.Reach) > 0 || o.Unheard {
		return nil
	}
	add := func(numbers ...int64) {
		for _, n := range numbers {
			key = binary.AppendVarint(key, n)
		}
	}
	add(addressOf(k), int64(grid[0]), int64(grid[1]), int64(grid[2]))
	key = strconv.AppendBool(key, o.Races)
	for _, a := range args {
		key = strconv.AppendBool(key, a.Elem.Unsigned)
		add(int64(a.Elem.Kind), int64(a.Bits), addressOf(a.Buffer), a.Offset, int64(len(a.Sizes)))
		add(a.Sizes...)
		add(a.Strides...)
	}
	return key
}

func addressOf[T any](p *T) int64 { return int64(uintptr(unsafe.Pointer(p))) }

// find returns a launch's call if that is kept, and else whether it has been asked for lately.
func (r *recentCalls) find(options compile.Options, key []byte) (_ *Call, repeated bool) {
	if key == nil {
		return nil, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if call := r.calls[recentKey{options, unsafe.String(&key[0], len(key))}].Value(); call != nil {
		return call, true
	}
	if r.seen == nil {
		r.seen = new([maxRecent]uint64)
	}
	hash := maphash.Bytes(hashSeed, key)
	place := &r.seen[hash%maxRecent]
	repeated, *place = *place == hash, hash
	return nil, repeated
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
