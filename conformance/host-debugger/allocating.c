// Gets to a breakpoint while another thread is inside the allocator.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

extern volatile int is_locked;
void patient_malloc(void);

static volatile pid_t allocating;

static void *allocate(void *unused)
{
    allocating = gettid();
    patient_malloc();
    for (;;)
        pause();
    return unused;
}

static int is_asleep(pid_t thread)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    fscanf(file, "%*d %*s %c", &state);
    fclose(file);
    return state == 'S';
}

static void arrive(void) {}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, allocate, NULL);
    while (!is_locked || !is_asleep(allocating))
        usleep(1000);
    arrive();
}
