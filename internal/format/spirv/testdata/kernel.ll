target triple = "spir64-unknown-unknown"

%packed = type <{ i8, i64, <3 x float> }>
%joint = type { target("spirv.JointMatrixINTEL", float, 8, 16, 3, 3, 2) }

@table = addrspace(1) global [2 x %packed] zeroinitializer

declare spir_func <4 x float> @_Z6vload4mPU3AS1Kf(i64, ptr addrspace(1))

define spir_kernel void @all(ptr addrspace(1) %p, target("spirv.Pipe", 0) %pipe, target("spirv.Sampler") %sampler,
		target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0) %image) {
	%event = alloca target("spirv.Event")
	%queue = alloca target("spirv.Queue")
	%matrix = alloca %joint
	%wide = load i72, ptr addrspace(1) @table
	%sum = add i72 %wide, 5
	store i72 %sum, ptr addrspace(1) @table
	%v = call spir_func <4 x float> @_Z6vload4mPU3AS1Kf(i64 1, ptr addrspace(1) %p)
	store volatile <4 x float> %v, ptr addrspace(1) %p, align 16
	ret void
}
