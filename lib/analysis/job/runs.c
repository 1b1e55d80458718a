#include "lib/analysis/job/runs.h"

#include <errno.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "lib/base/units.h"

/* Times in a dump come from a coarse clock, so a process's end may seem to follow the next's start.
 */
#define CLOCK_SLACK_NS (12 * CMT_MILLISECOND_NS)
/* Ranks that never overlapped are still one job if they start within this of each other. */
#define RANK_GAP_NS (10 * CMT_MINUTE_NS)

struct life {
    const struct cmt_card *card; /* its latest */
    struct cmt_run_member member;
    uint64_t start_ns;
    uint64_t end_ns;       /* it is known to have lived until then */
    uint32_t earlier_twin; /* the life before it with the same launch and rank, or CMT_NONE */
    uint32_t run;
    const struct life *child; /* the last ranked process that it started, or NULL */
};

struct splitter {
    const struct cmt_card *cards;
    uint64_t now_unix_ns;
    struct cmt_arena *scratch;
    struct life *lives; /* by host, pid and start */
    size_t life_count;
    uint32_t highest_run; /* the last number that has been given to a run */
};

static int compare_identity(const struct cmt_card *a, const struct cmt_card *b)
{
    int order = CMT_COMPARE(a->pid, b->pid);

    order = order ? order : strcmp(a->host, b->host);
    return order ? order : CMT_COMPARE(a->started_unix_ns, b->started_unix_ns);
}

bool cmt_runs_is_same_process(const struct cmt_card *a, const struct cmt_card *b)
{
    return compare_identity(a, b) == 0;
}

static int by_process(const void *context, uint32_t a, uint32_t b)
{
    const struct cmt_card *cards = context;

    return compare_identity(&cards[a], &cards[b]);
}

/* The later failure; and of two dumps of one failure, the one taken as it happened. */
static bool shows_failure_better(const struct cmt_card *a, const struct cmt_card *b)
{
    bool a_at_failure = a->reason == CMT_REASON_FAILURE;

    if (a_at_failure != (b->reason == CMT_REASON_FAILURE))
        return a_at_failure;
    if (a->failure_number != b->failure_number)
        return a->failure_number > b->failure_number;
    return a->sequence > b->sequence;
}

static struct cmt_run_member choose_dumps(const struct splitter *splitter, const uint32_t *dumps,
                                          size_t count)
{
    const struct cmt_card *cards = splitter->cards;
    struct cmt_run_member member = {.latest = dumps[0], .dumps = dumps, .dump_count = count};
    const struct cmt_card *failing = NULL;
    uint64_t recovered_through;

    for (size_t i = 1; i < count; i++)
        if (cards[dumps[i]].sequence > cards[member.latest].sequence)
            member.latest = dumps[i];
    member.shown = member.latest;
    member.fate = cards[member.latest].fate;
    recovered_through = cards[member.latest].recovered_through;
    for (size_t i = 0; i < count; i++) {
        const struct cmt_card *card = &cards[dumps[i]];

        if (card->failure_number > recovered_through &&
            (!failing || shows_failure_better(card, failing))) {
            failing = card;
            member.shown = dumps[i];
            member.fate.state = CMT_STATE_FAILED;
            member.fate.recovered = member.fate.oom_killed = false;
        }
    }
    return member;
}

static int find_lives(struct splitter *splitter, size_t count, struct cmt_arena *arena)
{
    const struct cmt_card *cards = splitter->cards;
    const uint32_t *order = cmt_order(count, by_process, cards, arena);

    splitter->lives = CMT_ARENA_NEW(splitter->scratch, struct life, count);
    if (!order || !splitter->lives)
        return -ENOMEM;
    for (size_t start = 0, end; start < count; start = end) {
        struct life *life = &splitter->lives[splitter->life_count++];

        end = cmt_order_group_end(order, count, start, by_process, cards);
        life->member = choose_dumps(splitter, order + start, end - start);
        life->card = &cards[life->member.latest];
        life->start_ns = life->card->started_unix_ns;
        life->end_ns =
            CMT_MAX(life->member.fate.last_seen_unix_ns, CLOCK_SLACK_NS) - CLOCK_SLACK_NS;
        life->earlier_twin = CMT_NONE;
        if (life->member.fate.liveness == CMT_LIVENESS_ALIVE &&
            life->member.fate.state == CMT_STATE_RUNNING)
            life->end_ns = CMT_MAX(life->end_ns, splitter->now_unix_ns);
    }
    return 0;
}

/* The last process to start under that pid by that time, where `shown` ran; never its own. */
static struct life *find_other(const struct splitter *splitter, const struct cmt_card *shown,
                               uint32_t pid, uint64_t unix_ns)
{
    const struct cmt_card wanted = {.pid = pid, .host = shown->host, .started_unix_ns = unix_ns};
    size_t low = 0, high = splitter->life_count;
    const struct cmt_card *found;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare_identity(splitter->lives[middle].card, &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    found = low ? splitter->lives[low - 1].card : NULL;
    if (!found || found->pid != pid || pid == shown->pid || strcmp(found->host, shown->host) != 0 ||
        found->pid_namespace != shown->pid_namespace)
        return NULL;
    return &splitter->lives[low - 1];
}

/* Of two processes that were alive at once, neither ended before the other started. */
static void overlap(struct life *witness, struct life *seen)
{
    witness->end_ns = CMT_MAX(witness->end_ns, seen->start_ns);
    if (seen->card->reason != CMT_REASON_EXIT ||
        seen->member.fate.last_seen_unix_ns + CLOCK_SLACK_NS >= witness->start_ns)
        seen->end_ns = CMT_MAX(seen->end_ns, witness->start_ns);
}

/* A process outlives its last dump for as long as others show it: as a parent, or as a tenant. */
static void extend_lives(const struct splitter *splitter)
{
    for (size_t i = 0; i < splitter->life_count; i++) {
        struct life *witness = &splitter->lives[i];
        const struct cmt_card *shown = &splitter->cards[witness->member.shown];
        struct life *parent = find_other(splitter, shown, shown->parent_pid, witness->start_ns);

        for (size_t j = 0; j < shown->tenant_count; j++) {
            struct life *tenant = find_other(splitter, shown, shown->tenant_pids[j],
                                             shown->fate.last_seen_unix_ns + CLOCK_SLACK_NS);

            if (tenant)
                overlap(witness, tenant);
        }
        if (!parent)
            continue;
        overlap(witness, parent);
        if (shown->rank != CMT_NONE &&
            (!parent->child || parent->child->start_ns < witness->start_ns))
            parent->child = witness;
    }
}

static int by_start(const void *context, uint32_t a, uint32_t b)
{
    const struct life *lives = context;

    return CMT_COMPARE(lives[a].start_ns, lives[b].start_ns);
}

static int by_launch(const void *context, uint32_t a, uint32_t b)
{
    const struct life *lives = context;

    return strcmp(lives[a].card->launch, lives[b].card->launch);
}

static int by_launch_and_start(const void *context, uint32_t a, uint32_t b)
{
    int order = by_launch(context, a, b);

    return order ? order : by_start(context, a, b);
}

static int by_rank(const void *context, uint32_t a, uint32_t b)
{
    const struct life *lives = context;
    int order = by_launch(context, a, b);

    return order ? order : CMT_COMPARE(lives[a].card->rank, lives[b].card->rank);
}

static int by_rank_and_start(const void *context, uint32_t a, uint32_t b)
{
    int order = by_rank(context, a, b);

    return order ? order : by_start(context, a, b);
}

/* Whether `next`, which began when everything before it had ended, carries on their run. */
static bool carries_on(const struct life *previous, const struct life *next, uint64_t gap_ns)
{
    const char *id = next->card->run_id;
    bool ended = previous->member.fate.state == CMT_STATE_EXITED ||
                 previous->member.fate.state == CMT_STATE_FAILED;

    if (next->card->rank != CMT_NONE && previous->card->rank != CMT_NONE)
        return gap_ns <= RANK_GAP_NS;
    if (!id || cmt_order_strings(id, previous->card->run_id))
        return false;
    return !ended || strcmp(previous->card->command, next->card->command) != 0;
}

/* Brief ranks that start one by one leave pauses too, which differ only by chance. */
static bool is_much_longer(int64_t gap_ns, int64_t than_ns)
{
    return than_ns <= 0 || gap_ns / 2 - (int64_t)CMT_SECOND_NS > than_ns;
}

/* Whether one torchrun agent started both, in different attempts. */
static bool is_later_attempt(const struct life *earlier, const struct life *later)
{
    const struct cmt_card *a = earlier->card, *b = later->card;
    const char *before = a->restarts;
    const char *after = b->restarts;
    bool is_same_agent = a->parent_pid == b->parent_pid && strcmp(a->host, b->host) == 0;

    if (!before || !after)
        return false;
    if (strcmp(before, after) != 0)
        return is_same_agent || a->rank == b->rank;
    /* An agent that restarts because another machine failed does not count that. */
    return is_same_agent && a->rank == b->rank && earlier->end_ns < later->start_ns;
}

/*
 * Numbers the runs of one launch, from `*run` on. A run ends at a pause that nothing bridges, or
 * where a rank comes round again: then at the longest pause since that rank's last turn.
 */
static void split_launch(struct life *lives, const uint32_t *order, size_t count, int64_t *gaps_ns,
                         uint32_t *run)
{
    uint64_t end_ns = 0;

    for (size_t i = 0; i < count; i++) {
        struct life *life = &lives[order[i]];
        const struct life *twin =
            life->earlier_twin == CMT_NONE ? NULL : &lives[life->earlier_twin];
        size_t boundary = i;

        gaps_ns[i] = (int64_t)(life->start_ns - end_ns);

        bool has_twin = i && twin && twin->run == *run;
        bool is_restart = has_twin && is_later_attempt(twin, life);

        if (is_restart || (has_twin && twin->end_ns < life->start_ns)) {
            for (size_t j = i - 1; j && &lives[order[j]] != twin; j--)
                if (gaps_ns[j] > gaps_ns[boundary] && is_much_longer(gaps_ns[j], gaps_ns[i]))
                    boundary = j;
            /* With no pause at all, these are helpers that inherited their parent's rank. */
            *run += is_restart || gaps_ns[boundary] > 0;
        } else if (!i || is_later_attempt(&lives[order[i - 1]], life) ||
                   (gaps_ns[i] > 0 &&
                    !carries_on(&lives[order[i - 1]], life, (uint64_t)gaps_ns[i]))) {
            ++*run;
        }
        for (size_t j = boundary; j <= i; j++)
            lives[order[j]].run = *run;
        end_ns = CMT_MAX(end_ns, life->end_ns);
    }
}

static int number_runs(struct splitter *splitter)
{
    struct life *lives = splitter->lives;
    size_t count = splitter->life_count;
    const uint32_t *ranks = cmt_order(count, by_rank_and_start, lives, splitter->scratch);
    const uint32_t *order = cmt_order(count, by_launch_and_start, lives, splitter->scratch);
    int64_t *gaps_ns = CMT_ARENA_NEW(splitter->scratch, int64_t, count);

    if (!ranks || !order || !gaps_ns)
        return -ENOMEM;
    for (size_t i = 1; i < count; i++)
        if (lives[ranks[i]].card->rank != CMT_NONE && !by_rank(lives, ranks[i - 1], ranks[i]))
            lives[ranks[i]].earlier_twin = ranks[i - 1];
    for (size_t start = 0, end; start < count; start = end) {
        end = cmt_order_group_end(order, count, start, by_launch, lives);
        split_launch(lives, order + start, end - start, gaps_ns, &splitter->highest_run);
    }
    return 0;
}

/* A process that no launcher started joins the latest launched run that it overlaps. */
static void adopt_bystanders(const struct life *lives, const uint32_t *order, size_t count,
                             uint32_t *adopters)
{
    const struct life *longest[2] = {NULL, NULL}; /* so far; unlaunched, then launched */

    for (size_t i = 0; i < count; i++) {
        const struct life *life = &lives[order[i]];
        bool launched = life->card->launch[0];
        const struct life *other = longest[!launched];

        if (other && other->end_ns >= life->start_ns)
            adopters[launched ? other->run : life->run] = launched ? life->run : other->run;
        if (!longest[launched] || life->end_ns > longest[launched]->end_ns)
            longest[launched] = life;
    }
}

static bool is_idle(const struct life *life)
{
    return !life->card->has_devices && !life->card->failure_number &&
           life->card->rank == CMT_NONE && !life->member.fate.oom_killed;
}

static int gather(struct splitter *splitter, struct cmt_arena *arena, struct cmt_run **runs,
                  size_t *run_count)
{
    uint32_t highest_run = splitter->highest_run;
    const uint32_t *order =
        cmt_order(splitter->life_count, by_start, splitter->lives, splitter->scratch);
    uint32_t *adopters = CMT_ARENA_NEW(splitter->scratch, uint32_t, highest_run + 1);
    struct cmt_run **slots = CMT_ARENA_NEW(splitter->scratch, struct cmt_run *, highest_run + 1);

    *runs = CMT_ARENA_NEW(arena, struct cmt_run, highest_run);
    if (!order || !adopters || !slots || !*runs)
        return -ENOMEM;
    adopt_bystanders(splitter->lives, order, splitter->life_count, adopters);
    /* A run's place is not moved by an older bystander. */
    for (size_t i = 0; i < splitter->life_count; i++) {
        const struct life *life = &splitter->lives[order[i]];

        if (!adopters[life->run] && !slots[life->run]) {
            slots[life->run] = &(*runs)[(*run_count)++];
            slots[life->run]->started_unix_ns = life->start_ns;
        }
    }
    for (uint32_t run = 1; run <= highest_run; run++)
        if (adopters[run])
            slots[run] = slots[adopters[run]];
    for (size_t i = 0; i < splitter->life_count; i++) {
        const struct life *life = &splitter->lives[order[i]];
        struct cmt_run *run = slots[life->run];
        struct cmt_run_member member = life->member;

        member.is_launcher = life->child && life->child->card->has_devices &&
                             slots[life->child->run] == run && is_idle(life);
        if (!CMT_ARENA_PUSH(arena, run->members, run->member_count, member))
            return -ENOMEM;
        run->last_seen_unix_ns = CMT_MAX(run->last_seen_unix_ns, member.fate.last_seen_unix_ns);
        run->failed |= member.fate.state == CMT_STATE_FAILED;
    }
    return 0;
}

int cmt_runs_split(const struct cmt_card *cards, size_t count, uint64_t now_unix_ns,
                   struct cmt_arena *arena, struct cmt_run **runs, size_t *run_count)
{
    CMT_SCRATCH_ARENA(scratch);
    struct splitter splitter = {.cards = cards, .now_unix_ns = now_unix_ns, .scratch = &scratch};

    *run_count = 0;
    if (find_lives(&splitter, count, arena))
        return -ENOMEM;
    extend_lives(&splitter);
    return number_runs(&splitter) ? -ENOMEM : gather(&splitter, arena, runs, run_count);
}
