// case: a remainder by zero
kernel void k(global const uint *in, global uint *out) {
    out[gid] = 7 % (in[gid] + FIXED); //~ division-by-zero
}

// case: one lane of a vector divisor
kernel void k(global int4 *out) {
    out[gid] = (int4)(8) / (int4)(1, 2, gid + FIXED, 4); //~ division-by-zero
}

// case: a uniform divisor, in a loop that may not run
kernel void k(global const int *in, global int *out) {
    int by = in[0];
    for (int i = 0; i < EITHER(1, by); i++)
        out[gid] += 8 / by; //~ division-by-zero
}

// case: guarded divisions, and floats
kernel void k(global const int *in, global float *out) {
    int by = in[gid];
    out[gid] = (by ? 8 / by : 0) + (by != 0 && 8 % by) + 1.0f / by;
}

// case: the least int over minus one
kernel void k(global const int *in, global int *out) {
    out[gid] = (INT_MIN + FIXED) / (in[0] - 1); //~ signed-overflow
}

// case: negating the least int
kernel void k(global const int *in, global int *out) {
    out[gid] = -(INT_MIN + in[gid] + FIXED); //~ signed-overflow
}

// case: the midpoint of a search
kernel void k(global int *out) {
    int low = INT_MAX - 100, high = low + gid;
    out[gid] = EITHER((low + high) / 2, low + (high - low) / 2); //~ signed-overflow
}

// case: a hash on a signed type is one fault
kernel void k(global int *out) {
    EITHER(int, uint) hash = gid;
    for (int i = 0; i < 8; i++)
        hash = hash * 1103515245 + 12345; //~ signed-overflow
    out[gid] = hash;
}

// case: two ushorts multiply as ints
kernel void k(global uint *out) {
    ushort a = 65535 - gid;
    out[gid] = EITHER(a, (uint)a) * a; //~ signed-overflow
}

// case: an increment of a long
kernel void k(global long *out) {
    long x = LONG_MAX - gid - FIXED;
    out[gid] = ++x; //~ signed-overflow
}

// case: an index overflows, and is not also out of bounds
kernel void k(global int *out) {
    out[gid * EITHER(0x40000000, 1) * EITHER(3, 1)] = 1; //~ signed-overflow
}

// case: what wraps or saturates by definition
kernel void k(global int *out, global int *flag) {
    char small = 127;
    small += gid;
    int big = INT_MAX - gid;
    atomic_add(flag, big);
    out[gid] = small ^ add_sat(big, big) ^ hadd(big, big) ^ mul_hi(big, big) ^ abs(-big - 1)
        ^ mad_sat(big, big, big) ^ (big << 4) ^ (int)(long)1e12 ^ abs_diff(big, -big);
}

// case: a negative float to an unsigned type
kernel void k(global uint *out) {
    out[gid] = gid - EITHER(1.0f, 0.5f); //~ float-to-int
}

// case: a float too large for a uchar
kernel void k(global uchar *out) {
    out[gid] = EITHER(convert_uchar, convert_uchar_sat)(gid * 5.0f); //~ float-to-int
}

// case: the nearest float to the largest int is too large
kernel void k(global int *out) {
    out[gid] = (float)(INT_MAX - EITHER(gid, 128)); //~ float-to-int
}

// case: a NaN to an int
kernel void k(global int4 *out) {
    out[gid] = convert_int4(sqrt((float4)(gid - !FIXED))); //~ float-to-int
}

// case: rounding carries it over the edge
kernel void k(global char *out) {
    out[gid] = EITHER(convert_char_rte, convert_char)(64.6f + gid); //~ float-to-int
}

// case: the first NaN, on request | --check all,nan
kernel void k(global float *out) {
    float root = sqrt(gid - EITHER(1.0f, 0.0f)); //~ nan
    out[gid] = root * 2.0f + 1.0f;
}

// case: an infinity that was given is not made | --check all,nan
kernel void k(global float *out) {
    float least = INFINITY;
    out[gid] = fmin(least + 1.0f, (float)gid);
}

// case: a trap is reached
kernel void k(global const int *in, global int *out) {
    if (in[gid] > EITHER(60, 63))
        __builtin_trap(); //~ trap: reaches a trap
    out[gid] = in[gid];
}

// case: a switch meets a value that it rules out
kernel void k(global const int *in, global int *out) {
    switch (in[gid] % EITHER(3, 2)) {
    case 0: out[gid] = 5; break;
    case 1: out[gid] = 7; break;
    default: __builtin_unreachable(); //~ trap: marked as unreachable
    }
}
