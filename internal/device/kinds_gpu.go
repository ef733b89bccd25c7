//go:build !tilego_nogpu

package device

import (
	"github.com/tilego/tilego/internal/device/backend/cuda"
	"github.com/tilego/tilego/internal/device/backend/opencl"
	"github.com/tilego/tilego/internal/device/backend/vulkan"
)

// gpuKinds are all that load a driver, and so all that make a program need the system's dynamic loader.
func gpuKinds() []kind {
	return []kind{
		{"cuda", cuda.List, cuda.Open},
		{"hip", cuda.ListHIP, cuda.OpenHIP},
		{"vulkan", vulkan.List, vulkan.Open},
		{"opencl", opencl.List, opencl.Open},
	}
}
