/* A stand-in for the CUDA runtime and cuBLAS, to preload where there is no GPU.
 *
 * It computes nothing. All host code runs as it would on an H100, ggml's checks of each op
 * included, and a launch or an allocation past that card's limits fails as it would there. Its
 * device pointers are not mapped, so host code that reads one crashes.
 *
 * STAND_IN_MIB sets the size of its memory. */
#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, MULTIPROCESSORS = 132, MAX_SHARED = 227 << 10, MAX_GRID = 65535 };

static _Atomic size_t allocated;
static _Thread_local cudaError_t last_error;

static size_t capacity(void) {
    const char * mib = getenv("STAND_IN_MIB");
    return (mib ? strtoull(mib, NULL, 10) : 80000) << 20;
}

cudaError_t cudaGetLastError(void) {
    const cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t cudaPeekAtLastError(void) {
    return last_error;
}

/* ---- The device ---- */

cudaError_t cudaGetDeviceCount(int * count) {
    return *count = 1, cudaSuccess;
}

cudaError_t cudaGetDevice(int * device) {
    return *device = 0, cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp * properties, int device) {
    *properties = (struct cudaDeviceProp){.name = "stand-in",
                                          .totalGlobalMem = capacity(),
                                          .sharedMemPerBlock = 48 << 10,
                                          .sharedMemPerBlockOptin = MAX_SHARED,
                                          .warpSize = 32,
                                          .multiProcessorCount = MULTIPROCESSORS,
                                          .major = 9};
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int * value, enum cudaDeviceAttr attribute, int device) {
    switch (attribute) {
    case cudaDevAttrMultiProcessorCount: return *value = MULTIPROCESSORS, cudaSuccess;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return *value = MAX_SHARED, cudaSuccess;
    case cudaDevAttrCooperativeLaunch: return *value = 1, cudaSuccess;
    default: return last_error = cudaErrorNotSupported;
    }
}

cudaError_t cudaDeviceGetPCIBusId(char * id, int size, int device) {
    return *id = 0, cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes * attributes, const void * kernel) {
    *attributes = (struct cudaFuncAttributes){.ptxVersion = 90};
    return cudaSuccess;
}

/* ---- Memory: the page before an allocation holds its size ---- */

cudaError_t cudaMalloc(void ** pointer, size_t size) {
    if ((allocated += size) > capacity()) {
        allocated -= size;
        return last_error = cudaErrorMemoryAllocation;
    }
    size_t * head = mmap(NULL, PAGE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (head == MAP_FAILED || mprotect(head, PAGE, PROT_READ | PROT_WRITE)) abort();
    *head = size;
    return *pointer = (char *)head + PAGE, cudaSuccess;
}

cudaError_t cudaFree(void * pointer) {
    if (!pointer) return cudaSuccess;
    size_t * head = (size_t *)((char *)pointer - PAGE);
    allocated -= *head;
    munmap(head, PAGE + *head);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t * free, size_t * total) {
    return *total = capacity(), *free = *total - allocated, cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void * to, const void * from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (kind == cudaMemcpyDeviceToHost) memset(to, 0, size);
    return cudaSuccess;
}

/* ---- Launches ---- */

static cudaError_t launch(dim3 grid, dim3 block, size_t shared) {
    const size_t threads = (size_t)block.x * block.y * block.z;
    const bool fits = grid.x && grid.x < 1u << 31 && grid.y && grid.y <= MAX_GRID && grid.z &&
                      grid.z <= MAX_GRID && threads && threads <= 1024 && block.z <= 64 &&
                      shared <= MAX_SHARED;
    return fits ? cudaSuccess : (last_error = cudaErrorInvalidConfiguration);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t * config, const void * kernel,
                                void ** arguments) {
    return launch(config->gridDim, config->blockDim, config->dynamicSmemBytes);
}

/* nvcc turns kernel<<<...>>>() into a push, a pop, and a launch with what was popped. */
static _Thread_local cudaLaunchConfig_t pushed;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    return pushed = (cudaLaunchConfig_t){grid, block, shared, stream}, 0;
}

cudaError_t __cudaLaunchKernel(void) {
    return cudaLaunchKernelExC(&pushed, NULL, NULL);
}

/* ---- Calls whose arguments do not matter. Their own names are declared with other types. ---- */

#define SUCCEEDS(name)                                                                             \
    int succeeds_##name(void) __asm__(#name);                                                      \
    int succeeds_##name(void) {                                                                    \
        return 0;                                                                                  \
    }
SUCCEEDS(__cudaGetKernel)
SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaMemcpy2DAsync)
SUCCEEDS(cudaMemset)
SUCCEEDS(cudaMemsetAsync)
SUCCEEDS(cudaSetDevice)
SUCCEEDS(cudaStreamCreateWithFlags)
SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamSynchronize)
SUCCEEDS(cublasCreate_v2)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasGemmBatchedEx)
SUCCEEDS(cublasGemmEx)
SUCCEEDS(cublasGemmStridedBatchedEx)
SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSgemm_v2)
