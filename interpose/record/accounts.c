#include "interpose/record/accounts.h"

#include "interpose/base/thread.h"
#include "interpose/record/logbook.h"
#include "interpose/record/stepping.h"
#include "lib/base/macros.h"

/* Longer than an allocator takes from asking for a region to reporting the block in it. */
#define CLAIM_WINDOW_MS 250

/* Keeps the pause short in a program that only allocates. */
#define MOST_CHARGED_AT_ONCE 64

CMT_PROCESS_LOCAL struct cmt_accounts cmt_accounts;
static CMT_PROCESS_LOCAL struct cmt_hash by_key;

/* A pending block that the steps have counted. Its take waits, in case it proves to be a region. */
static CMT_PROCESS_LOCAL struct cmt_live_block *unlogged;

/*
 * Past this many accounts, new stacks share the empty stack's, for which there is still room.
 * Larger blocks may go further, so that many small ones cannot make them nameless.
 */
static size_t most_accounts(uint64_t size_bytes)
{
    size_t eighths = size_bytes >= 64 * CMT_MIB ? 7 : size_bytes >= CMT_MIB ? 6 : 4;

    return (size_t)CMT_MAX_ACCOUNTS / 8 * eighths;
}

static struct cmt_live_account *add_account(uint64_t key)
{
    size_t count = cmt_accounts.count;

    if ((count & (count - 1)) == 0) {
        void *larger = realloc(cmt_accounts.by_index, CMT_MAX(2 * count, 1) * sizeof(void *));

        if (!larger)
            return NULL;
        cmt_accounts.by_index = larger;
    }

    struct cmt_live_account *account = CMT_HASH_ADD(&by_key, key, struct cmt_live_account);

    if (!account)
        return NULL;
    account->index = (uint32_t)count;
    account->stack = (uint32_t)(key >> 32);
    account->allocator = (uint8_t)(key >> 24);
    account->slot = (uint8_t)(key >> 16);
    account->memory = (uint8_t)(key >> 8);
    account->kind = (uint8_t)key;
    cmt_stepping_prepare(&account->steps, account->stack, account->slot, account->memory);
    cmt_accounts.by_index[cmt_accounts.count++] = account;
    return account;
}

static uint64_t key_of(uint32_t stack, const struct cmt_allocation *allocation, uint32_t slot)
{
    return (uint64_t)stack << 32 | (uint32_t)allocation->allocator << 24 | slot << 16 |
           (uint32_t)allocation->memory << 8 | allocation->kind;
}

void cmt_account_prefetch(const struct cmt_allocation *allocation, size_t size)
{
    cmt_hash_prefetch(&by_key, key_of(allocation->stack, allocation, allocation->ordinal), size);
}

struct cmt_live_account *cmt_account_for(const struct cmt_allocation *allocation)
{
    uint32_t slot =
        allocation->memory == CMT_MEMORY_PINNED ? CMT_NO_SLOT : cmt_state_slot(allocation->ordinal);
    uint64_t key = key_of(allocation->stack, allocation, slot);
    struct cmt_live_account *account = cmt_hash_find(&by_key, key);

    if (!account && cmt_accounts.count >= most_accounts(allocation->size_bytes)) {
        cmt_accounts.capped = true;
        key = key_of(CMT_STACK_EMPTY, allocation, slot);
        account = cmt_hash_find(&by_key, key);
    }
    return account ? account : cmt_state_need(add_account(key));
}

void cmt_block_begin(struct cmt_live_block *block, struct cmt_live_account *account,
                     const struct cmt_allocation *allocation)
{
    struct cmt_live_device *device = &cmt_accounts.devices[account->slot];

    block->size_bytes = allocation->size_bytes;
    block->born_ms = cmt_state.now_ns / CMT_MILLISECOND_NS;
    block->step_mark = (uint32_t)cmt_state.tracker.finder.mark;
    block->account = account->index;
    block->description = allocation->description;
    if (!account->allocation_count++)
        account->first_shape = allocation->description.shape;
    device->allocation_count++;
    device->suballocation_count += account->allocator != CMT_ALLOCATOR_DRIVER;
    cmt_accounts.allocation_count++;
    cmt_accounts.last_allocation_ns = cmt_state.last_use_ns[account->slot] = cmt_state.now_ns;
}

/* `bytes` and `count` wrap around to subtract. */
static void change(struct cmt_live_account *account, uint64_t bytes, uint64_t count)
{
    struct cmt_live_device *device = &cmt_accounts.devices[account->slot];
    struct cmt_level *in_use = &device->levels[CMT_GAUGE_IN_USE];

    /* Its first change since the device's peak is the moment to note what it held at that peak. */
    if (account->peak_epoch != device->peak_epoch) {
        account->peak_epoch = device->peak_epoch;
        account->at_peak = (struct cmt_amount){account->bytes.open.end, account->count};
    }
    account->count += count;
    cmt_history_set(&cmt_state.history, &account->bytes, account->bytes.open.end + bytes);
    cmt_state.change_count++;
    if (account->memory != CMT_MEMORY_DEVICE)
        return;
    cmt_history_set(&cmt_state.history, in_use, in_use->open.end + bytes);
    if (in_use->open.end > device->peak_bytes) {
        device->peak_bytes = in_use->open.end;
        device->peak_time_ns = cmt_state.last_use_ns[account->slot];
        device->peak_epoch++;
    }
}

static void log_change(struct cmt_live_block *block, enum cmt_log_kind kind)
{
    uint8_t block_kind = cmt_account_of(block)->kind;
    bool has_address = block_kind != CMT_BLOCK_PHYSICAL && block_kind != CMT_BLOCK_ARRAY;

    block->log_number = cmt_logbook_add(kind, block->account, has_address ? block->entry.key : 0,
                                        block->size_bytes, block->log_number);
}

static void log_waiting_take(void)
{
    if (CMT_UNLIKELY(unlogged))
        log_change(unlogged, CMT_LOG_TAKE);
    unlogged = NULL;
}

void cmt_block_count_in_steps(struct cmt_live_block *block, bool in_use)
{
    struct cmt_step_account *account = &cmt_account_of(block)->steps;
    bool was_region_all_along = block == unlogged && block->state == CMT_STATE_DIVIDED;

    if (was_region_all_along)
        unlogged = NULL;
    log_waiting_take();
    if (block->in_steps == in_use)
        return;
    block->in_steps = in_use;
    if (in_use) {
        cmt_stepping_take(account, block->description.instance, block->size_bytes);
        block->step_mark = (uint32_t)cmt_state.tracker.finder.mark;
    } else {
        cmt_stepping_give(account, block->size_bytes);
    }
    if (block->state == CMT_STATE_PENDING)
        unlogged = block;
    else if (!was_region_all_along)
        log_change(block, in_use ? CMT_LOG_TAKE : CMT_LOG_GIVE);
}

void cmt_block_set_state(struct cmt_live_block *block, enum cmt_block_state state)
{
    bool was_charged = block->state == CMT_STATE_CHARGED;

    block->state = state;
    if (state != CMT_STATE_PENDING)
        cmt_block_count_in_steps(block, state == CMT_STATE_CHARGED);
    if (was_charged != (state == CMT_STATE_CHARGED))
        change(cmt_account_of(block), was_charged ? -block->size_bytes : block->size_bytes,
               was_charged ? -1 : 1);
}

void cmt_block_divide(struct cmt_live_block *block, uint32_t allocator)
{
    cmt_block_set_state(block, CMT_STATE_DIVIDED);
    block->divider = (uint8_t)allocator;
}

void cmt_block_hold(const struct cmt_live_block *block, bool held)
{
    const struct cmt_live_account *account = cmt_account_of(block);
    struct cmt_level *level = &cmt_accounts.devices[account->slot].levels[CMT_GAUGE_HELD];
    uint64_t bytes = held ? block->size_bytes : -block->size_bytes;

    cmt_state.change_count++;
    cmt_stepping_hold(account->steps.slot, bytes);
    if (account->memory == CMT_MEMORY_DEVICE)
        cmt_history_set(&cmt_state.history, level, level->open.end + bytes);
    else if (account->memory == CMT_MEMORY_PINNED)
        cmt_accounts.pinned_bytes += bytes;
}

void cmt_block_restore(struct cmt_live_block *block, const struct cmt_live_block *was)
{
    struct cmt_hash_entry entry = block->entry;

    *block = *was;
    block->entry = entry;
    block->state = CMT_STATE_UNBACKED;
    block->in_steps = false;
    cmt_block_hold(block, true);
    cmt_block_set_state(block, was->divider ? CMT_STATE_DIVIDED : CMT_STATE_CHARGED);
}

struct cmt_live_block **cmt_pending_list(uint32_t slot, size_t *count)
{
    const struct cmt_buffer *pending = &cmt_accounts.devices[slot].pending;

    *count = pending->size / sizeof(void *);
    return (struct cmt_live_block **)pending->bytes;
}

void cmt_pending_count_latest(uint32_t slot, pthread_t thread)
{
    size_t count;
    struct cmt_live_block **blocks = cmt_pending_list(slot, &count);
    size_t first = count;

    if (!count || !pthread_equal(cmt_accounts.devices[slot].last_thread, thread))
        return;
    while (first && blocks[first - 1]->state == CMT_STATE_PENDING && !blocks[first - 1]->in_steps)
        first--;
    while (first < count)
        cmt_block_count_in_steps(blocks[first++], true);
}

void cmt_pending_log(void)
{
    for (uint32_t slot = 0; slot <= CMT_NO_SLOT; slot++) {
        size_t count;
        struct cmt_live_block **blocks = cmt_pending_list(slot, &count);

        for (size_t i = 0; i < count; i++)
            if (blocks[i]->state == CMT_STATE_PENDING)
                cmt_block_count_in_steps(blocks[i], true);
    }
    log_waiting_take();
}

/* With `spares_new`, what an allocator could still be about to claim stays pending. */
static void settle(uint32_t slot, bool spares_new)
{
    struct cmt_live_device *device = &cmt_accounts.devices[slot];
    size_t count, kept = 0;
    struct cmt_live_block **blocks = cmt_pending_list(slot, &count);

    for (size_t i = 0; i < count; i++) {
        struct cmt_live_block *block = blocks[i];

        if (block->state != CMT_STATE_PENDING)
            continue;
        /* One block may take many new pages, but only one new region of any other kind. */
        if (spares_new &&
            (cmt_account_of(block)->kind == CMT_BLOCK_PHYSICAL ||
             (i + 1 == count && device->last_may_be_region)) &&
            cmt_state.now_ns / CMT_MILLISECOND_NS - block->born_ms < CLAIM_WINDOW_MS)
            blocks[kept++] = block;
        else
            cmt_block_set_state(block, CMT_STATE_CHARGED);
    }
    device->pending.size = kept * sizeof(void *);
}

void cmt_pending_add(struct cmt_live_block *block, uintptr_t caller, pthread_t thread,
                     bool may_be_region)
{
    struct cmt_live_device *device = &cmt_accounts.devices[cmt_account_of(block)->slot];

    device->last_caller = caller;
    device->last_thread = thread;
    device->last_may_be_region = may_be_region;
    cmt_block_hold(block, true);
    cmt_buffer_put(&device->pending, &block, sizeof(void *));
    cmt_block_set_state(block, device->pending.failed ? CMT_STATE_CHARGED : CMT_STATE_PENDING);
    cmt_state.stopped |= device->pending.failed;
    if (device->pending.size % (MOST_CHARGED_AT_ONCE * sizeof(void *)) == 0 &&
        cmt_account_of(block)->kind != CMT_BLOCK_PHYSICAL)
        settle(cmt_account_of(block)->slot, true);
}

void cmt_pending_settle(uint32_t slot)
{
    if (cmt_accounts.devices[slot].pending.size)
        settle(slot, false);
}

void cmt_accounts_move_to(uint64_t clock_ns)
{
    if (clock_ns <= cmt_state.origin_ns + cmt_state.now_ns)
        return;
    cmt_state.now_ns = clock_ns - cmt_state.origin_ns;
    if (cmt_state.now_ns < cmt_state.history.closes_ns)
        return;
    for (uint32_t slot = 0; slot <= CMT_NO_SLOT; slot++)
        if (cmt_state_is_touched(slot))
            settle(slot, slot != CMT_NO_SLOT);
    cmt_state.stopped |= cmt_history_advance(&cmt_state.history, cmt_state.now_ns) != 0;
}
