#include "tools/leaks/findings.h"

#include "tools/render/words.h"

/* A thousand ranks have a thousand notes, all much the same. */
enum {
    MOST_PROCESS_NOTES = 20
};

static void add_note(struct cmt_findings *findings, struct cmt_arena *arena, const char *text)
{
    CMT_ARENA_PUSH(arena, findings->notes, findings->note_count, text);
}

static void suppress(struct cmt_finding *finding, struct cmt_suppressions *suppressions,
                     struct cmt_arena *arena, struct cmt_findings *findings)
{
    const struct cmt_snapshot *snapshot = finding->process->analysis.snapshot;
    struct cmt_leaks *leaks = &finding->leaks;
    uint32_t *leaders = CMT_ARENA_NEW(arena, uint32_t, leaks->count); /* by old group, plus one */
    uint32_t kept = 0;

    for (size_t i = 0; i < leaks->count; i++) {
        struct cmt_leak leak = leaks->items[i];

        if (cmt_suppressions_match(suppressions, snapshot, leak.stack, arena)) {
            findings->suppressed_count++;
            continue;
        }
        if (!leaders[leak.group])
            leaders[leak.group] = kept + 1;
        leak.group = leaders[leak.group] - 1;
        leaks->items[kept++] = leak;
    }
    leaks->count = kept;
    kept = 0;
    for (size_t i = 0; i < leaks->unfreed.count; i++)
        if (!cmt_suppressions_match(suppressions, snapshot, leaks->unfreed.items[i].stack, arena))
            leaks->unfreed.items[kept++] = leaks->unfreed.items[i];
    leaks->unfreed.count = kept;
}

static void note_processes(struct cmt_findings *findings, struct cmt_arena *arena)
{
    size_t total = 0;

    for (size_t i = 0; i < findings->count; i++) {
        const struct cmt_finding *finding = &findings->items[i];
        const struct cmt_snapshot *snapshot = finding->process->analysis.snapshot;
        const char *name = cmt_job_process_name(finding->process, arena);

        for (size_t j = 0; j < finding->leaks.note_count + snapshot->note_count; j++) {
            const char *text = j < finding->leaks.note_count
                                   ? finding->leaks.notes[j]
                                   : snapshot->notes[j - finding->leaks.note_count].text;

            if (total++ < MOST_PROCESS_NOTES)
                add_note(findings, arena,
                         findings->count > 1 ? cmt_arena_printf(arena, "%s: %s", name, text)
                                             : text);
        }
    }
    if (total > MOST_PROCESS_NOTES)
        add_note(findings, arena,
                 cmt_arena_printf(arena,
                                  "%zu more notes are left out; name one dump to see its own",
                                  total - MOST_PROCESS_NOTES));
}

static void note_suppressions(const struct cmt_suppressions *suppressions, struct cmt_arena *arena,
                              struct cmt_findings *findings)
{
    if (findings->suppressed_count)
        add_note(findings, arena,
                 cmt_arena_printf(arena, "%zu leak%s suppressed", findings->suppressed_count,
                                  cmt_words_plural(findings->suppressed_count)));
    for (size_t i = 0; i < suppressions->count; i++)
        if (!suppressions->items[i].used)
            add_note(findings, arena,
                     cmt_arena_printf(arena, "%s: \"%s\" matched nothing",
                                      suppressions->items[i].place, suppressions->items[i].text));
}

struct cmt_findings cmt_findings_gather(struct cmt_report *report,
                                        struct cmt_suppressions *suppressions)
{
    struct cmt_arena *arena = &report->arena;
    struct cmt_findings findings = {
        .items = CMT_ARENA_NEW(arena, struct cmt_finding, report->job.process_count),
        .count = report->job.process_count,
        .too_short = true,
    };

    for (size_t i = 0; i < findings.count; i++) {
        struct cmt_finding *finding = &findings.items[i];

        finding->process = &report->job.processes[i];
        cmt_leaks_find(&finding->process->analysis, arena, &finding->leaks);
        if (suppressions)
            suppress(finding, suppressions, arena, &findings);
        findings.leak_count += finding->leaks.count;
        findings.creep_count += finding->leaks.creep_count;
        findings.too_short &= finding->leaks.too_short;
    }
    note_processes(&findings, arena);
    if (suppressions)
        note_suppressions(suppressions, arena, &findings);
    for (size_t i = 0; i < report->note_count; i++)
        add_note(&findings, arena, report->notes[i]);
    return findings;
}
