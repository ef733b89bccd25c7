// c = a·b + a·dᵀ over blocks of arrays whose rows have 64 bytes. product.visaasm is what ocloc 26.27 makes of this for
// pvc, without its comments: Debian 12's is too old for these functions.
__attribute__((intel_reqd_sub_group_size(16)))
kernel void product(global float *c, global half *a, global half *b, global half *d) {
	ushort x[8];
	uint y[8], z[8], sums[8];
	intel_sub_group_2d_block_read_16b_8r16x1c(a, 64, 32, 64, (int2)(2, 1), x);
	intel_sub_group_2d_block_read_transform_16b_16r16x1c(b, 64, 32, 64, (int2)(4, 3), y);
	intel_sub_group_2d_block_read_transpose_32b_16r8x1c(d, 64, 32, 64, (int2)(3, 5), z);
	float8 sum = intel_sub_group_f16_f16_matrix_mad_k16(as_short8(vload8(0, x)), as_int8(vload8(0, y)), (float8)0);
	sum = intel_sub_group_f16_f16_matrix_mad_k16(as_short8(vload8(0, x)), as_int8(vload8(0, z)), sum);
	vstore8(as_uint8(sum), 0, sums);
	intel_sub_group_2d_block_write_32b_8r16x1c(c, 64, 32, 64, (int2)(0, 2), sums);
}
