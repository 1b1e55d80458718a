#include "interpose/record/record.h"

#include <stdatomic.h>

#include "interpose/base/clock.h"
#include "interpose/base/thread.h"
#include "interpose/record/allocators.h"
#include "interpose/record/journal.h"
#include "interpose/record/logbook.h"
#include "interpose/record/stepping.h"
#include "lib/base/macros.h"
#include "lib/snapshot/codes.h"

static CMT_PROCESS_LOCAL atomic_bool has_suballocations;

static void take(const struct cmt_allocation *allocation, pthread_t thread)
{
    if (allocation->allocator)
        cmt_suballocations_add(allocation, thread);
    else if (allocation->kind == CMT_BLOCK_PHYSICAL)
        cmt_physical_add(allocation, thread);
    else
        cmt_driver_blocks_add(allocation, thread);
    cmt_failures_take(allocation->allocator, thread);
}

static enum cmt_outcome give(const struct cmt_allocation *allocation, pthread_t thread)
{
    if (allocation->allocator)
        cmt_suballocations_remove(allocation);
    else if (cmt_releases_add(allocation, thread))
        return CMT_OUTCOME_HAD_BLOCKS;
    return CMT_OUTCOME_QUIET;
}

static enum cmt_outcome refuse(const struct cmt_refusal *refusal, pthread_t thread)
{
    const struct cmt_failure *failure = &refusal->failure;

    if (failure->operation == CMT_OPERATION_ALLOCATE && failure->code == CMT_CODE_OUT_OF_MEMORY) {
        const struct cmt_allocation request = {
            .size_bytes = CMT_MIN(failure->requested_bytes, CMT_MAX_SIZE_BYTES),
            .stack = failure->stack,
            .ordinal = failure->ordinal,
            .allocator = failure->reported_by_allocator ? failure->allocator : 0,
            .memory = failure->memory,
            .kind = failure->kind,
        };
        struct cmt_live_account *account = cmt_account_for(&request);

        if (account && failure->allocator)
            cmt_physical_claim_new(account->slot, failure->allocator);
        cmt_pending_log();
        if (account && request.allocator == failure->allocator)
            cmt_stepping_refuse(&account->steps, failure->description.instance);
        if (account)
            cmt_logbook_add(CMT_LOG_REFUSE, account->index, 0, request.size_bytes, 0);
    }
    return cmt_failures_judge(refusal, thread);
}

static enum cmt_outcome apply(const struct cmt_event *event, pthread_t thread)
{
    switch ((enum cmt_event_kind)event->kind) {
    case CMT_EVENT_TAKE:
        take(&event->allocation, thread);
        break;
    case CMT_EVENT_GIVE:
        return give(&event->allocation, thread);
    case CMT_EVENT_REFUSE:
        return refuse(event->refusal, thread);
    case CMT_EVENT_LAUNCH:
        cmt_launches_add(&event->launch, event->number);
        cmt_stepping_launch(&event->launch);
        break;
    case CMT_EVENT_SPAN:
        cmt_launches_name_span(&event->span);
        break;
    case CMT_EVENT_FINISH:
        cmt_launches_finish(&event->span);
        break;
    }
    return CMT_OUTCOME_QUIET;
}

static void prefetch(const struct cmt_event *event, bool is_near)
{
    const struct cmt_allocation *allocation = &event->allocation;

    if (event->kind > CMT_EVENT_GIVE)
        return;
    cmt_hash_prefetch(&cmt_allocators[allocation->allocator].blocks, allocation->key,
                      is_near ? sizeof(struct cmt_live_block) : 0);
    if (event->kind == CMT_EVENT_TAKE)
        cmt_account_prefetch(allocation, is_near ? sizeof(struct cmt_live_account) : 0);
}

/* An event waits in a journal, unless its caller may need the outcome. */
enum cmt_outcome cmt_record(struct cmt_event *event)
{
    const struct cmt_allocation *allocation = &event->allocation;
    bool now = event->kind == CMT_EVENT_REFUSE;

    if (event->kind == CMT_EVENT_TAKE) {
        if (allocation->size_bytes > CMT_MAX_SIZE_BYTES)
            return CMT_OUTCOME_QUIET;
        if (allocation->allocator && !has_suballocations)
            has_suballocations = true;
        cmt_backward_take(allocation);
    } else if (event->kind == CMT_EVENT_GIVE) {
        cmt_backward_give(allocation->key);
        now = !allocation->allocator && has_suballocations;
    }
    return cmt_journal_add(event, now);
}

void cmt_record_start(void)
{
    cmt_state.origin_ns = cmt_clock_coarse_ns();
    cmt_state.origin_unix_ns = cmt_clock_unix_ns() - (cmt_clock_now_ns() - cmt_state.origin_ns);
    cmt_history_start(&cmt_state.history);
    cmt_journal_start(apply, prefetch);
}

uint64_t cmt_record_origin_ns(void)
{
    return cmt_state.origin_ns;
}

void cmt_record_sample(enum cmt_gauge_kind kind, uint32_t ordinal, uint64_t bytes)
{
    if (bytes > CMT_MAX_SIZE_BYTES || !cmt_journal_enter())
        return;
    cmt_history_set(&cmt_state.history, &cmt_accounts.devices[cmt_state_slot(ordinal)].levels[kind],
                    bytes);
    cmt_journal_leave();
}

void cmt_record_pulse(struct cmt_pulse *pulse)
{
    *pulse = (struct cmt_pulse){0};
    if (!cmt_journal_enter_to_read())
        return;
    pulse->change_count = cmt_state.change_count;
    pulse->device_mask = cmt_state.device_mask;
    pulse->pinned_bytes = cmt_accounts.pinned_bytes;
    pulse->overdue_mark = cmt_failures_overdue_mark();
    pulse->faulted = cmt_failures_faulted();
    for (uint32_t slot = 0; slot < CMT_MAX_DEVICES; slot++) {
        const struct cmt_level *levels = cmt_accounts.devices[slot].levels;

        if (!cmt_state_is_touched(slot))
            continue;
        pulse->reserve_bytes[slot] = cmt_pools_measure(&(struct cmt_device){.ordinal = slot});
        pulse->in_use_bytes[slot] = levels[CMT_GAUGE_IN_USE].open.end;
        pulse->held_bytes[slot] = levels[CMT_GAUGE_HELD].open.end + pulse->reserve_bytes[slot];
    }
    cmt_journal_leave();
}
