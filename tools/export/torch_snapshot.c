/*
 * One process as a snapshot of PyTorch's allocator. Each region is a segment, and so is each block
 * that stands alone, which is how PyTorch's viewers come to show memory that is not PyTorch's.
 */

#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tools/export/torch_trace.h"
#include "tools/render/spaces.h"

/* For what has no address: above any GPU's, and still exact as a JavaScript number. */
#define FIRST_STAND_IN_ADDRESS ((uint64_t)1 << 52)
#define MOST_ORDINALS 1024

/* `block` is NULL for a hole. */
static void write_block(struct cmt_torch_writer *writer, uint32_t device,
                        const struct cmt_torch_event *segment, const struct cmt_span *span,
                        const struct cmt_block *block)
{
    struct cmt_pickle *pickle = &writer->pickle;
    uint64_t address = segment->address + span->offset_bytes;
    uint32_t stack = block ? writer->snapshot->accounts[block->account].stack : CMT_STACK_EMPTY;

    cmt_pickle_open_dict(pickle);
    cmt_pickle_number_item(pickle, "address", address);
    cmt_pickle_number_item(pickle, "size", span->size_bytes);
    cmt_pickle_number_item(pickle, "requested_size", span->size_bytes);
    cmt_pickle_word_item(pickle, "state", block ? "active_allocated" : "inactive");
    cmt_torch_write_frames(writer, stack);
    if (span->block != CMT_NONE)
        cmt_torch_write_metadata(writer, writer->analysis->kinds.of_block[span->block],
                                 span->block);
    cmt_pickle_close_dict(pickle);
    cmt_pickle_append(pickle);
    if (!block)
        return;
    writer->listed_bytes[block->account] += span->size_bytes;
    cmt_torch_add_birth(writer, device,
                        (struct cmt_torch_event){CMT_MAX(block->born_ms, segment->time_ms), address,
                                                 span->size_bytes, stack, block->account});
}

/* Leaves the segment open, with an empty list of blocks as its latest value. */
static struct cmt_torch_event open_segment(struct cmt_torch_writer *writer, uint32_t device,
                                           const struct cmt_region *region, uint64_t used_bytes,
                                           bool small)
{
    struct cmt_pickle *pickle = &writer->pickle;
    struct cmt_torch_event birth = {region->born_ms, region->address, region->size_bytes,
                                    region->stack, CMT_NONE};

    if (!birth.address) {
        birth.address = writer->stand_in_address;
        writer->stand_in_address += region->size_bytes + CMT_MIB;
    }
    cmt_torch_add_birth(writer, device, birth);
    cmt_pickle_open_dict(pickle);
    cmt_pickle_number_item(pickle, "device", writer->snapshot->devices[device].ordinal);
    cmt_pickle_number_item(pickle, "address", birth.address);
    cmt_pickle_number_item(pickle, "total_size", region->size_bytes);
    cmt_pickle_number_item(pickle, "allocated_size", used_bytes);
    cmt_pickle_number_item(pickle, "active_size", used_bytes);
    cmt_pickle_number_item(pickle, "requested_size", used_bytes);
    cmt_pickle_number_item(pickle, "stream", 0);
    cmt_pickle_word_item(pickle, "segment_type", small ? "small" : "large");
    cmt_pickle_word(pickle, "segment_pool_id");
    cmt_pickle_number(pickle, 0);
    cmt_pickle_number(pickle, 0);
    cmt_pickle_pair(pickle);
    cmt_pickle_word(pickle, "is_expandable");
    cmt_pickle_bool(pickle, region->reservation != 0);
    cmt_torch_write_frames(writer, region->stack);
    cmt_pickle_word(pickle, "blocks");
    cmt_pickle_list(pickle);
    return birth;
}

static void close_segment(struct cmt_torch_writer *writer)
{
    cmt_pickle_close_dict(&writer->pickle);
    cmt_pickle_append(&writer->pickle);
}

static void write_region(struct cmt_torch_writer *writer, uint32_t device,
                         const struct cmt_region_map *map)
{
    const struct cmt_region *region = &writer->snapshot->regions[map->region];
    struct cmt_torch_event segment =
        open_segment(writer, device, region, region->size_bytes - map->idle_bytes,
                     map->size_class == CMT_SIZE_CLASS_SMALL);

    for (const struct cmt_span *span = map->spans; span < map->spans + map->span_count; span++)
        write_block(writer, device, &segment, span,
                    span->block == CMT_NONE ? NULL : &writer->snapshot->blocks[span->block]);
    close_segment(writer);
}

/* A segment that one block fills, or that is idle if the block has no account. */
static void write_alone(struct cmt_torch_writer *writer, uint32_t device,
                        const struct cmt_block *block)
{
    bool idle = block->account == CMT_NONE;
    const struct cmt_span span = {.size_bytes = block->size_bytes, .block = CMT_NONE};
    const struct cmt_region region = {
        .address = block->address,
        .size_bytes = block->size_bytes,
        .stack = idle ? CMT_STACK_EMPTY : writer->snapshot->accounts[block->account].stack,
        .born_ms = block->born_ms,
    };

    if (!block->size_bytes)
        return;

    struct cmt_torch_event segment =
        open_segment(writer, device, &region, idle ? 0 : span.size_bytes, false);

    write_block(writer, device, &segment, &span, idle ? NULL : block);
    close_segment(writer);
}

static void write_segments(struct cmt_torch_writer *writer, const struct cmt_space *space)
{
    const struct cmt_snapshot *snapshot = writer->snapshot;
    uint64_t reserve_bytes = writer->analysis->ledgers[space->device].reserve_bytes;
    uint64_t now_ms = snapshot->moment.time_ns / CMT_MILLISECOND_NS;

    for (size_t allocator = 0; allocator < snapshot->allocator_count; allocator++)
        for (size_t i = 0; i < space->by_allocator[allocator].map_count; i++)
            write_region(writer, space->device, &space->by_allocator[allocator].maps[i]);
    for (size_t i = 0; i < space->loose_count; i++)
        write_alone(writer, space->device, &snapshot->blocks[space->loose_blocks[i]]);
    /* What the dump counts but does not list, so that the total in use is the ledger's. */
    for (uint32_t i = 0; i < snapshot->account_count; i++) {
        const struct cmt_account *account = &snapshot->accounts[i];
        uint64_t unlisted_bytes = account->live.bytes - writer->listed_bytes[i];

        if (account->memory == CMT_MEMORY_DEVICE && account->device == space->device)
            write_alone(writer, space->device,
                        &(struct cmt_block){0, unlisted_bytes, now_ms, .account = i});
    }
    if (reserve_bytes != CMT_UNKNOWN)
        write_alone(writer, space->device,
                    &(struct cmt_block){0, reserve_bytes, now_ms, .account = CMT_NONE});
}

/* The web viewer prints these. */
static void write_settings(struct cmt_torch_writer *writer, const struct cmt_verdict *verdict)
{
    const char *const items[][2] = {
        {"exported_by", "cumemtrace " CMT_VERSION},
        {"cause", cmt_cause_name(verdict->cause)},
        {"summary", verdict->summary},
        {"limits", "The trace holds the latest events, or without a log only what is still live. "
                   "A free has the stack of its allocation. Streams and pools are not known. "
                   "Addresses from 0x10000000000000 stand in for memory that has none."},
    };

    cmt_pickle_open_dict(&writer->pickle);
    for (size_t i = 0; i < CMT_COUNT(items); i++) {
        cmt_pickle_text(&writer->pickle, items[i][0]);
        cmt_pickle_text(&writer->pickle, cmt_text_printable(writer->arena, items[i][1]));
    }
    cmt_pickle_close_dict(&writer->pickle);
}

static void write_snapshot(const struct cmt_export_subject *subject, void *context)
{
    const struct cmt_analysis *analysis = subject->analysis;
    const struct cmt_snapshot *snapshot = subject->snapshot;
    struct cmt_arena *arena = subject->arena;
    struct cmt_torch_writer writer = {
        .pickle = cmt_pickle_begin(subject->export->stream),
        .subject = subject,
        .arena = arena,
        .analysis = analysis,
        .snapshot = snapshot,
        .stack_places = CMT_ARENA_NEW(arena, uint32_t, snapshot->stack_count),
        .listed_bytes = CMT_ARENA_NEW(arena, uint64_t, snapshot->account_count),
        .lifetimes = cmt_lifetimes_find(analysis, arena),
        .traces = CMT_ARENA_NEW(arena, struct cmt_torch_births, snapshot->device_count),
        .stand_in_address = FIRST_STAND_IN_ADDRESS,
    };
    size_t device_count = snapshot->device_count;
    struct cmt_spaces spaces;

    (void)context;
    cmt_spaces_find(analysis, false, arena, &spaces);
    /* No machine has such an ordinal, and each one below it would need a trace. */
    while (device_count && snapshot->devices[device_count - 1].ordinal >= MOST_ORDINALS)
        device_count--;
    cmt_pickle_open_dict(&writer.pickle);
    cmt_pickle_text(&writer.pickle, "segments");
    cmt_pickle_list(&writer.pickle);
    for (size_t i = 0; i < device_count; i++)
        write_segments(&writer, &spaces.items[i]);
    cmt_pickle_text(&writer.pickle, "device_traces");
    cmt_torch_write_traces(&writer, device_count);
    cmt_pickle_text(&writer.pickle, "external_annotations");
    cmt_pickle_list(&writer.pickle);
    cmt_pickle_text(&writer.pickle, "allocator_settings");
    write_settings(&writer, &subject->export->report->verdict);
    cmt_pickle_close_dict(&writer.pickle);
    cmt_pickle_end(&writer.pickle);
}

void cmt_export_pytorch(const struct cmt_export *export)
{
    cmt_export_process(export, 0, write_snapshot, NULL);
}
