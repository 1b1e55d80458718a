/* Who holds what: tallies, each device's peak, and the regions that are still pending. */
#include "interpose/record/state.h"
#include "interpose/stack/stack.h"
#include "lib/base/macros.h"

/* Past this, new stacks share the empty stack's tallies, for which there is still room. */
#define MOST_TALLIES (CMT_MAX_ACCOUNTS / 2)

/* Longer than PyTorch takes from asking for a region to reporting the tensor in it. */
#define CLAIM_WINDOW_MS 250

static uint64_t tally_key(uint32_t stack, uint32_t slot, enum cmt_memory memory,
                          enum cmt_block_kind kind)
{
    return (uint64_t)stack << 24 | slot << 16 | memory << 8 | kind;
}

static struct cmt_tally *add_tally(uint32_t stack, uint32_t slot, enum cmt_memory memory,
                                   enum cmt_block_kind kind)
{
    size_t count = cmt_recorder.tallies.count;

    if ((count & (count - 1)) == 0) {
        void *larger = realloc(cmt_recorder.accounts, CMT_MAX(2 * count, 1) * sizeof(void *));

        if (!larger)
            return NULL;
        cmt_recorder.accounts = larger;
    }

    struct cmt_tally *tally = CMT_TABLE_ADD(&cmt_recorder.tallies,
                                            tally_key(stack, slot, memory, kind), struct cmt_tally);

    if (!tally)
        return NULL;
    tally->index = (uint32_t)count;
    tally->stack = stack;
    tally->slot = (uint8_t)slot;
    tally->memory = memory;
    tally->kind = kind;
    tally->seeds_backward = cmt_seed_comes_from(stack);
    cmt_recorder.accounts[count] = tally;
    return tally;
}

struct cmt_tally *cmt_tally_for(uint32_t stack, uint32_t slot, enum cmt_memory memory,
                                enum cmt_block_kind kind)
{
    struct cmt_table *tallies = &cmt_recorder.tallies;
    struct cmt_tally *tally = cmt_table_find(tallies, tally_key(stack, slot, memory, kind));

    if (!tally && tallies->count >= MOST_TALLIES) {
        cmt_recorder.accounts_capped = true;
        stack = CMT_STACK_EMPTY;
        tally = cmt_table_find(tallies, tally_key(stack, slot, memory, kind));
    }
    return tally ? tally : cmt_recorder_need(add_tally(stack, slot, memory, kind));
}

void cmt_node_begin(struct cmt_node *node, struct cmt_tally *tally, uint64_t size_bytes)
{
    struct cmt_device_state *device = &cmt_recorder.devices[tally->slot];

    node->size_bytes = size_bytes;
    node->born_ms = cmt_recorder.now_ns / CMT_MILLISECOND_NS;
    node->account = tally->index;
    tally->allocation_count++;
    device->allocation_count++;
    device->last_use_ns = cmt_recorder.now_ns;
    cmt_recorder.allocation_count++;
    cmt_recorder.last_allocation_ns = cmt_recorder.now_ns;
}

/* `bytes` and `count` wrap around to subtract. */
static void change(struct cmt_tally *tally, uint64_t bytes, uint64_t count)
{
    struct cmt_device_state *device = &cmt_recorder.devices[tally->slot];
    struct cmt_level *in_use = &device->levels[CMT_GAUGE_IN_USE];

    /* Its first change since the device's peak is the moment to note what it held at that peak. */
    if (tally->peak_epoch != device->peak_epoch) {
        tally->peak_epoch = device->peak_epoch;
        tally->at_peak = (struct cmt_amount){tally->bytes.open.end, tally->count};
    }
    tally->count += count;
    cmt_history_set(&cmt_recorder.history, &tally->bytes, tally->bytes.open.end + bytes);
    cmt_recorder.change_count++;
    if (tally->memory != CMT_MEMORY_DEVICE)
        return;
    cmt_history_set(&cmt_recorder.history, in_use, in_use->open.end + bytes);
    if (in_use->open.end > device->peak_bytes) {
        device->peak_bytes = in_use->open.end;
        device->peak_time_ns = device->last_use_ns;
        device->peak_epoch++;
    }
}

static bool is_in_use(enum cmt_node_state state)
{
    return state == CMT_NODE_PENDING || state == CMT_NODE_CHARGED;
}

/* Also follows the first gradients of backward(), which are live for just as long as it runs. */
static void set_state(struct cmt_node *node, enum cmt_node_state state)
{
    const struct cmt_tally *tally = cmt_tally_of(node);
    bool was_in_use = is_in_use(node->state);

    node->state = state;
    if (CMT_LIKELY(!tally->seeds_backward) || was_in_use == is_in_use(state))
        return;
    cmt_recorder.seed_count += was_in_use ? -1 : 1;
    if (!was_in_use && cmt_recorder.seed_count == 1) {
        cmt_notices.seed_stack = tally->stack;
        cmt_notices.seed_key = node->entry.key;
        return;
    }
    if (!cmt_recorder.seed_count || tally->stack != cmt_notices.seed_stack)
        cmt_notices.seed_stack = CMT_STACK_EMPTY;
    cmt_notices.seed_key = cmt_recorder.seed_count ? CMT_SEVERAL_KEYS : 0;
}

bool cmt_seed_comes_from(uint32_t stack)
{
    return cmt_stack_traits(stack) & CMT_STACK_SEEDS_BACKWARD;
}

bool cmt_seed_may_be(uint64_t key)
{
    uint64_t seed_key = cmt_notices.seed_key;

    return seed_key == key || seed_key == CMT_SEVERAL_KEYS;
}

uint32_t cmt_record_backward_seed(void)
{
    return cmt_notices.seed_stack;
}

void cmt_node_charge(struct cmt_node *node)
{
    set_state(node, CMT_NODE_CHARGED);
    change(cmt_tally_of(node), node->size_bytes, 1);
}

void cmt_node_discharge(struct cmt_node *node, enum cmt_node_state state)
{
    if (node->state == CMT_NODE_CHARGED)
        change(cmt_tally_of(node), -node->size_bytes, -1);
    set_state(node, state);
}

void cmt_node_hold(const struct cmt_node *node, bool held)
{
    const struct cmt_tally *tally = cmt_tally_of(node);
    struct cmt_level *level = &cmt_recorder.devices[tally->slot].levels[CMT_GAUGE_HELD];
    uint64_t bytes = held ? node->size_bytes : -node->size_bytes;

    cmt_recorder.change_count++;
    if (tally->memory == CMT_MEMORY_DEVICE)
        cmt_history_set(&cmt_recorder.history, level, level->open.end + bytes);
    else if (tally->memory == CMT_MEMORY_PINNED)
        cmt_recorder.pinned_bytes += bytes;
}

struct cmt_node **cmt_pending_list(uint32_t slot, size_t *count)
{
    const struct cmt_buffer *pending = &cmt_recorder.devices[slot].pending;

    *count = pending->size / sizeof(void *);
    return (struct cmt_node **)pending->bytes;
}

void cmt_pending_add(struct cmt_node *node)
{
    struct cmt_buffer *pending = &cmt_recorder.devices[cmt_tally_of(node)->slot].pending;

    set_state(node, CMT_NODE_PENDING);
    cmt_node_hold(node, true);
    cmt_buffer_put(pending, &node, sizeof(void *));
    if (pending->failed) {
        cmt_node_charge(node);
        cmt_recorder.stopped = true;
    }
}

void cmt_pending_settle(uint32_t slot)
{
    size_t count;
    struct cmt_node **nodes = cmt_pending_list(slot, &count);

    for (size_t i = 0; i < count; i++)
        if (nodes[i]->state == CMT_NODE_PENDING)
            cmt_node_charge(nodes[i]);
    cmt_recorder.devices[slot].pending.size = 0;
}

/*
 * Anyone else's buffer, if it were left pending until its release, would have no history. Where
 * PyTorch calls from is not known before its first tensor, so a stack's first region waits too.
 */
static bool may_be_segment(const struct cmt_node *latest)
{
    const struct cmt_tally *tally = cmt_tally_of(latest);

    return tally->allocation_count == 1 ||
           cmt_allocator_calls_from(cmt_recorder.devices[tally->slot].last_caller);
}

static void settle_old(uint32_t slot)
{
    uint64_t now_ms = cmt_recorder.now_ns / CMT_MILLISECOND_NS;
    size_t count, kept = 0;
    struct cmt_node **nodes = cmt_pending_list(slot, &count);

    for (size_t i = 0; i < count; i++) {
        struct cmt_node *node = nodes[i];
        enum cmt_block_kind kind = cmt_tally_of(node)->kind;
        /* One tensor may take many new pages, but only one new segment. */
        bool claimable = kind == CMT_BLOCK_PHYSICAL ||
                         (kind == CMT_BLOCK_PLAIN && i + 1 == count && may_be_segment(node));

        if (node->state != CMT_NODE_PENDING)
            continue;
        if (claimable && now_ms - node->born_ms < CLAIM_WINDOW_MS)
            nodes[kept++] = node;
        else
            cmt_node_charge(node);
    }
    cmt_recorder.devices[slot].pending.size = kept * sizeof(void *);
}

void cmt_pending_settle_old(void)
{
    for (uint32_t slot = 0; slot < CMT_MAX_DEVICES; slot++)
        if (cmt_recorder.device_mask >> slot & 1)
            settle_old(slot);
    cmt_pending_settle(CMT_NO_SLOT);
}
