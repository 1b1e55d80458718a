#include "interpose/stack/libgcc.h"

/* libunwind installs a header of this name too; the compiler's own comes first. */
#include <unwind.h>

/* libgcc has exported this since 3.0, but installs no header for it. */
struct entry_bases {
    void *text;
    void *data;
    void *function;
};
const void *_Unwind_Find_FDE(void *address, struct entry_bases *bases); /* NOLINT */

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *trace)
{
    uintptr_t address = _Unwind_GetIP(context);

    /* The context holds its callee's frame address, which is its own stack pointer. */
    if (address && cmt_trace_add(trace, address, _Unwind_GetCFA(context)))
        return _URC_NO_REASON;
    return _URC_END_OF_STACK;
}

void cmt_libgcc_walk(struct cmt_trace *trace)
{
    _Unwind_Backtrace(add_frame, trace);
}

const uint8_t *cmt_libgcc_find_entry(uintptr_t address, uintptr_t *start)
{
    struct entry_bases bases = {0};
    const uint8_t *entry = _Unwind_Find_FDE((void *)address, &bases);

    *start = (uintptr_t)bases.function;
    return entry;
}
