#include "lib/snapshot/schema.h"

#include "lib/base/macros.h"
#include "lib/snapshot/limits.h"

/* Each list of fields is preceded by a definition of RECORD. */
#define FIELD(member, type, flags, limit)                                                       \
    {                                                                                           \
        limit, offsetof(RECORD, member), sizeof(((RECORD *)0)->member), CMT_FIELD_##type, flags \
    }
#define NUMBER(member, flags) FIELD(member, NUMBER, flags, UINT64_MAX)
#define SWITCH(member) FIELD(member, NUMBER, 0, 1)
#define CHOICE(member, count) FIELD(member, NUMBER, 0, (count)-1)
#define TIME(member, flags) FIELD(member, NUMBER, flags, CMT_MAX_TIME_NS)
#define BIRTH(member) FIELD(member, NUMBER, DELTA, CMT_MAX_TIME_NS / CMT_MILLISECOND_NS)
#define SIZE(member, flags) FIELD(member, SIZE, flags, 0)
#define INDEX(member, count, flags) \
    FIELD(member, INDEX, flags, offsetof(struct cmt_snapshot, count))
#define STRING(member, flags) FIELD(member, STRING, flags, 0)
#define SERIES(member)                                      \
    {                                                       \
        0, offsetof(RECORD, member), 0, CMT_FIELD_SERIES, 0 \
    }

#define OPTIONAL CMT_FIELD_OPTIONAL
#define LIMIT (CMT_FIELD_OPTIONAL | CMT_FIELD_LIMIT)
#define DELTA CMT_FIELD_DELTA

/* clang-format off */
#define RECORD struct cmt_process
static const struct cmt_field process[] = {
    STRING(host, 0), NUMBER(pid, 0), NUMBER(parent_pid, 0), NUMBER(rank, OPTIONAL),
    NUMBER(local_rank, OPTIONAL), NUMBER(world_size, OPTIONAL), TIME(started_unix_ns, 0),
    STRING(boot_id, 0), NUMBER(pid_namespace, 0), NUMBER(start_ticks, 0), STRING(command, 0),
    STRING(directory, 0), STRING(tracer_version, 0), STRING(python_version, 0),
    NUMBER(driver_version, 0), NUMBER(visible_device_count, OPTIONAL),
};
#undef RECORD

#define RECORD struct cmt_moment
static const struct cmt_field moment[] = {
    CHOICE(reason, CMT_REASON_COUNT), STRING(label, 0), SIZE(sequence, 0), TIME(time_ns, 0),
    TIME(next_checkpoint_ns, OPTIONAL), NUMBER(exit_status, OPTIONAL), SWITCH(before_teardown),
    SWITCH(incomplete), SIZE(failure_count, 0), SIZE(recovered_count, 0),
    SIZE(recovered_through, 0), SIZE(invalid_free_count, 0), TIME(teardown_ns, 0),
};
#undef RECORD

#define RECORD struct cmt_variable
static const struct cmt_field variable[] = {STRING(name, 0), STRING(value, 0)};
#undef RECORD

#define RECORD struct cmt_host
static const struct cmt_field host[] = {
    SIZE(total_bytes, OPTIONAL), SIZE(available_bytes, OPTIONAL), SIZE(resident_bytes, OPTIONAL),
    SIZE(virtual_bytes, OPTIONAL), SIZE(address_limit_bytes, LIMIT), SIZE(lock_limit_bytes, LIMIT),
    SIZE(cgroup_limit_bytes, LIMIT), SIZE(cgroup_used_bytes, OPTIONAL),
    SIZE(cgroup_oom_kills, OPTIONAL), STRING(cgroup_events_path, 0),
};
#undef RECORD

#define RECORD struct cmt_timeline
static const struct cmt_field timeline[] = {
    FIELD(interval_ns, NUMBER, 0, CMT_MAX_TIME_NS / CMT_MAX_INTERVALS),
    FIELD(interval_count, NUMBER, 0, CMT_MAX_INTERVALS),
};
#undef RECORD

#define RECORD struct cmt_module
static const struct cmt_field module[] = {STRING(path, 0), STRING(build_id, 0)};
#undef RECORD

#define RECORD struct cmt_frame
static const struct cmt_field frame[] = {
    CHOICE(language, CMT_LANGUAGE_COUNT), STRING(function, OPTIONAL), STRING(file, OPTIONAL),
    NUMBER(line, 0), INDEX(module, module_count, OPTIONAL), NUMBER(offset, 0),
};
#undef RECORD

/* Stack 0 has no frame, so these two are checked with the tree's shape, not as indices. */
#define RECORD struct cmt_stack
static const struct cmt_field stack[] = {NUMBER(caller, DELTA), NUMBER(frame, DELTA)};
#undef RECORD

#define RECORD struct cmt_device
static const struct cmt_field device[] = {
    NUMBER(ordinal, 0), STRING(uuid, 0), STRING(name, 0), SWITCH(integrated), SIZE(peak_bytes, 0),
    TIME(peak_time_ns, 0), SIZE(allocation_count, 0), SIZE(tensor_count, 0), SIZE(launch_count, 0),
    TIME(last_use_ns, 0), SIZE(pool_idle_bytes, OPTIONAL), SIZE(graph_idle_bytes, OPTIONAL),
    SIZE(cuda_total_bytes, OPTIONAL), SIZE(cuda_free_bytes, OPTIONAL),
    CHOICE(memory_status, CMT_NVML_STATUS_COUNT), CHOICE(tenants_status, CMT_NVML_STATUS_COUNT),
    SIZE(total_bytes, OPTIONAL), SIZE(free_bytes, OPTIONAL), SIZE(reserved_bytes, OPTIONAL),
    SIZE(baseline_free_bytes, OPTIONAL), SWITCH(has_baseline_tenants),
    FIELD(drift_bytes, SIGNED_SIZE, 0, 0), SIZE(held_bytes, 0),
};
#undef RECORD

#define RECORD struct cmt_failure
static const struct cmt_field failure[] = {
    SIZE(number, 0), TIME(time_ns, 0), STRING(api, 0), NUMBER(code, 0),
    CHOICE(operation, CMT_OPERATION_COUNT), CHOICE(memory, CMT_MEMORY_COUNT),
    CHOICE(kind, CMT_BLOCK_KIND_COUNT), INDEX(device, device_count, OPTIONAL),
    NUMBER(ordinal, OPTIONAL), INDEX(stack, stack_count, 0), SWITCH(has_request),
    NUMBER(requested_bytes, 0), SWITCH(has_driver_request), NUMBER(driver_requested_bytes, 0),
    SWITCH(reported_by_pytorch), SIZE(repeat_count, 0), SWITCH(state_is_later),
};
#undef RECORD

#define RECORD struct cmt_tenant
static const struct cmt_field tenant[] = {
    INDEX(device, device_count, 0), CHOICE(tenancy, CMT_TENANCY_COUNT), NUMBER(pid, 0),
    SIZE(bytes, OPTIONAL), STRING(name, 0),
};
#undef RECORD

#define RECORD struct cmt_opener
static const struct cmt_field opener[] = {
    NUMBER(pid, 0), NUMBER(parent_pid, 0), STRING(name, 0), STRING(path, 0),
};
#undef RECORD

#define RECORD struct cmt_context
static const struct cmt_field context[] = {
    INDEX(device, device_count, 0), INDEX(stack, stack_count, 0), TIME(time_ns, 0),
    SWITCH(primary), SWITCH(live),
};
#undef RECORD

#define RECORD struct cmt_account
static const struct cmt_field account[] = {
    INDEX(stack, stack_count, DELTA), INDEX(device, device_count, OPTIONAL),
    CHOICE(memory, CMT_MEMORY_COUNT), CHOICE(kind, CMT_BLOCK_KIND_COUNT), SIZE(live.bytes, 0),
    SIZE(live.count, 0), SIZE(at_peak.bytes, 0), SIZE(at_peak.count, 0), SIZE(at_exit.bytes, 0),
    SIZE(at_exit.count, 0), SIZE(allocation_count, 0), SERIES(history),
};
#undef RECORD

#define RECORD struct cmt_region
static const struct cmt_field region[] = {
    INDEX(device, device_count, 0), NUMBER(address, DELTA), SIZE(size_bytes, 0),
    INDEX(stack, stack_count, 0), BIRTH(born_ms), NUMBER(reservation, DELTA), SIZE(page_bytes, 0),
};
#undef RECORD

#define RECORD struct cmt_block
static const struct cmt_field block[] = {
    NUMBER(address, DELTA), SIZE(size_bytes, 0), BIRTH(born_ms),
    INDEX(account, account_count, DELTA),
};
#undef RECORD

#define RECORD struct cmt_gauge
static const struct cmt_field gauge[] = {
    CHOICE(kind, CMT_GAUGE_KIND_COUNT), INDEX(device, device_count, OPTIONAL), SERIES(history),
};
#undef RECORD

#define RECORD struct cmt_launch
static const struct cmt_field launch[] = {
    TIME(time_ns, DELTA), INDEX(device, device_count, OPTIONAL), NUMBER(stream, DELTA),
    STRING(kernel, OPTIONAL), SWITCH(graph), INDEX(stack, stack_count, 0),
};
#undef RECORD

#define RECORD struct cmt_invalid_free
static const struct cmt_field invalid_free[] = {
    CHOICE(kind, CMT_INVALID_FREE_KIND_COUNT), STRING(api, 0), NUMBER(code, 0), NUMBER(address, 0),
    TIME(time_ns, 0), SIZE(count, 0), INDEX(stack, stack_count, 0),
    INDEX(allocation_stack, stack_count, 0), INDEX(earlier_free_stack, stack_count, 0),
};
#undef RECORD

#define RECORD struct cmt_note
static const struct cmt_field note[] = {STRING(text, 0)};
#undef RECORD

#define SINGLE(tag, name, in_summary)                                                              \
    {tag, #name, in_summary, offsetof(struct cmt_snapshot, name), 0, sizeof(struct cmt_##name), 1, \
     name, CMT_COUNT(name)}
#define ARRAY(tag, name, plural, in_summary, most)                                                 \
    {tag, #plural, in_summary, offsetof(struct cmt_snapshot, plural),                              \
     offsetof(struct cmt_snapshot, name##_count), sizeof(struct cmt_##name), most, name,           \
     CMT_COUNT(name)}

const struct cmt_section cmt_sections[] = {
    SINGLE("PROC", process, true),
    SINGLE("MOMT", moment, true),
    ARRAY("VARS", variable, variables, true, CMT_MAX_OTHER_RECORDS),
    SINGLE("HOST", host, true),
    SINGLE("TIME", timeline, false),
    ARRAY("MODS", module, modules, false, CMT_MAX_MODULES),
    ARRAY("FRAM", frame, frames, false, CMT_MAX_FRAMES),
    ARRAY("STAK", stack, stacks, false, CMT_MAX_STACKS),
    ARRAY("DEVS", device, devices, true, CMT_MAX_DEVICES),
    SINGLE("FAIL", failure, true),
    ARRAY("TENT", tenant, tenants, true, CMT_MAX_OTHER_RECORDS),
    ARRAY("OPEN", opener, openers, false, CMT_MAX_OTHER_RECORDS),
    ARRAY("CTXS", context, contexts, false, CMT_MAX_OTHER_RECORDS),
    ARRAY("ACCT", account, accounts, false, CMT_MAX_ACCOUNTS),
    ARRAY("REGS", region, regions, false, CMT_MAX_REGIONS),
    ARRAY("BLKS", block, blocks, false, CMT_MAX_BLOCKS),
    ARRAY("GAUG", gauge, gauges, false, CMT_MAX_GAUGES),
    ARRAY("LNCH", launch, launches, false, CMT_MAX_LAUNCHES),
    ARRAY("BADF", invalid_free, invalid_frees, false, CMT_MAX_INVALID_FREES),
    ARRAY("NOTE", note, notes, false, CMT_MAX_NOTES),
};
/* clang-format on */

const size_t cmt_section_count = CMT_COUNT(cmt_sections);

_Static_assert(CMT_COUNT(device) <= CMT_MAX_FIELDS, "the longest record must fit");

uint64_t cmt_field_get(const struct cmt_field *field, const void *record)
{
    const void *member = (const char *)record + field->offset;

    if (field->width == sizeof(uint64_t))
        return *(const uint64_t *)member;
    if (field->width == sizeof(bool))
        return *(const bool *)member;

    uint32_t value = *(const uint32_t *)member;

    return value == CMT_NONE && (field->flags & OPTIONAL) ? CMT_UNKNOWN : value;
}

void cmt_field_set(const struct cmt_field *field, void *record, uint64_t value)
{
    void *member = (char *)record + field->offset;

    if (field->width == sizeof(uint64_t))
        *(uint64_t *)member = value;
    else if (field->width == sizeof(bool))
        *(bool *)member = value;
    else
        *(uint32_t *)member = (uint32_t)value;
}

uint32_t cmt_checksum(const uint8_t *bytes, size_t size)
{
    uint32_t table[256] = {0};
    uint32_t remainder = 1;
    uint32_t sum = UINT32_MAX;

    /* The table is linear in its index, so eight remainders give all of it. */
    for (unsigned bit = 128; bit; bit /= 2) {
        remainder = remainder >> 1 ^ (remainder & 1 ? 0xedb88320 : 0);
        for (unsigned i = 0; i < 256; i += 2 * bit)
            table[i + bit] = table[i] ^ remainder;
    }
    for (size_t i = 0; i < size; i++)
        sum = sum >> 8 ^ table[(sum ^ bytes[i]) & 0xff];
    return ~sum;
}
