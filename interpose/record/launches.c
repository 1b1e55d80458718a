/* A ring of the latest launches. Those that no good wait has followed are a fault's suspects. */
#include "interpose/record/state.h"
#include "lib/base/macros.h"

#define MOST_KERNELS 65536
#define MOST_NAME_BYTES (4 * CMT_MIB)

struct kernel {
    struct cmt_entry entry;
    const char *name; /* never freed: the ring and snapshots borrow it */
    uint64_t epoch;
};

struct launch {
    struct cmt_launch_event event;
    uint64_t time_ns;
    const char *name;
    bool cleared;
};

static struct {
    _Atomic uint64_t count;
    uint64_t oldest; /* all before it have been cleared, or have left the ring */
    bool overflowed; /* one left the ring that may still not have been cleared */
    struct launch ring[CMT_MAX_LAUNCHES];

    struct cmt_table kernels;
    struct cmt_arena names;
    uint64_t name_bytes;
    uint64_t epoch;

    /* The latest record of a few events. One that has been displaced just clears nothing. */
    struct recorded_event {
        uint64_t event;
        uint64_t stream;
        uint64_t mark;
        uint32_t ordinal;
    } events[61];
} launches;

void cmt_launches_reset(void)
{
    memset(&launches, 0, sizeof(launches));
}

static void push(const struct cmt_launch_event *event, const char *name)
{
    struct cmt_device_state *device = &cmt_recorder.devices[cmt_recorder_slot(event->ordinal)];
    uint64_t count = launches.count;

    cmt_recorder_tick();
    if (count - launches.oldest == CMT_MAX_LAUNCHES)
        launches.overflowed |= !launches.ring[launches.oldest++ % CMT_MAX_LAUNCHES].cleared;
    launches.ring[count % CMT_MAX_LAUNCHES] =
        (struct launch){.event = *event, .time_ns = cmt_recorder.now_ns, .name = name};
    atomic_store_explicit(&launches.count, count + 1, memory_order_relaxed);
    device->launch_count++;
    device->last_use_ns = cmt_recorder.now_ns;
}

bool cmt_record_launch(const struct cmt_launch_event *launch)
{
    if (!cmt_recorder_enter())
        return true;

    const struct kernel *kernel = cmt_table_find(&launches.kernels, launch->function);
    bool is_named = kernel ? kernel->epoch == launches.epoch
                           : !launch->function || launches.kernels.count == MOST_KERNELS;

    if (is_named)
        push(launch, kernel ? kernel->name : NULL);
    cmt_recorder_unlock();
    return is_named;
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
    if (!cmt_recorder_enter())
        return;

    struct kernel *kernel = cmt_table_find(&launches.kernels, function);

    if (!kernel && launches.kernels.count < MOST_KERNELS)
        kernel = cmt_recorder_need(CMT_TABLE_ADD(&launches.kernels, function, struct kernel));
    if (kernel) {
        kernel->name = keep_name(name, kernel->name);
        kernel->epoch = launches.epoch;
    }
    cmt_recorder_unlock();
}

void cmt_record_forget_kernels(void)
{
    cmt_recorder_lock();
    launches.epoch++;
    cmt_recorder_unlock();
}

uint64_t cmt_record_launch_mark(void)
{
    return atomic_load_explicit(&launches.count, memory_order_relaxed);
}

static void clear(uint32_t ordinal, uint64_t stream, uint64_t mark)
{
    for (uint64_t i = launches.oldest; i < mark; i++) {
        struct launch *launch = &launches.ring[i % CMT_MAX_LAUNCHES];

        if (launch->event.ordinal == ordinal &&
            (stream == CMT_ALL_STREAMS || launch->event.stream == stream))
            launch->cleared = true;
        if (launch->cleared && i == launches.oldest) {
            launches.oldest++;
            launches.overflowed = false;
        }
    }
}

void cmt_record_synchronised(uint32_t ordinal, uint64_t stream, uint64_t mark)
{
    cmt_recorder_lock();
    clear(ordinal, stream, mark);
    cmt_recorder_unlock();
}

void cmt_record_event(uint64_t event, uint32_t ordinal, uint64_t stream)
{
    cmt_recorder_lock();
    launches.events[event % CMT_COUNT(launches.events)] =
        (struct recorded_event){event, stream, launches.count, ordinal};
    cmt_recorder_unlock();
}

void cmt_record_event_done(uint64_t event)
{
    struct recorded_event *recorded = &launches.events[event % CMT_COUNT(launches.events)];

    cmt_recorder_lock();
    if (recorded->event == event) {
        clear(recorded->ordinal, recorded->stream, recorded->mark);
        recorded->mark = 0;
    }
    cmt_recorder_unlock();
}

void cmt_launches_export(struct cmt_snapshot *snapshot, const uint32_t *devices)
{
    snapshot->launches =
        CMT_ARENA_NEW(&snapshot->arena, struct cmt_launch, launches.count - launches.oldest);
    for (uint64_t i = launches.oldest; snapshot->launches && i < launches.count; i++) {
        const struct launch *launch = &launches.ring[i % CMT_MAX_LAUNCHES];

        if (!launch->cleared)
            snapshot->launches[snapshot->launch_count++] = (struct cmt_launch){
                .time_ns = launch->time_ns,
                .device = devices[CMT_MIN(launch->event.ordinal, CMT_NO_SLOT)],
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
