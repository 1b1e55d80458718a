#include "tools/leaks/findings.h"

#include "lib/base/units.h"

struct lists {
    json_t *leaks;
    json_t *growth;
    json_t *unfreed;
    json_t *notes;
    struct cmt_arena arena;
};

static json_t *seconds_json(uint64_t time_ns)
{
    return json_real((double)time_ns / CMT_SECOND_NS);
}

/* clang-format off */

static json_t *place_json(const struct cmt_snapshot *snapshot, uint32_t memory, uint32_t device)
{
    return json_pack("{so so so so so}",
        "pid", cmt_json_number(snapshot->process.pid),
        "host", cmt_json_known_text(snapshot->process.host),
        "rank", cmt_json_number(snapshot->process.rank),
        "memory", cmt_json_memory(memory),
        "device", cmt_json_device(snapshot, device));
}

static json_t *owner_json(struct cmt_json_frames *frames, const struct cmt_owner *owner,
                          uint32_t stack, struct cmt_amount amount)
{
    return cmt_json_merge(place_json(frames->snapshot, owner->memory, owner->device),
        json_pack("{so so so so so so}",
            "library", cmt_json_text(owner->library->name),
            "site", cmt_json_frame(frames, owner->site),
            "via", cmt_json_frame(frames, owner->via),
            "stack", cmt_json_stack(frames, stack),
            "bytes", cmt_json_size(amount.bytes),
            "count", cmt_json_size(amount.count)));
}

static json_t *growth_json(const struct cmt_growth *growth)
{
    return json_pack("{sf so so so so so so so}",
        "bytes_per_second", growth->bytes_per_second,
        "bytes_per_step", growth->last_step ? json_real(growth->bytes_per_step) : json_null(),
        "first_step", growth->last_step ? cmt_json_size(growth->first_step) : json_null(),
        "last_step", growth->last_step ? cmt_json_size(growth->last_step) : json_null(),
        "seconds_to_full",
            growth->seconds_to_full < 0 ? json_null() : json_real(growth->seconds_to_full),
        "gained_bytes", cmt_json_size(growth->gained_bytes),
        "start_seconds", seconds_json(growth->start_ns),
        "end_seconds", seconds_json(growth->end_ns));
}

static json_t *leak_json(struct cmt_json_frames *frames, const struct cmt_leak *leak, size_t first)
{
    return cmt_json_merge(
        cmt_json_merge(owner_json(frames, leak->owner, leak->stack, leak->amount),
                       growth_json(&leak->growth)),
        json_pack("{so ss sb so}",
            "keeper", cmt_json_known_text(frames->snapshot->keepers[leak->keeper].path),
            "shape", leak->shape == CMT_LEAK_PILE ? "pile" : "regrown",
            "freed_at_exit", leak->freed,
            "group", cmt_json_size(first + leak->group)));
}

static json_t *creep_json(struct cmt_json_frames *frames, const struct cmt_sites *sites,
                          const struct cmt_creep *creep)
{
    return cmt_json_merge(
        cmt_json_merge(place_json(sites->snapshot, CMT_MEMORY_DEVICE, creep->device),
            json_pack("{so so ss so}",
                "site", cmt_json_frame(frames, sites->origins[creep->stack].site),
                "stack", cmt_json_stack(frames, creep->stack),
                "kind", creep->kind == CMT_CREEP_CACHE ? "idle_cache" : "overhead",
                "bytes", cmt_json_size(creep->bytes))),
        growth_json(&creep->growth));
}

/* clang-format on */

static void add_process(const struct cmt_finding *finding, struct lists *lists)
{
    const struct cmt_snapshot *snapshot = finding->process->analysis.snapshot;
    const struct cmt_sites *sites = &finding->process->analysis.sites;
    const struct cmt_leaks *leaks = &finding->leaks;
    struct cmt_json_frames frames = {.snapshot = snapshot};
    size_t first = json_array_size(lists->leaks);

    for (size_t i = 0; i < leaks->count; i++)
        cmt_json_append(lists->leaks, leak_json(&frames, &leaks->items[i], first));
    for (size_t i = 0; i < leaks->creep_count; i++) {
        const struct cmt_creep *creep = &leaks->creeps[i];
        const char *text = cmt_arena_printf(&lists->arena, "%s: %s",
                                            cmt_job_process_name(finding->process, &lists->arena),
                                            cmt_creep_describe(sites, creep, &lists->arena));

        cmt_json_append(lists->growth, creep_json(&frames, sites, creep));
        cmt_json_append(lists->notes, cmt_json_text(text));
    }
    for (size_t i = 0; i < leaks->unfreed.count; i++) {
        const struct cmt_owner *owner = &leaks->unfreed.items[i];

        cmt_json_append(lists->unfreed, owner_json(&frames, owner, owner->stack, owner->amount));
    }
    cmt_json_frames_release(&frames);
}

json_t *cmt_findings_json(const struct cmt_findings *findings)
{
    struct lists lists = {json_array(), json_array(), json_array(),
                          .notes = cmt_json_texts(findings->notes, findings->note_count)};

    for (size_t i = 0; i < findings->count; i++)
        add_process(&findings->items[i], &lists);
    cmt_arena_release(&lists.arena);
    return json_pack("{si so so so sb so so}", "schema", CMT_JSON_SCHEMA, "leaks", lists.leaks,
                     "other_growth", lists.growth, "unfreed_at_exit", lists.unfreed, "too_short",
                     findings->too_short, "suppressed", cmt_json_size(findings->suppressed_count),
                     "notes", lists.notes);
}
