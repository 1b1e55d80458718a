/*
 * The little of cuBLAS and cuBLASLt that PyTorch calls. Nothing is computed, but a product launches
 * a kernel, and a handle takes device memory through a private copy of the runtime, as NVIDIA's
 * does. This is preloaded in front of the real libraries, which supply the names that nobody calls.
 * Trailing parameters that are not used are left out.
 */
#include <cuda_runtime_api.h>

#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define HANDLE_BYTES (8 << 20)
#define HEURISTIC_RESULT_BYTES 96

enum status {
    SUCCESS = 0,
    ALLOC_FAILED = 3,
    EXECUTION_FAILED = 13
};

struct handle {
    void *memory;
    cudaStream_t stream;
};

void simulated_gemm_kernel(void)
{
}

static enum status multiply(cudaStream_t stream)
{
    dim3 one = {1, 1, 1};

    return cudaLaunchKernel(simulated_gemm_kernel, one, one, NULL, 0, stream) ? EXECUTION_FAILED
                                                                              : SUCCESS;
}

enum status cublasCreate_v2(struct handle **out)
{
    struct handle *handle = calloc(1, sizeof(*handle));

    if (!handle || cudaMalloc(&handle->memory, HANDLE_BYTES)) {
        free(handle);
        return ALLOC_FAILED;
    }
    *out = handle;
    return SUCCESS;
}

enum status cublasDestroy_v2(struct handle *handle)
{
    cudaFree(handle->memory);
    free(handle);
    return SUCCESS;
}

enum status cublasSetStream_v2(struct handle *handle, cudaStream_t stream)
{
    handle->stream = stream;
    return SUCCESS;
}

enum status cublasLtMatmul(void *handle, void *operation, void *alpha, void *a, void *a_layout,
                           void *b, void *b_layout, void *beta, void *c, void *c_layout, void *d,
                           void *d_layout, void *algorithm, void *workspace, size_t workspace_bytes,
                           cudaStream_t stream)
{
    return multiply(stream);
}

enum status cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a_layout,
                                           void *b_layout, void *c_layout, void *d_layout,
                                           void *preference, int wanted, void *results, int *count)
{
    memset(results, 0, HEURISTIC_RESULT_BYTES);
    *count = 1;
    return SUCCESS;
}

#define PRODUCT(name)                       \
    enum status name(struct handle *handle) \
    {                                       \
        return multiply(handle->stream);    \
    }
#define GETTER(name)                                   \
    enum status name(struct handle *handle, int *mode) \
    {                                                  \
        *mode = 0;                                     \
        return SUCCESS;                                \
    }
#define CREATOR(name)            \
    enum status name(void **out) \
    {                            \
        *out = out;              \
        return SUCCESS;          \
    }
#define IGNORED(name)      \
    enum status name(void) \
    {                      \
        return SUCCESS;    \
    }

PRODUCT(cublasSgemm_v2)
PRODUCT(cublasDgemm_v2)
PRODUCT(cublasSgemv_v2)
PRODUCT(cublasDgemv_v2)
PRODUCT(cublasSdot_v2)
PRODUCT(cublasDdot_v2)
PRODUCT(cublasDotEx)
PRODUCT(cublasSgemmEx)
PRODUCT(cublasGemmEx)
PRODUCT(cublasSgemmStridedBatched)
PRODUCT(cublasDgemmStridedBatched)
PRODUCT(cublasGemmStridedBatchedEx)
GETTER(cublasGetMathMode)
GETTER(cublasGetPointerMode_v2)
CREATOR(cublasLtCreate)
CREATOR(cublasLtMatmulDescCreate)
CREATOR(cublasLtMatmulPreferenceCreate)
CREATOR(cublasLtMatrixLayoutCreate)
IGNORED(cublasSetMathMode)
IGNORED(cublasSetPointerMode_v2)
IGNORED(cublasSetSmCountTarget)
IGNORED(cublasSetWorkspace_v2)
IGNORED(cublasLtDestroy)
IGNORED(cublasLtMatmulAlgoCheck)
IGNORED(cublasLtMatmulAlgoConfigGetAttribute)
IGNORED(cublasLtMatmulAlgoConfigSetAttribute)
IGNORED(cublasLtMatmulAlgoInit)
IGNORED(cublasLtMatmulDescDestroy)
IGNORED(cublasLtMatmulDescSetAttribute)
IGNORED(cublasLtMatmulPreferenceDestroy)
IGNORED(cublasLtMatmulPreferenceSetAttribute)
IGNORED(cublasLtMatrixLayoutDestroy)
IGNORED(cublasLtMatrixLayoutSetAttribute)
