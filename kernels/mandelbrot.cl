// Draws the Mandelbrot set, on which neighbours loop for very different times.
// Try --global 640,480 --out pictures.
#define LIMIT 100

int escape_time(float2 c) {
    float2 z = 0;
    int steps = 0;
    while (steps < LIMIT && dot(z, z) <= 4) {
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
        steps++;
    }
    return steps;
}

kernel void mandelbrot(write_only image2d_t out) {
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    float2 size = convert_float2(get_image_dim(out));
    float2 c = (convert_float2(pixel) - size * (float2)(0.7f, 0.5f)) * (2.4f / size.y);
    int steps = escape_time(c);
    float shade = steps == LIMIT ? 0 : sqrt((float)steps / LIMIT);
    write_imagef(out, pixel, (float4)(shade * shade, shade, sqrt(shade), 1));
}
