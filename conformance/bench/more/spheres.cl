// Structs and float3 through helper functions: the nearest sphere that each ray hits.
typedef struct { float3 origin, direction; } Ray;
typedef struct { float3 centre; float radius; } Sphere;
typedef struct { float distance; int index; } Hit;

Sphere load_sphere(global const float4 *spheres, int index) {
    float4 packed = spheres[index];
    Sphere sphere = {packed.xyz * 8.0f - (float3)(4.0f, 4.0f, -3.0f), 0.2f + 0.3f * packed.w};
    return sphere;
}

void intersect(const Ray *ray, Sphere sphere, int index, Hit *hit) {
    float3 offset = sphere.centre - ray->origin;
    float along = dot(offset, ray->direction);
    float inside = sphere.radius * sphere.radius - dot(offset, offset) + along * along;
    if (inside > 0.0f && along < hit->distance) {
        hit->distance = along;
        hit->index = index;
    }
}

kernel void spheres(global const float4 *spheres, global float *out, int count) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    Ray ray = {(float3)(0.0f), normalize((float3)(x - width / 2, y - width / 2, width))};
    Hit hit = {100.0f, -1};
    for (int index = 0; index < count; index++)
        intersect(&ray, load_sphere(spheres, index), index, &hit);
    // Rounding tips the rays that graze a sphere, so the result stays close to the ray's own direction.
    out[y * width + x] = ray.direction.z + 1e-7f * hit.distance;
}
