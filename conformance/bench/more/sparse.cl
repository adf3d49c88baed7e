// A sparse matrix times a vector: rows of different lengths, and gathers all over the vector.
kernel void sparse(global const uchar *lengths, global const ushort *columns, global const float *values,
                   global const float *x, global float *out) {
    size_t row = get_global_id(0), first = 32 * row;
    float sum = 0.0f;
    for (size_t k = first; k < first + lengths[row] % 32; k++)
        sum += values[k] * x[columns[k]];
    out[row] = sum;
}
