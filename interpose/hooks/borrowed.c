/* Memory of another process or API. It is noted, never counted, and its release is forwarded. */
#include "interpose/hooks/call.h"

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shareable,
                                        int type)
{
    struct cmt_call call = CMT_CALL(cuMemImportFromShareableHandle);

    if (CMT_FORWARD(&call, cuMemImportFromShareableHandle, handle, shareable, type)) {
        /* Importing our own export may give its handle again, which then needs two releases. */
        cmt_record_retain(*handle, 0);
        cmt_record_borrowing();
    }
    return cmt_call_end(&call);
}

static CUresult open_handle(struct cmt_call call, CUdeviceptr *address, CUipcMemHandle handle,
                            unsigned flags)
{
    if (CMT_FORWARD(&call, cuIpcOpenMemHandle, address, handle, flags))
        cmt_record_borrowing();
    return cmt_call_end(&call);
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    return open_handle(CMT_CALL(cuIpcOpenMemHandle), address, handle, flags);
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    return open_handle(CMT_CALL(cuIpcOpenMemHandle_v2), address, handle, flags);
}

CUresult cuMemPoolImportPointer(CUdeviceptr *address, CUmemoryPool pool, void *exported)
{
    struct cmt_call call = CMT_CALL(cuMemPoolImportPointer);

    if (CMT_FORWARD(&call, cuMemPoolImportPointer, address, pool, exported))
        cmt_record_borrowing();
    return cmt_call_end(&call);
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, void *memory, const void *buffer)
{
    struct cmt_call call = CMT_CALL(cuExternalMemoryGetMappedBuffer);

    if (CMT_FORWARD(&call, cuExternalMemoryGetMappedBuffer, address, memory, buffer))
        cmt_record_borrowing();
    return cmt_call_end(&call);
}
