#include "lib/snapshot/schema.h"

#include <string.h>

#include "lib/base/macros.h"
#include "lib/snapshot/limits.h"

/* Each list of fields is preceded by a definition of RECORD. */
#define FIELD(member, kind, ...)                                                    \
    {                                                                               \
        .offset = offsetof(RECORD, member), .width = sizeof(((RECORD *)0)->member), \
        .type = CMT_FIELD_##kind, __VA_ARGS__                                       \
    }
#define UP_TO(member, most, how) FIELD(member, NUMBER, .flags = (how), .limit = (most))
#define NUMBER(member, how) UP_TO(member, UINT64_MAX, how)
#define SWITCH(member) UP_TO(member, 1, 0)
#define CHOICE(member, name) \
    FIELD(member, CHOICE, .limit = CMT_##name##_COUNT - 1, .other = CMT_##name##_OTHER)
#define KIND(member, name) \
    FIELD(member, CHOICE, .limit = CMT_##name##_KIND_COUNT - 1, .other = CMT_##name##_OTHER)
#define STATUS(member) \
    FIELD(member, CHOICE, .limit = CMT_NVML_STATUS_COUNT - 1, .other = CMT_NVML_FAILED)
#define TIME(member, how) UP_TO(member, CMT_MAX_TIME_NS, how)
#define BIRTH(member) UP_TO(member, CMT_MAX_TIME_NS / CMT_MILLISECOND_NS, DELTA)
#define SIZE(member, how) FIELD(member, SIZE, .flags = (how))
#define INDEX(member, count, how) \
    FIELD(member, INDEX, .flags = (how), .limit = offsetof(struct cmt_snapshot, count))
#define STRING(member, how) FIELD(member, STRING, .flags = (how))
#define SERIES(member) FIELD(member, SERIES)
#define DESCRIPTION                                                                           \
    INDEX(description.shape, shape_count, 0), INDEX(description.instance, instance_count, 0), \
        INDEX(description.forward_stack, stack_count, 0)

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
    CHOICE(reason, REASON), STRING(label, 0), SIZE(sequence, 0), TIME(time_ns, 0),
    TIME(next_checkpoint_ns, OPTIONAL), NUMBER(exit_status, OPTIONAL), SWITCH(before_teardown),
    SWITCH(incomplete), SIZE(failure_count, 0), SIZE(recovered_count, 0),
    SIZE(recovered_through, 0), SIZE(invalid_free_count, 0), TIME(teardown_ns, 0),
    NUMBER(taken_unix_ns, 0),
    SIZE(retried_count, 0),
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
    UP_TO(interval_ns, CMT_MAX_TIME_NS / CMT_MAX_INTERVALS, 0),
    UP_TO(interval_count, CMT_MAX_INTERVALS, 0),
};
#undef RECORD

#define RECORD struct cmt_module
static const struct cmt_field module[] = {STRING(path, 0), STRING(build_id, 0)};
#undef RECORD

#define RECORD struct cmt_frame
static const struct cmt_field frame[] = {
    CHOICE(language, LANGUAGE), STRING(function, OPTIONAL), STRING(file, OPTIONAL),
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
    TIME(peak_time_ns, 0), SIZE(allocation_count, 0), SIZE(suballocation_count, 0),
    SIZE(launch_count, 0), TIME(last_use_ns, 0),
    SIZE(pool_idle_bytes, OPTIONAL), SIZE(graph_idle_bytes, OPTIONAL),
    SIZE(cuda_total_bytes, OPTIONAL), SIZE(cuda_free_bytes, OPTIONAL),
    STATUS(memory_status), STATUS(tenants_status),
    SIZE(total_bytes, OPTIONAL), SIZE(free_bytes, OPTIONAL), SIZE(reserved_bytes, OPTIONAL),
    SIZE(baseline_free_bytes, OPTIONAL), SWITCH(has_baseline_tenants),
    FIELD(drift_bytes, SIGNED_SIZE), SIZE(held_bytes, 0), SIZE(pool_pending_bytes, 0),
};
#undef RECORD

#define RECORD struct cmt_allocator
static const struct cmt_field allocator[] = {STRING(name, 0), INDEX(parent, allocator_count, 0)};
#undef RECORD

#define RECORD struct cmt_shape
static const struct cmt_field shape[] = {STRING(dtype, 0), STRING(sizes, 0)};
#undef RECORD

#define RECORD struct cmt_instance
static const struct cmt_field instance[] = {
    STRING(path, 0), STRING(class_name, 0), SWITCH(has_run), SWITCH(in_eval_mode),
};
#undef RECORD

#define RECORD struct cmt_keeper
static const struct cmt_field keeper[] = {
    STRING(path, 0), STRING(function, 0), CHOICE(kind, KIND), NUMBER(traits, 0),
    SIZE(tensor_count, 0),
};
#undef RECORD

#define RECORD struct cmt_walk
static const struct cmt_field walk[] = {
    CHOICE(outcome, WALK), SIZE(number, 0), TIME(time_ns, 0), TIME(duration_ns, 0),
    SIZE(object_count, 0), SIZE(optimizer_count, 0),
};
#undef RECORD

#define RECORD struct cmt_failure
static const struct cmt_field failure[] = {
    SIZE(number, 0), TIME(time_ns, 0), STRING(api, 0), NUMBER(code, 0),
    CHOICE(operation, OPERATION), CHOICE(memory, MEMORY),
    KIND(kind, BLOCK), INDEX(device, device_count, OPTIONAL),
    NUMBER(ordinal, OPTIONAL), INDEX(stack, stack_count, 0), SWITCH(has_request),
    NUMBER(requested_bytes, 0), SWITCH(has_driver_request), NUMBER(driver_requested_bytes, 0),
    SWITCH(reported_by_allocator), SIZE(repeat_count, 0), SWITCH(state_is_later),
    INDEX(allocator, allocator_count, 0), DESCRIPTION, STRING(kernel, OPTIONAL),
    SIZE(local_bytes, 0),
};
#undef RECORD

#define RECORD struct cmt_tenant
static const struct cmt_field tenant[] = {
    INDEX(device, device_count, 0), CHOICE(tenancy, TENANCY), NUMBER(pid, 0),
    SIZE(bytes, OPTIONAL), STRING(name, 0), NUMBER(ties, 0),
};
#undef RECORD

#define RECORD struct cmt_opener
static const struct cmt_field opener[] = {
    NUMBER(pid, 0), NUMBER(parent_pid, 0), STRING(name, 0), STRING(path, 0), NUMBER(ties, 0),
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
    CHOICE(memory, MEMORY), KIND(kind, BLOCK), SIZE(live.bytes, 0),
    SIZE(live.count, 0), SIZE(at_peak.bytes, 0), SIZE(at_peak.count, 0), SIZE(at_exit.bytes, 0),
    SIZE(at_exit.count, 0), SIZE(allocation_count, 0), SERIES(history),
    INDEX(allocator, allocator_count, 0),
    INDEX(keeper, keeper_count, 0), INDEX(first_shape, shape_count, 0),
};
#undef RECORD

#define RECORD struct cmt_region
static const struct cmt_field region[] = {
    INDEX(device, device_count, 0), NUMBER(address, DELTA), SIZE(size_bytes, 0),
    INDEX(stack, stack_count, 0), BIRTH(born_ms), NUMBER(reservation, DELTA), SIZE(page_bytes, 0),
    INDEX(allocator, allocator_count, 0), SWITCH(is_piece), NUMBER(stream, OPTIONAL),
};
#undef RECORD

#define RECORD struct cmt_block
static const struct cmt_field block[] = {
    NUMBER(address, DELTA), SIZE(size_bytes, 0), BIRTH(born_ms),
    INDEX(account, account_count, DELTA), NUMBER(step, DELTA), DESCRIPTION,
    INDEX(keeper, keeper_count, 0),
};
#undef RECORD

#define RECORD struct cmt_gauge
static const struct cmt_field gauge[] = {
    KIND(kind, GAUGE), INDEX(device, device_count, OPTIONAL), SERIES(history),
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
    KIND(kind, INVALID_FREE), STRING(api, 0), NUMBER(code, 0), NUMBER(address, 0),
    TIME(time_ns, 0), SIZE(count, 0), INDEX(stack, stack_count, 0),
    INDEX(allocation_stack, stack_count, 0), INDEX(earlier_free_stack, stack_count, 0),
};
#undef RECORD

#define RECORD struct cmt_package
static const struct cmt_field package[] = {STRING(path, 0)};
#undef RECORD

#define RECORD struct cmt_note
static const struct cmt_field note[] = {STRING(text, 0)};
#undef RECORD

#define RECORD struct cmt_log_part
static const struct cmt_field log_part[] = {
    NUMBER(first_number, DELTA), NUMBER(entry_count, 0), SERIES(entries),
};
#undef RECORD

#define RECORD struct cmt_steps
static const struct cmt_field steps[] = {
    CHOICE(evidence, EVIDENCE), SIZE(count, 0), CHOICE(phase, PHASE), SIZE(loop_start, 0),
    SIZE(warm_up, 0), UP_TO(stride, CMT_MAX_SIZE_BYTES / CMT_MAX_INTERVALS, 0),
    SIZE(setup_marks, 0), SIZE(merged_marks, 0),
};
#undef RECORD

#define RECORD struct cmt_period
static const struct cmt_field period[] = {TIME(end_ns, DELTA)};
#undef RECORD

#define RECORD struct cmt_step_history
static const struct cmt_field step_history[] = {
    CHOICE(subject, SUBJECT), INDEX(account, account_count, OPTIONAL),
    INDEX(device, device_count, OPTIONAL), INDEX(stack, stack_count, 0), SERIES(levels),
    UP_TO(record_count, UINT64_MAX / CMT_MAX_ACCOUNTS, 0), SWITCH(in_model),
};
#undef RECORD

#define RECORD struct cmt_recent_step
static const struct cmt_field recent_step[] = {
    UP_TO(number, CMT_MAX_SIZE_BYTES, DELTA), TIME(start_ns, DELTA), SIZE(start_bytes, 0),
    SIZE(peak_bytes, 0), SIZE(taken_bytes, 0), SIZE(take_count, 0), SIZE(largest_bytes, 0),
    NUMBER(backward_count, 0),
};
#undef RECORD

#define REQUIRED CMT_SECTION_REQUIRED
#define SUMMARY CMT_SECTION_SUMMARY
#define BLANK_FIRST CMT_SECTION_BLANK_FIRST
#define SINGLE(tag, name, flags)                                                              \
    {tag, #name, flags, offsetof(struct cmt_snapshot, name), 0, sizeof(struct cmt_##name), 1, \
     name, CMT_COUNT(name)}
#define ARRAY(tag, name, plural, flags, most)                                                 \
    {tag, #plural, flags, offsetof(struct cmt_snapshot, plural),                              \
     offsetof(struct cmt_snapshot, name##_count), sizeof(struct cmt_##name), most, name,           \
     CMT_COUNT(name)}

const struct cmt_section cmt_sections[] = {
    SINGLE("PROC", process, SUMMARY | REQUIRED),
    SINGLE("MOMT", moment, SUMMARY | REQUIRED),
    ARRAY("VARS", variable, variables, SUMMARY, CMT_MAX_OTHER_RECORDS),
    SINGLE("HOST", host, SUMMARY),
    SINGLE("TIME", timeline, 0),
    ARRAY("MODS", module, modules, 0, CMT_MAX_MODULES),
    ARRAY("FRAM", frame, frames, 0, CMT_MAX_FRAMES),
    ARRAY("STAK", stack, stacks, BLANK_FIRST, CMT_MAX_STACKS),
    ARRAY("DEVS", device, devices, SUMMARY, CMT_MAX_DEVICES),
    ARRAY("ALOC", allocator, allocators, SUMMARY | BLANK_FIRST, CMT_MAX_ALLOCATORS),
    ARRAY("SHAP", shape, shapes, BLANK_FIRST, CMT_MAX_OBJECTS),
    ARRAY("INST", instance, instances, BLANK_FIRST, CMT_MAX_OBJECTS),
    ARRAY("KEEP", keeper, keepers, BLANK_FIRST, CMT_MAX_OBJECTS),
    SINGLE("WALK", walk, 0),
    SINGLE("FAIL", failure, SUMMARY),
    ARRAY("TENT", tenant, tenants, SUMMARY, CMT_MAX_OTHER_RECORDS),
    ARRAY("OPEN", opener, openers, 0, CMT_MAX_OTHER_RECORDS),
    ARRAY("CTXS", context, contexts, 0, CMT_MAX_OTHER_RECORDS),
    ARRAY("ACCT", account, accounts, 0, CMT_MAX_ACCOUNTS),
    ARRAY("REGS", region, regions, 0, CMT_MAX_REGIONS),
    ARRAY("BLKS", block, blocks, 0, CMT_MAX_BLOCKS),
    ARRAY("GAUG", gauge, gauges, 0, CMT_MAX_GAUGES),
    ARRAY("LNCH", launch, launches, 0, CMT_MAX_LAUNCHES),
    ARRAY("BADF", invalid_free, invalid_frees, 0, CMT_MAX_INVALID_FREES),
    ARRAY("NOTE", note, notes, 0, CMT_MAX_NOTES),
    ARRAY("PKGS", package, packages, 0, CMT_MAX_PACKAGES),
    ARRAY("LOGS", log_part, log_parts, 0, CMT_MAX_OTHER_RECORDS),
    SINGLE("STEP", steps, SUMMARY),
    ARRAY("PERI", period, periods, 0, CMT_MAX_INTERVALS),
    ARRAY("SHIS", step_history, step_histories, 0, 2 * CMT_MAX_ACCOUNTS),
    ARRAY("RECS", recent_step, recent_steps, 0, CMT_MAX_OTHER_RECORDS),
};
/* clang-format on */

const size_t cmt_section_count = CMT_COUNT(cmt_sections);

_Static_assert(CMT_COUNT(device) <= CMT_MAX_FIELDS, "the longest record must fit");
_Static_assert(CMT_COUNT(cmt_sections) <= CMT_MAX_SECTIONS, "every section must fit");

char *cmt_section_records(const struct cmt_section *section, const struct cmt_snapshot *snapshot,
                          size_t *count)
{
    char *records = (char *)snapshot + section->offset;

    *count = 1;
    if (section->count_offset) {
        memcpy(count, (const char *)snapshot + section->count_offset, sizeof(*count));
        memcpy(&records, (const char *)snapshot + section->offset, sizeof(records));
    }
    return records;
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

static uint64_t default_number(const struct cmt_field *field)
{
    return field->flags & OPTIONAL ? CMT_UNKNOWN : 0;
}

void cmt_field_set_default(const struct cmt_field *field, void *record)
{
    if (field->type == CMT_FIELD_STRING)
        *(const char **)((char *)record + field->offset) = field->flags & OPTIONAL ? NULL : "";
    else if (field->type != CMT_FIELD_SERIES)
        cmt_field_set(field, record, default_number(field));
}

bool cmt_field_is_default_in_all(const struct cmt_field *field, const char *records, size_t count,
                                 size_t record_bytes)
{
    uint64_t usual = default_number(field);

    if (field->type == CMT_FIELD_STRING || field->type == CMT_FIELD_SERIES)
        return false;
    for (size_t i = 0; i < count; i++)
        if (cmt_field_get(field, records + i * record_bytes) != usual)
            return false;
    return true;
}

uint32_t cmt_checksum(const uint8_t *bytes, size_t size)
{
    /* What a byte adds to the sum when so many more bytes follow it. */
    uint32_t tables[4][256];
    /* Most sections are too short to repay the making of all four. */
    size_t table_count = size >= sizeof(tables) ? CMT_COUNT(tables) : 1;
    uint32_t remainder = 1;
    uint32_t sum = UINT32_MAX;

    /* A table is linear in its index, so eight remainders give all of it. */
    for (size_t later = 0; later < table_count; later++) {
        tables[later][0] = 0;
        for (unsigned bit = 128; bit; bit /= 2) {
            remainder = remainder >> 1 ^ (remainder & 1 ? 0xedb88320 : 0);
            for (unsigned i = 0; i < 256; i += 2 * bit)
                tables[later][i + bit] = tables[later][i] ^ remainder;
        }
    }
    for (; table_count > 1 && size >= 4; size -= 4, bytes += 4)
        sum = tables[3][(uint8_t)sum ^ bytes[0]] ^ tables[2][(uint8_t)(sum >> 8) ^ bytes[1]] ^
              tables[1][(uint8_t)(sum >> 16) ^ bytes[2]] ^ tables[0][sum >> 24 ^ bytes[3]];
    for (; size; size--)
        sum = sum >> 8 ^ tables[0][(uint8_t)sum ^ *bytes++];
    return ~sum;
}
