package bench

// cpuSuite matches peers/cpu.py.
func cpuSuite() []Workload {
	oneRow := []string{"bm=1 bn=32,64,128 bk=4096"}
	fewRows := []string{"bm=16 bn=32,64 bk=256,512"}
	manyRows := []string{"bm=128 bn=32,64,128 bk=512,1024", "bm=64,128 bn=48,64 bk=4096", "bm=64 bn=64 bk=512"}
	return []Workload{
		{"add-f32-16M", add(f32, 1<<24), []string{"block=4096,16384,65536"}},
		{"swiglu-f32-512x2048", swiGLU(f32, 512, 2048), []string{"rows=1,4 cols=2048"}},
		{"softmax-f32-1024x1024", softmax(f32, 1024, 1024), []string{"rows=0,1,4"}},
		{"softmax-f32-2048x781", softmax(f32, 2048, 781), []string{"rows=0,1,4"}},
		{"layernorm-f32-2048x768", layerNorm(f32, 2048, 768), []string{"rows=1,4"}},
		{"cumsum-f32-1024x1024", cumSum(f32, 1024, 1024), []string{"rows=1,4"}},
		{"transpose-f32-2048", transpose(f32, 2048), []string{"rows=64,128 cols=64,128"}},
		{"matmul-f32-256", matMul(f32, f32, 256, 256, 256), []string{"bm=128,256 bn=64,128 bk=256", "bm=32,64 bn=32 bk=256"}},
		{"matmul-f32-1000", matMul(f32, f32, 1000, 1000, 1000), []string{"bm=48,168 bn=48,144 bk=1000", "bm=84 bn=64 bk=1000", "bm=504 bn=48 bk=1000"}},
		{"matmul-f32-2048", matMul(f32, f32, 2048, 2048, 2048), []string{"bm=512 bn=128 bk=512", "bm=128,256 bn=64 bk=2048", "bm=512 bn=48,64 bk=1024"}},
		{"matmul-f32-1x4096x4096", matMul(f32, f32, 1, 4096, 4096), []string{"bm=1 bn=16,64,256 bk=4096"}},
		{"attention-f32-1x12x1024x64-causal", attention(f32, 12, 1024, 64, true), []string{"bm=32,64 bn=64,128 plain=1"}},

		{"matmul-bf16-1024", matMul(bf16, bf16, 1024, 1024, 1024), []string{"bm=64,128 bn=64,128,256 bk=1024"}},
		{"matmul-bf16-4096", matMul(bf16, bf16, 4096, 4096, 4096), []string{"bm=1024 bn=256 bk=512", "bm=256 bn=128 bk=4096"}},
		{"matmul-bf16-1x4096x4096", matMul(bf16, bf16, 1, 4096, 4096), []string{"bm=1 bn=16,64 bk=4096"}},
		{"matmul-i8-4096", matMul(i32, i8, 4096, 4096, 4096), []string{"bm=512 bn=256 bk=1024", "bm=256 bn=128,256 bk=4096"}},
		{"matmul-i8-1x4096x4096", matMul(i32, i8, 1, 4096, 4096), []string{"bm=1 bn=16,64 bk=4096"}},
		{"packed-f32-1x4096x4096", packedMatMul(f32, f32, f32, 1, 4096, 4096), oneRow},
		{"packed-f32-16x4096x4096", packedMatMul(f32, f32, f32, 16, 4096, 4096), fewRows},
		{"packed-f32-128x4096x4096", packedMatMul(f32, f32, f32, 128, 4096, 4096), manyRows},
		{"packed-bf16-1x4096x4096", packedMatMul(bf16, bf16, bf16, 1, 4096, 4096), oneRow},
		{"packed-bf16-16x4096x4096", packedMatMul(bf16, bf16, bf16, 16, 4096, 4096), fewRows},
		{"packed-bf16-128x4096x4096", packedMatMul(bf16, bf16, bf16, 128, 4096, 4096), manyRows},
		{"packed-i8-1x4096x4096", packedMatMul(i32, i8, i8, 1, 4096, 4096), oneRow},
		{"packed-i8-16x4096x4096", packedMatMul(i32, i8, i8, 16, 4096, 4096), fewRows},
		{"packed-i8-128x4096x4096", packedMatMul(i32, i8, i8, 128, 4096, 4096), manyRows},
		{"weights-i8-1x4096x4096", packedMatMul(f32, f32, i8, 1, 4096, 4096), oneRow},
		{"weights-i4-pairs-1x4096x4096", int4MatVec(true, 4096, 4096), []string{"rows=16,32,64 bk=2048,4096"}},
		{"weights-i4-halves-1x4096x4096", int4MatVec(false, 4096, 4096), []string{"rows=2,4,8,16"}},

		{"sort-f32-256x1024", topK(256, 1024, 1024), []string{"block=1024"}},
		{"top8-f32-256x4096", topK(256, 4096, 8), []string{"block=56,1016,4096"}},
		{"histogram-f32-1M", histogram(1<<20, 256), []string{"block=4096 programs=16,64"}},
	}
}
