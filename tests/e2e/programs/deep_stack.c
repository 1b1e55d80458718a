/* Allocates under 300 frames. */
#include "cuda_test.h"

int descend(int frames)
{
    void *memory;

    return frames > 1 ? descend(frames - 1) : (int)cudaMalloc(&memory, MiB);
}

int main(void)
{
    return descend(300);
}
