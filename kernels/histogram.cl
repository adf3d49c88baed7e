// Counts bytes into 16 bins: first in local memory, then with one global atomic for each bin.
#define BINS 16

kernel void histogram(global const uchar *data, global uint *bins) {
    local uint counts[BINS];
    int lid = get_local_id(0), size = get_local_size(0);

    for (int bin = lid; bin < BINS; bin += size)
        counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    atomic_inc(&counts[data[get_global_id(0)] / (256 / BINS)]);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int bin = lid; bin < BINS; bin += size)
        atomic_add(&bins[bin], counts[bin]);
}
