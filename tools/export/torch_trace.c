#include "tools/export/torch_trace.h"

#include "lib/base/macros.h"
#include "lib/base/order.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/snapshot/codes.h"

static void write_frame(struct cmt_torch_writer *writer, struct cmt_export_frame *frame)
{
    struct cmt_pickle *pickle = &writer->pickle;

    if (frame->mark) {
        cmt_pickle_again(pickle, frame->mark);
        return;
    }
    cmt_pickle_open_dict(pickle);
    cmt_pickle_word(pickle, "name");
    cmt_pickle_text(pickle, frame->function);
    cmt_pickle_word(pickle, "filename");
    cmt_pickle_text(pickle, frame->file);
    cmt_pickle_number_item(pickle, "line", frame->line);
    cmt_pickle_close_dict(pickle);
    frame->mark = cmt_pickle_keep(pickle);
}

void cmt_torch_write_frames(struct cmt_torch_writer *writer, uint32_t stack)
{
    cmt_pickle_word(&writer->pickle, "frames");
    if (writer->stack_places[stack]) {
        cmt_pickle_again(&writer->pickle, writer->stack_places[stack]);
        return;
    }
    cmt_pickle_list(&writer->pickle);
    for (size_t i = 0, count = cmt_export_walk(writer->subject, stack); i < count; i++) {
        write_frame(writer, writer->subject->walk[i]);
        cmt_pickle_append(&writer->pickle);
    }
    writer->stack_places[stack] = cmt_pickle_keep(&writer->pickle);
}

void cmt_torch_add_birth(struct cmt_torch_writer *writer, uint32_t device,
                         struct cmt_torch_event birth)
{
    struct cmt_torch_births *trace = &writer->traces[device];

    if (!writer->lifetimes.log.count)
        CMT_ARENA_PUSH(writer->arena, trace->births, trace->count, birth);
}

void cmt_torch_write_metadata(struct cmt_torch_writer *writer, enum cmt_kind kind, uint32_t block)
{
    uint32_t keeper = block == CMT_NONE ? 0 : writer->snapshot->blocks[block].keeper;

    if (kind == CMT_KIND_OTHER && !keeper)
        return;
    cmt_pickle_word(&writer->pickle, "user_metadata");
    if (keeper)
        cmt_pickle_text(&writer->pickle,
                        cmt_text_printable(
                            writer->arena,
                            cmt_arena_printf(writer->arena, "%s, kept by %s", cmt_kind_words(kind),
                                             writer->snapshot->keepers[keeper].path)));
    else
        cmt_pickle_word(&writer->pickle, cmt_kind_words(kind));
}

/* Leaves the event open. */
static void open_event(struct cmt_torch_writer *writer, const char *action,
                       const struct cmt_torch_event *event)
{
    struct cmt_pickle *pickle = &writer->pickle;
    /* The web viewer needs some event of the category "unknown". */
    const char *category = "unknown";

    if (event->account != CMT_NONE)
        category = cmt_owners_library(&writer->analysis->sites,
                                      &writer->snapshot->accounts[event->account])
                       ->name;
    cmt_pickle_open_dict(pickle);
    cmt_pickle_word_item(pickle, "action", action);
    cmt_pickle_number_item(pickle, "size", event->size_bytes);
    cmt_pickle_number_item(pickle, "stream", 0);
    cmt_pickle_number_item(pickle, "time_us",
                           writer->snapshot->process.started_unix_ns / 1000 +
                               event->time_ms * 1000);
    cmt_pickle_word_item(pickle, "category", cmt_text_printable(writer->arena, category));
    cmt_torch_write_frames(writer, event->stack);
}

static void close_event(struct cmt_torch_writer *writer, const char *key, uint64_t value)
{
    cmt_pickle_number_item(&writer->pickle, key, value);
    cmt_pickle_close_dict(&writer->pickle);
    cmt_pickle_append(&writer->pickle);
}

static int compare_births(const void *context, uint32_t a, uint32_t b)
{
    const struct cmt_torch_event *births = context;

    return CMT_COMPARE(births[a].time_ms, births[b].time_ms);
}

static void write_event(struct cmt_torch_writer *writer, const char *action,
                        const struct cmt_torch_event *event)
{
    open_event(writer, action, event);
    close_event(writer, "addr", event->address);
}

static void write_entry(struct cmt_torch_writer *writer, uint32_t index)
{
    const struct cmt_lifetimes *lifetimes = &writer->lifetimes;
    const struct cmt_log_entry *entry = &lifetimes->log.entries[index];
    const struct cmt_account *account = &writer->snapshot->accounts[entry->account];
    struct cmt_torch_event block = {entry->time_ms, entry->address, entry->size_bytes,
                                    account->stack, entry->account};
    struct cmt_torch_event segment = block;
    /* A region that another allocator gave lies in a segment already. */
    bool is_segment = account->allocator == CMT_ALLOCATOR_DRIVER;
    bool is_mapping = account->kind == CMT_BLOCK_PHYSICAL;

    segment.account = CMT_NONE;
    if (is_segment && (entry->kind == CMT_LOG_TAKE || entry->kind == CMT_LOG_GROW))
        write_event(writer, is_mapping ? "segment_map" : "segment_alloc", &segment);
    if (entry->kind == CMT_LOG_TAKE) {
        const struct cmt_lifetime *item = &lifetimes->items[lifetimes->of_entry[index]];

        open_event(writer, "alloc", &block);
        cmt_torch_write_metadata(writer, item->kind, item->block);
        close_event(writer, "addr", block.address);
    } else if (entry->kind == CMT_LOG_GIVE) {
        write_event(writer, "free_requested", &block);
        write_event(writer, "free_completed", &block);
    }
    if (is_segment && (entry->kind == CMT_LOG_GIVE || entry->kind == CMT_LOG_RELEASE))
        write_event(writer, is_mapping ? "segment_unmap" : "segment_free", &segment);
}

/* The viewers undo events from the last, so only those that follow the log's gap can be given. */
static void write_log(struct cmt_torch_writer *writer, uint32_t device)
{
    const struct cmt_snapshot *snapshot = writer->snapshot;
    const struct cmt_log *log = &writer->lifetimes.log;

    for (uint32_t i = (uint32_t)log->tail_start; i < log->count; i++) {
        const struct cmt_log_entry *entry = &log->entries[i];

        if (entry->address && snapshot->accounts[entry->account].memory == CMT_MEMORY_DEVICE &&
            snapshot->accounts[entry->account].device == device)
            write_entry(writer, i);
    }
    if (log->count)
        write_event(writer, "snapshot",
                    &(struct cmt_torch_event){snapshot->moment.time_ns / CMT_MILLISECOND_NS,
                                              .account = CMT_NONE});
}

static void write_trace(struct cmt_torch_writer *writer, uint32_t device)
{
    const struct cmt_torch_births *trace = &writer->traces[device];
    const struct cmt_failure *failure = &writer->snapshot->failure;
    uint64_t free_bytes = writer->analysis->ledgers[device].free_bytes;
    const uint32_t *order = cmt_order(trace->count, compare_births, trace->births, writer->arena);

    for (size_t i = 0; i < trace->count; i++) {
        const struct cmt_torch_event *birth = &trace->births[order[i]];

        write_event(writer, birth->account == CMT_NONE ? "segment_alloc" : "alloc", birth);
    }
    write_log(writer, device);
    /* The event must say what was free then, so it is left out where that is not known. */
    if (failure->number && failure->code == CMT_CODE_OUT_OF_MEMORY && failure->has_request &&
        failure->memory == CMT_MEMORY_DEVICE && failure->device == device &&
        !failure->state_is_later && free_bytes != CMT_UNKNOWN) {
        open_event(writer, "oom",
                   &(struct cmt_torch_event){failure->time_ns / CMT_MILLISECOND_NS, 0,
                                             failure->requested_bytes, failure->stack, CMT_NONE});
        close_event(writer, "device_free", free_bytes);
    }
}

/* The list is indexed by ordinal, and has no gaps. */
void cmt_torch_write_traces(struct cmt_torch_writer *writer, size_t device_count)
{
    uint32_t device = 0;

    cmt_pickle_list(&writer->pickle);
    for (uint32_t ordinal = 0; !ordinal || device < device_count; ordinal++) {
        cmt_pickle_list(&writer->pickle);
        if (device < device_count && writer->snapshot->devices[device].ordinal == ordinal)
            write_trace(writer, device++);
        cmt_pickle_append(&writer->pickle);
    }
}
