#include "lib/analysis/memory/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/macros.h"
#include "lib/base/units.h"

/* With nothing else to go by, a tenant this much larger than our tables is not taken for us. */
#define PLAUSIBLE_OVERHEAD_BYTES (2 * CMT_GIB)

struct books {
    const struct cmt_snapshot *snapshot;
    uint32_t index;
    const struct cmt_device *device;
    struct cmt_ledger *ledger;
    uint64_t held_bytes; /* in use and cached */
    bool present;        /* we have a context or memory there, so NVML should list us */
    bool has_after_context;
};

const struct cmt_row_names cmt_ledger_rows[CMT_ROW_COUNT] = {
    [CMT_ROW_IN_USE] = {"in use", "in_use_bytes", "live"},
    [CMT_ROW_CACHED] = {"cached", "cached_bytes", "held, but idle: holes and pools"},
    [CMT_ROW_OVERHEAD] = {"overhead", "overhead_bytes", "its context, code and rounding"},
    [CMT_ROW_OTHERS] = {"other processes", "other_processes_bytes", "those that NVML lists"},
    [CMT_ROW_DRIVER] = {"driver", "driver_reserved_bytes", "reserved by the driver"},
    [CMT_ROW_UNEXPLAINED] = {"unexplained", "unexplained_bytes", "used by no process that is seen"},
    [CMT_ROW_FREE] = {"free", "free_bytes", ""},
};

bool cmt_ledger_row(const struct cmt_ledger *ledger, enum cmt_ledger_row row, int64_t *bytes)
{
    const uint64_t figures[CMT_ROW_COUNT] = {
        [CMT_ROW_IN_USE] = ledger->in_use_bytes,
        [CMT_ROW_CACHED] = ledger->cached_bytes,
        [CMT_ROW_OVERHEAD] = ledger->overhead_bytes,
        [CMT_ROW_OTHERS] = ledger->other_processes_bytes,
        [CMT_ROW_DRIVER] = ledger->driver_reserved_bytes,
        [CMT_ROW_UNEXPLAINED] = (uint64_t)ledger->unexplained_bytes,
        [CMT_ROW_FREE] = ledger->free_bytes,
    };
    bool known = row == CMT_ROW_UNEXPLAINED ? ledger->has_unexplained : figures[row] != CMT_UNKNOWN;

    *bytes = known ? (int64_t)figures[row] : 0;
    return known;
}

static uint64_t known_or_zero(uint64_t bytes)
{
    return bytes == CMT_UNKNOWN ? 0 : bytes;
}

static uint64_t shifted(uint64_t bytes, int64_t by_bytes)
{
    if (bytes == CMT_UNKNOWN)
        return bytes;
    return (int64_t)bytes + by_bytes < 0 ? 0 : bytes + (uint64_t)by_bytes;
}

static bool is_listed(const struct books *books, const struct cmt_tenant *tenant, uint32_t tenancy)
{
    return tenant->device == books->index && tenant->tenancy == tenancy;
}

static const struct cmt_tenant *find_tenant(const struct books *books, uint32_t tenancy,
                                            uint32_t pid)
{
    for (size_t i = 0; i < books->snapshot->tenant_count; i++) {
        const struct cmt_tenant *tenant = &books->snapshot->tenants[i];

        if (tenant->pid == pid && is_listed(books, tenant, tenancy))
            return tenant;
    }
    return NULL;
}

static uint64_t bytes_if_ours(const struct books *books, const struct cmt_tenant *tenant)
{
    return shifted(tenant->bytes, books->device->drift_bytes);
}

/* We arrived with our first context, and hold at least what our tables say. */
static bool could_be_us(const struct books *books, const struct cmt_tenant *tenant)
{
    return books->present && !find_tenant(books, CMT_TENANCY_BASELINE, tenant->pid) &&
           (!books->has_after_context ||
            find_tenant(books, CMT_TENANCY_AFTER_CONTEXT, tenant->pid)) &&
           bytes_if_ours(books, tenant) >= books->held_bytes;
}

/* In a container NVML may list us under the host's pid, and a stranger under ours. */
static const struct cmt_tenant *find_ourselves(const struct books *books)
{
    uint32_t pid = books->snapshot->process.pid;
    const struct cmt_tenant *namesake = find_tenant(books, CMT_TENANCY_NOW, pid);
    const struct cmt_tenant *closest = NULL;
    size_t candidates = 0;

    if (namesake && find_tenant(books, CMT_TENANCY_BASELINE, pid))
        namesake = NULL;
    if (namesake && bytes_if_ours(books, namesake) >= books->held_bytes / 2)
        return namesake;
    for (size_t i = 0; i < books->snapshot->tenant_count; i++) {
        const struct cmt_tenant *tenant = &books->snapshot->tenants[i];

        if (!is_listed(books, tenant, CMT_TENANCY_NOW) || !could_be_us(books, tenant))
            continue;
        candidates++;
        if (!closest || tenant->bytes < closest->bytes)
            closest = tenant;
    }
    if (!closest)
        return namesake;
    if (candidates == 1 && books->device->has_baseline_tenants)
        return closest;
    if (closest->bytes != CMT_UNKNOWN &&
        bytes_if_ours(books, closest) - books->held_bytes <= PLAUSIBLE_OVERHEAD_BYTES)
        return closest;
    return namesake;
}

static int compare_neighbours(const void *left, const void *right)
{
    const struct cmt_neighbour *a = left, *b = right;
    int order = CMT_COMPARE(known_or_zero(b->bytes), known_or_zero(a->bytes));

    return order ? order : CMT_COMPARE(a->pid, b->pid);
}

/* Under MPS our memory is listed as the server's, which is then more than others can hold. */
static bool may_include_us(const struct books *books, const struct cmt_tenant *tenant)
{
    const struct cmt_ledger *ledger = books->ledger;

    if (could_be_us(books, tenant))
        return true;
    return books->held_bytes && tenant->bytes != CMT_UNKNOWN &&
           ledger->total_bytes != CMT_UNKNOWN && ledger->free_bytes != CMT_UNKNOWN &&
           tenant->bytes + books->held_bytes / 2 + ledger->free_bytes > ledger->total_bytes;
}

static void list_neighbours(const struct books *books, const struct cmt_tenant *ours,
                            struct cmt_arena *arena)
{
    struct cmt_ledger *ledger = books->ledger;
    bool our_pids = ours ? ours->pid == books->snapshot->process.pid : !books->present;
    bool sized = false, unsized = false;
    uint64_t sum = 0;

    for (size_t i = 0; i < books->snapshot->tenant_count; i++) {
        const struct cmt_tenant *tenant = &books->snapshot->tenants[i];

        if (!is_listed(books, tenant, CMT_TENANCY_NOW) || (ours && tenant->pid == ours->pid))
            continue;
        if (!ours && may_include_us(books, tenant)) {
            unsized = true;
            continue;
        }
        CMT_ARENA_PUSH(
            arena, ledger->neighbours, ledger->neighbour_count,
            {tenant->pid, our_pids && tenant->name[0] ? tenant->name : NULL, tenant->bytes});
        sum += known_or_zero(tenant->bytes);
        sized |= tenant->bytes != CMT_UNKNOWN;
        unsized |= tenant->bytes == CMT_UNKNOWN;
    }
    if (ledger->neighbour_count)
        qsort(ledger->neighbours, ledger->neighbour_count, sizeof(*ledger->neighbours),
              compare_neighbours);
    /* Where NVML gives no figure even for us, its list is not one to count on. */
    unsized |= ours && ours->bytes == CMT_UNKNOWN;
    ledger->other_processes_bytes = unsized && !sized ? CMT_UNKNOWN : sum;
}

/* Fills in our overhead. Returns what limits the ledger, or NULL. */
static const char *read_own_figure(const struct books *books, const struct cmt_tenant *ours,
                                   struct cmt_arena *arena)
{
    struct cmt_ledger *ledger = books->ledger;
    const struct cmt_tenant *at_first;

    if (!ours && !books->present) {
        ledger->overhead_bytes = 0;
        return NULL;
    }
    if (!ours)
        return "this process cannot be found in NVML's list, as happens in containers and under "
               "MPS, so its overhead is under unexplained";
    ledger->own_pid = ours->pid;
    if (ours->bytes == CMT_UNKNOWN)
        return "NVML gives no figures for single processes, as under WSL, so overhead and other "
               "processes are under unexplained";
    if (bytes_if_ours(books, ours) < books->held_bytes)
        return "NVML counts less for this process than it has allocated, so its overhead is "
               "unknown";
    ledger->overhead_bytes = bytes_if_ours(books, ours) - books->held_bytes;
    at_first = find_tenant(books, CMT_TENANCY_AFTER_CONTEXT, ours->pid);
    if (at_first && at_first->bytes != CMT_UNKNOWN)
        ledger->context_bytes = CMT_MIN(at_first->bytes, ledger->overhead_bytes);
    if (ours->pid == books->snapshot->process.pid)
        return NULL;
    return cmt_arena_printf(
        arena,
        "NVML's pids are not this process's own, as in a container; pid %" PRIu32
        " was taken for this process, by when it appeared and what it holds",
        ours->pid);
}

static void read_totals(const struct books *books)
{
    const struct cmt_device *device = books->device;
    struct cmt_ledger *ledger = books->ledger;
    bool by_nvml = device->total_bytes != CMT_UNKNOWN;
    uint64_t usable_bytes, listed_bytes = 0;

    ledger->total_bytes = by_nvml ? device->total_bytes : device->cuda_total_bytes;
    ledger->driver_reserved_bytes = by_nvml ? device->reserved_bytes : CMT_UNKNOWN;
    ledger->free_bytes = shifted(
        by_nvml && device->free_bytes != CMT_UNKNOWN ? device->free_bytes : device->cuda_free_bytes,
        -device->drift_bytes);
    if (!by_nvml || device->baseline_free_bytes == CMT_UNKNOWN)
        return;
    /* An NVML that does not tell the reserve still shows it as the gap between the two totals. */
    usable_bytes = device->reserved_bytes != CMT_UNKNOWN
                       ? shifted(device->total_bytes, -(int64_t)device->reserved_bytes)
                       : CMT_MIN(device->total_bytes, device->cuda_total_bytes);
    ledger->baseline_used_bytes = shifted(usable_bytes, -(int64_t)device->baseline_free_bytes);
    for (size_t i = 0; i < books->snapshot->tenant_count; i++)
        if (is_listed(books, &books->snapshot->tenants[i], CMT_TENANCY_BASELINE))
            listed_bytes += known_or_zero(books->snapshot->tenants[i].bytes);
    ledger->baseline_unlisted_bytes = shifted(ledger->baseline_used_bytes, -(int64_t)listed_bytes);
}

static const char *describe_silence(const struct cmt_device *device, struct cmt_arena *arena)
{
    static const char *const reasons[CMT_NVML_STATUS_COUNT] = {
        [CMT_NVML_MISSING] = "NVML is not available",
        [CMT_NVML_DENIED] = "NVML refused access",
        [CMT_NVML_UNSUPPORTED] = "NVML does not support the query on this GPU",
        [CMT_NVML_FAILED] = "NVML returned an error",
        [CMT_NVML_STALLED] = "NVML did not answer in time",
    };

    if (device->tenants_status != CMT_NVML_OK)
        return cmt_arena_printf(arena, "%s, so overhead and other processes are under unexplained",
                                reasons[device->tenants_status]);
    if (device->memory_status != CMT_NVML_OK)
        return cmt_arena_printf(arena, "%s, so the total and what is free are CUDA's figures",
                                reasons[device->memory_status]);
    return NULL;
}

static void balance(struct cmt_ledger *ledger)
{
    uint64_t rest_bytes = ledger->total_bytes;
    int64_t bytes;

    for (enum cmt_ledger_row row = 0; row < CMT_ROW_COUNT; row++)
        if (cmt_ledger_row(ledger, row, &bytes))
            rest_bytes -= (uint64_t)bytes;
    ledger->has_unexplained = ledger->total_bytes != CMT_UNKNOWN;
    ledger->unexplained_bytes = ledger->has_unexplained ? (int64_t)rest_bytes : 0;
}

static void fill(struct books *books, struct cmt_arena *arena)
{
    const struct cmt_snapshot *snapshot = books->snapshot;
    struct cmt_ledger *ledger = books->ledger;
    const char *limit = NULL;

    books->held_bytes = ledger->in_use_bytes + ledger->cached_bytes;
    books->present = books->held_bytes > 0;
    for (size_t i = 0; i < snapshot->context_count; i++)
        books->present |=
            snapshot->contexts[i].device == books->index && snapshot->contexts[i].live;
    for (size_t i = 0; i < snapshot->tenant_count; i++)
        books->has_after_context |=
            is_listed(books, &snapshot->tenants[i], CMT_TENANCY_AFTER_CONTEXT);
    read_totals(books);
    if (books->device->tenants_status == CMT_NVML_OK) {
        const struct cmt_tenant *ours = find_ourselves(books);

        list_neighbours(books, ours, arena);
        limit = read_own_figure(books, ours, arena);
    }
    limit = limit ? limit : describe_silence(books->device, arena);
    balance(ledger);
    if (ledger->has_unexplained && ledger->free_bytes == CMT_UNKNOWN)
        limit =
            cmt_arena_printf(arena, "%s%swhat is free could not be read, and is under unexplained",
                             limit ? limit : "", limit ? "; " : "");
    if (limit)
        ledger->note =
            cmt_arena_printf(arena, "GPU %" PRIu32 ": %s", books->device->ordinal, limit);
}

int cmt_ledgers_find(const struct cmt_snapshot *snapshot,
                     const struct cmt_fragmentation *fragmentation, struct cmt_arena *arena,
                     struct cmt_ledger **found)
{
    struct cmt_ledger *ledgers = CMT_ARENA_NEW(arena, struct cmt_ledger, snapshot->device_count);

    if (!ledgers)
        return -ENOMEM;
    for (size_t i = 0; i < snapshot->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];
        const struct cmt_device *device;

        if (account->memory != CMT_MEMORY_DEVICE || account->device == CMT_NONE)
            continue;
        device = &snapshot->devices[account->device];
        ledgers[account->device].in_use_bytes += account->live.bytes;
        ledgers[account->device].reserve_is_partial |=
            (account->kind == CMT_BLOCK_STREAM && device->pool_idle_bytes == CMT_UNKNOWN) ||
            (account->kind == CMT_BLOCK_GRAPH && device->graph_idle_bytes == CMT_UNKNOWN);
    }
    for (uint32_t i = 0; i < snapshot->device_count; i++) {
        const struct cmt_device *device = &snapshot->devices[i];
        struct cmt_ledger *ledger = &ledgers[i];
        struct books books = {.snapshot = snapshot, .index = i, .device = device, .ledger = ledger};

        ledger->hole_bytes = fragmentation[i].idle_bytes;
        ledger->reserve_bytes =
            known_or_zero(device->pool_idle_bytes) + known_or_zero(device->graph_idle_bytes);
        ledger->cached_bytes = ledger->hole_bytes + ledger->reserve_bytes;
        ledger->overhead_bytes = ledger->other_processes_bytes = CMT_UNKNOWN;
        ledger->baseline_used_bytes = ledger->baseline_unlisted_bytes = CMT_UNKNOWN;
        ledger->context_bytes = CMT_UNKNOWN;
        ledger->own_pid = CMT_NONE;
        fill(&books, arena);
    }
    *found = ledgers;
    return arena->failed ? -ENOMEM : 0;
}
