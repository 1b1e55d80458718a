/*
 * Growth that was over too quickly for the history to show a trend. Counts need no clock: a site
 * that kept a block for each turn of a loop has as many as its neighbours in that loop have freed.
 */
#include "lib/analysis/leaks/activity.h"
#include "lib/analysis/rules/inquiry.h"

#define PILE_BLOCKS 12
#define LOOP_TURNS 40   /* fewer could be the layers or the shards of a model */
#define MOST_LAYERS 256 /* in one pass through a PyTorch module */
#define PILES_JUDGED 64
#define CLOCK_SLACK_MS 30 /* births are read from a coarse clock */

struct births {
    uint64_t first_ms;
    uint64_t last_ms;
};

static bool could_pile_up(const struct cmt_inquiry *inquiry, const struct cmt_account *account)
{
    const struct cmt_sites *sites = &inquiry->analysis->sites;
    enum cmt_purpose purpose = sites->origins[account->stack].purpose;

    return account->memory == CMT_MEMORY_DEVICE && account->device == inquiry->failure->device &&
           account->live.count >= PILE_BLOCKS &&
           cmt_inquiry_share(inquiry, account->live.bytes) > 0.02 &&
           (purpose == CMT_PURPOSE_OTHER || purpose == CMT_PURPOSE_INPUTS ||
            purpose == CMT_PURPOSE_ACTIVATIONS) &&
           (account->live.count > MOST_LAYERS || !cmt_activity_in_layers(sites, account->stack));
}

static bool is_known_leak(const struct cmt_inquiry *inquiry, uint32_t account)
{
    const struct cmt_owners *owners = &inquiry->analysis->owners;

    for (size_t i = 0; i < inquiry->leaks.count; i++)
        if (inquiry->leaks.items[i].owner == &owners->items[owners->of_account[account]])
            return true;
    return false;
}

/* Whether `other` allocated and freed a whole number of times for each block of the pile. */
static bool keeps_step(const struct cmt_account *other, const struct cmt_account *pile)
{
    uint64_t turns = pile->live.count;
    uint64_t times = (other->allocation_count + turns / 2) / turns;
    uint64_t slack = times + turns / 10;

    return times && times <= 8 && other->live.count <= 2 * times &&
           other->allocation_count + slack >= times * turns &&
           other->allocation_count <= times * turns + slack;
}

/* Whether the pile grew in a loop that frees its other blocks, and that loop is what failed. */
static bool is_in_failing_loop(const struct cmt_inquiry *inquiry, const struct cmt_account *pile)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const struct cmt_sites *sites = &inquiry->analysis->sites;
    bool failed_itself = cmt_sites_same_path(sites, pile->stack, inquiry->failure->stack);

    for (size_t i = 0; i < snapshot->account_count; i++)
        if (keeps_step(&snapshot->accounts[i], pile) &&
            (failed_itself ||
             cmt_sites_same_path(sites, snapshot->accounts[i].stack, inquiry->failure->stack)))
            return true;
    return false;
}

static struct births *find_births(const struct cmt_inquiry *inquiry)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    struct births *births = CMT_ARENA_NEW(inquiry->arena, struct births, snapshot->account_count);

    for (size_t i = 0; births && i < snapshot->account_count; i++)
        births[i].first_ms = UINT64_MAX;
    for (size_t i = 0; births && i < snapshot->block_count; i++) {
        struct births *of_account = &births[snapshot->blocks[i].account];

        of_account->first_ms = CMT_MIN(of_account->first_ms, snapshot->blocks[i].born_ms);
        of_account->last_ms = CMT_MAX(of_account->last_ms, snapshot->blocks[i].born_ms);
    }
    return births;
}

static bool grew_until_the_failure(const struct cmt_inquiry *inquiry, struct births births)
{
    uint64_t failure_ms = inquiry->failure->time_ns / CMT_MILLISECOND_NS;

    return births.first_ms <= births.last_ms &&
           failure_ms <= births.last_ms + (births.last_ms - births.first_ms) / 2 + CLOCK_SLACK_MS;
}

struct cmt_piles cmt_piles_find(const struct cmt_inquiry *inquiry)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const struct births *births = find_births(inquiry);
    struct cmt_piles piles = {0};
    size_t judged = 0;

    for (uint32_t i = 0; births && i < snapshot->account_count && judged < PILES_JUDGED; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];

        if (!could_pile_up(inquiry, account) || is_known_leak(inquiry, i) ||
            !grew_until_the_failure(inquiry, births[i]))
            continue;
        judged++;
        piles.possible_bytes += account->live.bytes;
        if (account->live.count < LOOP_TURNS || account->live.count != account->allocation_count ||
            !is_in_failing_loop(inquiry, account))
            continue;
        piles.likely_bytes += account->live.bytes;
        if (!piles.largest || account->live.bytes > piles.largest->live.bytes)
            piles.largest = account;
    }
    return piles;
}
