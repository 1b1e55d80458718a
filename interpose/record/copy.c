#include "interpose/record/copy.h"

#include "interpose/base/clock.h"
#include "interpose/base/signals.h"
#include "interpose/base/thread.h"
#include "interpose/record/contexts.h"
#include "interpose/record/failures.h"
#include "interpose/record/handles.h"
#include "interpose/record/journal.h"
#include "interpose/record/launches.h"
#include "interpose/record/logbook.h"
#include "interpose/record/pools.h"
#include "interpose/record/releases.h"
#include "interpose/record/stepping.h"
#include "interpose/record/virtual.h"

static CMT_PROCESS_LOCAL uint64_t snapshot_count;

/*
 * A snapshot shows pending blocks as in use, but leaves them pending in the tables: a checkpoint
 * may fall between a region and its first block. Returns what is then in use on the device.
 */
static uint64_t add_pending(struct cmt_snapshot *snapshot, uint32_t slot)
{
    uint64_t in_use_bytes = cmt_accounts.devices[slot].levels[CMT_GAUGE_IN_USE].open.end;
    size_t count;
    struct cmt_live_block **pending = cmt_pending_list(slot, &count);

    while (count--) {
        struct cmt_account *account = &snapshot->accounts[pending[count]->account];

        if (pending[count]->state != CMT_STATE_PENDING)
            continue;
        account->live.bytes += pending[count]->size_bytes;
        account->live.count++;
        if (cmt_account_of(pending[count])->memory == CMT_MEMORY_DEVICE)
            in_use_bytes += pending[count]->size_bytes;
    }
    return in_use_bytes;
}

static void copy_device(struct cmt_snapshot *snapshot, uint32_t slot, uint64_t in_use_bytes)
{
    const struct cmt_live_device *live = &cmt_accounts.devices[slot];
    struct cmt_device *device =
        CMT_ARENA_APPEND(&snapshot->arena, snapshot->devices, snapshot->device_count);
    bool is_at_peak = in_use_bytes > live->peak_bytes;

    if (!device)
        return;
    *device = cmt_snapshot_blank_device(slot);
    device->peak_bytes = is_at_peak ? in_use_bytes : live->peak_bytes;
    device->peak_time_ns = is_at_peak ? cmt_state.last_use_ns[slot] : live->peak_time_ns;
    device->allocation_count = live->allocation_count;
    device->suballocation_count = live->suballocation_count;
    device->last_use_ns = cmt_state.last_use_ns[slot];
    device->held_bytes = live->levels[CMT_GAUGE_HELD].open.end + cmt_pools_measure(device);
}

static void copy_gauges(struct cmt_snapshot *snapshot, uint32_t slot, uint64_t in_use_bytes)
{
    struct cmt_arena *arena = &snapshot->arena;

    for (uint32_t kind = 0; kind < CMT_GAUGE_KIND_COUNT; kind++) {
        struct cmt_level *level = &cmt_accounts.devices[slot].levels[kind];
        bool is_exact = kind == CMT_GAUGE_IN_USE || kind == CMT_GAUGE_HELD;
        uint64_t extra = kind == CMT_GAUGE_IN_USE ? in_use_bytes - level->open.end : 0;

        if (is_exact ? slot == CMT_NO_SLOT : !level->listed)
            continue;
        CMT_ARENA_PUSH(arena, snapshot->gauges, snapshot->gauge_count,
                       {kind, cmt_state_device(slot),
                        cmt_history_copy(&cmt_state.history, level, extra, arena)});
    }
}

static void copy_account(struct cmt_snapshot *snapshot, struct cmt_live_account *live,
                         uint64_t in_use_bytes)
{
    const struct cmt_live_device *device = &cmt_accounts.devices[live->slot];
    struct cmt_account *account = &snapshot->accounts[live->index];
    struct cmt_amount charged = {live->bytes.open.end, live->count};

    account->stack = live->stack;
    account->device = cmt_state_device(live->slot);
    account->memory = live->memory;
    account->kind = live->kind;
    account->allocator = live->allocator;
    account->allocation_count = live->allocation_count;
    account->first_shape = snapshot->moment.reason == CMT_REASON_FAILURE ? live->first_shape : 0;
    account->history =
        cmt_history_copy(&cmt_state.history, &live->bytes, account->live.bytes, &snapshot->arena);
    cmt_stepping_copy_account(&live->steps, live->index, snapshot);
    account->live.bytes += charged.bytes;
    account->live.count += charged.count;
    if (live->memory != CMT_MEMORY_DEVICE)
        return;
    if (in_use_bytes > device->peak_bytes)
        account->at_peak = account->live;
    else
        account->at_peak = live->peak_epoch == device->peak_epoch ? live->at_peak : charged;
}

static void copy_accounts(struct cmt_snapshot *snapshot)
{
    uint64_t in_use_bytes[CMT_NO_SLOT + 1] = {0};

    snapshot->account_count = cmt_accounts.count;
    snapshot->accounts = CMT_ARENA_NEW(&snapshot->arena, struct cmt_account, cmt_accounts.count);
    if (!snapshot->accounts)
        return;
    for (uint32_t slot = 0; slot <= CMT_NO_SLOT; slot++) {
        if (!cmt_state_is_touched(slot))
            continue;
        in_use_bytes[slot] = add_pending(snapshot, slot);
        if (slot != CMT_NO_SLOT)
            copy_device(snapshot, slot, in_use_bytes[slot]);
        copy_gauges(snapshot, slot, in_use_bytes[slot]);
    }
    for (size_t i = 0; i < cmt_accounts.count; i++)
        copy_account(snapshot, cmt_accounts.by_index[i],
                     in_use_bytes[cmt_accounts.by_index[i]->slot]);
}

static void add_notes(struct cmt_snapshot *snapshot)
{
    uint64_t unplaced_bytes = cmt_accounts.devices[CMT_NO_SLOT].levels[CMT_GAUGE_HELD].open.end;

    if (cmt_state.stopped)
        cmt_snapshot_note(snapshot,
                          "the tracer ran out of host memory and stopped recording %s into the "
                          "run: every figure of its own is from then",
                          cmt_duration(cmt_accounts.last_allocation_ns).text);
    if (cmt_accounts.capped)
        cmt_snapshot_note(snapshot,
                          "the limit of %d different stacks was reached: totals are exact, but "
                          "small blocks from later stacks have no site",
                          CMT_MAX_ACCOUNTS / 2);
    if (unplaced_bytes)
        cmt_snapshot_note(snapshot, "%s is in no GPU's ledger: the driver would not say its device",
                          cmt_size(unplaced_bytes).text);
    cmt_virtual_note(snapshot);
}

static void copy_all(struct cmt_snapshot *snapshot, size_t block_room)
{
    bool has_log = snapshot->moment.reason != CMT_REASON_CHECKPOINT;

    cmt_accounts_move_to(cmt_clock_now_ns());
    if (has_log)
        cmt_pending_log();
    snapshot->process.started_unix_ns = cmt_state.origin_unix_ns;
    snapshot->moment.sequence = ++snapshot_count;
    snapshot->moment.time_ns = cmt_state.now_ns;
    snapshot->moment.incomplete = cmt_state.stopped;
    snapshot->timeline.interval_ns = cmt_state.history.interval_ns;
    snapshot->timeline.interval_count = cmt_state.history.interval + 1;
    cmt_stepping_copy(snapshot);
    cmt_handles_copy(snapshot);
    copy_accounts(snapshot);
    add_notes(snapshot);
    cmt_allocators_copy(snapshot);
    cmt_copy_blocks(snapshot, block_room);
    cmt_contexts_copy(snapshot);
    cmt_failures_copy(snapshot);
    cmt_releases_copy(snapshot);
    cmt_launches_copy(snapshot);
    if (has_log)
        cmt_logbook_copy(snapshot);
}

struct cmt_snapshot *cmt_record_snapshot(enum cmt_reason reason, uint32_t exit_status)
{
    cmt_signals_hold();

    struct cmt_snapshot *snapshot = cmt_snapshot_new();
    size_t block_room = snapshot ? cmt_copy_make_room(snapshot) : 0;
    bool copied = block_room && cmt_journal_enter_to_read();

    if (copied) {
        snapshot->moment.reason = reason;
        snapshot->moment.exit_status = exit_status;
        copy_all(snapshot, block_room);
        cmt_journal_leave();
    }
    if (!copied || snapshot->arena.failed) {
        cmt_snapshot_free(snapshot);
        snapshot = NULL;
    }
    cmt_signals_release();
    return snapshot;
}
