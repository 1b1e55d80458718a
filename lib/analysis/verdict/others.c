/* Memory that other processes hold: the user's own, strangers, and nobody visible. */
#include "lib/analysis/job/relations.h"
#include "lib/analysis/verdict/causes.h"
#include "lib/analysis/verdict/peers.h"

#define NEIGHBOURS_NAMED 3
#define OPENERS_NAMED 16
/* Of what others seem to hold, this much must be seen to be theirs for us to be sure. */
#define SEEN_SHARE 0.75

static uint64_t known_or_zero(uint64_t bytes)
{
    return bytes == CMT_UNKNOWN ? 0 : bytes;
}

struct cmt_suspicion cmt_weigh_other_process(const struct cmt_inquiry *inquiry)
{
    const struct cmt_ledger *ledger = inquiry->ledger;
    uint64_t bytes = cmt_inquiry_foreign_bytes(inquiry);
    uint64_t seen_bytes = CMT_MAX(known_or_zero(ledger->other_processes_bytes),
                                  known_or_zero(ledger->baseline_used_bytes));
    /* Unless NVML gives our own figure, what nobody is listed for may be our own overhead. */
    bool sure =
        ledger->overhead_bytes != CMT_UNKNOWN || (double)seen_bytes >= SEEN_SHARE * (double)bytes;

    bytes -=
        CMT_MIN(bytes, cmt_weigh_wrong_device(inquiry).bytes + cmt_own_unlisted_bytes(inquiry));
    return (struct cmt_suspicion){.bytes = bytes,
                                  .ceiling = sure ? CMT_CONFIDENCE_HIGH : CMT_CONFIDENCE_MEDIUM};
}

static struct cmt_acquaintance identify(const struct cmt_inquiry *inquiry,
                                        const struct cmt_neighbour *neighbour)
{
    return cmt_relations_identify(inquiry->job, (struct cmt_gpu_user){0, inquiry->failure->device},
                                  neighbour);
}

static const char *name_pid(const struct cmt_inquiry *inquiry, uint32_t pid, const char *name)
{
    return cmt_inquiry_words(inquiry, name ? CMT_SAY_NAMED_PID : CMT_SAY_PID,
                             CMT_FACTS(.count = pid, .name = name));
}

static void name_neighbours(struct cmt_inquiry *inquiry)
{
    static const enum cmt_sentence remarks[CMT_RELATION_COUNT] = {
        [CMT_RELATION_FAMILY] = CMT_SAY_IS_RELATIVE,
        [CMT_RELATION_RANK] = CMT_SAY_IS_RANK,
        [CMT_RELATION_COPY] = CMT_SAY_IS_COPY,
        [CMT_RELATION_ORPHAN] = CMT_SAY_IS_COPY,
    };
    const struct cmt_ledger *ledger = inquiry->ledger;

    for (size_t i = 0; i < CMT_MIN(ledger->neighbour_count, NEIGHBOURS_NAMED); i++) {
        const struct cmt_neighbour *neighbour = &ledger->neighbours[i];
        struct cmt_acquaintance known = identify(inquiry, neighbour);
        struct cmt_facts facts = {.name = name_pid(inquiry, neighbour->pid, neighbour->name),
                                  .bytes = neighbour->bytes};

        if (known.peer != CMT_NONE)
            facts.detail = cmt_peers_describe(inquiry, known.peer, neighbour);
        else if (remarks[known.relation])
            facts.detail = cmt_inquiry_words(inquiry, remarks[known.relation], &facts);
        cmt_inquiry_show(inquiry,
                         cmt_inquiry_words(inquiry,
                                           neighbour->bytes == CMT_UNKNOWN ? CMT_SAY_PID_UNSIZED
                                                                           : CMT_SAY_PID_HOLDS,
                                           &facts));
    }
    if (ledger->neighbour_count > NEIGHBOURS_NAMED)
        CMT_SHOW(inquiry, MORE_NEIGHBOURS, .count = ledger->neighbour_count - NEIGHBOURS_NAMED);
}

/* NULL if NVML did not list it at that time. */
static const struct cmt_tenant *find_tenant(const struct cmt_snapshot *snapshot,
                                            enum cmt_tenancy tenancy, uint32_t pid)
{
    for (size_t i = 0; i < snapshot->tenant_count; i++)
        if (snapshot->tenants[i].tenancy == tenancy && snapshot->tenants[i].pid == pid)
            return &snapshot->tenants[i];
    return NULL;
}

/*
 * Names those that have a GPU open without being listed on ours: the proven orphans, or else those
 * that are not known to be harmless. Returns their pids, or "".
 */
static const char *name_openers(struct cmt_inquiry *inquiry, bool orphans)
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    const char *names = "", *pids = "";

    for (size_t i = 0, count = 0; i < snapshot->opener_count && count < OPENERS_NAMED; i++) {
        const struct cmt_opener *opener = &snapshot->openers[i];
        struct cmt_acquaintance known = cmt_relations_identify_opener(inquiry->job, 0, opener);
        bool is_doubtful =
            known.peer == CMT_NONE && !(opener->ties & CMT_TIE_FAMILY) &&
            (known.relation == CMT_RELATION_STRANGER || known.relation == CMT_RELATION_COPY);

        if ((i && opener->pid == opener[-1].pid) ||
            find_tenant(snapshot, CMT_TENANCY_NOW, opener->pid) ||
            (orphans ? known.relation != CMT_RELATION_ORPHAN : !is_doubtful))
            continue;
        names = cmt_phrases_join(names, ", ", name_pid(inquiry, opener->pid, opener->name),
                                 inquiry->arena);
        pids = cmt_phrases_join(pids, orphans ? " " : ",", name_pid(inquiry, opener->pid, NULL),
                                inquiry->arena);
        count++;
    }
    if (*names)
        cmt_inquiry_show(inquiry,
                         cmt_inquiry_words(inquiry, orphans ? CMT_SAY_ORPHANS : CMT_SAY_OPENERS,
                                           CMT_FACTS(.name = names)));
    return pids;
}

static void explain_unlisted(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const struct cmt_ledger *ledger = inquiry->ledger;
    bool has_list = ledger->other_processes_bytes != CMT_UNKNOWN;
    /* What came after us cannot be an earlier run's. */
    const char *orphans =
        ledger->baseline_used_bytes >= bytes / 2 ? name_openers(inquiry, true) : "";
    const char *others = *orphans ? "" : name_openers(inquiry, false);

    /* `bytes` leaves out a guess at our own context, which is no allocation of ours either. */
    if (!has_list && ledger->overhead_bytes == CMT_UNKNOWN && ledger->unexplained_bytes > 0 &&
        ledger->baseline_used_bytes == CMT_UNKNOWN)
        bytes = (uint64_t)ledger->unexplained_bytes;
    inquiry->verdict->summary = cmt_inquiry_words(
        inquiry, has_list ? CMT_SAY_NOBODY_LISTED : CMT_SAY_NOT_OURS, CMT_FACTS(.bytes = bytes));
    name_neighbours(inquiry);
    if (known_or_zero(ledger->baseline_used_bytes))
        CMT_SHOW(inquiry, TAKEN_BEFORE, .bytes = ledger->baseline_used_bytes);
    CMT_SHOW(inquiry, OUR_SHARE, .bytes = ledger->in_use_bytes + ledger->cached_bytes);
    if (inquiry->device->integrated)
        CMT_ADVISE(inquiry, FREE_SHARED_RAM, 0);
    if (*orphans)
        CMT_ADVISE(inquiry, KILL, .name = orphans);
    else if (*others)
        CMT_ADVISE(inquiry, INSPECT, .name = others);
    CMT_ADVISE(inquiry, FIND_HOLDER, 0);
    if (inquiry->verdict->confidence != CMT_CONFIDENCE_HIGH &&
        ledger->overhead_bytes == CMT_UNKNOWN)
        cmt_inquiry_also(inquiry, CMT_CAUSE_DRIVER_OVERHEAD);
}

/* Where NVML gives no figures, each neighbour counts the same. */
static void sum_neighbours(const struct cmt_inquiry *inquiry,
                           struct cmt_amount sums[CMT_RELATION_COUNT])
{
    const struct cmt_snapshot *snapshot = inquiry->snapshot;
    bool sees_ranks = false;

    for (size_t i = 0; i < snapshot->opener_count; i++)
        sees_ranks |=
            cmt_relations_identify_opener(inquiry->job, 0, &snapshot->openers[i]).relation ==
            CMT_RELATION_RANK;
    for (size_t i = 0; i < inquiry->ledger->neighbour_count; i++) {
        const struct cmt_neighbour *neighbour = &inquiry->ledger->neighbours[i];
        enum cmt_relation relation = identify(inquiry, neighbour).relation;

        /* In a container NVML's pids say nothing, and one dump cannot tell ranks from strangers. */
        if (!neighbour->name && sees_ranks && inquiry->job->process_count == 1 &&
            inquiry->ledger->own_pid != snapshot->process.pid)
            relation = CMT_RELATION_RANK;
        sums[relation].bytes += neighbour->bytes == CMT_UNKNOWN ? 1 : neighbour->bytes;
        sums[relation].count++;
    }
}

void cmt_show_other_ranks(struct cmt_inquiry *inquiry)
{
    struct cmt_amount sums[CMT_RELATION_COUNT] = {0};

    sum_neighbours(inquiry, sums);
    if (inquiry->job->process_count > 1 ||
        sums[CMT_RELATION_RANK].bytes <= sums[CMT_RELATION_RANK].count ||
        sums[CMT_RELATION_RANK].bytes < inquiry->short_bytes)
        return;
    /* Only their own dumps can tell whether the other ranks are here by mistake. */
    cmt_inquiry_doubt(inquiry);
    cmt_inquiry_also(inquiry, CMT_CAUSE_WRONG_DEVICE);
    CMT_SHOW(inquiry, ASK_OTHER_RANKS, .bytes = sums[CMT_RELATION_RANK].bytes);
    if (inquiry->snapshot->process.visible_device_count > 1)
        CMT_ADVISE(inquiry, GPU_FOR_EACH, 0);
}

static uint32_t ties_of(const struct cmt_inquiry *inquiry, const struct cmt_neighbour *neighbour)
{
    const struct cmt_tenant *tenant =
        find_tenant(inquiry->snapshot, CMT_TENANCY_NOW, neighbour->pid);

    return tenant ? tenant->ties : 0;
}

/* Workers start together, and have one parent that waits for them. */
static bool is_earlier_run(const struct cmt_inquiry *inquiry, const struct cmt_neighbour *neighbour)
{
    uint32_t ties = ties_of(inquiry, neighbour);

    return find_tenant(inquiry->snapshot, CMT_TENANCY_BASELINE, neighbour->pid) &&
           (ties & CMT_TIE_ABANDONED || !(ties & (CMT_TIE_WORKER | CMT_TIE_FAMILY)));
}

/* Copies that have all come to the default GPU may be ranks that no launcher has numbered. */
static void offer_other_gpus(struct cmt_inquiry *inquiry)
{
    const struct cmt_job *job = inquiry->job;
    uint32_t visible_count = inquiry->snapshot->process.visible_device_count;
    size_t user_count = 0;

    for (size_t i = 0; i < job->process_count; i++)
        user_count += job->processes[i].analysis.snapshot->device_count > 0;
    if (inquiry->device->ordinal || visible_count <= 1 || visible_count == CMT_NONE ||
        job->gpus[inquiry->process->gpus[inquiry->failure->device]].user_count < user_count)
        return;
    cmt_inquiry_doubt(inquiry);
    cmt_inquiry_also(inquiry, CMT_CAUSE_WRONG_DEVICE);
    CMT_SHOW(inquiry, ALL_ON_GPU_0, .count = visible_count);
    CMT_ADVISE(inquiry, SPREAD_COPIES, .stack = inquiry->stack);
}

static void explain_listed(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const struct cmt_ledger *ledger = inquiry->ledger;
    struct cmt_amount sums[CMT_RELATION_COUNT] = {0};
    struct cmt_facts facts = {.bytes = bytes,
                              .ratio = (double)bytes / (double)CMT_MAX(ledger->total_bytes, bytes)};
    enum cmt_sentence sentence =
        ledger->neighbour_count == 1 ? CMT_SAY_NEIGHBOUR_HOLDS : CMT_SAY_NEIGHBOURS_HOLD;
    enum cmt_relation most = CMT_RELATION_STRANGER;
    uint32_t peer = identify(inquiry, ledger->neighbours).peer;
    uint32_t ties = ties_of(inquiry, ledger->neighbours);
    enum cmt_advice wait = ties & CMT_TIE_SUSPENDED ? CMT_ADVICE_RESUME : CMT_ADVICE_WAIT;
    struct cmt_facts largest = {.count = ledger->neighbours->pid,
                                .bytes = known_or_zero(ledger->neighbours->bytes)};
    bool has_spare_gpus = inquiry->snapshot->process.visible_device_count > 1;

    sum_neighbours(inquiry, sums);
    for (enum cmt_relation relation = 0; relation < CMT_RELATION_COUNT; relation++)
        most = sums[relation].bytes > sums[most].bytes ? relation : most;
    facts.count = sums[most].count + 1;
    /* A parent and its one child take turns, or do different work, whatever program they run. */
    if (most == CMT_RELATION_COPY && ledger->neighbour_count == 1 && ties & CMT_TIE_FAMILY)
        most = CMT_RELATION_FAMILY;
    name_neighbours(inquiry);
    /* A suspended process will never finish by itself, whatever it is to us. */
    if (wait == CMT_ADVICE_RESUME)
        cmt_inquiry_advise(inquiry, wait, &largest);
    if (ledger->neighbours->bytes != CMT_UNKNOWN && ledger->neighbours->bytes > bytes / 2)
        cmt_peers_offer_idle_cache(inquiry, peer);
    if (most == CMT_RELATION_RANK) {
        sentence = ledger->neighbours->name || inquiry->job->process_count > 1 ? CMT_SAY_RANKS_HOLD
                                                                               : sentence;
        cmt_inquiry_advise(inquiry,
                           has_spare_gpus ? CMT_ADVICE_GPU_FOR_EACH : CMT_ADVICE_FEWER_RANKS,
                           CMT_FACTS(0));
    } else if (most == CMT_RELATION_COPY && sums[most].count == 1 &&
               is_earlier_run(inquiry, ledger->neighbours)) {
        sentence = CMT_SAY_EARLIER_RUN_HOLDS;
        cmt_inquiry_advise(inquiry, wait, &largest);
    } else if (most == CMT_RELATION_COPY) {
        sentence = CMT_SAY_COPIES_HOLD;
        offer_other_gpus(inquiry);
        CMT_ADVISE(inquiry, FEWER_WORKERS, 0);
    } else if (most == CMT_RELATION_FAMILY) {
        sentence = ledger->neighbour_count == 1 ? CMT_SAY_RELATIVE_HOLDS : sentence;
        cmt_peers_offer_smaller_reserve(inquiry, peer, ledger->neighbours);
        CMT_ADVISE(inquiry, FREE_IN_RELATIVE, .count = ledger->neighbours->pid);
    } else if (ledger->own_pid == CMT_NONE || ledger->own_pid == inquiry->snapshot->process.pid) {
        cmt_inquiry_advise(inquiry, wait, &largest);
    } else {
        CMT_ADVISE(inquiry, WAIT_OUTSIDE, .count = ledger->neighbours->pid);
    }
    if (ledger->other_processes_bytes == CMT_UNKNOWN) {
        sentence = CMT_SAY_NEIGHBOURS_UNSIZED;
        if (inquiry->verdict->confidence != CMT_CONFIDENCE_HIGH)
            cmt_inquiry_also(inquiry, CMT_CAUSE_DRIVER_OVERHEAD);
    }
    inquiry->verdict->summary = cmt_inquiry_words(inquiry, sentence, &facts);
}

void cmt_explain_other_process(struct cmt_inquiry *inquiry, uint64_t bytes)
{
    const struct cmt_ledger *ledger = inquiry->ledger;
    uint64_t unlisted_bytes = cmt_inquiry_unlisted_bytes(inquiry);

    if (ledger->neighbour_count && ledger->other_processes_bytes >= unlisted_bytes) {
        cmt_show_other_ranks(inquiry);
        explain_listed(inquiry, bytes);
    } else {
        explain_unlisted(inquiry, CMT_MIN(bytes, unlisted_bytes));
    }
    if (inquiry->device->ordinal && !inquiry->device->launch_count &&
        cmt_sites_loads_checkpoint(&inquiry->analysis->sites, inquiry->failure->stack)) {
        cmt_inquiry_also(inquiry, CMT_CAUSE_WRONG_DEVICE);
        CMT_ADVISE(inquiry, MAP_LOCATION, .stack = inquiry->stack);
    }
    if (inquiry->snapshot->process.visible_device_count != 1 ||
        cmt_snapshot_variable(inquiry->snapshot, "CUDA_VISIBLE_DEVICES"))
        CMT_ADVISE(inquiry, CHOOSE_GPU, 0);
}
