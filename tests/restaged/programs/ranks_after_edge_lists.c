/* A graph is built from edge lists in stream-ordered memory. Ranking starts without waiting. */
#include "check.h"

#include <cuda_runtime_api.h>

#define EDGES 330000000ul
#define VERTICES 42000000ul
#define SEEDS 16

static void *build_graph(cudaStream_t stream)
{
    void *columns, *lists[4];

    check(cudaMalloc(&columns, EDGES * sizeof(int)));
    for (int i = 0; i < 4; i++) /* sources and targets, as read and as sorted */
        check(cudaMallocAsync(&lists[i], EDGES * sizeof(int), stream)); // culprit
    check(
        cudaMemcpyAsync(columns, lists[3], EDGES * sizeof(int), cudaMemcpyDeviceToDevice, stream));
    for (int i = 0; i < 4; i++)
        check(cudaFreeAsync(lists[i], stream)); // culprit
    return columns;
}

int main(int argc, char **argv)
{
    cudaStream_t stream;
    void *graph, *ranks;

    (void)argv;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    graph = build_graph(stream);
    if (argc > 1)
        check(cudaStreamSynchronize(stream));
    check(cudaMalloc(&ranks, VERTICES * SEEDS * sizeof(float))); // culprit
    check(cudaMemsetAsync(ranks, 0, VERTICES * SEEDS * sizeof(float), stream));
    check(cudaFree(ranks));
    check(cudaFree(graph));
    return 0;
}
