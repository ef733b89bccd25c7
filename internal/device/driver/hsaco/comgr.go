package hsaco

import (
	"fmt"
	"strings"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/tilego/tilego/internal/device/driver/dynlib"
	"github.com/tilego/tilego/internal/device/driver/hip"
	"github.com/tilego/tilego/internal/gpu/target"
)

// comgr is ROCm's compiler library. Each function gives a status, which is 0 for success.
type comgr struct {
	major, minor uintptr
	generate     int32 // the numbers of two actions, which version 3 changed
	link         int32

	version       func(major, minor *uintptr)
	createData    func(kind int32, data *handle) int32
	releaseData   func(data handle) int32
	setData       func(data handle, size uintptr, bytes []byte) int32
	setName       func(data handle, name string) int32
	getData       func(data handle, size *uintptr, bytes *byte) int32
	createSet     func(set *handle) int32
	destroySet    func(set handle) int32
	addData       func(set, data handle) int32
	findData      func(set handle, kind int32, index uintptr, data *handle) int32
	createAction  func(action *handle) int32
	destroyAction func(action handle) int32
	setISA        func(action handle, name string) int32
	setOptions    func(action handle, options []*byte, count uintptr) int32
	setLogging    func(action handle, on bool) int32
	do            func(kind int32, action, in, out handle) int32
}

type handle uint64

// Values of amd_comgr_data_kind_t. What is called bitcode may be text.
const dataLog, dataBitcode, dataRelocatable, dataExecutable = 5, 6, 7, 8

func (c *comgr) String() string { return fmt.Sprintf("comgr %d.%d", c.major, c.minor) }

var loadComgr = sync.OnceValues(func() (*comgr, error) {
	library, err := dynlib.Open(hip.Libraries("libamd_comgr.so.3", "libamd_comgr.so.2")...)
	if err != nil {
		return nil, err
	}
	c := &comgr{generate: 4, link: 7}
	for name, function := range map[string]any{
		"get_version": &c.version, "create_data": &c.createData, "release_data": &c.releaseData, "set_data": &c.setData,
		"set_data_name": &c.setName, "get_data": &c.getData, "create_data_set": &c.createSet, "destroy_data_set": &c.destroySet,
		"data_set_add": &c.addData, "action_data_get_data": &c.findData, "create_action_info": &c.createAction,
		"destroy_action_info": &c.destroyAction, "action_info_set_isa_name": &c.setISA, "action_info_set_option_list": &c.setOptions,
		"action_info_set_logging": &c.setLogging, "do_action": &c.do,
	} {
		address, err := library.Lookup("amd_comgr_" + name)
		if err != nil {
			return nil, err
		}
		purego.RegisterFunc(function, address)
	}
	c.version(&c.major, &c.minor)
	if c.major == 2 {
		c.generate, c.link = 6, 9
		if c.minor < 8 {
			return nil, fmt.Errorf("%v is too old", c)
		}
	}
	return c, nil
})

// FindLibrary returns ROCm's compiler library, if it knows gpu.
func FindLibrary(gpu target.AMD) (Compiler, error) {
	c, err := loadComgr()
	if err != nil {
		return nil, err
	}
	action, err := c.newAction(gpu)
	if err != nil {
		return nil, err
	}
	c.destroyAction(action)
	return c, nil
}

func (c *comgr) newAction(gpu target.AMD) (action handle, err error) {
	if c.createAction(&action) != 0 {
		return 0, fmt.Errorf("%v is out of memory", c)
	}
	if c.setISA(action, "amdgcn-amd-amdhsa--"+gpu.String()) != 0 {
		c.destroyAction(action)
		return 0, fmt.Errorf("%v does not know %v", c, gpu)
	}
	return action, nil
}

func (c *comgr) Compile(module []byte, gpu target.AMD) ([]byte, error) {
	object, err := c.transform(gpu, c.generate, dataBitcode, dataRelocatable, "kernel.ll", module, "-O3", "-nogpulib", "-mcode-object-version=5")
	if err != nil {
		return nil, err
	}
	return c.transform(gpu, c.link, dataRelocatable, dataExecutable, "kernel.o", object)
}

// transform does an action with one input and one output.
func (c *comgr) transform(gpu target.AMD, kind, from, to int32, name string, input []byte, options ...string) ([]byte, error) {
	action, err := c.newAction(gpu)
	if err != nil {
		return nil, err
	}
	var data, in, out handle
	defer func() { _ = c.releaseData(data) | c.destroySet(in) | c.destroySet(out) | c.destroyAction(action) }()
	texts := make([]*byte, len(options))
	for i, option := range options {
		texts[i] = &[]byte(option + "\x00")[0]
	}
	status := c.createData(from, &data) | c.createSet(&in) | c.createSet(&out)
	if status == 0 {
		status = c.setData(data, uintptr(len(input)), input) | c.setName(data, name) | c.addData(in, data) |
			c.setOptions(action, texts, uintptr(len(texts))) | c.setLogging(action, true) | c.do(kind, action, in, out)
	}
	if output := c.read(out, to); status == 0 && output != nil {
		return output, nil
	}
	return nil, fmt.Errorf("%v failed with status %d\n%s", c, status, strings.TrimSpace(string(c.read(out, dataLog))))
}

// read returns the first data of a kind in a set, or nil.
func (c *comgr) read(set handle, kind int32) []byte {
	var data handle
	if c.findData(set, kind, 0, &data) != 0 {
		return nil
	}
	defer c.releaseData(data)
	var size uintptr
	if c.getData(data, &size, nil) != 0 || size == 0 {
		return nil
	}
	contents := make([]byte, size)
	if c.getData(data, &size, &contents[0]) != 0 {
		return nil
	}
	return contents
}
