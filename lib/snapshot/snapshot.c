#include "lib/snapshot/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/macros.h"
#include "lib/base/units.h"
#include "lib/snapshot/schema.h"

static void set_defaults(const struct cmt_section *section, void *record)
{
    for (size_t i = 0; record && i < section->field_count; i++)
        cmt_field_set_default(&section->fields[i], record);
}

struct cmt_snapshot *cmt_snapshot_new(void)
{
    struct cmt_snapshot *snapshot = calloc(1, sizeof(*snapshot));

    if (!snapshot)
        return NULL;
    for (size_t i = 0; i < cmt_section_count; i++) {
        const struct cmt_section *section = &cmt_sections[i];
        char *member = (char *)snapshot + section->offset;
        size_t *count = (size_t *)((char *)snapshot + section->count_offset);

        if (!section->count_offset)
            set_defaults(section, member);
        else if (section->flags & CMT_SECTION_BLANK_FIRST)
            set_defaults(section,
                         cmt_arena_append(&snapshot->arena, member, count, section->record_bytes));
    }
    snapshot->timeline = (struct cmt_timeline){.interval_ns = CMT_SECOND_NS, .interval_count = 1};
    if (!snapshot->arena.failed)
        return snapshot;
    cmt_snapshot_free(snapshot);
    return NULL;
}

void cmt_snapshot_free(struct cmt_snapshot *snapshot)
{
    if (snapshot)
        cmt_arena_release(&snapshot->arena);
    free(snapshot);
}

struct cmt_device cmt_snapshot_blank_device(uint32_t ordinal)
{
    return (struct cmt_device){
        .ordinal = ordinal,
        .uuid = "",
        .name = "",
        .cuda_total_bytes = CMT_UNKNOWN,
        .cuda_free_bytes = CMT_UNKNOWN,
        .total_bytes = CMT_UNKNOWN,
        .free_bytes = CMT_UNKNOWN,
        .reserved_bytes = CMT_UNKNOWN,
        .baseline_free_bytes = CMT_UNKNOWN,
    };
}

int cmt_region_compare(const void *left, const void *right)
{
    const struct cmt_region *a = left, *b = right;

    return a->device != b->device ? CMT_COMPARE(a->device, b->device)
                                  : CMT_COMPARE(a->address, b->address);
}

uint32_t cmt_snapshot_allocator(struct cmt_snapshot *snapshot, const char *name)
{
    for (uint32_t i = 1; i < snapshot->allocator_count; i++)
        if (strcmp(snapshot->allocators[i].name, name) == 0)
            return i;

    struct cmt_allocator *added =
        CMT_ARENA_APPEND(&snapshot->arena, snapshot->allocators, snapshot->allocator_count);

    if (!added)
        return CMT_ALLOCATOR_DRIVER;
    added->name = cmt_arena_string(&snapshot->arena, name);
    return (uint32_t)(added - snapshot->allocators);
}

uint32_t cmt_snapshot_ordinal(const struct cmt_snapshot *snapshot, uint32_t device)
{
    return device == CMT_NONE ? CMT_NONE : snapshot->devices[device].ordinal;
}

const char *cmt_snapshot_variable(const struct cmt_snapshot *snapshot, const char *name)
{
    for (size_t i = 0; i < snapshot->variable_count; i++)
        if (strcmp(snapshot->variables[i].name, name) == 0)
            return snapshot->variables[i].value;
    return NULL;
}

void cmt_snapshot_note(struct cmt_snapshot *snapshot, const char *format, ...)
{
    CMT_ARENA_PUSH(&snapshot->arena, snapshot->notes, snapshot->note_count,
                   {CMT_ARENA_FORMAT(&snapshot->arena, format)});
}

void cmt_snapshot_renumber_stacks(struct cmt_snapshot *snapshot, const uint32_t *numbers)
{
    for (size_t i = 0; i < cmt_section_count; i++)
        for (size_t j = 0; j < cmt_sections[i].field_count; j++) {
            const struct cmt_field *field = &cmt_sections[i].fields[j];
            size_t count;
            char *record = cmt_section_records(&cmt_sections[i], snapshot, &count);

            if (field->type != CMT_FIELD_INDEX ||
                field->limit != offsetof(struct cmt_snapshot, stack_count))
                continue;
            for (; count; count--, record += cmt_sections[i].record_bytes)
                cmt_field_set(field, record, numbers[cmt_field_get(field, record)]);
        }
}
