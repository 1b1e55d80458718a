#include "interpose/record/launches.h"

#include "interpose/base/thread.h"
#include "interpose/record/failures.h"
#include "interpose/record/hash.h"
#include "interpose/record/journal.h"
#include "interpose/record/state.h"
#include "interpose/stack/cache.h"
#include "lib/base/macros.h"

#define MOST_KERNELS 65536
#define MOST_NAME_BYTES (4 * CMT_MIB)

struct kernel {
    struct cmt_hash_entry entry;
    const char *name; /* never freed: the ring and snapshots borrow it */
    uint64_t epoch;
};

struct launch {
    struct cmt_launch_event event;
    uint64_t number;
    uint64_t time_ns;
    const char *name;
    bool cleared;
};

static CMT_PROCESS_LOCAL struct {
    uint64_t counts[CMT_NO_SLOT + 1];
    uint64_t count;
    uint64_t oldest; /* all before it have been cleared, or have left the ring */
    bool overflowed; /* one left the ring that may still not have been cleared */
    struct launch ring[CMT_MAX_LAUNCHES];

    struct cmt_hash kernels;
    struct cmt_arena names;
    uint64_t name_bytes;

    /* The latest span of a few CUDA events. One that has been displaced just clears nothing. */
    struct cmt_launch_span spans[61];
} launches;

/* Read without the lock. */
static CMT_PROCESS_LOCAL struct {
    _Atomic uint64_t epoch;     /* of handles: a module that is unloaded frees its own for reuse */
    struct cmt_cache functions; /* some of those that need no naming in this epoch */
} named;

static uint64_t named_key(uint64_t function)
{
    return cmt_cache_hash(named.epoch, function);
}

void cmt_launches_add(const struct cmt_launch_event *launch, uint64_t number)
{
    const struct kernel *kernel = cmt_hash_find(&launches.kernels, launch->function);
    uint32_t slot = cmt_state_slot(launch->ordinal);

    if (launches.count - launches.oldest == CMT_MAX_LAUNCHES)
        launches.overflowed |= !launches.ring[launches.oldest++ % CMT_MAX_LAUNCHES].cleared;
    launches.ring[launches.count++ % CMT_MAX_LAUNCHES] =
        (struct launch){.event = *launch,
                        .number = number,
                        .time_ns = cmt_state.now_ns,
                        .name = kernel ? kernel->name : NULL};
    launches.counts[slot]++;
    cmt_state.last_use_ns[slot] = cmt_state.now_ns;
}

static __attribute__((noinline)) bool needs_naming(uint64_t function)
{
    if (!cmt_journal_enter())
        return false;

    const struct kernel *kernel = cmt_hash_find(&launches.kernels, function);
    bool is_named = kernel ? kernel->epoch == named.epoch : launches.kernels.count == MOST_KERNELS;

    if (is_named)
        cmt_cache_put(&named.functions, named_key(function), 0);
    cmt_journal_leave();
    return !is_named;
}

bool cmt_record_needs_name(uint64_t function)
{
    uint64_t unused;

    return function && !cmt_cache_get(&named.functions, named_key(function), &unused) &&
           needs_naming(function);
}

static const char *keep_name(const char *name, const char *earlier)
{
    size_t size = name ? strlen(name) + 1 : 0;

    if (name && earlier && strcmp(name, earlier) == 0)
        return earlier;
    if (size <= 1 || launches.name_bytes + size > MOST_NAME_BYTES)
        return NULL;
    launches.name_bytes += size;
    return cmt_arena_copy(&launches.names, name, size);
}

void cmt_record_kernel(uint64_t function, const char *name)
{
    if (!cmt_journal_enter())
        return;

    struct kernel *kernel = cmt_hash_find(&launches.kernels, function);

    if (!kernel && launches.kernels.count < MOST_KERNELS)
        kernel = cmt_state_need(CMT_HASH_ADD(&launches.kernels, function, struct kernel));
    if (kernel) {
        kernel->name = keep_name(name, kernel->name);
        kernel->epoch = named.epoch;
    }
    cmt_journal_leave();
}

void cmt_record_forget_kernels(void)
{
    if (!cmt_journal_enter())
        return;
    named.epoch++;
    cmt_journal_leave();
}

static struct cmt_launch_span *span_of(uint64_t handle)
{
    return &launches.spans[handle % CMT_COUNT(launches.spans)];
}

void cmt_launches_name_span(const struct cmt_launch_span *span)
{
    *span_of(span->handle) = *span;
}

void cmt_launches_finish(const struct cmt_launch_span *span)
{
    struct cmt_launch_span done = *span;

    if (span->handle && span_of(span->handle)->handle == span->handle) {
        done = *span_of(span->handle);
        span_of(span->handle)->mark = 0;
    }
    for (uint64_t i = launches.oldest; i < launches.count; i++) {
        struct launch *launch = &launches.ring[i % CMT_MAX_LAUNCHES];

        if (launch->number >= done.mark)
            break;
        if (launch->event.ordinal == done.ordinal &&
            (done.stream == CMT_ALL_STREAMS || launch->event.stream == done.stream))
            launch->cleared = true;
        if (launch->cleared && i == launches.oldest) {
            launches.oldest++;
            launches.overflowed = false;
        }
    }
}

void cmt_launches_copy(struct cmt_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->device_count; i++)
        snapshot->devices[i].launch_count = launches.counts[snapshot->devices[i].ordinal];
    snapshot->launches =
        CMT_ARENA_NEW(&snapshot->arena, struct cmt_launch, launches.count - launches.oldest);
    for (uint64_t i = launches.oldest; snapshot->launches && i < launches.count; i++) {
        const struct launch *launch = &launches.ring[i % CMT_MAX_LAUNCHES];

        if (!launch->cleared)
            snapshot->launches[snapshot->launch_count++] = (struct cmt_launch){
                .time_ns = launch->time_ns,
                .device = cmt_state_device(launch->event.ordinal),
                .stream = launch->event.stream,
                .kernel = launch->name,
                .graph = !launch->event.function,
                .stack = launch->event.stack,
            };
    }
    if (launches.overflowed && cmt_failures_faulted())
        cmt_snapshot_note(snapshot,
                          "only the last %d launches are kept, and more than that followed the "
                          "last good synchronisation",
                          CMT_MAX_LAUNCHES);
}
