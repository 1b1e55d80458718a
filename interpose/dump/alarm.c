#include "interpose/dump/alarm.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "interpose/base/clock.h"
#include "interpose/base/options.h"
#include "interpose/base/thread.h"
#include "interpose/base/warn.h"
#include "interpose/dump/disk.h"
#include "interpose/dump/store.h"
#include "interpose/record/failures.h"
#include "lib/analysis/leaks/leaks.h"
#include "lib/analysis/verdict/brief.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/snapshot/codes.h"

/* An allocator's next try or its report follows at once. The report gives the block's own size. */
#define REPORT_WAIT_NS (300 * CMT_MILLISECOND_NS)

/* A storm of failures gets a few explanations at once, and then one a minute. */
#define ALARM_COST_NS CMT_MINUTE_NS
#define ALARM_BURST_NS (4 * ALARM_COST_NS)
#define SAME_SITE_GAP_NS (10 * CMT_MINUTE_NS)

struct explanation {
    struct cmt_arena arena;
    const char *lines[CMT_BRIEF_LINES + 1]; /* and where the details are */
    size_t count;
    uint64_t number;
    uint32_t stack;
    bool is_fault;
};

static struct {
    struct explanation held; /* of the latest failure; no lines once it has been printed */
    uint64_t print_due_ns;   /* 0 if only an unhappy exit will print it */

    _Atomic uint64_t bare_number; /* the last failure that got a headline alone */
    _Atomic uint32_t unrecorded_kind;

    uint64_t debt_ns; /* the allowance is whole again at this time */
    uint64_t printed_ns;
    uint64_t printed_number;
    uint32_t printed_stack;
    char printed_headline[512];

    uint64_t leaking_sites[16];
    size_t leaking_site_count;
} alarms CMT_PROCESS_LOCAL;

/* The directory as one word of a shell command, relative to where the program started. */
static const char *shell_word(struct cmt_arena *arena, const char *path)
{
    const char *start = cmt_options_starting_directory();
    size_t length = strlen(start);

    if (length > 1 && strncmp(path, start, length) == 0 && path[length] == '/' &&
        path[length + 1] && path[length + 1] != '-')
        path += length + 1;
    return cmt_text_shell_word(arena, path);
}

static void print_bare(const struct cmt_failure *failure, const char *excuse)
{
    bool is_memory = failure->code == CMT_CODE_OUT_OF_MEMORY;
    char place[32] = "", result[64] = "refused a block", request[64] = "";

    if (failure->ordinal != CMT_NONE && failure->memory != CMT_MEMORY_PINNED)
        snprintf(place, sizeof(place), " on GPU %u", failure->ordinal);
    if (!failure->reported_by_allocator || failure->has_driver_request)
        snprintf(result, sizeof(result), "gave error %u", failure->code);
    if (failure->has_request)
        snprintf(request, sizeof(request), ", asking for %s",
                 cmt_size(failure->requested_bytes).text);
    cmt_warn("%s%s: %s %s%s; %s", is_memory ? "out of memory" : "CUDA failed", place, failure->api,
             result, request, excuse);
}

void cmt_alarm_headline(const struct cmt_failure *failure)
{
    if (failure->number && atomic_exchange(&alarms.bare_number, failure->number) != failure->number)
        print_bare(failure, "the tracer lacked the time or memory to say more");
}

void cmt_alarm_unrecorded(const struct cmt_failure *failure)
{
    /* As in the recorder, a repeat is the same error, and a size within a factor of two. */
    uint32_t kind = failure->code << 8 | (uint32_t)__builtin_clzll(failure->requested_bytes | 1);

    if (atomic_exchange(&alarms.unrecorded_kind, kind) != kind)
        print_bare(failure, "the tracer could not record it, so there is no dump");
}

/* The part of the dump's name that tells it from all others in the directory. */
static const char *short_name(const struct cmt_snapshot *snapshot, struct cmt_arena *arena)
{
    char process[CMT_DISK_PROCESS_BYTES];

    cmt_disk_name_process(&snapshot->process, process);
    return cmt_arena_printf(arena, "%s-failure-%" PRIu64, process, snapshot->failure.number);
}

static void explain(const struct cmt_snapshot *snapshot, int stored)
{
    struct explanation *held = &alarms.held;
    struct cmt_brief brief;

    cmt_arena_release(&held->arena);
    *held = (struct explanation){
        .number = snapshot->failure.number,
        .stack = snapshot->failure.stack,
        .is_fault = cmt_code_is_sticky(snapshot->failure.code),
    };
    if (cmt_options()->quiet || cmt_brief(snapshot, &held->arena, &brief) != 0) {
        cmt_alarm_headline(&snapshot->failure);
        return;
    }
    /* A line may borrow from the snapshot, which these outlive. */
    for (; held->count < brief.count; held->count++)
        held->lines[held->count] = cmt_arena_string(&held->arena, brief.lines[held->count]);
    if (held->count && stored == 0)
        held->lines[held->count++] = cmt_arena_printf(
            &held->arena, "details: cumemtrace report %s --dump %s",
            shell_word(&held->arena, cmt_store_directory()), short_name(snapshot, &held->arena));
}

static bool printed_lately(void)
{
    return alarms.printed_number && cmt_clock_now_ns() - alarms.printed_ns < SAME_SITE_GAP_NS;
}

/* A retry may come from another native frame, and still be the same news. */
static void print(void)
{
    struct explanation *held = &alarms.held;

    if (!held->count || held->number == alarms.printed_number ||
        (printed_lately() && strncmp(held->lines[0], alarms.printed_headline,
                                     sizeof(alarms.printed_headline) - 1) == 0))
        return;

    size_t said = held->number == alarms.bare_number;

    cmt_warn_lines(held->lines + said, held->count - said);
    alarms.printed_ns = cmt_clock_now_ns();
    alarms.debt_ns = CMT_MAX(alarms.debt_ns, alarms.printed_ns) + ALARM_COST_NS;
    alarms.printed_number = held->number;
    alarms.printed_stack = held->stack;
    strncpy(alarms.printed_headline, held->lines[0], sizeof(alarms.printed_headline) - 1);
}

static void print_if_allowed(void)
{
    bool is_repeat = printed_lately() && alarms.held.stack == alarms.printed_stack;

    alarms.print_due_ns = 0;
    if (alarms.held.is_fault ||
        (!is_repeat && alarms.debt_ns < cmt_clock_now_ns() + ALARM_BURST_NS))
        print();
}

void cmt_alarm_raise(const struct cmt_snapshot *snapshot, int stored, uint64_t hold_ns)
{
    const struct cmt_failure *failure = &snapshot->failure;
    enum cmt_news news = cmt_record_news(failure->number);

    explain(snapshot, stored);
    alarms.print_due_ns = 0;
    if (news == CMT_NEWS_KEEP)
        return;
    /* Where NVML refuses, PyTorch fails on that before it can report. */
    if (news == CMT_NEWS_UNCERTAIN &&
        (failure->device == CMT_NONE ||
         snapshot->devices[failure->device].tenants_status != CMT_NVML_DENIED))
        hold_ns = CMT_MAX(hold_ns, REPORT_WAIT_NS);
    if (hold_ns)
        alarms.print_due_ns = cmt_clock_now_ns() + hold_ns;
    else
        print_if_allowed();
}

void cmt_alarm_tick(void)
{
    if (!alarms.print_due_ns || cmt_clock_now_ns() < alarms.print_due_ns)
        return;
    if (cmt_record_news(alarms.held.number) == CMT_NEWS_KEEP)
        alarms.print_due_ns = 0;
    else
        print_if_allowed();
}

void cmt_alarm_at_exit(const struct cmt_snapshot *snapshot, int stored)
{
    if (snapshot->failure.number <= snapshot->moment.recovered_through ||
        (snapshot->moment.exit_status == 0 &&
         (!alarms.print_due_ns || cmt_record_news(alarms.held.number) == CMT_NEWS_KEEP)))
        return;
    if (!alarms.held.number || alarms.held.stack != snapshot->failure.stack)
        explain(snapshot, stored);
    print();
}

static bool is_new_leak(uint64_t site_key)
{
    for (size_t i = 0; i < alarms.leaking_site_count; i++)
        if (alarms.leaking_sites[i] == site_key)
            return false;
    if (alarms.leaking_site_count == CMT_COUNT(alarms.leaking_sites))
        return false;
    alarms.leaking_sites[alarms.leaking_site_count++] = site_key;
    return true;
}

void cmt_alarm_leaks(const struct cmt_snapshot *snapshot)
{
    CMT_SCRATCH_ARENA(arena);
    struct cmt_leak_warning *warnings;
    size_t count;

    if (!cmt_options()->quiet && cmt_leak_warnings(snapshot, &arena, &warnings, &count) == 0)
        for (size_t i = 0; i < count; i++)
            if (is_new_leak(warnings[i].site_key))
                cmt_warn_lines(&warnings[i].text, 1);
}
