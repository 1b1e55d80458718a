/* Failures in which something other than the GPU's memory was the limit, or no GPU would do. */
#include "lib/analysis/memory/host_room.h"
#include "lib/analysis/sites/frame_names.h"
#include "lib/analysis/verdict/causes.h"
#include "lib/snapshot/codes.h"

#define ALL_ADDRESSES_BYTES ((uint64_t)1 << 47)
#define EXHAUSTED_SHARE 0.9 /* the rest is in gaps too small for CUDA's reservations */
#define LARGER_THAN_ANY_GPU_BYTES (1024 * CMT_GIB)
/* Linux kills the largest process, so a kill in a cgroup is a small process's only by chance. */
#define LIKELY_VICTIM_SHARE 0.25

#define SIZED_OPERATORS "empty zeros ones full rand eye one_hot"
#define BROADCASTING_OPERATORS \
    "add sub rsub mul div pow eq ne lt le gt ge where min max mse l1 smooth"

static void show_host(struct cmt_inquiry *inquiry, bool is_earlier)
{
    const char *host = cmt_host_describe(inquiry->snapshot, inquiry->arena);

    if (host)
        cmt_inquiry_show(inquiry,
                         is_earlier ? CMT_WORDS(inquiry, HOST_BEFORE, .name = host) : host);
    if (inquiry->analysis->pinned_bytes)
        CMT_SHOW(inquiry, PINNED, .bytes = inquiry->analysis->pinned_bytes);
    cmt_inquiry_name_owners(inquiry, CMT_MEMORY_PINNED);
}

static void advise_more_ram(struct cmt_inquiry *inquiry, struct cmt_host_room room)
{
    cmt_inquiry_advise(inquiry, room.cgroup ? CMT_ADVICE_ASK_FOR_RAM : CMT_ADVICE_FREE_RAM,
                       CMT_FACTS(0));
}

bool cmt_rule_killed(struct cmt_inquiry *inquiry)
{
    const struct cmt_fate *fate = &inquiry->process->fate;
    struct cmt_host_room room = cmt_host_room(inquiry->snapshot);
    uint64_t resident_bytes = inquiry->snapshot->host.resident_bytes;
    bool near = room.tight || room.filling;
    bool large = room.known && resident_bytes < CMT_UNLIMITED &&
                 (double)resident_bytes >= LIKELY_VICTIM_SHARE * (double)room.limit_bytes;
    bool proven = fate->oom_killed && near;

    if (fate->state != CMT_STATE_VANISHED || fate->oom_ruled_out ||
        (!near && !(fate->oom_killed && large))) {
        if (fate->oom_killed) {
            CMT_SHOW(inquiry, KILL_IN_CGROUP, 0);
            cmt_inquiry_also(inquiry, CMT_CAUSE_KILLED);
        }
        return false;
    }
    cmt_inquiry_conclude(inquiry, CMT_CAUSE_KILLED,
                         proven ? CMT_CONFIDENCE_HIGH : CMT_CONFIDENCE_MEDIUM);
    inquiry->verdict->summary = cmt_inquiry_words(
        inquiry, proven ? CMT_SAY_KILLED : CMT_SAY_VANISHED_SHORT_OF_RAM, CMT_FACTS(0));
    show_host(inquiry, true);
    if (room.filling && !room.tight)
        CMT_SHOW(inquiry, RAM_FILLING, 0);
    if (fate->oom_killed)
        CMT_SHOW(inquiry, KILLS_ROSE, 0);
    else
        CMT_SHOW(inquiry, ASK_DMESG, 0);
    advise_more_ram(inquiry, room);
    CMT_ADVISE(inquiry, KEEP_LESS_RAM, 0);
    return true;
}

/* A length may have been computed wrongly, and two columns may broadcast to a square by mistake. */
static bool size_is_meant(const struct cmt_inquiry *inquiry)
{
    struct cmt_tensor tensor = cmt_tensors_describe(
        inquiry->snapshot, &inquiry->failure->description, inquiry->failure->stack, inquiry->arena);

    if (!tensor.operator_name || tensor.dimension_count < 2)
        return false;
    if (cmt_names_contain_any(tensor.operator_name, SIZED_OPERATORS))
        return inquiry->request_bytes < LARGER_THAN_ANY_GPU_BYTES;
    return tensor.dimension_count > 2 ||
           !cmt_names_start_with_any(tensor.operator_name, BROADCASTING_OPERATORS);
}

bool cmt_rule_oversized_request(struct cmt_inquiry *inquiry)
{
    const struct cmt_failure *failure = inquiry->failure;
    uint64_t bytes = failure->requested_bytes, room_bytes = inquiry->usable_bytes;
    bool allocates = failure->operation == CMT_OPERATION_ALLOCATE;

    if (!failure->has_request || (!allocates && failure->operation != CMT_OPERATION_RESERVE))
        return false;
    if ((int64_t)bytes < 0) {
        cmt_inquiry_conclude(inquiry, CMT_CAUSE_OVERSIZED_REQUEST, CMT_CONFIDENCE_HIGH);
        CMT_SUMMARIZE(inquiry, NEGATIVE_SIZE, .count = bytes);
        CMT_SHOW(inquiry, AS_UNSIGNED, .bytes = bytes);
        CMT_ADVISE(inquiry, WIDEN_SIZE, .stack = inquiry->stack);
        return true;
    }
    if (room_bytes && inquiry->ledger->context_bytes != CMT_UNKNOWN)
        room_bytes -= CMT_MIN(room_bytes - 1, cmt_inquiry_context_bytes(inquiry));
    if (failure->memory != CMT_MEMORY_DEVICE || !allocates ||
        bytes <= (room_bytes ? room_bytes : LARGER_THAN_ANY_GPU_BYTES))
        return false;
    cmt_inquiry_conclude(inquiry, CMT_CAUSE_OVERSIZED_REQUEST, CMT_CONFIDENCE_HIGH);
    CMT_SUMMARIZE(inquiry, OVERSIZED, 0);
    if (room_bytes) {
        CMT_SHOW(inquiry, TIMES_THE_GPU, .ratio = (double)bytes / (double)room_bytes,
                 .bytes = room_bytes);
        inquiry->work = cmt_work_find(inquiry->analysis, inquiry->request_bytes, inquiry->arena);
    } else {
        CMT_SHOW(inquiry, REQUEST_SIZE, .bytes = bytes);
    }
    cmt_show_result(inquiry);
    /* In a model's own work the size is no mistake, and the usual fixes hold. */
    if (failure->description.instance || inquiry->work.result.type != CMT_RESULT_OTHER ||
        inquiry->work.asked == CMT_KIND_KV_CACHE || inquiry->work.asked == CMT_KIND_PARAMETERS ||
        (inquiry->work.asked == CMT_KIND_ACTIVATIONS && !failure->allocator))
        cmt_offer_less_work(inquiry);
    else if (size_is_meant(inquiry))
        CMT_ADVISE(inquiry, CHUNK, .stack = inquiry->stack, .allocator = failure->allocator);
    CMT_ADVISE(inquiry, CHECK_SIZE, .stack = inquiry->stack, .allocator = failure->allocator);
    return true;
}

static bool conclude_pinned(struct cmt_inquiry *inquiry)
{
    uint64_t lock_limit = inquiry->snapshot->host.lock_limit_bytes;

    cmt_inquiry_conclude(inquiry, CMT_CAUSE_HOST_MEMORY,
                         inquiry->failure->code == CMT_CODE_OUT_OF_MEMORY ? CMT_CONFIDENCE_HIGH
                                                                          : CMT_CONFIDENCE_MEDIUM);
    if (inquiry->failure->code == CMT_CODE_OUT_OF_MEMORY)
        CMT_SUMMARIZE(inquiry, CANNOT_PIN, 0);
    else
        CMT_SUMMARIZE(inquiry, PIN_REFUSED, 0);
    show_host(inquiry, false);
    if (lock_limit < CMT_UNLIMITED)
        CMT_SHOW(inquiry, LOCK_LIMIT, .bytes = lock_limit);
    CMT_ADVISE(inquiry, PIN_LESS, .stack = inquiry->stack);
    return true;
}

bool cmt_rule_host_memory(struct cmt_inquiry *inquiry)
{
    const struct cmt_failure *failure = inquiry->failure;
    struct cmt_host_room room = cmt_host_room(inquiry->snapshot);
    bool shared =
        failure->memory == CMT_MEMORY_MANAGED || (inquiry->device && inquiry->device->integrated);
    bool exceeds =
        shared && room.known && failure->has_request && failure->requested_bytes > room.left_bytes;
    bool gpu_is_free = inquiry->free_bytes != CMT_UNKNOWN;

    if (failure->memory == CMT_MEMORY_PINNED)
        return conclude_pinned(inquiry);
    if (failure->code != CMT_CODE_OUT_OF_MEMORY || inquiry->full || (!room.tight && !exceeds) ||
        failure->operation == CMT_OPERATION_RESERVE ||
        (failure->allocator && failure->has_request && !failure->has_driver_request))
        return false;
    cmt_inquiry_conclude(inquiry, CMT_CAUSE_HOST_MEMORY,
                         gpu_is_free && failure->operation == CMT_OPERATION_CONTEXT
                             ? CMT_CONFIDENCE_HIGH
                             : CMT_CONFIDENCE_MEDIUM);
    if (gpu_is_free) {
        CMT_SUMMARIZE(inquiry, RAM_FULL_GPU_FREE, .bytes = inquiry->free_bytes);
    } else {
        CMT_SUMMARIZE(inquiry, RAM_FULL, 0);
        cmt_inquiry_also(inquiry, CMT_CAUSE_OTHER_PROCESS);
    }
    show_host(inquiry, false);
    advise_more_ram(inquiry, room);
    return true;
}

bool cmt_rule_address_space(struct cmt_inquiry *inquiry)
{
    const struct cmt_failure *failure = inquiry->failure;
    const struct cmt_host *host = &inquiry->snapshot->host;
    bool limited = host->address_limit_bytes < CMT_UNLIMITED;
    uint64_t used_bytes = host->virtual_bytes < CMT_UNLIMITED ? host->virtual_bytes : 0;
    uint64_t limit_bytes = limited ? host->address_limit_bytes : ALL_ADDRESSES_BYTES;
    uint64_t asked_bytes = failure->has_request ? failure->requested_bytes : 0;
    bool exhausted =
        (double)used_bytes + (double)asked_bytes > EXHAUSTED_SHARE * (double)limit_bytes;
    bool reserves = failure->operation == CMT_OPERATION_INIT ||
                    failure->operation == CMT_OPERATION_POOL ||
                    failure->operation == CMT_OPERATION_RESERVE;

    if (failure->code != CMT_CODE_OUT_OF_MEMORY || inquiry->full ||
        !(reserves || exhausted || (limited && failure->operation == CMT_OPERATION_CONTEXT)))
        return false;
    cmt_inquiry_conclude(inquiry, CMT_CAUSE_ADDRESS_SPACE,
                         exhausted || (limited && reserves) ? CMT_CONFIDENCE_HIGH
                                                            : CMT_CONFIDENCE_MEDIUM);
    CMT_SUMMARIZE(inquiry, NO_ADDRESSES, 0);
    if (limited) {
        CMT_SHOW(inquiry, ADDRESS_LIMIT, .bytes = limit_bytes, .other_bytes = used_bytes);
        CMT_ADVISE(inquiry, LIFT_ULIMIT, 0);
        return true;
    }
    CMT_SHOW(inquiry, NO_ADDRESS_LIMIT, .bytes = used_bytes);
    if (!exhausted)
        cmt_inquiry_also(inquiry, CMT_CAUSE_HOST_MEMORY);
    cmt_inquiry_advise(inquiry,
                       failure->operation == CMT_OPERATION_INIT ? CMT_ADVICE_FEWER_GPUS
                                                                : CMT_ADVICE_RESERVE_LESS,
                       CMT_FACTS(0));
    return true;
}

bool cmt_rule_process_limit(struct cmt_inquiry *inquiry)
{
    static const char mps_name[] = "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT";
    const struct cmt_failure *failure = inquiry->failure;
    const char *mps = cmt_snapshot_variable(inquiry->snapshot, mps_name);
    bool refused = failure->reported_by_allocator && !failure->has_driver_request;
    uint64_t wanted_bytes = inquiry->holes.region_bytes;

    if (failure->code != CMT_CODE_OUT_OF_MEMORY || !inquiry->device || (!refused && !mps))
        return false;
    /* Under MPS, CUDA calls free only what the limit leaves; NVML knows better. */
    if (inquiry->full &&
        (refused || inquiry->ledger->free_bytes == CMT_UNKNOWN ||
         inquiry->ledger->free_bytes <= inquiry->needed_bytes + inquiry->free_bytes)) {
        if (refused)
            cmt_inquiry_also(inquiry, CMT_CAUSE_PROCESS_LIMIT);
        return false;
    }
    cmt_inquiry_conclude(inquiry, CMT_CAUSE_PROCESS_LIMIT,
                         refused ? CMT_CONFIDENCE_HIGH : CMT_CONFIDENCE_MEDIUM);
    if (!refused) {
        CMT_SUMMARIZE(inquiry, MPS_LIMIT, 0);
        CMT_SHOW(inquiry, VARIABLE, .name = mps_name, .detail = mps);
        CMT_ADVISE(inquiry, RAISE_MPS_LIMIT, 0);
        return true;
    }
    if (!inquiry->analysis->sites.frameworks[failure->allocator]->has_no_size)
        wanted_bytes -= CMT_MIN(wanted_bytes, inquiry->holes.idle_bytes);
    /* An allocator that passes each request on to a pool of the driver's has no regions. */
    wanted_bytes =
        (wanted_bytes ? wanted_bytes : inquiry->ledger->in_use_bytes) + inquiry->needed_bytes;
    CMT_SUMMARIZE(inquiry, OWN_LIMIT, .allocator = failure->allocator);
    CMT_SHOW(inquiry, NOT_ASKED, .allocator = failure->allocator, .bytes = wanted_bytes,
             .ratio = cmt_inquiry_share(inquiry, wanted_bytes));
    cmt_inquiry_name_owners(inquiry, CMT_MEMORY_DEVICE);
    CMT_ADVISE(inquiry, RAISE_LIMIT, .allocator = failure->allocator);
    inquiry->work = cmt_work_find(inquiry->analysis, inquiry->request_bytes, inquiry->arena);
    cmt_offer_less_work(inquiry);
    return true;
}
