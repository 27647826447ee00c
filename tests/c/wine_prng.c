/* bcryptprimitives.dll for Wine 8, which lacks it. Python packages written in Rust import this. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE * bytes, SIZE_T count) {
    return RtlGenRandom(bytes, (ULONG)count);
}
