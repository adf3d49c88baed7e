// Stands in for an allocator that holds its lock. It is built without debug information, as libc is.
#include <sys/epoll.h>

volatile int is_locked;

// The wait ends only when a debugger stops the thread and lets it go on.
void patient_malloc(void)
{
    struct epoll_event event;
    int nothing = epoll_create1(0);
    is_locked = 1;
    epoll_wait(nothing, &event, 1, -1);
    is_locked = 0;
}
