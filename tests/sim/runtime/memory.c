/* The runtime's memory calls. Its structs for pools and IPC are laid out as the driver's are. */
#include "tests/sim/runtime/runtime.h"

#include <string.h>

/* Unlike the driver, the runtime takes a size of 0, and gives NULL for it. */
#define UNLESS_EMPTY(result) (bytes ? (result) : (*out = NULL, cudaSuccess))

static cudaError_t allocate_3d(struct cudaPitchedPtr *out, struct cudaExtent extent)
{
    out->xsize = extent.width;
    out->ysize = extent.height;
    return DRIVER(cuMemAllocPitch_v2, (CUdeviceptr *)&out->ptr, &out->pitch, extent.width,
                  extent.height * extent.depth, 16);
}

static CUDA_ARRAY3D_DESCRIPTOR array_shape(const struct cudaChannelFormatDesc *format,
                                           struct cudaExtent extent, unsigned flags)
{
    return (CUDA_ARRAY3D_DESCRIPTOR){
        .Width = extent.width,
        .Height = extent.height,
        .Depth = extent.depth,
        .Format = format->x == 8    ? CU_AD_FORMAT_UNSIGNED_INT8
                  : format->x == 16 ? CU_AD_FORMAT_HALF
                                    : CU_AD_FORMAT_FLOAT,
        .NumChannels = !!format->x + !!format->y + !!format->z + !!format->w,
        .Flags = flags,
    };
}

static cudaError_t create_array(cudaArray_t *out, CUDA_ARRAY3D_DESCRIPTOR shape)
{
    return DRIVER(cuArray3DCreate_v2, (CUarray *)out, &shape);
}

static cudaError_t create_mipmaps(cudaMipmappedArray_t *out, CUDA_ARRAY3D_DESCRIPTOR shape,
                                  unsigned levels)
{
    return DRIVER(cuMipmappedArrayCreate, (CUmipmappedArray *)out, &shape, levels);
}

static cudaError_t open_handle(void **out, const cudaIpcMemHandle_t *handle, unsigned flags)
{
    CUipcMemHandle same;

    memcpy(&same, handle, sizeof(same));
    return DRIVER(cuIpcOpenMemHandle_v2, (CUdeviceptr *)out, same, flags);
}

static cudaError_t describe_pointer(struct cudaPointerAttributes *out, const void *pointer)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0, is_managed = 0;
    void *values[] = {&type, &is_managed, &out->device};
    cudaError_t result = DRIVER(cuPointerGetAttributes, 3, attributes, values, (uintptr_t)pointer);

    out->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    out->devicePointer = type ? (void *)pointer : NULL;
    out->hostPointer = out->type == cudaMemoryTypeDevice ? NULL : (void *)pointer;
    return result;
}

static cudaError_t copy_rows(uintptr_t to, size_t to_pitch, uintptr_t from, size_t from_pitch,
                             size_t width, size_t height, cudaStream_t stream)
{
    cudaError_t result = cudaSuccess;

    for (size_t row = 0; row < height && !result; row++)
        result = DRIVER(cuMemcpyAsync, to + row * to_pitch, from + row * from_pitch, width, stream);
    return result;
}

API(cudaMalloc, context, (void **out, size_t bytes),
    UNLESS_EMPTY(DRIVER(cuMemAlloc_v2, (CUdeviceptr *)out, bytes)))
API(cudaMallocManaged, context, (void **out, size_t bytes, unsigned flags),
    UNLESS_EMPTY(DRIVER(cuMemAllocManaged, (CUdeviceptr *)out, bytes, flags)))
API(cudaMallocPitch, context, (void **out, size_t *pitch, size_t width, size_t height),
    DRIVER(cuMemAllocPitch_v2, (CUdeviceptr *)out, pitch, width, height, 16))
API(cudaMalloc3D, context, (struct cudaPitchedPtr * out, struct cudaExtent extent),
    allocate_3d(out, extent))
API(cudaFree, context, (void *pointer),
    pointer ? DRIVER(cuMemFree_v2, (uintptr_t)pointer) : cudaSuccess)
API(cudaMemGetInfo, context, (size_t * free_bytes, size_t *total_bytes),
    DRIVER(cuMemGetInfo_v2, free_bytes, total_bytes))
API(cudaPointerGetAttributes, driver, (struct cudaPointerAttributes * out, const void *pointer),
    describe_pointer(out, pointer))

API(cudaMallocHost, context, (void **out, size_t bytes),
    UNLESS_EMPTY(DRIVER(cuMemHostAlloc, out, bytes, 0)))
API(cudaHostAlloc, context, (void **out, size_t bytes, unsigned flags),
    UNLESS_EMPTY(DRIVER(cuMemHostAlloc, out, bytes, flags)))
API(cudaFreeHost, context, (void *pointer), DRIVER(cuMemFreeHost, pointer))
API(cudaHostRegister, context, (void *pointer, size_t bytes, unsigned flags),
    DRIVER(cuMemHostRegister_v2, pointer, bytes, flags))
API(cudaHostUnregister, context, (void *pointer), DRIVER(cuMemHostUnregister, pointer))
API(cudaHostGetDevicePointer, context, (void **out, void *pointer, unsigned flags),
    DRIVER(cuMemHostGetDevicePointer_v2, (CUdeviceptr *)out, pointer, flags))

API(cudaMallocArray, context,
    (cudaArray_t * out, const struct cudaChannelFormatDesc *format, size_t width, size_t height,
     unsigned flags),
    create_array(out, array_shape(format, (struct cudaExtent){width, height, 0}, flags)))
API(cudaMalloc3DArray, context,
    (cudaArray_t * out, const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
     unsigned flags),
    create_array(out, array_shape(format, extent, flags)))
API(cudaMallocMipmappedArray, context,
    (cudaMipmappedArray_t * out, const struct cudaChannelFormatDesc *format,
     struct cudaExtent extent, unsigned levels, unsigned flags),
    create_mipmaps(out, array_shape(format, extent, flags), levels))
API(cudaFreeArray, context, (cudaArray_t array),
    array ? DRIVER(cuArrayDestroy, (CUarray)array) : cudaSuccess)
API(cudaFreeMipmappedArray, context, (cudaMipmappedArray_t array),
    array ? DRIVER(cuMipmappedArrayDestroy, (CUmipmappedArray)array) : cudaSuccess)

STREAM_API(cudaMallocAsync, (void **out, size_t bytes, cudaStream_t stream), cuMemAllocAsync,
           (CUdeviceptr *)out, bytes, stream)
STREAM_API(cudaMallocFromPoolAsync,
           (void **out, size_t bytes, cudaMemPool_t pool, cudaStream_t stream),
           cuMemAllocFromPoolAsync, (CUdeviceptr *)out, bytes, pool, stream)
STREAM_API(cudaFreeAsync, (void *pointer, cudaStream_t stream), cuMemFreeAsync, (uintptr_t)pointer,
           stream)
API(cudaDeviceGetDefaultMemPool, driver, (cudaMemPool_t * out, int device),
    DRIVER(cuDeviceGetDefaultMemPool, out, device))
API(cudaDeviceGetMemPool, driver, (cudaMemPool_t * out, int device),
    DRIVER(cuDeviceGetMemPool, out, device))
API(cudaDeviceSetMemPool, driver, (int device, cudaMemPool_t pool),
    DRIVER(cuDeviceSetMemPool, device, pool))
API(cudaMemPoolCreate, context, (cudaMemPool_t * out, const struct cudaMemPoolProps *properties),
    DRIVER(cuMemPoolCreate, out, (const CUmemPoolProps *)properties))
API(cudaMemPoolDestroy, driver, (cudaMemPool_t pool), DRIVER(cuMemPoolDestroy, pool))
API(cudaMemPoolTrimTo, driver, (cudaMemPool_t pool, size_t bytes),
    DRIVER(cuMemPoolTrimTo, pool, bytes))
API(cudaMemPoolGetAttribute, driver, (cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value),
    DRIVER(cuMemPoolGetAttribute, pool, (CUmemPool_attribute)which, value))
API(cudaMemPoolSetAttribute, driver, (cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value),
    DRIVER(cuMemPoolSetAttribute, pool, (CUmemPool_attribute)which, value))
API(cudaMemPoolSetAccess, driver,
    (cudaMemPool_t pool, const struct cudaMemAccessDesc *access, size_t count), cudaSuccess)

API(cudaIpcGetMemHandle, context, (cudaIpcMemHandle_t * handle, void *pointer),
    DRIVER(cuIpcGetMemHandle, (CUipcMemHandle *)handle, (uintptr_t)pointer))
API(cudaIpcOpenMemHandle, context, (void **out, cudaIpcMemHandle_t handle, unsigned flags),
    open_handle(out, &handle, flags))
API(cudaIpcCloseMemHandle, context, (void *pointer),
    DRIVER(cuIpcCloseMemHandle, (uintptr_t)pointer))

API(cudaMemcpy, context, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind),
    DRIVER(cuMemcpy, (uintptr_t)to, (uintptr_t)from, bytes))
API(cudaMemcpy_ptds, context, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind),
    DRIVER(cuMemcpy_ptds, (uintptr_t)to, (uintptr_t)from, bytes))
STREAM_API(cudaMemcpyAsync,
           (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
            cudaStream_t stream),
           cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, bytes, stream)
API(cudaMemcpyPeerAsync, context,
    (void *to, int to_device, const void *from, int from_device, size_t bytes, cudaStream_t stream),
    DRIVER(cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, bytes, stream))
API(cudaMemcpy2DAsync, context,
    (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
     enum cudaMemcpyKind kind, cudaStream_t stream),
    copy_rows((uintptr_t)to, to_pitch, (uintptr_t)from, from_pitch, width, height, stream))
API(cudaMemset, context, (void *to, int value, size_t bytes),
    DRIVER(cuMemsetD8_v2, (uintptr_t)to, value, bytes))
STREAM_API(cudaMemsetAsync, (void *to, int value, size_t bytes, cudaStream_t stream),
           cuMemsetD8Async, (uintptr_t)to, value, bytes, stream)
