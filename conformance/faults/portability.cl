// case: an offset in a large picture needs more than 24 bits
kernel void k(global int *out) {
    int element = gid + (1 << 24);
    out[gid] = EITHER(mad24(element, 3, 1), element * 3 + 1); //~ domain: must fit in 24 bits
}

// case: a wide factor does no harm beside a zero, and negative factors fit
kernel void k(global int *in, global int *out) {
    out[gid] = mul24(in[0], 1 << 25) + mad24(-gid, -(1 << 22), 1 << 30);
}

// case: an unsigned factor has wrapped around
kernel void k(global uint *out) {
    out[gid] = mul24((uint)gid - EITHER(1u, 0u), 5u); //~ domain: multiplies 4294967295 by 5
}

// case: the bounds of a clamp are swapped
kernel void k(global short4 *out) {
    short low = gid, high = 10;
    out[gid] = clamp((short4)5, EITHER(low, min(low, high)), high); //~ domain: lower bound 11 above
}

// case: a smooth step down
kernel void k(global float *out) {
    out[gid] = EITHER(smoothstep(1.0f, 0.0f, out[gid]), 1 - smoothstep(0.0f, 1.0f, out[gid])); //~ domain: edges
}

// case: a hash from the sine of a large number
kernel void k(global float *out) {
    out[gid] = EITHER(native_sin, sin)(gid * 12345.0f); //~ domain: only sure to take
}

// case: the square of a negative number
kernel void k(global float *out) {
    out[gid] = native_powr(EITHER(gid - 8.0f, fabs(gid - 8.0f)), 2.0f); //~ domain: negative
}

// case: a NaN under finite math, reported where it is born | --build-options=-cl-finite-math-only
kernel void k(global float *out) {
    float root = sqrt(EITHER(gid - 1.0f, fmax(gid - 1.0f, 0.0f))); //~ finite-math: a NaN
    out[gid] = root * 2;
}

// case: an infinity that a minimum was meant to drop | --build-options=-cl-fast-relaxed-math
kernel void k(global float *out) {
    out[gid] = fmin(1.0f, 4.0f / (gid + EITHER(0.0f, 1.0f))); //~ finite-math: an infinity
}

// case: a product overflows under finite math | --build-options=-cl-fast-relaxed-math
kernel void k(global float *out) {
    float large = EITHER(1e30f, 1e3f) * gid;
    out[gid] = large * large; //~ finite-math: an infinity
}

// case: what a built-in does inside is its own affair | --build-options=-cl-fast-relaxed-math
kernel void k(global float4 *out) {
    out[gid] = normalize(out[gid]) + length(out[gid]);
}

// case: infinities are fine without the promise
kernel void k(global float *out) {
    out[gid] = 1.0f / out[gid];
}

// case: a length that only C has | --global 1 --local 1
kernel void k() {
    printf(EITHER("%zu\n", "%lu\n"), get_global_size(0)); //~ printf: `%zu`
}

// case: a lock that is released after the loop | --global 4 --local 4
kernel void k(global int *flag, global int *out) {
    for (bool done = false; !done;) {
        EITHER(while, if) (atomic_xchg(flag, 1)) continue; //~ progress: of its own sub-group
        out[0] += 1;
        mem_fence(GLOBAL);
        atomic_xchg(flag, 0);
        done = true;
    }
}

// case: each work-item waits for its neighbour
kernel void k(global int *flag) {
    EITHER(if (lid > 0) while (!atomic_or(&flag[gid - 1], 0)) {}, barrier(GLOBAL);) //~ progress
    atomic_xchg(&flag[gid], 1);
}

// case: one sub-group waits for another | --local 64
kernel void k(global int *flag) {
    if (lid == EITHER(0, 99)) while (!atomic_or(flag, 0)) {} //~ progress: of its own work-group
    if (lid == 40) atomic_xchg(flag, 1);
}

// case: a barrier for the whole launch | --global 256 --local 4 --threads 2
kernel void k(global int *flag) {
    if (lid == 0) {
        atomic_inc(flag);
        while (atomic_or(flag, 0) < EITHER(get_num_groups(0), 1)) {} //~ progress: need not have started
    }
    barrier(GLOBAL);
}

// case: groups wait only for earlier tickets | --global 256 --local 4 --threads 2 --explore
kernel void k(global int *flag, global int *out) {
    if (lid == 0) {
        int ticket = atomic_inc(&flag[0]);
        while (atomic_or(&flag[1], 0) != ticket) {}
        out[0] += 1;
        mem_fence(GLOBAL);
        atomic_inc(&flag[1]);
    }
}

// case: a bit field runs past its word
kernel void k(global uint *out) {
    out[gid] = bitfield_extract_unsigned(0x12345678u, gid % 8 * 4, EITHER(8, 4)); //~ domain: ends at bit 36
}

// case: a broadcast is used as a shuffle
kernel void k(global int *in, global int *out) {
    out[gid] = EITHER(sub_group_broadcast, sub_group_shuffle)(gid, lid ^ 1); //~ domain: must agree
    out[gid] += sub_group_broadcast(gid, in[3]);
}

// case: a cluster is wider than the sub-group | --sub-group-size 8
kernel void k(global int *out) {
    out[gid] = sub_group_clustered_reduce_add(gid, EITHER(16, 8)); //~ domain: clusters of 16
}

// case: a helper takes every pointer for a global one | --build-options=-cl-std=CL2.0
void set(int *to, int value) {
    *EITHER((global int *)to, to) = value; //~ domain: address space that it does not point into
}
kernel void k(global int *out) {
    local int tile[16];
    int own, *none = gid < 0 ? out : 0;
    int *mine = &own;
    set(tile + lid, gid);
    *(private int *)mine = tile[lid] + ((local int *)none != 0) + ((global int *)none != 0);
    set(out + gid, own);
}
