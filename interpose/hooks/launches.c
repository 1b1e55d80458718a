/* Kernels' handles, and launches: the hottest path, so there is no native unwind here. */
#include "interpose/hooks/kernels.h"
#include "interpose/hooks/places.h"
#include "interpose/stack/stack.h"

CUresult cuModuleGetFunction(CUfunction *function, void *module, const char *name)
{
    struct cmt_call call = CMT_CALL(cuModuleGetFunction);

    if (CMT_FORWARD(&call, cuModuleGetFunction, function, module, name))
        cmt_kernels_add(*function, CMT_HANDLE_FUNCTION, name);
    return cmt_call_end(&call);
}

CUresult cuLibraryGetKernel(void **kernel, void *library, const char *name)
{
    struct cmt_call call = CMT_CALL(cuLibraryGetKernel);

    if (CMT_FORWARD(&call, cuLibraryGetKernel, kernel, library, name))
        cmt_kernels_add(*kernel, CMT_HANDLE_KERNEL, name);
    return cmt_call_end(&call);
}

CUresult cuKernelGetFunction(CUfunction *function, void *kernel)
{
    struct cmt_call call = CMT_CALL(cuKernelGetFunction);

    if (CMT_FORWARD(&call, cuKernelGetFunction, function, kernel))
        cmt_kernels_add(*function, CMT_HANDLE_FUNCTION, cmt_kernels_name(kernel));
    return cmt_call_end(&call);
}

/* `kernel` is the driver's handle, or else the runtime's, which only the runtime could name. */
static void launched(const struct cmt_call *call, const void *kernel, bool is_drivers,
                     CUstream stream)
{
    struct cmt_launch_event launch = {
        .function = (uintptr_t)kernel,
        .stream = cmt_place_stream(call, stream),
        .ordinal = cmt_call_device(),
        .stack = cmt_stack_capture_light(call->caller),
    };

    /* Now, since after a fault the driver will answer nothing. */
    if (cmt_record_needs_name(launch.function))
        cmt_record_kernel(launch.function, is_drivers ? cmt_kernels_name(kernel) : NULL);
    cmt_record(&(struct cmt_event){.kind = CMT_EVENT_LAUNCH, .launch = launch});
}

static CUresult end_launch(struct cmt_call *call, CUfunction kernel)
{
    if (call->result == CUDA_ERROR_OUT_OF_MEMORY)
        cmt_kernels_note_refusal(kernel);
    return cmt_call_end(call);
}

#define SHAPE_PARAMETERS                                                                   \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared_size
#define SHAPE grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_size

static CUresult launch(struct cmt_call call, CUfunction kernel, SHAPE_PARAMETERS, CUstream stream,
                       void **arguments, void **extra)
{
    if (CMT_FORWARD(&call, cuLaunchKernel, kernel, SHAPE, stream, arguments, extra))
        launched(&call, kernel, true, stream);
    return end_launch(&call, kernel);
}

CUresult cuLaunchKernel(CUfunction kernel, SHAPE_PARAMETERS, CUstream stream, void **arguments,
                        void **extra)
{
    return launch(CMT_CALL(cuLaunchKernel), kernel, SHAPE, stream, arguments, extra);
}

CUresult cuLaunchKernel_ptsz(CUfunction kernel, SHAPE_PARAMETERS, CUstream stream, void **arguments,
                             void **extra)
{
    return launch(CMT_CALL(cuLaunchKernel_ptsz), kernel, SHAPE, stream, arguments, extra);
}

static CUresult launch_together(struct cmt_call call, CUfunction kernel, SHAPE_PARAMETERS,
                                CUstream stream, void **arguments)
{
    if (CMT_FORWARD(&call, cuLaunchCooperativeKernel, kernel, SHAPE, stream, arguments))
        launched(&call, kernel, true, stream);
    return end_launch(&call, kernel);
}

CUresult cuLaunchCooperativeKernel(CUfunction kernel, SHAPE_PARAMETERS, CUstream stream,
                                   void **arguments)
{
    return launch_together(CMT_CALL(cuLaunchCooperativeKernel), kernel, SHAPE, stream, arguments);
}

CUresult cuLaunchCooperativeKernel_ptsz(CUfunction kernel, SHAPE_PARAMETERS, CUstream stream,
                                        void **arguments)
{
    return launch_together(CMT_CALL(cuLaunchCooperativeKernel_ptsz), kernel, SHAPE, stream,
                           arguments);
}

static CUresult launch_as(struct cmt_call call, const CUlaunchConfig *config, CUfunction kernel,
                          void **arguments, void **extra)
{
    if (CMT_FORWARD(&call, cuLaunchKernelEx, config, kernel, arguments, extra))
        launched(&call, kernel, true, config->hStream);
    return end_launch(&call, kernel);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel, void **arguments,
                          void **extra)
{
    return launch_as(CMT_CALL(cuLaunchKernelEx), config, kernel, arguments, extra);
}

CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction kernel, void **arguments,
                               void **extra)
{
    return launch_as(CMT_CALL(cuLaunchKernelEx_ptsz), config, kernel, arguments, extra);
}

static CUresult launch_by_runtime(struct cmt_call call, const void *stub, dim3 grid, dim3 block,
                                  void **arguments, size_t shared_size, CUstream stream)
{
    if (CMT_FORWARD(&call, cudaLaunchKernel, stub, grid, block, arguments, shared_size, stream))
        launched(&call, stub, false, stream);
    return cmt_call_end(&call);
}

CUresult cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                          size_t shared_size, CUstream stream)
{
    return launch_by_runtime(CMT_CALL(cudaLaunchKernel), stub, grid, block, arguments, shared_size,
                             stream);
}

CUresult cudaLaunchKernel_ptsz(const void *stub, dim3 grid, dim3 block, void **arguments,
                               size_t shared_size, CUstream stream)
{
    return launch_by_runtime(CMT_CALL(cudaLaunchKernel_ptsz), stub, grid, block, arguments,
                             shared_size, stream);
}
