kernel void cross(global int *x) {
    int i = get_global_id(0);
    x[i % 4] = i;
}
kernel void tile(global int *x) {
    local int t[4];
    int l = get_local_id(0);
    t[l] = l;
    x[get_global_id(0)] = t[3 - l];
}
kernel void spin(global volatile int *x) {
    while (atomic_add(x, 0) == 0)
        ;
}
kernel void root(global float *x) {
    int i = get_global_id(0) + 4 * get_global_id(1);
    float v = sqrt(9.0f - i);
    x[i] = v;
}
kernel void ticket(global int *x) {
    int t = atomic_inc(x);
    x[1 + get_global_id(0)] = t;
}
kernel void early(global int *x) {
    int i = get_global_id(0);
    if (i % 2) return;
    int u;
    for (int k = 0; k < 3; k++) x[i] += k;
    if (i == 6) x[i] = u;
}
kernel void queue(global int *x) {
    local int next;
    next = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int t = atomic_inc(&next);
    x[get_global_id(0)] = t + 1;
}
