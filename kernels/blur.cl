// A box blur of an image. Try --global 640,480 --arg in=@photo.png --out pictures.
constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void blur(read_only image2d_t in, write_only image2d_t out, int radius) {
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += read_imagef(in, edge, pixel + (int2)(dx, dy));
    int side = 2 * radius + 1;
    write_imagef(out, pixel, sum / (side * side));
}
