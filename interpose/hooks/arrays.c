/* CUDA arrays. The driver does not tell their size, so it is worked out, without its padding. */
#include "interpose/hooks/call.h"
#include "lib/base/macros.h"

/* Runs of CUarray_format values. Those with `channels` take no notice of the descriptor's. */
static const struct format {
    uint8_t first, last;
    uint8_t bits; /* of one channel of one element */
    uint8_t channels;
} formats[] = {
    {0x01, 0x01, 8, 0},  {0x02, 0x02, 16, 0}, {0x03, 0x03, 32, 0}, /* unsigned */
    {0x08, 0x08, 8, 0},  {0x09, 0x09, 16, 0}, {0x0a, 0x0a, 32, 0}, /* signed */
    {0x10, 0x10, 16, 0}, {0x20, 0x20, 32, 0},                      /* half, float */
    {0x50, 0x50, 32, 1},                                           /* 10-10-10-2 */
    {0x91, 0x92, 4, 1},  {0x93, 0x96, 8, 1},  {0x97, 0x98, 4, 1},  /* BC1, BC2 and 3, BC4 */
    {0x99, 0x9e, 8, 1},                                            /* BC5 to 7 */
    {0xb0, 0xb0, 12, 1},                                           /* NV12 */
    {0xc0, 0xc2, 8, 0},  {0xc3, 0xc5, 16, 0},                      /* normalised, unsigned */
    {0xc6, 0xc8, 8, 0},  {0xc9, 0xcb, 16, 0},                      /* and signed */
};

static uint64_t element_bits(const CUDA_ARRAY3D_DESCRIPTOR *array)
{
    for (size_t i = 0; i < CMT_COUNT(formats); i++)
        if (array->Format >= formats[i].first && array->Format <= formats[i].last)
            return (uint64_t)formats[i].bits *
                   (formats[i].channels ? formats[i].channels : array->NumChannels);
    return 8 * (uint64_t)array->NumChannels;
}

static uint64_t estimate(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned level_count)
{
    bool has_layers = array->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t total_bytes = 0;

    /* These own no memory until some is mapped into them. */
    if (array->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    for (unsigned level = 0; level < CMT_MIN(CMT_MAX(level_count, 1), 64); level++) {
        uint64_t width = array->Width >> level;
        uint64_t height = array->Height >> level;
        uint64_t depth = array->Depth >> (has_layers ? 0 : level);

        if (!width && !height && (!depth || has_layers))
            break;

        uint64_t plane = cmt_call_product(CMT_MAX(width, 1), CMT_MAX(height, 1));

        total_bytes +=
            cmt_call_product(cmt_call_product(plane, CMT_MAX(depth, 1)), element_bits(array)) / 8;
    }
    return total_bytes;
}

/* The descriptor is read only if the driver got as far as reading it too. */
static bool was_valid(const struct cmt_call *call)
{
    return call->result == CUDA_SUCCESS || call->result == CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult end_array(struct cmt_call *call, const CUarray *handle,
                          const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned level_count)
{
    return cmt_call_end_plain(call, call->result == CUDA_SUCCESS ? (uintptr_t)*handle : 0,
                              was_valid(call) ? estimate(array, level_count) : 0, CMT_MEMORY_DEVICE,
                              CMT_BLOCK_ARRAY);
}

CUresult cuArrayCreate_v2(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *array)
{
    struct cmt_call call = CMT_CALL(cuArrayCreate_v2);
    CUDA_ARRAY3D_DESCRIPTOR flat = {0};

    CMT_FORWARD(&call, cuArrayCreate_v2, handle, array);
    if (was_valid(&call))
        flat = (CUDA_ARRAY3D_DESCRIPTOR){array->Width,  array->Height,      0,
                                         array->Format, array->NumChannels, 0};
    return end_array(&call, handle, &flat, 1);
}

CUresult cuArray3DCreate_v2(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *array)
{
    struct cmt_call call = CMT_CALL(cuArray3DCreate_v2);

    CMT_FORWARD(&call, cuArray3DCreate_v2, handle, array);
    return end_array(&call, handle, array, 1);
}

CUresult cuMipmappedArrayCreate(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *array,
                                unsigned level_count)
{
    struct cmt_call call = CMT_CALL(cuMipmappedArrayCreate);

    CMT_FORWARD(&call, cuMipmappedArrayCreate, handle, array, level_count);
    return end_array(&call, handle, array, level_count);
}

static CUresult destroy(struct cmt_call call, CUarray handle)
{
    struct cmt_release release = cmt_call_begin_release(&call, CMT_BLOCK_ARRAY, (uintptr_t)handle);

    CMT_FORWARD(&call, cuArrayDestroy, handle);
    return cmt_call_end_release(&call, &release);
}

CUresult cuArrayDestroy(CUarray handle)
{
    return destroy(CMT_CALL(cuArrayDestroy), handle);
}

CUresult cuMipmappedArrayDestroy(CUarray handle)
{
    return destroy(CMT_CALL(cuMipmappedArrayDestroy), handle);
}
