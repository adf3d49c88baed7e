// As builtins.cl, for extensions. Values follow their specifications, and clang's manual.
#define CHECK(holds) if (!(holds)) printf("item %d: %s\n", (int)get_global_id(0), #holds)
#define DONE if (get_global_id(0) == 0) printf("checked\n")

kernel void bit_fields(void) {
    CHECK(bitfield_insert(0xffffffffu, 0x5au, 8, 8) == 0xffff5aff);
    CHECK(bitfield_insert(1L, -2L, 0, 64) == -2 && bitfield_insert((char)7, (char)0, 8, 0) == 7);
    CHECK(bitfield_extract_signed(0xf0u, 4, 4) == -1 && bitfield_extract_unsigned(-1, 4, 4) == 15);
    CHECK(bitfield_extract_signed(-5L, 0, 64) == -5 && bitfield_extract_signed(-1, 3, 0) == 0);
    CHECK(all(bit_reverse((uchar2)(1, 0x2c)) == (uchar2)(0x80, 0x34)) && bit_reverse(3L) == -1L << 62);
    DONE;
}

kernel void dot_products(void) {
    CHECK(dot((uchar4)(255, 2, 3, 4), (char4)(-1, 1, 1, 1)) == -246);
    CHECK(dot((uchar4)255, (uchar4)255) == 260100);
    CHECK(dot_acc_sat((char4)-128, (char4)127, INT_MIN + 5) == INT_MIN);
    CHECK(dot_4x8packed_su_int(0x01ffu, 0x02ffu) == -253);
    CHECK(dot_acc_sat_4x8packed_uu_uint(2u, 3u, UINT_MAX - 1) == UINT_MAX);
    CHECK(arm_dot_acc((short2)(-300, 2), (short2)(300, 4), 1) == -89991);
    DONE;
}

kernel void media(void) {
    CHECK(amd_pack((float4)(1, 2, 3, 255)) == 0xff030201 && amd_unpack2(0x11223344u) == 0x22);
    CHECK(amd_bitalign(0x11223344u, 0x55667788u, 36u) == 0x45566778);
    CHECK(amd_bytealign(0x11223344u, 0x55667788u, 7u) == 0x22334455);
    CHECK(amd_lerp(0xff000102u, 0xfe010205u, 0x01000100u) == 0xff000203);
    CHECK(amd_sad(0x01020304u, 0x04000302u, 10u) == 17 && amd_msad(0x01020304u, 0x04000302u, 10u) == 15);
    CHECK(amd_sadhi(5u, 2u, 1u) == 0x30001 && amd_sad4((uint4)(1, 2, 3, 0x400), (uint4)0, 1u) == 11);
    CHECK(amd_sadw(0x10005u, 0x1000002u, 1u) == 259 && amd_sadd(2u, 0x10000u, 1u) == 0xffff);
    CHECK(amd_qsad(0x0007060504030201UL, 0x04030201u, 1UL) == 0x000c000800040001);
    CHECK(amd_bfm(4u, 8u) == 0xf00 && amd_bfe(0xf0, 4u, 4u) == -1 && amd_bfe(0xf0000000u, 28u, 8u) == 15);
    CHECK(amd_median3(5, -1, 3) == 3 && amd_min3(1.f, 2.f, -3.f) == -3 && amd_max3(1u, 9u, 3u) == 9);
    DONE;
}

kernel void clang_bits(void) {
    CHECK(__builtin_ffs(0) == 0 && __builtin_ffsl(1L << 40) == 41 && __builtin_parity(7) == 1);
    CHECK(__builtin_clrsb(-1) == 31 && __builtin_clrsbl(1) == 62 && __builtin_clzs(1) == 15);
    CHECK(__builtin_bswap64(0x0102030405060708) == 0x0807060504030201);
    CHECK(__builtin_rotateright8(1, 1) == 0x80 && __builtin_bitreverse16(1) == 0x8000);
    CHECK(__builtin_align_up(17, 16) == 32 && !__builtin_is_aligned(6, 4));
    CHECK(__builtin_reduce_add((int4)(1, 2, 3, INT_MAX)) == INT_MIN + 5);
    CHECK(__builtin_fpclassify(0, 1, 2, 3, 4, FLT_MIN / 2) == 3 && __builtin_isinf_sign(-INFINITY) == -1);
    DONE;
}

kernel void clang_overflow(void) {
    int i;
    uchar c;
    long l;
    ulong u, carry;
    CHECK(__builtin_add_overflow(INT_MAX, 1, &i) && i == INT_MIN);
    CHECK(!__builtin_add_overflow(-1, 3u, &c) && c == 2);
    CHECK(__builtin_sub_overflow(1u, 2u, &u) && u == ULONG_MAX);
    CHECK(!__builtin_mul_overflow(1UL << 63, -1, &l) && l == LONG_MIN);
    CHECK(__builtin_mul_overflow(ULONG_MAX, ULONG_MAX, &l) && l == 1);
    CHECK(__builtin_addcl(ULONG_MAX, 0, 1, &carry) == 0 && carry == 1);
    CHECK(__builtin_subcl(5, 3, 1, &carry) == 1 && carry == 0);
    DONE;
}

kernel void clang_memory(void) {
    char text[6] = "abcde";
    __builtin_memmove(text + 1, text, 3);
    CHECK(__builtin_memcmp(text, "aabce", 6) == 0 && __builtin_memcmp(text, "ab", 2) < 0);
    __builtin_memmove(text, text + 2, 3);
    CHECK(__builtin_memcmp(text, "bcece", 6) == 0);
    local int counts[10];
    local int *own = &counts[get_local_id(0)];
    *own = 5;
    CHECK(__sync_add_and_fetch(own, 2) == 7 && __sync_val_compare_and_swap(own, 7, 1) == 7);
    CHECK(__atomic_fetch_max(own, -4, __ATOMIC_RELAXED) == 1 && *own == 1);
    DONE;
}

kernel void float_atomics(void) {
    local atomic_float sum;
    local atomic_double least;
    if (get_local_id(0) == 0) {
        atomic_init(&sum, 0.5f);
        atomic_init(&least, 0);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add(&sum, get_local_id(0));
    atomic_fetch_min_explicit(&least, -1.5 * get_local_id(0), memory_order_relaxed);
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(atomic_load(&sum) == 45.5f && atomic_load(&least) == -13.5);
    CHECK(work_group_reduce_mul(2) == 1024 && work_group_scan_inclusive_or(1 << get_local_id(0)) == (2 << get_local_id(0)) - 1);
    DONE;
}

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
global atomic_half halves[2];

kernel void half_atomics(void) {
    local atomic_half most;
    if (get_local_id(0) == 0) atomic_init(&most, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add(&halves[0], (half)0.25f * get_local_id(0));
    atomic_fetch_sub(&halves[1], (half)1);
    atomic_fetch_max(&most, (half)get_local_id(0));
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    CHECK(atomic_load(&halves[0]) == 11.25f && atomic_load(&halves[1]) == -10 && atomic_load(&most) == 9);
    DONE;
}

__attribute__((intel_reqd_sub_group_size(2)))
kernel void intel_sub_groups(void) {
    uint id = get_local_id(0), lane = get_sub_group_local_id(), first = id - lane;
    CHECK(get_max_sub_group_size() == 2 && get_num_sub_groups() == 5);
    CHECK(intel_sub_group_shuffle_down(id, id + 100, 1) == (lane ? first + 100 : first + 1));
    CHECK(intel_sub_group_shuffle_up(id + 100, id, 1) == (lane ? first : first + 101));
    local uint block[20];
    intel_sub_group_block_write2(block + 2 * first, (uint2)(id, id + 50));
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(all(vload4(1, block) == (uint4)(2, 3, 52, 53)));
    CHECK(all(intel_sub_group_block_read4(block) == lane + (uint4)(0, 50, 2, 52)));
    DONE;
}

kernel void language(void) {
    enum size : uchar { SMALL, LARGE = 200 };
    __auto_type sum = LARGE + 0.5f;
    union bits { int i; float f; } cast = (union bits)1.f;
    CHECK(sizeof(enum size) == 1 && sum == 200.5f && cast.i == 0x3f800000);
    CHECK(({ __label__ end; goto end; end: 1; }) + ({ __label__ end; end: 2; }) == 3);
    DONE;
}

kernel void blocks(void) {
    int id = get_global_id(0), stored = 0, *target = &stored;
    struct pair { int a, b; } pair = {1, 2};
    int (^add)(int) = ^(int x) { return x + id + pair.b; };
    void (^store)(int) = ^(int value) { *target = value; };
    id = pair.b = 1000;
    store(add(add(1)));
    CHECK(stored == 5 + 2 * get_global_id(0));
    DONE;
}
