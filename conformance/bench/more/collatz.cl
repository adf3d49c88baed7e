// Loops of very uneven length, on 64-bit integers.
kernel void collatz(global int *out) {
    ulong value = get_global_id(0) + 1;
    int steps = 0;
    while (value != 1) {
        value = value & 1 ? 3 * value + 1 : value / 2;
        steps++;
    }
    out[get_global_id(0)] = steps;
}
