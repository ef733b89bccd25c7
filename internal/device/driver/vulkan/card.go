package vulkan

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"unsafe"
)

// Card is a physical device.
type Card struct {
	Name     string
	Vendor   uint32
	Missing  error // why it cannot run kernels, or nil
	Software bool  // it is the host's processor
	Discrete bool
	Cores    int // 0 if the driver does not say

	SubgroupSize, MaxThreads int
	SharedBytes, PushBytes   int
	MaxGroups                [3]int // in one dispatch

	Has      map[Feature]bool
	Matrices []Matrix
	// What a shader may ask of floats of 16, 32 and 64 bits.
	KeepSpecials, KeepSubnormals, RoundToEven [3]bool

	// Staged keeps the host from mapping the device's own memory, even where it could.
	Staged bool

	api           *api
	physical      handle
	extensions    map[string]bool
	sizeIsChosen  bool // a pipeline can require its subgroup size
	maxAllocation int64
	tick          float64 // of a timestamp, in nanoseconds
}

// NVIDIA is a Vendor.
const NVIDIA = 0x10DE

// Matrix is a cooperative product of one subgroup: VkCooperativeMatrixPropertiesKHR.
type Matrix struct {
	header
	M, N, K         uint32
	A, B, C, Result Component
	saturates       uint32
	scope           uint32
}

// Component is a VkComponentTypeKHR.
type Component uint32

// The components that kernels use.
const (
	F16  Component = 0
	F32  Component = 1
	I8   Component = 3
	I32  Component = 5
	BF16 Component = 1000141000
)

// Feature is one of Vulkan's features, by its name there.
type Feature string

// The features that kernels can do without.
const (
	Float64       Feature = "shaderFloat64"
	Float16       Feature = "shaderFloat16"
	Int8          Feature = "shaderInt8"
	Storage8      Feature = "storageBuffer8BitAccess"
	Storage16     Feature = "storageBuffer16BitAccess"
	Atomics64     Feature = "shaderBufferInt64Atomics"
	AtomicAdd32   Feature = "shaderBufferFloat32AtomicAdd"
	AtomicAdd64   Feature = "shaderBufferFloat64AtomicAdd"
	SharedViews   Feature = "workgroupMemoryExplicitLayout"
	SharedViews8  Feature = "workgroupMemoryExplicitLayout8BitAccess"
	SharedViews16 Feature = "workgroupMemoryExplicitLayout16BitAccess"
	FMA32         Feature = "shaderFmaFloat32"
	FMA64         Feature = "shaderFmaFloat64"
	Cooperative   Feature = "cooperativeMatrix"
	BFloat16      Feature = "shaderBFloat16Type"
	BFloat16Dot   Feature = "shaderBFloat16CooperativeMatrix"
)

var required = []Feature{
	"shaderInt64", "bufferDeviceAddress", "timelineSemaphore", "vulkanMemoryModel", "vulkanMemoryModelDeviceScope",
	"hostQueryReset", "subgroupSizeControl", "computeFullSubgroups",
}

// featureSets gives, for each structure of features, the number of each member that matters here.
var featureSets = []struct {
	sType     uint32
	extension string
	members   map[Feature]int
}{
	{1000059000, "", map[Feature]int{Float64: 39, "shaderInt64": 40, "shaderInt16": 41}},
	{49, "", map[Feature]int{Storage16: 0}},
	{51, "", map[Feature]int{
		Storage8: 2, Atomics64: 5, Float16: 7, Int8: 8, "hostQueryReset": 36,
		"timelineSemaphore": 37, "bufferDeviceAddress": 38, "vulkanMemoryModel": 41, "vulkanMemoryModelDeviceScope": 42,
	}},
	{53, "", map[Feature]int{"subgroupSizeControl": 7, "computeFullSubgroups": 8}},
	{1000260000, "VK_EXT_shader_atomic_float", map[Feature]int{AtomicAdd32: 1, AtomicAdd64: 3}},
	{1000336000, "VK_KHR_workgroup_memory_explicit_layout", map[Feature]int{SharedViews: 0, SharedViews8: 2, SharedViews16: 3}},
	{1000579000, "VK_KHR_shader_fma", map[Feature]int{FMA32: 1, FMA64: 2}},
	{1000506000, "VK_KHR_cooperative_matrix", map[Feature]int{Cooperative: 0}},
	{1000141000, "VK_KHR_shader_bfloat16", map[Feature]int{BFloat16: 0, BFloat16Dot: 2}},
}

const hostMemoryExtension = "VK_EXT_external_memory_host"

// record stands for any of the long structures of features and properties, as words after the header.
type record struct {
	header
	words [256]uint32
}

// chain links new records of the given types.
func chain(sTypes ...uint32) []record {
	records := make([]record, len(sTypes))
	for i, sType := range sTypes {
		records[i].sType = sType
		if i > 0 {
			records[i-1].next = unsafe.Pointer(&records[i])
		}
	}
	return records
}

// featureChain returns a blank record for each set that the card knows, with its members and the extensions.
func (c *Card) featureChain() (records []record, members []map[Feature]int, extensions []string) {
	var sTypes []uint32
	for _, set := range featureSets {
		if c.extensions[set.extension] {
			extensions = append(extensions, set.extension)
		} else if set.extension != "" {
			continue
		}
		sTypes, members = append(sTypes, set.sType), append(members, set.members)
	}
	return chain(sTypes...), members, extensions
}

func describe(a *api, physical handle) Card {
	c := Card{api: a, physical: physical, Has: map[Feature]bool{}, extensions: map[string]bool{}}
	basics := new(record)
	a.do("GetPhysicalDeviceProperties", physical, uintptr(unsafe.Pointer(&basics.words)))
	c.readBasics(&basics.words)
	if basics.words[0] < version13 {
		c.Missing = errors.New("its driver is older than Vulkan 1.3")
		return c
	}
	for _, extension := range list(a, "EnumerateDeviceExtensionProperties", [65]uint32{}, physical, 0) {
		c.extensions[goString((*[256]byte)(unsafe.Pointer(&extension))[:])] = true
	}
	records, members, _ := c.featureChain()
	a.do("GetPhysicalDeviceFeatures2", physical, uintptr(unsafe.Pointer(&records[0])))
	for i := range records {
		for feature, member := range members[i] {
			c.Has[feature] = records[i].words[member] != 0
		}
	}
	c.readProperties()
	for _, feature := range required {
		if !c.Has[feature] {
			c.Missing = fmt.Errorf("it lacks the feature %s", feature)
		}
	}
	if c.Has[Cooperative] {
		const subgroupScope = 3
		c.Matrices = slices.DeleteFunc(list(a, "GetPhysicalDeviceCooperativeMatrixPropertiesKHR", Matrix{header: header{sType: 1000506001}}, physical),
			func(m Matrix) bool { return m.scope != subgroupScope || m.saturates != 0 })
	}
	return c
}

// readBasics reads a VkPhysicalDeviceProperties.
func (c *Card) readBasics(words *[256]uint32) {
	const vendor, kind, name, pushBytes, sharedBytes, groups, threads, threadsAlongX, tick = 2, 4, 5, 82, 128, 129, 132, 133, 180
	c.Name, c.Discrete, c.Software = goString((*[256]byte)(unsafe.Pointer(&words[name]))[:]), words[kind] == 2, words[kind] == 4
	c.PushBytes, c.SharedBytes, c.MaxThreads = int(words[pushBytes]), int(words[sharedBytes]), int(min(words[threads], words[threadsAlongX]))
	for axis := range c.MaxGroups {
		c.MaxGroups[axis] = int(min(words[groups+axis], math.MaxInt32))
	}
	c.Vendor = words[vendor]
	c.tick = float64(math.Float32frombits(words[tick]))
}

func (c *Card) readProperties() {
	sTypes := []uint32{1000059001, 50, 54, 1000197000}
	if c.extensions["VK_NV_shader_sm_builtins"] {
		sTypes = append(sTypes, 1000154001)
	}
	records := chain(sTypes...)
	c.api.do("GetPhysicalDeviceProperties2", c.physical, uintptr(unsafe.Pointer(&records[0])))
	v11, v13, floats := records[1].words, records[2].words, records[3].words

	const basicBallotShuffle = 0x1 | 0x8 | 0x10
	c.SubgroupSize, c.maxAllocation = int(v11[12]), int64(min(uint64(v11[22])|uint64(v11[23])<<32, math.MaxInt64))
	c.sizeIsChosen = v13[3]&computeStage != 0
	if c.sizeIsChosen {
		c.MaxThreads = min(c.MaxThreads, c.SubgroupSize*int(min(v13[2], 1024)))
	}
	if v11[14]&basicBallotShuffle != basicBallotShuffle || c.SubgroupSize > 64 {
		c.Missing = errors.New("it lacks subgroups of at most 64 with ballots and shuffles")
	}
	// Where the widths' modes depend on each other, a mode can only be set for all of them.
	offered := func(at int, independent bool) (widths [3]bool) {
		for i := range widths {
			widths[i] = floats[at+i] != 0 && (independent || floats[at]&floats[at+1]&floats[at+2] != 0)
		}
		return widths
	}
	c.KeepSpecials, c.KeepSubnormals, c.RoundToEven = offered(2, true), offered(5, floats[0] == 1), offered(11, floats[1] == 1)
	if len(records) > 4 {
		c.Cores = int(records[4].words[0])
	}
}

// Without returns c as if it lacked some features.
func (c Card) Without(features ...Feature) Card {
	c.Has = maps.Clone(c.Has)
	for _, feature := range features {
		c.Has[feature] = false
	}
	return c
}
