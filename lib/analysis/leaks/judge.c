#include "lib/analysis/leaks/judge.h"

#include "lib/analysis/leaks/curve.h"
#include "lib/base/macros.h"
#include "lib/base/units.h"

/* At a failure there is no waiting for more: two steps' leavings may have filled the GPU. */
#define FATAL_RISES 2

/* A rise over fewer periods than this may not show in the history, only in its blocks' ages. */
#define LATE_PERIODS 16

/* The first part of a run may be warm-up, and the blocks of its last may yet be freed. */
#define UNSETTLED_ONE_IN 4

/* Inputs that get longer, and a model's tokens and masks along a sequence, gain less than this. */
#define LEAST_REGROWN_BYTES CMT_MIB

/* What a library collects for the length of one call matters only if it is this part of all. */
#define LIBRARY_BUFFER_ONE_IN 20

/* A short plain loop that keeps more than this part of what it allocates may be loading. */
#define LOADING_KEEPS_ONE_IN 4
#define MOST_LOADING_STEPS 1024

static bool failed_for(const struct cmt_snapshot *snapshot, const struct cmt_owner *owner)
{
    const struct cmt_failure *failure = &snapshot->failure;

    return snapshot->moment.reason == CMT_REASON_FAILURE && failure->memory == owner->memory &&
           (failure->device == owner->device || failure->device == CMT_NONE ||
            owner->device == CMT_NONE);
}

static bool rises_by_step(const struct cmt_suspect *suspect, struct cmt_curve *curve,
                          struct cmt_trend *trend)
{
    const struct cmt_snapshot *snapshot = suspect->analysis->snapshot;
    const struct cmt_steps *steps = &snapshot->steps;

    cmt_curve_by_step(snapshot, suspect->points, steps->warm_up, curve);
    if (failed_for(snapshot, suspect->owner)
            ? cmt_trend_find(curve->levels, curve->count, CMT_TREND_LEAST_RISES, trend)
            : cmt_curve_rises(curve, trend))
        return true;
    /* A leak has not been cured because a shorter loop came after its own. */
    if (steps->loop_start <= steps->count / 2)
        return false;
    cmt_curve_end_at(curve, steps->loop_start - 1);
    return cmt_curve_rises(curve, trend);
}

/* Optimizers that take turns each make their state in another step. An error keeps just one. */
static bool is_made_once(const struct cmt_analysis *analysis, const struct cmt_block *block)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;

    return analysis->kinds.of_block[block - snapshot->blocks] == CMT_KIND_OPTIMIZER ||
           snapshot->keepers[block->keeper].traits & CMT_KEEPER_EXCEPTION;
}

/* A leak may fill the GPU in a few steps at the end of a long run. */
static bool rises_fatally(const struct cmt_suspect *suspect, struct cmt_curve *curve,
                          struct cmt_trend *trend)
{
    const struct cmt_snapshot *snapshot = suspect->analysis->snapshot;
    uint64_t stride = snapshot->steps.stride, finished = cmt_curve_finished_steps(snapshot);
    uint64_t from = finished - CMT_MIN(finished, LATE_PERIODS * stride), oldest = finished;
    uint64_t earlier_bytes = 0;
    uint32_t least_rises = FATAL_RISES;

    if (!failed_for(snapshot, suspect->owner) || !snapshot->period_count)
        return false;
    from = CMT_MAX(from, snapshot->steps.warm_up);
    for (size_t i = 0; i < suspect->block_count; i++) {
        if (suspect->blocks[i]->step <= from)
            continue;
        oldest = CMT_MIN(oldest, suspect->blocks[i]->step - 1u);
        if (is_made_once(suspect->analysis, suspect->blocks[i]))
            least_rises = CMT_TREND_LEAST_RISES;
    }
    cmt_curve_by_birth(suspect->blocks, suspect->block_count, oldest, finished, curve);
    if (!cmt_trend_find(curve->levels, curve->count, least_rises, trend))
        return false;

    /* A queue's blocks are of the latest steps too, but it held as much before. */
    for (size_t i = 0; i < snapshot->period_count && (i + 1) * stride <= oldest; i++)
        earlier_bytes = CMT_MAX(earlier_bytes, suspect->points[i].peak);
    return suspect->points[snapshot->period_count - 1].end >= earlier_bytes + trend->gain / 2 + 1 &&
           (stride > 1 || trend->rise_count < LATE_PERIODS);
}

/*
 * Large blocks that come and go at the same line can bury a small leak. It shows in the survivors
 * from all through the run.
 */
static bool rises_buried(const struct cmt_suspect *suspect, struct cmt_curve *curve,
                         struct cmt_trend *trend)
{
    const struct cmt_snapshot *snapshot = suspect->analysis->snapshot;
    uint64_t finished = cmt_curve_finished_steps(snapshot);
    uint64_t highest = 0, fall = 0;

    for (size_t i = 1; i < snapshot->period_count; i++) {
        highest = CMT_MAX(highest, suspect->points[i - 1].peak);
        fall = CMT_MAX(fall, highest - CMT_MIN(highest, suspect->points[i].floor));
    }
    if ((double)fall * UNSETTLED_ONE_IN <= CMT_TREND_DEEPEST_FALL_SHARE * (UNSETTLED_ONE_IN - 1) *
                                               (double)suspect->owner->amount.bytes)
        return false;
    cmt_curve_by_birth(suspect->blocks, suspect->block_count, snapshot->steps.warm_up,
                       finished - finished / UNSETTLED_ONE_IN, curve);
    return cmt_curve_rises(curve, trend) && !trend->quickens &&
           trend->first < curve->count / UNSETTLED_ONE_IN;
}

/* The account that gained most in the history. */
static uint32_t fastest_account(const struct cmt_suspect *suspect)
{
    const struct cmt_snapshot *snapshot = suspect->analysis->snapshot;
    uint32_t count = snapshot->steps.stride ? (uint32_t)snapshot->period_count
                                            : snapshot->timeline.interval_count;
    uint32_t fastest = suspect->owner->accounts[0];
    double most = 0;

    for (size_t i = 0; i < suspect->owner->account_count; i++) {
        uint32_t account = suspect->owner->accounts[i];
        const struct cmt_step_history *history = suspect->history_of[account];
        struct cmt_point points[CMT_MAX_INTERVALS] = {0};
        double gained = 0;

        cmt_curve_add_series(history ? history->levels : snapshot->accounts[account].history,
                             points, count);
        for (uint32_t j = 1; (history || !snapshot->steps.stride) && j < count; j++)
            gained = CMT_MAX(gained, (double)points[j].end - (double)points[0].end);
        if (gained > most) {
            most = gained;
            fastest = account;
        }
    }
    return fastest;
}

/* What it held before the program freed it. Its blocks were counted at the device's peak. */
static struct cmt_amount amount_before_exit(const struct cmt_suspect *suspect, uint64_t level)
{
    const struct cmt_account *accounts = suspect->analysis->snapshot->accounts;
    struct cmt_amount at_peak = {0};

    for (size_t i = 0; i < suspect->owner->account_count; i++) {
        at_peak.bytes += accounts[suspect->owner->accounts[i]].at_peak.bytes;
        at_peak.count += accounts[suspect->owner->accounts[i]].at_peak.count;
    }
    if (at_peak.bytes >= level && at_peak.bytes - level <= level / CMT_TREND_LEAST_RISES)
        return at_peak;
    return (struct cmt_amount){level, CMT_UNKNOWN};
}

/* Whether a library, called once from the same line, has joined the pile into one result. */
static bool was_joined(const struct cmt_suspect *suspect, uint64_t level)
{
    const struct cmt_sites *sites = &suspect->analysis->sites;
    const struct cmt_snapshot *snapshot = sites->snapshot;

    for (size_t i = 0; i < snapshot->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];
        const struct cmt_origin *origin = &sites->origins[account->stack];
        struct cmt_point points[CMT_MAX_INTERVALS] = {0};

        if (account->allocation_count != 1 || origin->site != suspect->owner->site ||
            origin->via == CMT_NONE || sites->roles[origin->via] == CMT_ROLE_USER)
            continue;
        cmt_curve_add_series(account->history, points, snapshot->timeline.interval_count);
        for (uint32_t j = 0; j < snapshot->timeline.interval_count; j++)
            if (points[j].peak >= level && points[j].peak - level <= level / CMT_TREND_LEAST_RISES)
                return true;
    }
    return false;
}

/* A pile gains blocks as it gains bytes, and its early blocks are still there. */
static enum cmt_leak_shape find_shape(const struct cmt_suspect *suspect,
                                      const struct cmt_trend *trend, const struct cmt_leak *leak)
{
    const struct cmt_growth *growth = &leak->growth;
    uint64_t added_count = growth->last_step ? 0 : leak->amount.count;

    for (size_t i = 0; i < suspect->owner->account_count; i++) {
        const struct cmt_step_history *history = suspect->history_of[suspect->owner->accounts[i]];

        added_count += history && history->record_count ? history->record_count - 1 : 0;
    }
    for (size_t i = 0; i < suspect->block_count; i++)
        added_count += suspect->blocks[i]->step > growth->first_step &&
                       suspect->blocks[i]->step <= (growth->first_step + growth->last_step) / 2;
    return added_count > trend->rise_count / 4 ? CMT_LEAK_PILE : CMT_LEAK_REGROWN;
}

static bool is_sure(const struct cmt_snapshot *snapshot, const struct cmt_leak *leak,
                    const struct cmt_trend *trend)
{
    const struct cmt_growth *growth = &leak->growth;

    if (leak->shape != CMT_LEAK_PILE || !growth->last_step ||
        trend->rise_count < CMT_TREND_LEAST_RISES || snapshot->recent_step_count < 2)
        return false;
    return snapshot->steps.evidence != CMT_EVIDENCE_LOOP ||
           growth->last_step >= growth->first_step + MOST_LOADING_STEPS ||
           growth->bytes_per_step * LOADING_KEEPS_ONE_IN <
               (double)snapshot->recent_steps[snapshot->recent_step_count - 2].taken_bytes;
}

static bool is_training(const struct cmt_snapshot *snapshot)
{
    return snapshot->recent_step_count > 1 &&
           snapshot->recent_steps[snapshot->recent_step_count - 2].backward_count;
}

static enum cmt_judgement judge_regrown(const struct cmt_suspect *suspect, uint32_t account,
                                        const struct cmt_leak *leak)
{
    const struct cmt_analysis *analysis = suspect->analysis;
    const struct cmt_owner *owner = suspect->owner;
    const struct cmt_step_history *history = suspect->history_of[account];
    bool in_library = owner->via != CMT_NONE && analysis->sites.roles[owner->via] != CMT_ROLE_USER;
    bool has_doubled = leak->growth.gained_bytes * 2 > leak->amount.bytes;

    if (leak->growth.gained_bytes < LEAST_REGROWN_BYTES &&
        (analysis->snapshot->steps.evidence > CMT_EVIDENCE_LOOP || !has_doubled))
        return CMT_JUDGED_HEALTHY;
    if (analysis->sites.origins[leak->stack].purpose == CMT_PURPOSE_CACHE ||
        (history && history->in_model && !is_training(analysis->snapshot)))
        return CMT_JUDGED_SEQUENCE;
    if (in_library && owner->device != CMT_NONE &&
        leak->kept_bytes <= analysis->ledgers[owner->device].in_use_bytes / LIBRARY_BUFFER_ONE_IN)
        return CMT_JUDGED_HEALTHY;
    return CMT_JUDGED_LEAK;
}

static bool is_of_weights(const struct cmt_analysis *analysis, size_t account)
{
    return analysis->kinds.of_account[account] == CMT_KIND_PARAMETERS ||
           analysis->sites.origins[analysis->snapshot->accounts[account].stack].purpose ==
               CMT_PURPOSE_PARAMETERS;
}

/*
 * Only a stack or a keeper tells a leak from a loop that loads or casts a model layer by layer. If
 * other code has come round too, it is the whole model that is loaded again and again.
 */
static bool is_loading(const struct cmt_analysis *analysis, uint32_t account,
                       const struct cmt_leak *leak)
{
    const struct cmt_snapshot *snapshot = analysis->snapshot;

    if (!is_of_weights(analysis, account) || leak->sure ||
        snapshot->steps.evidence > CMT_EVIDENCE_LOOP ||
        snapshot->keepers[leak->keeper].traits & CMT_KEEPER_UNREACHABLE)
        return false;
    for (size_t i = 0; snapshot->steps.stride && i < snapshot->account_count; i++)
        if (snapshot->accounts[i].allocation_count >= leak->growth.last_step &&
            !is_of_weights(analysis, i))
            return false;
    return true;
}

/* Sets `level` to the last that it is known to have had. */
static bool find_rise(const struct cmt_suspect *suspect, struct cmt_leak *leak,
                      struct cmt_trend *trend, uint64_t *level)
{
    const struct cmt_snapshot *snapshot = suspect->analysis->snapshot;
    struct cmt_curve curve;
    bool rises;

    if (snapshot->steps.stride) {
        rises = rises_by_step(suspect, &curve, trend) || rises_fatally(suspect, &curve, trend) ||
                rises_buried(suspect, &curve, trend);
    } else {
        cmt_curve_by_time(snapshot, suspect->points, &curve);
        rises = cmt_curve_rises(&curve, trend);
    }
    if (!rises)
        return false;
    leak->growth = cmt_curve_growth(&curve, trend);
    *level = curve.levels[curve.count - 1];
    return true;
}

enum cmt_judgement cmt_suspect_judge(const struct cmt_suspect *suspect, struct cmt_leak *leak)
{
    const struct cmt_snapshot *snapshot = suspect->analysis->snapshot;
    struct cmt_trend trend;
    uint64_t level;

    *leak = (struct cmt_leak){.owner = suspect->owner, .amount = suspect->owner->amount};
    if (!find_rise(suspect, leak, &trend, &level))
        return CMT_JUDGED_HEALTHY;

    uint32_t account = fastest_account(suspect);
    /* The rise runs between the ends of steps, so it lacks the first step and the last. */
    double kept = trend.own_gain + 2 * leak->growth.bytes_per_step;

    leak->freed = leak->amount.bytes + trend.gain / 2 < level;
    if (leak->freed && (snapshot->moment.reason != CMT_REASON_EXIT || was_joined(suspect, level)))
        return CMT_JUDGED_HEALTHY;
    if (leak->freed)
        leak->amount = amount_before_exit(suspect, level);
    else
        leak->kept_bytes = (uint64_t)CMT_MIN(kept, (double)leak->amount.bytes);
    leak->stack = snapshot->accounts[account].stack;
    leak->keeper = snapshot->accounts[account].keeper;
    leak->shape = find_shape(suspect, &trend, leak);
    leak->sure = is_sure(snapshot, leak, &trend);
    if (leak->shape == CMT_LEAK_REGROWN)
        return judge_regrown(suspect, account, leak);
    return is_loading(suspect->analysis, account, leak) ? CMT_JUDGED_HEALTHY : CMT_JUDGED_LEAK;
}
