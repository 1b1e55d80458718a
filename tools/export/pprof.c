/*
 * A gzipped pprof profile with one sample for each account. Messages that follow one another are
 * read as one, so each string, function, location and sample is written as a profile of its own,
 * as soon as it is known.
 */
#include <inttypes.h>
#include <jansson.h>

#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "pprof.pb-c.h"
#include "tools/export/export_subject.h"
#include "tools/io/deflate.h"
#include "tools/render/words.h"

enum {
    MAPPING_ID = 1,
    MOST_LABELS = 9,
};

struct profile {
    ProtobufCBuffer sink; /* first, so that it leads back here */
    struct cmt_buffer bytes;
    /* Objects that serve as hash tables, from a text to its number. */
    json_t *strings;
    json_t *functions;
    json_t *locations;
};

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    cmt_buffer_put(&((struct profile *)sink)->bytes, bytes, size);
}

static void write_part(struct profile *profile, Pprof__Profile part)
{
    part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
    pprof__profile__pack_to_buffer(&part, &profile->sink);
}

/* Numbers keys from 1, in order. Returns whether this one is new. */
static bool intern(json_t *table, const char *key, uint32_t *number)
{
    *number = (uint32_t)json_integer_value(json_object_get(table, key));
    if (*number)
        return false;
    *number = (uint32_t)json_object_size(table) + 1;
    json_object_set_new_nocheck(table, key, json_integer(*number));
    return true;
}

static int64_t add_string(struct profile *profile, const char *text)
{
    uint32_t number;

    if (intern(profile->strings, text, &number))
        write_part(profile, (Pprof__Profile){.n_strings = 1, .strings = (char **)&text});
    return number - 1;
}

static uint32_t add_function(struct profile *profile, const struct cmt_export_frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    char key[48];
    uint32_t id;

    function.name_text = add_string(profile, frame->function);
    function.file_text = add_string(profile, frame->file);
    snprintf(key, sizeof(key), "%" PRId64 " %" PRId64, function.name_text, function.file_text);
    if (intern(profile->functions, key, &id)) {
        function.id = id;
        write_part(profile, (Pprof__Profile){.n_functions = 1,
                                             .functions = (Pprof__Function *[]){&function}});
    }
    return id;
}

static uint32_t add_location(struct profile *profile, struct cmt_export_frame *frame)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line line = PPROF__LINE__INIT;
    char key[48];

    if (frame->mark)
        return frame->mark;
    line.function_id = add_function(profile, frame);
    line.number = frame->line;
    snprintf(key, sizeof(key), "%" PRIu64 " %" PRIu32, line.function_id, frame->line);
    if (intern(profile->locations, key, &frame->mark)) {
        location.id = frame->mark;
        location.mapping_id = MAPPING_ID;
        location.n_lines = 1;
        location.lines = (Pprof__Line *[]){&line};
        write_part(profile, (Pprof__Profile){.n_locations = 1,
                                             .locations = (Pprof__Location *[]){&location}});
    }
    return frame->mark;
}

struct labels {
    Pprof__Label items[MOST_LABELS];
    Pprof__Label *pointers[MOST_LABELS];
    size_t count;
};

static void add_label(struct profile *profile, struct labels *labels, const char *key,
                      const char *value)
{
    Pprof__Label *label = &labels->items[labels->count];

    pprof__label__init(label);
    label->key_text = add_string(profile, key);
    label->value_text = add_string(profile, value);
    labels->pointers[labels->count++] = label;
}

/* As text, because pprof drops a numeric label of 0. */
static void add_number_label(struct profile *profile, struct labels *labels, const char *key,
                             uint32_t number)
{
    if (number != CMT_NONE)
        add_label(profile, labels, key, cmt_words_number(number).text);
}

static void label_account(struct profile *profile, const struct cmt_export_subject *subject,
                          const struct cmt_account *account, struct labels *labels)
{
    const struct cmt_snapshot *snapshot = subject->snapshot;
    const char *library = cmt_owners_library(&subject->analysis->sites, account)->name;

    add_label(profile, labels, "memory", cmt_words_memory(account->memory));
    add_label(profile, labels, "library", cmt_text_printable(subject->arena, library));
    add_label(profile, labels, "host", cmt_text_printable(subject->arena, snapshot->process.host));
    add_label(profile, labels, "kind",
              cmt_kind_code(subject->analysis->kinds.of_account[account - snapshot->accounts]));
    if (account->allocator)
        add_label(
            profile, labels, "allocator",
            cmt_text_printable(subject->arena, snapshot->allocators[account->allocator].name));
    if (account->keeper)
        add_label(profile, labels, "keeper",
                  cmt_text_printable(subject->arena, snapshot->keepers[account->keeper].path));
    add_number_label(profile, labels, "pid", snapshot->process.pid);
    add_number_label(profile, labels, "rank", snapshot->process.rank);
    add_number_label(profile, labels, "gpu", cmt_snapshot_ordinal(snapshot, account->device));
}

static const struct {
    const char *name;
    const char *unit;
} measures[] = {
    {"alloc_objects", "count"},
    {"peak_space", "bytes"},
    {"inuse_objects", "count"},
    {"inuse_space", "bytes"},
};

static void add_sample(struct profile *profile, const struct cmt_export_subject *subject,
                       const struct cmt_account *account, uint64_t *location_ids)
{
    int64_t values[CMT_COUNT(measures)] = {
        (int64_t)account->allocation_count,
        (int64_t)account->at_peak.bytes,
        (int64_t)account->live.count,
        (int64_t)account->live.bytes,
    };
    struct cmt_export_frame none = {.function = CMT_EXPORT_NO_STACK, .file = ""};
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    struct labels labels = {0};

    sample.n_location_ids = cmt_export_walk(subject, account->stack);
    for (size_t i = 0; i < sample.n_location_ids; i++)
        location_ids[i] = add_location(profile, subject->walk[i]);
    if (!sample.n_location_ids)
        location_ids[sample.n_location_ids++] = add_location(profile, &none);
    label_account(profile, subject, account, &labels);
    sample.location_ids = location_ids;
    sample.n_values = CMT_COUNT(values);
    sample.values = values;
    sample.n_labels = labels.count;
    sample.labels = labels.pointers;
    write_part(profile, (Pprof__Profile){.n_samples = 1, .samples = (Pprof__Sample *[]){&sample}});
}

static void add_process(const struct cmt_export_subject *subject, void *profile)
{
    const struct cmt_snapshot *snapshot = subject->snapshot;
    uint64_t *location_ids = CMT_ARENA_NEW(subject->arena, uint64_t, snapshot->stack_count);

    for (size_t i = 0; i < snapshot->account_count; i++)
        add_sample(profile, subject, &snapshot->accounts[i], location_ids);
}

static void add_header(struct profile *profile, const struct cmt_report *report,
                       struct cmt_arena *arena)
{
    const struct cmt_snapshot *first = report->job.processes[0].analysis.snapshot;
    const char *verdict =
        cmt_arena_printf(arena, "cumemtrace: %s: %s", cmt_cause_name(report->verdict.cause),
                         report->verdict.summary);
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    Pprof__Measure items[CMT_COUNT(measures)], *pointers[CMT_COUNT(measures)];

    add_string(profile, "");
    for (size_t i = 0; i < CMT_COUNT(measures); i++) {
        pointers[i] = &items[i];
        pprof__measure__init(&items[i]);
        items[i].name_text = add_string(profile, measures[i].name);
        items[i].unit_text = add_string(profile, measures[i].unit);
    }
    mapping.id = MAPPING_ID;
    mapping.file_text = add_string(profile, cmt_text_printable(arena, first->process.command));
    mapping.has_functions = mapping.has_files = mapping.has_lines = true;
    part.n_measures = CMT_COUNT(measures);
    part.measures = pointers;
    part.default_measure_text = add_string(profile, "inuse_space");
    part.n_mappings = 1;
    part.mappings = (Pprof__Mapping *[]){&mapping};
    part.unix_ns = (int64_t)(first->process.started_unix_ns + first->moment.time_ns);
    part.n_comment_text = 1;
    part.comment_text = (int64_t[]){add_string(profile, cmt_text_printable(arena, verdict))};
    pprof__profile__pack_to_buffer(&part, &profile->sink);
}

void cmt_export_pprof(const struct cmt_export *export)
{
    struct profile profile = {
        .sink.append = append,
        .strings = json_object(),
        .functions = json_object(),
        .locations = json_object(),
    };
    struct cmt_buffer packed = {0};
    CMT_SCRATCH_ARENA(arena);

    add_header(&profile, export->report, &arena);
    cmt_export_each_process(export, add_process, &profile);
    cmt_deflate(&profile.bytes, &packed);
    fwrite(packed.bytes, 1, packed.size, export->stream);
    cmt_buffer_release(&packed);
    cmt_buffer_release(&profile.bytes);
    json_decref(profile.strings);
    json_decref(profile.functions);
    json_decref(profile.locations);
}
