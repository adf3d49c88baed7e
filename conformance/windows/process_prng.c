/* Rust takes random bytes from bcryptprimitives.dll, which Wine 8 lacks. This takes the place of that import. */
#include <windows.h>

BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T size) {
    BOOLEAN(NTAPI * generate)(PVOID, ULONG) = (void *)GetProcAddress(LoadLibraryA("advapi32.dll"), "SystemFunction036");
    return generate(bytes, (ULONG)size);
}

void *__imp_ProcessPrng = ProcessPrng;
