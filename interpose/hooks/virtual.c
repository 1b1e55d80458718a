/* Virtual memory: reservations, physical memory and mappings. */
#include "interpose/dump/dump.h"
#include "interpose/hooks/places.h"

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    struct cmt_call call = CMT_CALL(cuMemAddressReserve);

    if (CMT_FORWARD(&call, cuMemAddressReserve, address, size, alignment, hint, flags))
        cmt_record_reserve(*address, size);
    return cmt_call_end_request(&call, &(struct cmt_allocation){.size_bytes = size,
                                                                .ordinal = CMT_CURRENT_DEVICE,
                                                                .kind = CMT_BLOCK_PHYSICAL});
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    struct cmt_call call = CMT_CALL(cuMemAddressFree);

    /* Forget it first: once the driver has the addresses back, another thread may reserve them. */
    if (cmt_call_is_recorded(&call))
        cmt_record_unreserve(address, size);
    CMT_FORWARD(&call, cuMemAddressFree, address, size);
    return cmt_call_end(&call);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    struct cmt_call call = CMT_CALL(cuMemCreate);
    struct cmt_allocation allocation = {
        .size_bytes = size, .ordinal = CMT_NONE, .kind = CMT_BLOCK_PHYSICAL};

    if (CMT_FORWARD(&call, cuMemCreate, handle, size, properties, flags))
        allocation.key = *handle;
    if (properties)
        cmt_place_allocation(&allocation, properties->location, properties->type);
    return cmt_call_end_allocation(&call, &allocation);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct cmt_call call = CMT_CALL(cuMemRelease);
    struct cmt_release release = cmt_call_begin_release(&call, CMT_BLOCK_PHYSICAL, handle);

    CMT_FORWARD(&call, cuMemRelease, handle);
    return cmt_call_end_release(&call, &release);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct cmt_call call = CMT_CALL(cuMemMap);

    if (CMT_FORWARD(&call, cuMemMap, address, size, offset, handle, flags))
        cmt_record_map(address, size, handle);
    return cmt_call_end(&call);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    struct cmt_call call = CMT_CALL(cuMemUnmap);

    if (cmt_call_is_recorded(&call))
        cmt_dump_before_release();
    if (CMT_FORWARD(&call, cuMemUnmap, address, size))
        cmt_record_unmap(address, size);
    return cmt_call_end(&call);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    struct cmt_call call = CMT_CALL(cuMemRetainAllocationHandle);

    if (CMT_FORWARD(&call, cuMemRetainAllocationHandle, handle, address))
        cmt_record_retain(*handle, (uintptr_t)address);
    return cmt_call_end(&call);
}

CUresult cuMemExportToShareableHandle(void *shareable, CUmemGenericAllocationHandle handle,
                                      int type, unsigned long long flags)
{
    struct cmt_call call = CMT_CALL(cuMemExportToShareableHandle);

    if (CMT_FORWARD(&call, cuMemExportToShareableHandle, shareable, handle, type, flags))
        cmt_record_share(handle);
    return cmt_call_end(&call);
}
