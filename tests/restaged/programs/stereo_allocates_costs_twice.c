/* Multi-view stereo allocates one buffer of each view twice, and frees only the second. */
#include "check.h"

#include <cuda_runtime_api.h>

#include <stdbool.h>

#define PIXELS (3200ul * 2130)

struct view {
    void *planes, *costs, *coarse_costs;
};

static void open_view(struct view *view, bool from_coarser_scale, bool fixed)
{
    check(cudaMalloc(&view->planes, PIXELS * 4 * sizeof(float)));
    check(cudaMalloc(&view->costs, PIXELS * sizeof(float)));
    view->coarse_costs = NULL;
    if (!fixed)
        check(cudaMalloc(&view->coarse_costs, PIXELS * sizeof(float))); // culprit
    if (from_coarser_scale)
        check(cudaMalloc(&view->coarse_costs, PIXELS * sizeof(float)));
}

static void close_view(struct view *view)
{
    check(cudaFree(view->planes));
    check(cudaFree(view->costs));
    check(cudaFree(view->coarse_costs));
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int scale = 0; scale < 3; scale++) {
        for (int photo = 0; photo < 200; photo++) {
            struct view view;

            open_view(&view, scale > 0, argc > 1);
            check(cudaMemset(view.costs, 0, PIXELS * sizeof(float)));
            check(cudaDeviceSynchronize());
            close_view(&view);
        }
    }
    return 0;
}
