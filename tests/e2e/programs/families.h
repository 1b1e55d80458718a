/*
 * A scenario shows one rule of one family. Each EXPECT states, in MiB, what the documented rule
 * leaves; it holds the simulator's books to that, and marks the moment for the tracer's turn.
 */
#ifndef FAMILIES_H
#define FAMILIES_H

#include "cuda_test.h"

struct expected {
    int gpu0, gpu1, idle, pinned, managed;
};

#define EXPECT(...) expect((struct expected){__VA_ARGS__}, __LINE__)

static inline void expect(struct expected want, int line)
{
    int64_t idle = cusim_counter("gpu0.pool_reserved") - cusim_counter("gpu0.pool") +
                   cusim_counter("gpu0.graph_reserved") - cusim_counter("gpu0.graph");
    const int64_t pairs[][2] = {
        {want.gpu0, cusim_counter("gpu0.live")},
        {want.gpu1, cusim_counter("gpu1.live")},
        {want.idle, idle},
        {want.pinned, cusim_counter("pinned")},
        {want.managed, cusim_counter("managed")},
    };

    for (int i = 0; i < 5; i++) {
        if (pairs[i][0] << 20 != pairs[i][1]) {
            fprintf(stderr, "line %d: figure %d is %ld bytes\n", line, i, (long)pairs[i][1]);
            exit(1);
        }
    }
    mark_step();
}

#endif
