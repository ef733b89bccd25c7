package cuda

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

// Kernel is a loaded function.
type Kernel struct {
	Registers  int // of each thread
	LocalBytes int // of each thread: spills and its stack
	MaxThreads int // of a block, given those registers

	// Attributes of its launches, which may be set before the first.
	Cooperative, Dependent bool

	context          *Context
	library          uintptr // that owns the module, or 0
	module, function uintptr
	sharedBytes      int
}

// Values of CUjit_option and CUfunction_attribute.
const (
	jitErrorLog     = 5
	jitErrorLogSize = 6

	functionMaxThreads    = 0
	functionLocalBytes    = 3
	functionRegisters     = 4
	functionDynamicShared = 8
)

// Load has the driver compile PTX or load a code object, and returns its entry of the given name, to be launched with sharedBytes of
// dynamic shared memory.
func (c *Context) Load(image []byte, name string, sharedBytes int) (*Kernel, error) {
	k := &Kernel{context: c, sharedBytes: sharedBytes}
	text := slices.Concat(image, []byte{0})
	load := k.loadLibrary
	if c.driver.functions[cuLibraryLoadData] == 0 {
		load = k.loadModule
	}
	if err := load(text); err != nil {
		return nil, err
	}
	if err := k.find(name); err != nil {
		return nil, cmp.Or(err, k.Unload())
	}
	return k, nil
}

// loadLibrary lets several threads compile at once, whereas the driver compiles one module at a time. Its linker
// would too, but makes relocatable code, which takes more registers and ignores setmaxnreg.
func (k *Kernel) loadLibrary(text []byte) error {
	c := k.context
	err := c.call(cuLibraryLoadData, uintptr(unsafe.Pointer(&k.library)), uintptr(unsafe.Pointer(&text[0])), 0, 0, 0, 0, 0, 0)
	if err == nil {
		err = c.call(cuLibraryGetModule, uintptr(unsafe.Pointer(&k.module)), k.library)
	}
	if err == nil {
		return nil
	}
	if k.library != 0 {
		_ = k.Unload() // the first error says more
	}
	// A library may be compiled later, for another context, and so is given no log. A module's says what is wrong.
	k.library = 0
	return k.loadModule(text)
}

func (k *Kernel) loadModule(text []byte) error {
	jit := &struct {
		options [2]int32
		log     *byte // with logSize, the options' values
		logSize uintptr
		buffer  [8192]byte
	}{options: [2]int32{jitErrorLog, jitErrorLogSize}}
	jit.log, jit.logSize = &jit.buffer[0], uintptr(len(jit.buffer)-1)
	err := k.context.call(cuModuleLoadDataEx, uintptr(unsafe.Pointer(&k.module)), uintptr(unsafe.Pointer(&text[0])),
		uintptr(len(jit.options)), uintptr(unsafe.Pointer(&jit.options)), uintptr(unsafe.Pointer(&jit.log)))
	if log := strings.TrimSpace(terminated(jit.buffer[:])); err != nil && log != "" {
		return fmt.Errorf("%w\n%s", err, log)
	}
	return err
}

func (k *Kernel) find(name string) error {
	c, symbol := k.context, append([]byte(name), 0)
	err := c.call(cuModuleGetFunction, uintptr(unsafe.Pointer(&k.function)), k.module, uintptr(unsafe.Pointer(&symbol[0])))
	if err != nil {
		return err
	}
	attribute := func(which uintptr) int {
		var value int32
		err = cmp.Or(err, c.call(cuFuncGetAttribute, uintptr(unsafe.Pointer(&value)), which, k.function))
		return int(value)
	}
	k.Registers, k.LocalBytes, k.MaxThreads = attribute(functionRegisters), attribute(functionLocalBytes), attribute(functionMaxThreads)
	if err == nil && k.sharedBytes > 0 {
		// Without this a block gets at most 48 KiB.
		err = c.call(cuFuncSetAttribute, k.function, functionDynamicShared, uintptr(k.sharedBytes))
	}
	return err
}

// Unload frees the kernel, and waits as [Context.Free] does.
func (k *Kernel) Unload() error {
	if k.library != 0 {
		return k.context.call(cuLibraryUnload, k.library)
	}
	return k.context.call(cuModuleUnload, k.module)
}

// Launch is a kernel with its grid and its parameters.
type Launch struct {
	kernel  *Kernel
	grid    [3]int
	threads int
	params  []unsafe.Pointer
	args    int // how many of params are no tensor maps
	maps    []*TensorMap
}

// Prepare describes a launch whose parameters are args, each in the low bytes of its word, and then maps. The size of
// a cluster is for the PTX to say.
func (k *Kernel) Prepare(grid [3]int, threads int, args []uint64, maps []*TensorMap) (*Launch, error) {
	return k.PrepareIn(&Launch{}, grid, threads, args, maps)
}

// Maps returns room for the tensor maps of a launch that is to take the place of l.
func (l *Launch) Maps(count int) []*TensorMap {
	for len(l.maps) < count {
		l.maps = append(l.maps, NewTensorMap())
	}
	return l.maps[:count]
}

// PrepareIn is Prepare in the room of an earlier launch.
func (k *Kernel) PrepareIn(l *Launch, grid [3]int, threads int, args []uint64, maps []*TensorMap) (*Launch, error) {
	if threads > k.MaxThreads {
		return nil, fmt.Errorf("a program has %d threads, but at %d registers each only %d fit", threads, k.Registers, k.MaxThreads)
	}
	l.kernel, l.grid, l.threads, l.args, l.params = k, grid, threads, len(args), slices.Grow(l.params[:0], len(args)+len(maps))
	for i := range args {
		l.params = append(l.params, unsafe.Pointer(&args[i]))
	}
	for _, m := range maps {
		l.params = append(l.params, unsafe.Pointer(m))
	}
	return l, nil
}

// Launch queues l, whose grid is not empty, with last in place of its last arguments. It allocates nothing.
func (s *Stream) Launch(l *Launch, last ...uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer runtime.KeepAlive(l)
	params := l.params
	if len(last) > 0 {
		s.last, s.params = append(s.last[:0], last...), append(s.params[:0], params...)
		params = s.params
		for i := range last {
			params[l.args-len(last)+i] = unsafe.Pointer(&s.last[i])
		}
	}
	if l.kernel.Cooperative || l.kernel.Dependent {
		s.config.describe(l, s.Handle)
		return s.callLocked(cuLaunchKernelEx, uintptr(unsafe.Pointer(&s.config)), l.kernel.function, uintptr(unsafe.Pointer(unsafe.SliceData(params))), 0)
	}
	return s.callLocked(cuLaunchKernel, l.kernel.function, uintptr(l.grid[0]), uintptr(l.grid[1]), uintptr(l.grid[2]),
		uintptr(l.threads), 1, 1, uintptr(l.kernel.sharedBytes), s.Handle, uintptr(unsafe.Pointer(unsafe.SliceData(params))), 0)
}

// launchConfig is a CUlaunchConfig, followed by the attributes that it points to.
type launchConfig struct {
	grid, block [3]uint32
	sharedBytes uint32
	stream      uintptr
	attributes  *launchAttribute
	count       uint32

	room [2]launchAttribute
}

// launchAttribute is a CUlaunchAttribute.
type launchAttribute struct {
	id    uint64
	value [8]uint64
}

func (c *launchConfig) describe(l *Launch, stream uintptr) {
	const cooperative, programmaticSerialization = 2, 6
	*c = launchConfig{block: [3]uint32{uint32(l.threads), 1, 1}, sharedBytes: uint32(l.kernel.sharedBytes), stream: stream, attributes: &c.room[0]}
	for axis, size := range l.grid {
		c.grid[axis] = uint32(size)
	}
	set := func(id uint64, on bool) {
		if on {
			c.room[c.count] = launchAttribute{id, [8]uint64{1}}
			c.count++
		}
	}
	set(cooperative, l.kernel.Cooperative)
	set(programmaticSerialization, l.kernel.Dependent)
}
