// A parameter of each sort that a data file can fill.
typedef struct { char c; float3 p; long n[2]; } Record;
kernel void data(global float *floats, global uchar4 *chars, global Record *records, read_only image2d_t image,
                 Record record)
{
    floats[0] += chars[0].x + records[0].c + get_image_width(image) + record.c;
}
