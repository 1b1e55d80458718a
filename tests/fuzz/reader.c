/*
 * The libFuzzer target: decoding, every analysis, and every form of output. Besides what the
 * sanitizers catch, text must be unable to steer a terminal, and JSON must parse.
 * It resolves no symbols, so no path that the fuzzer invents is ever opened.
 */
#include <stdio.h>
#include <stdlib.h>

#include "lib/analysis/job/diff.h"
#include "lib/analysis/verdict/brief.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/snapshot/format.h"
#include "tests/fuzz/dumps.h"
#include "tools/export/formats.h"
#include "tools/html/html.h"
#include "tools/report/report.h"
#include "tools/watch/view.h"

#define NOW_UNIX_NS (1700000100 * CMT_SECOND_NS)

#define REQUIRE(condition) ((condition) ? (void)0 : refute(#condition))

static __attribute__((noreturn)) void refute(const char *claim)
{
    fprintf(stderr, "not so: %s\n", claim);
    abort();
}

/* The sanitizer aborts if malloc fails, so only a size that overflows comes here. */
void cmt_memory_ran_out(void)
{
    refute("every size can be allocated");
}

struct capture {
    FILE *stream;
    char *text;
    size_t size;
};

static FILE *start_capture(struct capture *capture)
{
    capture->stream = open_memstream(&capture->text, &capture->size);
    REQUIRE(capture->stream);
    return capture->stream;
}

static void check_nothing(const struct capture *capture)
{
    (void)capture;
}

static __attribute__((no_sanitize("coverage"))) void check_text(const struct capture *capture)
{
    uint32_t character;

    for (size_t at = 0, length; at < capture->size; at += length) {
        character = (unsigned char)capture->text[at];
        length = character < 0x80 ? 1 : cmt_text_decode(capture->text + at, &character);
        REQUIRE(length);
        REQUIRE(character == '\n' || (character >= ' ' && character < 0x7f) || character > 0x9f);
    }
}

static void check_json(const struct capture *capture)
{
    json_error_t error;
    json_t *document = json_loadb(capture->text, capture->size, JSON_DECODE_INT_AS_REAL, &error);

    REQUIRE(document);
    json_decref(document);
}

static void end_capture(struct capture *capture, void (*check)(const struct capture *))
{
    REQUIRE(fclose(capture->stream) == 0);
    check(capture);
    free(capture->text);
}

static void print_json(json_t *document)
{
    struct capture capture;

    cmt_json_print(document, start_capture(&capture));
    REQUIRE(fflush(capture.stream) == 0);
    check_text(&capture);
    end_capture(&capture, check_json);
}

/* The input's checksum picks the view and one costly output, so each input always goes one way. */
static void render(struct cmt_report *report, uint32_t choice)
{
    static const struct {
        void (*write)(const struct cmt_export *);
        void (*check)(const struct capture *);
    } exports[] = {
        {cmt_export_pytorch, check_nothing}, {cmt_export_pprof, check_nothing},
        {cmt_export_folded, check_text},     {cmt_export_perfetto, check_json},
        {cmt_export_csv, check_nothing},
    };
    struct cmt_report_view view = {
        .top = choice & 1 ? 0 : 2,
        .top_elsewhere = 1,
        .peak = (choice & 6) == 0,
        .whole_stacks = (choice & 24) == 0,
        .focus = &report->job.processes[(choice >> 5) % report->job.process_count],
    };
    struct capture capture;
    struct cmt_terminal out = {.stream = start_capture(&capture),
                               .width = CMT_TERMINAL_LEAST_WIDTH + (choice >> 8) % 120,
                               .height = (choice >> 12) % 50};
    struct cmt_findings findings = cmt_findings_gather(report, NULL);
    size_t output = (choice >> 20) % (CMT_COUNT(exports) + 3);

    cmt_findings_print(&out, &findings, view.top);
    cmt_view_print(&out, report, &findings);
    if (view.peak)
        cmt_report_move_to_peak(report);
    cmt_report_print(&out, report, &view);
    cmt_terminal_close(&out);
    end_capture(&capture, check_text);
    if (output < CMT_COUNT(exports)) {
        struct cmt_export export = {report, view.whole_stacks, start_capture(&capture)};

        exports[output].write(&export);
        end_capture(&capture, exports[output].check);
    } else if (output == CMT_COUNT(exports)) {
        cmt_html_write(report, &view, start_capture(&capture));
        end_capture(&capture, check_nothing);
    } else {
        print_json(output % 2 ? cmt_findings_json(&findings) : cmt_report_json(report, &view));
    }
}

/* What the tracer works out for itself, and a comparison of the first process with them all. */
static void analyse_further(struct cmt_report *report)
{
    const struct cmt_snapshot *snapshot = report->job.processes->analysis.snapshot;
    struct cmt_job_input input = {snapshot, .fate = report->job.processes->fate};
    struct cmt_leak_warning *warnings;
    struct cmt_brief brief;
    struct cmt_job alone;
    struct cmt_diff diff;
    size_t count;

    REQUIRE(cmt_brief(snapshot, &report->arena, &brief) == 0);
    REQUIRE(cmt_leak_warnings(snapshot, &report->arena, &warnings, &count) == 0);
    REQUIRE(cmt_job_join(&input, 1, &report->arena, &alone) == 0);
    REQUIRE(cmt_diff_find(&alone, &report->job, &report->arena, &diff) == 0);
}

/* Every process that the catalog has, as with --run all. */
static void report_on(struct cmt_report *report, uint32_t choice)
{
    struct cmt_catalog *catalog = &report->catalog;
    struct cmt_job_input inputs[MOST_DUMPS];
    const char *paths[MOST_DUMPS];
    size_t count = 0;

    REQUIRE(cmt_runs_split(catalog->cards, catalog->count, NOW_UNIX_NS, &catalog->arena,
                           &catalog->runs, &catalog->run_count) == 0);
    for (size_t i = 0; i < catalog->run_count; i++)
        for (size_t j = 0; j < catalog->runs[i].member_count; j++) {
            const struct cmt_run_member *member = &catalog->runs[i].members[j];

            paths[count] = catalog->entries[member->shown].path;
            inputs[count++] = (struct cmt_job_input){catalog->entries[member->shown].snapshot,
                                                     .fate = member->fate};
        }
    cmt_report_analyse(inputs, paths, count, report);
    analyse_further(report);
    render(report, choice);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct piece dumps[MOST_DUMPS];
    struct cmt_catalog_entry *entries = calloc(MOST_DUMPS, sizeof(*entries));
    struct cmt_card *cards = calloc(MOST_DUMPS, sizeof(*cards));
    struct cmt_report report = {
        .catalog = {.now_unix_ns = NOW_UNIX_NS, .entries = entries, .cards = cards},
    };
    size_t dump_count = split_dumps(bytes, size, dumps);
    uint32_t choice = cmt_checksum(bytes, size) ^ cmt_checksum(bytes + size / 3, size / 2);

    for (const struct piece *dump = dumps; dump < dumps + dump_count; dump++) {
        struct cmt_snapshot *summary = NULL;
        struct cmt_snapshot *snapshot;
        struct cmt_error error;
        int result = cmt_snapshot_decode(dump->bytes, dump->size, "dump", CMT_EXTENT_SUMMARY,
                                         &summary, &error);

        cmt_snapshot_free(summary);
        if (cmt_snapshot_decode(dump->bytes, dump->size, "dump", CMT_EXTENT_WHOLE, &snapshot,
                                &error) != 0) {
            REQUIRE(cmt_text_starts_with(error.message, "dump: "));
            continue;
        }
        REQUIRE(result == 0);
        entries[report.catalog.count] = (struct cmt_catalog_entry){"dump", .snapshot = snapshot};
        cards[report.catalog.count++] = cmt_runs_card(
            &(struct cmt_sighting){snapshot, (choice >> 28) % 3, choice >> 31 ? 5 : CMT_UNKNOWN},
            NOW_UNIX_NS, &report.catalog.arena);
    }
    if (report.catalog.count)
        report_on(&report, choice);
    cmt_report_release(&report);
    return 0;
}
