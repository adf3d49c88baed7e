#define SQ(x) ((x) * (x))
typedef struct { float4 p; int id; } Body;
int twice(int v) { return 2 * v; }
int unused(int v) { return v; }
int sum(int n)
{
    int s = 0;
    for (int k = 0; k < n; k++)
        s += twice(k);
    return s;
}
kernel void calls(global int *out, global const int *in)
{
    int i = get_global_id(0);
    int u;
    Body b; b.id = i;
#ifdef NEVER
    u = 3;
#endif
    int j = 0;
    while (j < 2)
        j++;
    int s = sum(i % 4) +
        SQ(j);
    if (i % 8 == 5)
        printf("item %d\n", i);
    out[i] = s + in[i];
}
