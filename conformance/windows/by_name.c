/* Loads the library that its argument names. It calls that library's `overrun`, or else names the first platform. */
#include <stdio.h>
#include <windows.h>

int main(int count, char **words)
{
    HMODULE library = count == 2 ? LoadLibraryA(words[1]) : NULL;
    if (!library)
        return 3;
    void (*overrun)(void) = (void *)GetProcAddress(library, "overrun");
    if (overrun)
        return overrun(), 0;
    int (*list)(unsigned, void **, unsigned *) = (void *)GetProcAddress(library, "clGetPlatformIDs");
    int (*ask)(void *, unsigned, size_t, void *, size_t *) = (void *)GetProcAddress(library, "clGetPlatformInfo");
    void *platform;
    char name[100];
    enum { PLATFORM_NAME = 0x0902 };
    if (list(1, &platform, NULL) || ask(platform, PLATFORM_NAME, sizeof name, name, NULL))
        return 4;
    printf("platform %s\n", name);
    return !FreeLibrary(library);
}
