#version 460
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_float_e4m3 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(local_size_x = 32) in;
layout(buffer_reference) buffer Node;
layout(buffer_reference, std430) buffer Node { Node next; floate4m3_t scale; bfloat16_t values[]; };
layout(push_constant) uniform Arguments { Node first; };
layout(binding = 0) buffer Sums { float sums[]; };

void main() {
	coopmat<bfloat16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseA> a;
	coopmat<bfloat16_t, gl_ScopeSubgroup, 8, 32, gl_MatrixUseB> b;
	coopmat<float, gl_ScopeSubgroup, 16, 32, gl_MatrixUseAccumulator> c =
		coopmat<float, gl_ScopeSubgroup, 16, 32, gl_MatrixUseAccumulator>(float(first.scale));
	coopMatLoad(a, first.values, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
	coopMatLoad(b, first.next.values, 0, 32, gl_CooperativeMatrixLayoutRowMajor);
	coopMatStore(coopMatMulAdd(a, b, c), sums, 0, 32, gl_CooperativeMatrixLayoutRowMajor);
}
