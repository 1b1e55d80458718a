/*
 * hold MIB...: takes that much of each GPU in turn, in the first half plain and in the rest
 * stream-ordered; marks the moment as "held", and waits for the end of its input.
 */
#include "cuda_test.h"

int main(int count, char **arguments)
{
    for (int device = 0; device < count - 1; device++) {
        size_t bytes = strtoul(arguments[device + 1], NULL, 10) * MiB;
        CUdeviceptr address;

        use_primary(device);
        OK(cuMemAlloc_v2(&address, bytes / 2));
        OK(cuMemAllocAsync(&address, bytes / 2, NULL));
    }
    mark("held");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
