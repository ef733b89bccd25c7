// Work for Intel's own compiler, whose vISA then tests the interpreter. TestInterpreterOnIntelsCode has the same in Go.
__attribute__((intel_reqd_sub_group_size(LANES), reqd_work_group_size(64, 1, 1)))
kernel void mixed(global long *out, global const int *in, global int *total) {
	local int seen[64];
	int t = get_local_id(0), x = in[64 * get_group_id(0) + t];
	global long *mine = out + 8 * (64 * get_group_id(0) + t);

	int steps = 0;
	for (uint n = t + 1; n != 1; steps++) {
		n = n & 1 ? 3 * n + 1 : n >> 1;
	}
	mine[0] = steps;
	seen[t] = x;
	barrier(CLK_LOCAL_MEM_FENCE);
	mine[1] = (long)seen[63 - t] * x + ((long)x << (t & 31));
	mine[2] = intel_sub_group_shuffle(x, (t * 3 + 1) % LANES);
	mine[3] = as_uint(fma(-(float)x, 0.3f, fabs(floor(x * 0x1p-20f))));
	mine[4] = clz(x >> t % 32 & 0xffffff) + 100 * popcount(x) + 10000 * (char)(x >> 8);
	mine[5] = mul_hi((uint)x, 0x9e3779b9u) + min(x, t);
	mine[6] = (int)((float)x * 0.001f);
	if (x > 0) {
		atomic_add(total + t % 2, t);
	}
}
