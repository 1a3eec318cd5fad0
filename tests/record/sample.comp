#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const float factor = 1;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba8) uniform writeonly image2D destination;

void main()
{
    ivec2 position = ivec2(gl_GlobalInvocationID.xy);
    imageStore(destination, position, textureLod(source, vec2(position) / 32, 0) * factor);
}
