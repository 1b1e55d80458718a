/* The libraries that allocate GPU memory, and how a frame is known to be theirs. */
#ifndef CMT_ANALYSIS_LIBRARIES_H
#define CMT_ANALYSIS_LIBRARIES_H

#include "lib/snapshot/snapshot.h"

struct cmt_library {
    const char *name;    /* "PyTorch"; for an unlisted one its module's name; or "unknown" */
    bool opaque;         /* it divides what it takes from the driver, and we cannot see inside */
    const char *release; /* how to make it hold less, or NULL */
};

extern const struct cmt_library cmt_library_pytorch;
extern const struct cmt_library cmt_library_unknown;

/* The listed library that a frame belongs to, or NULL. */
const struct cmt_library *cmt_library_of_frame(const struct cmt_snapshot *snapshot, uint32_t frame);

#endif
