/* Allocates from an inlined call in a static function: what only debug information can tell. */
#include <cuda.h>

namespace solver
{

static inline __attribute__((always_inline)) int take(CUdeviceptr *address)
{
    return cuMemAlloc(address, 64 << 20); /* line: take */
}

static __attribute__((noinline)) int prepare(CUdeviceptr *address)
{
    int result = take(address); /* line: prepare */

    return result || !*address;
}

} // namespace solver

int main()
{
    CUcontext context;
    CUdeviceptr address = VERSION;

    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 1;
    return solver::prepare(&address) ? 1 : 0; /* line: main */
}
