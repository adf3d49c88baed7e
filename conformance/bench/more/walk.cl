// One work-item in 64 takes two hundred times as many steps as the others.
kernel void walk(global const uint *seeds, global uint *out) {
    uint state = seeds[get_global_id(0)], total = 0;
    int steps = state % 64 == 0 ? 2000 : 10;
    for (int step = 0; step < steps; step++) {
        state = state * 1664525u + 1013904223u;
        total += state >> 24;
    }
    out[get_global_id(0)] = total;
}
