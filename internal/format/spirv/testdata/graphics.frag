#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(constant_id = 3) const int count = 4;
layout(binding = 0) uniform sampler2DArray pictures[count + 1];
layout(binding = 1) uniform Camera { mat3x4 view; double scale; int64_t mode; } camera;
layout(location = 0) in vec3 place;
layout(location = 0) out vec4 colour;

void main() {
	if (place.x < -0.1) discard;
	colour = textureLodOffset(pictures[1], place, 1.5, ivec2(1, -2));
	switch (int(camera.mode + 5000000000l)) {
	case -5: colour = camera.view * place; break;
	case 2: colour *= float(camera.scale * 0.1lf) + float(float16_t(place.y) * 1.5hf); break;
	default: colour = sqrt(colour);
	}
}
