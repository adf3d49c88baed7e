// Each kernel prints what does not hold, then "checked". Values follow the specification.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define CHECK(holds) if (!(holds)) printf("item %d: %s\n", (int)get_global_id(0), #holds)
#define DONE if (get_global_id(0) == 0) printf("checked\n")

kernel void integers(void) {
    CHECK(abs(INT_MIN) == 0x80000000u);
    CHECK(mad_hi(INT_MAX, INT_MAX, INT_MAX) == (int)0xbffffffe);
    CHECK(mad24(0x7fffff, 0x100, INT_MAX) == -257);
    CHECK(upsample((char)-2, (uchar)0x81) == (short)0xfe81);
    CHECK(all(clamp((int2)(-9, 9), -1, 2) == (int2)(-1, 2)));
    CHECK(__builtin_bswap32(0x11223344) == 0x44332211 && __builtin_clzl(1) == 63);
    DONE;
}

kernel void math(void) {
    float whole;
    int2 exponent;
    CHECK(fract(-1.25f, &whole) == 0.75f && whole == -2);
    CHECK(all(frexp((float2)(8, 0.75f), &exponent) == (float2)(0.5f, 0.75f)));
    CHECK(all(exponent == (int2)(4, 0)));
    CHECK(isnan(nan(0u)) && isnan(nan(5ul)) && isinf(HUGE_VAL));
    CHECK(sign(NAN) == 0 && signbit(sign(-0.0f)) && sign(-3.0) == -1);
    CHECK(smoothstep(1.0f, 3.0f, 2.0f) == 0.5f && mix(1.0h, 3.0h, 0.25h) == 1.5h);
    DONE;
}

kernel void geometry(void) {
    CHECK(all(cross((float4)(1, 2, 3, 9), (float4)(4, 5, 6, 9)) == (float4)(-3, 6, -3, 0)));
    CHECK(length((float2)(0x3p100f, 0x4p100f)) == 0x5p100f);
    CHECK(length((double2)(0x3p-1070, 0x4p-1070)) == 0x5p-1070);
    CHECK(distance((half2)(3000, 0), (half2)(0, 4000)) == 5000);
    CHECK(all(normalize((float2)(0, -0x1p-140f)) == (float2)(0, -1)));
    CHECK(all(normalize((float3)(7, -INFINITY, 0)) == (float3)(0, -1, 0)));
    CHECK(all(normalize((float2)0) == 0) && all(isnan(normalize((float2)(NAN, 1)))));
    DONE;
}

kernel void selection(void) {
    CHECK(isless(1.0, 2.0) == 1 && isless((double2)1, (double2)2).y == -1);
    CHECK(isnormal(FLT_MIN) && !isnormal(FLT_MIN / 2) && !isnormal(INFINITY));
    CHECK(select(1, 2, 1) == 2 && all(select((int2)1, (int2)2, (int2)(1, -1)) == (int2)(1, 2)));
    CHECK(bitselect(1.0f, -2.0f, -0.0f) == -1);
    CHECK(all(shuffle2((int2)(5, 6), (int2)(7, 8), (uint4)(3, 4, 2, 9)) == (int4)(8, 5, 7, 6)));
    float unset;
    CHECK(select(unset, 1.0f, 1) == 1);
    DONE;
}

kernel void conversions(void) {
    CHECK(all(convert_uchar4_sat_rte((float4)(-1, 2.5f, 300, NAN)) == (uchar4)(0, 2, 255, 0)));
    CHECK(convert_float_rtp(0x1000001) == 0x1000002);
    CHECK(all(as_uchar4(0x04030201) == (uchar4)(1, 2, 3, 4)));
    ushort4 bits[2];
    vstorea_half3_rtz((float3)(1, 1e9f, -2), 1, (half *)bits);
    CHECK(all(bits[1].xyz == (ushort3)(0x3c00, 0x7bff, 0xc000)));
    CHECK(all(vload_half2(2, (half *)bits) == (float2)(1, 65504)));
    DONE;
}

kernel void atomics(void) {
    local atomic_int counter;
    local uint legacy;
    if (get_local_id(0) == 0) {
        atomic_init(&counter, 0);
        legacy = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    int seen = 0;
    while (!atomic_compare_exchange_weak(&counter, &seen, seen + 2)) {}
    atom_dec(&legacy);
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(atomic_load_explicit(&counter, memory_order_relaxed) == 20 && legacy == -10u);
    CHECK(to_local(&legacy) == &legacy && to_global(&legacy) == NULL);
    DONE;
}

// Ten work-items, in sub-groups of four.
kernel void collectives(void) {
    int id = get_local_linear_id(), lane = get_sub_group_local_id(), first = id - lane;
    int sum = work_group_reduce_add(id), before = work_group_scan_exclusive_min(-id);
    CHECK(sum == 45 && before == (id ? 1 - id : INT_MAX));
    CHECK(work_group_broadcast(id * 2, 7) == 14);
    CHECK(get_sub_group_size() == (id < 8 ? 4 : 2));
    CHECK(sub_group_scan_inclusive_add(1.0f) == lane + 1);
    CHECK(sub_group_shuffle_xor(id, 1) == (id ^ 1));
    if (lane % 2) {
        CHECK(sub_group_ballot(1).x == (id < 8 ? 10 : 2));
        CHECK(sub_group_broadcast_first(id) == first + 1);
        CHECK(sub_group_elect() == (lane == 1));
    }
    DONE;
}

// Each sub-group waits for the next one, which must pass its own barriers meanwhile.
kernel void forward_progress(void) {
    local atomic_uint turn;
    if (get_local_id(0) == 0) atomic_init(&turn, get_num_sub_groups() - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint id = get_sub_group_id(), rounds = 0;
    for (uint round = 0; round < get_local_size(0); round++) {
        if (get_sub_group_local_id() == 0) {
            if (round == id) while (atomic_load(&turn) != id) {}
            if (round == id + 5) atomic_store(&turn, id - 1);
        }
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        rounds += round;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(rounds == 45 && atomic_load(&turn) == -1u);
    DONE;
}
