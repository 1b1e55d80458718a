#include "lib/analysis/leaks/creep.h"

#include <errno.h>
#include <string.h>

#include "lib/analysis/leaks/rise.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"

/* These levels are sampled or rounded to pages, so that less than this is noise. */
#define LEAST_CREEP_BYTES (8 * CMT_MIB)

/* A gauge that is absent is level at 0. */
static void read_gauge(const struct cmt_snapshot *snapshot, enum cmt_gauge_kind kind,
                       uint32_t device, struct cmt_point *points)
{
    for (size_t i = 0; i < snapshot->gauge_count; i++) {
        const struct cmt_gauge *gauge = &snapshot->gauges[i];

        if (gauge->kind == kind && gauge->device == device &&
            cmt_series_unpack(gauge->history, points, snapshot->timeline.interval_count))
            return;
    }
    memset(points, 0, CMT_MAX_INTERVALS * sizeof(*points));
}

static void read_idle_cache(const struct cmt_snapshot *snapshot, uint32_t device,
                            struct cmt_point *points)
{
    struct cmt_point in_use[CMT_MAX_INTERVALS], held[CMT_MAX_INTERVALS];

    read_gauge(snapshot, CMT_GAUGE_RESERVE, device, points);
    read_gauge(snapshot, CMT_GAUGE_IN_USE, device, in_use);
    read_gauge(snapshot, CMT_GAUGE_HELD, device, held);
    for (uint32_t i = 0; i < snapshot->timeline.interval_count; i++) {
        points[i].floor += held[i].end - CMT_MIN(held[i].end, in_use[i].peak);
        points[i].end += held[i].end - CMT_MIN(held[i].end, in_use[i].end);
        points[i].peak += held[i].peak - CMT_MIN(held[i].peak, in_use[i].floor);
    }
}

static bool creeps(const struct cmt_activity *activity, const struct cmt_point *points,
                   struct cmt_creep *creep)
{
    const struct cmt_snapshot *snapshot = activity->sites->snapshot;
    uint32_t total = activity->run_end;
    uint64_t floors[CMT_MAX_INTERVALS];
    struct cmt_trend trend;

    for (uint32_t i = 0; i < total; i++)
        floors[i] = points[i].floor;

    /* A program's last moments free tensors, empty caches and destroy contexts. */
    uint32_t ending = snapshot->moment.reason == CMT_REASON_EXIT ? CMT_MIN(total, 2) : 0;
    uint32_t counts[] = {total - ending, CMT_MIN(total, activity->busy_end)};

    for (size_t i = 0; i < CMT_COUNT(counts); i++) {
        if (!counts[i] || counts[i] * 5 < total * 3 ||
            (counts[i] < total && !ending && floors[total - 1] < floors[counts[i] - 1]) ||
            !cmt_trend_find(floors, counts[i], counts[i] / 4, &trend))
            continue;
        creep->growth = cmt_growth_of_trend(snapshot, &trend);
        creep->bytes = points[counts[i] - 1].end;
        return creep->growth.gained_bytes >= LEAST_CREEP_BYTES &&
               creep->growth.end_ns - creep->growth.start_ns >= CMT_RISE_SURE_NS;
    }
    return false;
}

static bool is_on_device(const struct cmt_leak *leak, uint32_t device)
{
    return leak->owner->memory == CMT_MEMORY_DEVICE && leak->owner->device == device;
}

static double leak_rate(const struct cmt_leaks *leaks, uint32_t device)
{
    double rate = 0;

    for (size_t i = 0; i < leaks->count; i++)
        if (is_on_device(&leaks->items[i], device))
            rate += leaks->items[i].growth.bytes_per_second;
    return rate;
}

static int add_if_creeping(const struct cmt_activity *activity, struct cmt_creep creep,
                           const struct cmt_point *points, struct cmt_arena *arena,
                           struct cmt_leaks *leaks)
{
    /* Leaked blocks leave slack in their regions and pages, which is no news of its own. */
    if (!creeps(activity, points, &creep) ||
        creep.growth.bytes_per_second * 2 < leak_rate(leaks, creep.device))
        return 0;
    creep.growth.points = cmt_arena_copy(
        arena, points, activity->sites->snapshot->timeline.interval_count * sizeof(*points));

    struct cmt_creep *added = CMT_ARENA_APPEND(arena, leaks->creeps, leaks->creep_count);

    if (!added || !creep.growth.points)
        return -ENOMEM;
    *added = creep;
    return 0;
}

int cmt_creeps_find(const struct cmt_activity *activity, struct cmt_arena *arena,
                    struct cmt_leaks *leaks)
{
    const struct cmt_snapshot *snapshot = activity->sites->snapshot;
    struct cmt_point points[CMT_MAX_INTERVALS];

    for (uint32_t device = 0; device < snapshot->device_count; device++) {
        struct cmt_creep creep = {.kind = CMT_CREEP_CACHE, .device = device};

        read_idle_cache(snapshot, device, points);
        if (add_if_creeping(activity, creep, points, arena, leaks))
            return -ENOMEM;
        creep.kind = CMT_CREEP_OVERHEAD;
        read_gauge(snapshot, CMT_GAUGE_OVERHEAD, device, points);
        if (add_if_creeping(activity, creep, points, arena, leaks))
            return -ENOMEM;
    }
    return 0;
}

/*
 * A job fails at its peak, so the room is what its recent peaks left; idle cache is room too.
 * Negative if unknown.
 */
static double device_room(const struct cmt_analysis *analysis, uint32_t device, uint64_t end_ns)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    const struct cmt_ledger *ledger = &analysis->ledgers[device];
    uint32_t last = cmt_interval_at(snapshot, end_ns);
    struct cmt_point in_use[CMT_MAX_INTERVALS];
    uint64_t peak = ledger->in_use_bytes;

    read_gauge(snapshot, CMT_GAUGE_IN_USE, device, in_use);
    for (uint32_t i = last - last / 8; i <= last; i++)
        peak = CMT_MAX(peak, in_use[i].peak);
    if (ledger->free_bytes != CMT_UNKNOWN)
        return CMT_MAX(0, (double)ledger->free_bytes + (double)ledger->cached_bytes -
                              (double)(peak - ledger->in_use_bytes));
    /* Without NVML, only a failing thread learns what is free. This much is an upper bound. */
    if (ledger->total_bytes != CMT_UNKNOWN)
        return CMT_MAX(0, (double)ledger->total_bytes - (double)peak);
    return -1;
}

static double host_room(const struct cmt_host *host)
{
    uint64_t room = host->available_bytes;

    if (host->cgroup_limit_bytes < CMT_UNLIMITED && host->cgroup_used_bytes != CMT_UNKNOWN)
        room = CMT_MIN(room, host->cgroup_limit_bytes -
                                 CMT_MIN(host->cgroup_limit_bytes, host->cgroup_used_bytes));
    return room == CMT_UNKNOWN ? -1 : (double)room;
}

static double seconds_until(double room_bytes, double bytes_per_second)
{
    return room_bytes >= 0 && bytes_per_second > 0 ? room_bytes / bytes_per_second : -1;
}

static void forecast_device(const struct cmt_analysis *analysis, uint32_t device,
                            struct cmt_leaks *leaks)
{
    uint64_t end_ns = 0;
    double rate = leak_rate(leaks, device);

    for (size_t i = 0; i < leaks->count; i++)
        if (is_on_device(&leaks->items[i], device))
            end_ns = CMT_MAX(end_ns, leaks->items[i].growth.end_ns);
    for (size_t i = 0; i < leaks->creep_count; i++) {
        if (leaks->creeps[i].device == device && leaks->creeps[i].kind == CMT_CREEP_OVERHEAD) {
            rate += leaks->creeps[i].growth.bytes_per_second;
            end_ns = CMT_MAX(end_ns, leaks->creeps[i].growth.end_ns);
        }
    }

    double seconds = seconds_until(device_room(analysis, device, end_ns), rate);

    for (size_t i = 0; i < leaks->count; i++)
        if (is_on_device(&leaks->items[i], device))
            leaks->items[i].growth.seconds_to_full = seconds;
    /* An allocator gives its idle cache back when the GPU is full, so that has no forecast. */
    for (size_t i = 0; i < leaks->creep_count; i++)
        if (leaks->creeps[i].device == device)
            leaks->creeps[i].growth.seconds_to_full =
                leaks->creeps[i].kind == CMT_CREEP_OVERHEAD ? seconds : -1;
}

void cmt_leaks_forecast(const struct cmt_analysis *analysis, struct cmt_leaks *leaks)
{
    double pinned_rate = 0;

    for (size_t i = 0; i < leaks->count; i++)
        if (leaks->items[i].owner->memory == CMT_MEMORY_PINNED)
            pinned_rate += leaks->items[i].growth.bytes_per_second;
    /* Managed memory spills from the GPU to the host, and fills neither at a time we can tell. */
    for (size_t i = 0; i < leaks->count; i++)
        leaks->items[i].growth.seconds_to_full =
            leaks->items[i].owner->memory == CMT_MEMORY_PINNED
                ? seconds_until(host_room(&analysis->snapshot->host), pinned_rate)
                : -1;
    for (uint32_t device = 0; device < analysis->snapshot->device_count; device++)
        forecast_device(analysis, device, leaks);
}
