/* The reader's clocks. */
#ifndef CMT_IO_CLOCK_H
#define CMT_IO_CLOCK_H

#include <time.h>

#include "lib/base/units.h"

/* CLOCK_REALTIME for dates, CLOCK_MONOTONIC for waits. */
static inline uint64_t cmt_clock_read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * CMT_SECOND_NS + (uint64_t)now.tv_nsec;
}

#endif
