#include "tools/report/fit_findings.h"

#include <inttypes.h>

#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "lib/base/units.h"

/* A size below this share of the need is within the method's error. */
#define LEAST_SHARE 0.02

static __attribute__((format(printf, 3, 4))) void
say(struct cmt_fit_findings *findings, struct cmt_arena *arena, const char *format, ...)
{
    findings->sentences[findings->sentence_count++] = CMT_ARENA_FORMAT(arena, format);
}

static void say_need(struct cmt_fit_findings *findings, const struct cmt_analysis *analysis,
                     struct cmt_arena *arena)
{
    const struct cmt_fit *fit = &findings->fit;
    const char *room = fit->room_bytes == CMT_UNKNOWN
                           ? ""
                           : cmt_arena_printf(arena, ", and the GPU has %s to give",
                                              cmt_size(fit->room_bytes).text);

    say(findings, arena, "%s needs %s%s%s.",
        fit->failed      ? "This step"
        : fit->allocator ? analysis->sites.frameworks[fit->allocator]->name
                         : "The run",
        fit->need_is_lower_bound ? "at least " : "", cmt_size(fit->need_bytes).text, room);
    if (fit->failed && fit->need_is_lower_bound)
        say(findings, arena, "It stopped before its peak, so it may need several times that.");
    if (fit->failed && *room && fit->need_bytes <= fit->room_bytes)
        say(findings, arena,
            fit->need_is_lower_bound
                ? "This request failed because the idle memory lay in holes between blocks."
                : "It failed because the rest lay in holes between blocks.");
    if (fit->fixed_bytes == CMT_UNKNOWN)
        return;
    if ((double)(fit->need_bytes - fit->fixed_bytes) < LEAST_SHARE * (double)fit->need_bytes)
        say(findings, arena, "Its peak is nearly all fixed: a smaller batch would not lower it.");
    else
        say(findings, arena, "At its peak, %s is fixed and %s grows with the batch.",
            cmt_size(fit->fixed_bytes).text, cmt_size(fit->need_bytes - fit->fixed_bytes).text);
}

static void say_batches(struct cmt_fit_findings *findings, struct cmt_arena *arena)
{
    const struct cmt_fit *fit = &findings->fit;
    const struct cmt_fitting_batch *batch = &fit->batch, *expandable = &fit->expandable_batch;

    if (!batch->known)
        say(findings, arena, "The largest batch is not known, because %s.", fit->obstacle);
    else if (!batch->factor)
        say(findings, arena, "%s: the fixed part is too large.",
            fit->traced_batch ? "Not even a batch of 1 fits" : "No batch fits");
    else if (batch->size)
        say(findings, arena, "The largest batch that fits is %" PRIu32 ".", batch->size);
    else
        say(findings, arena,
            "The largest batch that fits is %s times this one; --batch N gives it as a size.",
            cmt_fit_factor(batch->factor).text);
    if (!expandable->known || expandable->factor <= batch->factor)
        return;
    if (expandable->size)
        say(findings, arena, "With expandable segments, a batch of %" PRIu32 " fits.",
            expandable->size);
    else
        say(findings, arena, "With expandable segments, %s times this batch fits.",
            cmt_fit_factor(expandable->factor).text);
}

static void say_saving(struct cmt_fit_findings *findings, struct cmt_arena *arena,
                       const char *change, struct cmt_saving saving)
{
    static const char *const endings[] = {[CMT_OUTLOOK_UNSURE] = "",
                                          [CMT_OUTLOOK_FITS] = ", which is enough for this step",
                                          [CMT_OUTLOOK_FAILS] = ", which is not enough"};

    if (saving.bytes != CMT_UNKNOWN &&
        (double)saving.bytes >= LEAST_SHARE * (double)findings->fit.need_bytes)
        say(findings, arena, "%s would save about %s%s.", change, cmt_size(saving.bytes).text,
            endings[saving.outlook]);
}

static void find_owners(struct cmt_fit_findings *findings, const struct cmt_analysis *analysis,
                        struct cmt_arena *arena)
{
    const struct cmt_owners *owners = &analysis->owners;
    uint64_t *bytes = CMT_ARENA_NEW(arena, uint64_t, owners->total_count);

    for (size_t i = 0; i < analysis->snapshot->account_count; i++)
        bytes[owners->of_account[i]] += findings->fit.account_bytes[i];

    const uint32_t *order = cmt_order(owners->total_count, cmt_order_largest, bytes, arena);

    for (size_t i = 0; i < CMT_MIN(owners->total_count, CMT_FIT_MOST_OWNERS); i++)
        if (bytes[order[i]])
            findings->owners[findings->owner_count++] =
                (struct cmt_fit_owner){&owners->items[order[i]], bytes[order[i]]};
}

struct cmt_fit_findings cmt_fit_findings(const struct cmt_report *report,
                                         const struct cmt_job_process *process, uint32_t device,
                                         struct cmt_arena *arena)
{
    struct cmt_fit_findings findings = {0};
    const struct cmt_fit *fit = &findings.fit;
    const struct cmt_fit_request request = {report->job.traced_batch,
                                            .other = report->job.other_run};

    cmt_fit_find(&process->analysis, device, &request, arena, &findings.fit);
    if (!fit->found)
        return (struct cmt_fit_findings){0};
    /* These sentences would send the user to changes that only put off such a failure. */
    if (report->verdict.cause == CMT_CAUSE_LEAK || report->verdict.cause == CMT_CAUSE_RETAINED)
        return findings;
    say_need(&findings, &process->analysis, arena);
    say_batches(&findings, arena);
    if (fit->expandable && !fit->was_expandable && fit->need_bytes <= fit->room_bytes)
        say(&findings, arena, "With expandable segments this step would %s.",
            fit->expandable == CMT_OUTLOOK_FITS ? "have finished" : "still have failed");
    say_saving(&findings, arena, "Checkpointing every layer", fit->checkpointing);
    say_saving(&findings, arena, "A fused optimizer", fit->fused_optimizer);
    if (fit->failed && fit->account_bytes && !fit->need_is_lower_bound)
        find_owners(&findings, &process->analysis, arena);
    return findings;
}
