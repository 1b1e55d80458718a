/* The peak, 300 MiB, is held by two functions of which one has let go by the end. */
#include "cuda_test.h"

#define TAKER(name)                     \
    void *name(size_t bytes)            \
    {                                   \
        void *memory;                   \
                                        \
        OK(cudaMalloc(&memory, bytes)); \
        return memory;                  \
    }

TAKER(before_the_peak)
TAKER(throughout)
TAKER(at_the_peak)
TAKER(after_the_peak)

int main(void)
{
    OK(cudaFree(before_the_peak(250 * MiB)));
    throughout(100 * MiB);
    OK(cudaFree(at_the_peak(200 * MiB)));
    after_the_peak(50 * MiB);
    return 0;
}
