kernel void race(global int *out, local int *tile) {
    int id = get_local_id(0);
    tile[id] = id;
    out[id] = tile[7 - id];
}
