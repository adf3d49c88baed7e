// One time step for bodies that attract one another.
typedef struct {
    float3 position;
    float3 velocity;
    float mass;
} Body;

float3 pull(float3 at, Body other, float softening) {
    float3 towards = other.position - at;
    float closeness = rsqrt(dot(towards, towards) + softening);
    return towards * (other.mass * closeness * closeness * closeness);
}

kernel void nbody(global const Body *in, global Body *out, int n, float dt, float softening) {
    Body body = in[get_global_id(0)];
    float3 acceleration = 0;
    for (int other = 0; other < n; other++)
        acceleration += pull(body.position, in[other], softening);
    body.velocity += acceleration * dt;
    body.position += body.velocity * dt;
    out[get_global_id(0)] = body;
}
