/* Eight threads with small stacks build, launch and release for the given number of seconds.
   It fails on a wrong result, or if the second half of the run adds much to the memory in use. */
#include "host.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THREADS = 8, STACK = 64 << 10, NESTING = 200, ALLOWED_GROWTH = 8 << 20 };

static Host shared;
static atomic_bool stop;
static atomic_long rounds;

/* The parentheses need more stack than the thread has. */
static char *source_that_adds(int amount)
{
    char open[NESTING + 1] = "", close[NESTING + 1] = "", *source = allocate(4 * NESTING);
    memset(open, '(', NESTING);
    memset(close, ')', NESTING);
    sprintf(source,
            "kernel void add(global const int *in, global int *out)\n"
            "{ out[get_global_id(0)] = %sin[get_global_id(0)]%s + %d; }\n",
            open, close, amount);
    return source;
}

/* Even rounds use a context and a queue of their own; odd ones share. */
static void *work(void *unused)
{
    while (!stop) {
        int round = rounds++, in[ITEMS], out[ITEMS];
        Host host = round % 2 ? shared : host_open();
        for (int i = 0; i < ITEMS; i++)
            in[i] = i;
        char *source = source_that_adds(round);
        cl_program program = build_source(host, 1, (const char *[]){source}, "");
        launch(host, program, "add", in, out, sizeof out);
        for (int i = 0; i < ITEMS; i++)
            if (out[i] != i + round)
                fail("wrong result");
        CHECK(clReleaseProgram(program));
        free(source);
        if (round % 2 == 0)
            host_close(host);
    }
    return unused;
}

/* The bytes on the heap after the threads have run for this long and stopped. */
static long run_for(double seconds)
{
    pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK);
    stop = 0;
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], &small, work, NULL))
            fail("pthread_create");
    usleep(seconds * 1e6);
    stop = 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        fail("usage: threads SECONDS");
    shared = host_open();
    long before = run_for(atof(argv[1]) / 2), after = run_for(atof(argv[1]) / 2);
    host_close(shared);
    printf("%ld rounds; the second half added %ld bytes\n", rounds, after - before);
    return verdict(after - before > ALLOWED_GROWTH);
}
