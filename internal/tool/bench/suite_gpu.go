package bench

// gpuSuite matches peers/gpu.py.
func gpuSuite() []Workload {
	large := []string{
		"bm=128 bn=256 bk=64 warps=8 stages=3,4 resident=0,1",
		"bm=256 bn=128 bk=64 warps=8 stages=4 resident=1",
		"bm=256 bn=256 bk=64 warps=8 stages=4",
		"bm=128 bn=128 bk=32,64 warps=4", "bm=128 bn=256 bk=32 warps=8", // for the 48 KiB of shared memory that Vulkan gets
	}
	attend := []string{"bm=128 bn=128 warps=8 stages=2,3", "bm=64 bn=64,128 warps=4 stages=2,3"}
	return []Workload{
		{"add-f32-64M", add(f32, 1<<26), []string{"block=512,1024 warps=4", "block=1024,4096 warps=8"}},
		{"softmax-f16-16384x4096", softmax(f16, 16384, 4096), []string{"warps=2,4,8,16", "rows=1 warps=4,8"}},
		{"softmax-f16-65536x781", softmax(f16, 65536, 781), []string{"warps=1,2,4", "rows=1 warps=1,2", "rows=2 warps=2", "rows=4 warps=4"}},
		{"layernorm-bf16-16384x5120", layerNorm(bf16, 16384, 5120), []string{"rows=1 warps=2,4,8,16", "rows=2 warps=8"}},
		{"cumsum-f32-8192x4096", cumSum(f32, 8192, 4096), []string{"rows=1 warps=2,4,8,16,32"}},
		{"transpose-f32-8192", transpose(f32, 8192), []string{"rows=32 cols=32 warps=4", "rows=64 cols=64 warps=4,8", "rows=128 cols=128 warps=8"}},
		{"matmul-f16-1024", matMul(f16, f16, 1024, 1024, 1024), []string{
			"bm=64 bn=128 bk=64 warps=4 stages=8", "bm=64 bn=128 bk=128 warps=4,8 stages=4", "bm=128 bn=64 bk=128 warps=4,8 stages=4",
		}},
		{"matmul-f16-4096", matMul(f16, f16, 4096, 4096, 4096), large},
		{"matmul-bf16-8192", matMul(bf16, bf16, 8192, 8192, 8192), large},
		{"matmul-bf16-16x14336x4096", matMul(bf16, bf16, 16, 14336, 4096), []string{
			"bm=16 bn=32,64 bk=256 warps=4 stages=4", "bm=16 bn=64,128 bk=128 warps=4 stages=3,5",
		}},
		{"matmul-fp8-8192", matMul(bf16, fp8, 8192, 8192, 8192), []string{
			"bm=128 bn=256 bk=128 warps=8 stages=3,4 resident=0,1", "bm=256 bn=128 bk=128 warps=8 stages=4 resident=1",
			"bm=256 bn=256 bk=128 warps=8 stages=4",
		}},
		{"attention-bf16-4x32x4096x128", attention(bf16, 4*32, 4096, 128, false), attend},
		{"attention-bf16-4x32x4096x128-causal", attention(bf16, 4*32, 4096, 128, true), attend},
		{"attention-bf16-4x32x4096x64", attention(bf16, 4*32, 4096, 64, false), attend},
	}
}
