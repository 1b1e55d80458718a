#include "tools/html/timeline.h"

#include "lib/analysis/fit/fit.h"
#include "lib/base/macros.h"
#include "tools/render/lifetimes.h"

static void put_columns(const struct cmt_lifetimes *lifetimes, struct cmt_groups *groups,
                        struct cmt_buffer *buffer)
{
    const struct cmt_lifetime *items = lifetimes->items;

    for (size_t i = 0; i < lifetimes->count; i++)
        cmt_buffer_put_varint(buffer,
                              items[i].block == CMT_NONE
                                  ? cmt_groups_plain(groups, items[i].account, items[i].kind)
                                  : groups->of_block[items[i].block]);
    for (size_t i = 0; i < lifetimes->count; i++)
        cmt_buffer_put_varint(buffer, items[i].size_bytes);
    for (size_t i = 0; i < lifetimes->count; i++)
        cmt_buffer_put_varint(buffer, (uint32_t)(items[i].start - (i ? items[i - 1].start : 0)));
    for (size_t i = 0; i < lifetimes->count; i++)
        cmt_buffer_put_varint(buffer, items[i].end - items[i].start);
}

static void add_phase(json_t *phases, const char *name, size_t moment)
{
    if (name)
        cmt_json_append(phases, json_pack("[Is]", (json_int_t)moment, name));
}

/* How the failed step would have gone on, as moments that follow the log's. */
static json_t *build_estimate(const struct cmt_analysis *analysis,
                              const struct cmt_lifetimes *lifetimes, struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    uint32_t device = snapshot->failure.device;
    struct cmt_fit fit = {0};

    if (snapshot->failure.number && device != CMT_NONE)
        cmt_fit_find(analysis, device, &(struct cmt_fit_request){.skips_batches = true}, arena,
                     &fit);
    if (!fit.found || !fit.rest_count)
        return json_null();

    json_t *levels = json_array(), *phases = json_array();
    uint64_t bytes = analysis->ledgers[device].in_use_bytes, others_bytes = 0;

    for (size_t i = 0; i < fit.rest_count; i++) {
        if (fit.rest[i].kind == CMT_LOG_TAKE)
            bytes += fit.rest[i].size_bytes;
        if (fit.rest[i].kind == CMT_LOG_GIVE)
            bytes -= CMT_MIN(bytes, fit.rest[i].size_bytes);
        cmt_json_append(levels, json_real((double)bytes));
        add_phase(phases, cmt_lifetimes_phase(lifetimes, &fit.rest[i]), lifetimes->log.count + i);
    }
    /* The room is one allocator's, and the timeline shows them all. */
    for (size_t i = 0; i < snapshot->account_count; i++)
        if (snapshot->accounts[i].allocator != fit.allocator &&
            snapshot->accounts[i].device == device &&
            snapshot->accounts[i].memory == CMT_MEMORY_DEVICE)
            others_bytes += snapshot->accounts[i].live.bytes;
    return json_pack(
        "{so so so}", "levels", levels, "phases", phases, "room",
        cmt_json_size(fit.room_bytes == CMT_UNKNOWN ? CMT_UNKNOWN : fit.room_bytes + others_bytes));
}

json_t *cmt_html_timeline(const struct cmt_analysis *analysis, struct cmt_groups *groups,
                          struct cmt_buffer *buffer)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;
    struct cmt_lifetimes lifetimes = cmt_lifetimes_find(analysis, groups->arena);
    const struct cmt_log *log = &lifetimes.log;
    json_t *steps = json_array(), *phases = json_array(), *peaks = json_array();

    put_columns(&lifetimes, groups, buffer);
    for (size_t i = 0; i < log->count; i++) {
        const struct cmt_log_entry *entry = &log->entries[i];

        if (entry->kind == CMT_LOG_STEP)
            cmt_json_append(steps, json_pack("[II]", (json_int_t)i, (json_int_t)entry->value));
        add_phase(phases, cmt_lifetimes_phase(&lifetimes, entry), i);
    }
    for (uint32_t i = 0; i < snapshot->device_count; i++)
        cmt_json_append(peaks, cmt_json_index(cmt_levels_find_peak(
                                   &(struct cmt_levels){&lifetimes, .device = i})));

    /* clang-format off */
    return json_pack("{so so so so so so so}",
        "count", cmt_json_size(lifetimes.count),
        "length", cmt_json_size(log->count),
        "tail", cmt_json_size(log->tail_start),
        "steps", steps,
        "phases", phases,
        "peaks", peaks,
        "estimate", build_estimate(analysis, &lifetimes, groups->arena));
    /* clang-format on */
}
