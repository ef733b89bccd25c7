package device

import (
	"encoding/binary"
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
}

type recentKey struct {
	options compile.Options
	rest    string
}

// Launch binds a call, unless s has lately had the same, and queues it on s.
func (k *Kernel) Launch(s *Stream, grid [3]int, args []Arg, options Options) (err error) {
	key := k.appendKey(make([]byte, 0, 512), grid, args, options)
	call := s.recent.find(options.Options, key)
	if call == nil {
		call, err = k.Bind(s.device, grid, args, options)
		if err != nil {
			return err
		}
		s.recent.add(options.Options, key, call)
	}
	return call.Launch(s)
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

func (r *recentCalls) find(options compile.Options, key []byte) *Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls[recentKey{options, string(key)}].Value()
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
