#include "tools/load/second_run.h"

#include <string.h>

static size_t find_entry(const struct cmt_catalog *catalog, const struct cmt_run *run,
                         const struct cmt_process *process)
{
    size_t shown = (size_t)(run - catalog->runs);

    for (size_t distance = 1; distance < catalog->run_count; distance++) {
        const struct cmt_run *other =
            &catalog->runs[distance <= shown ? shown - distance : distance];

        for (size_t i = 0; i < other->member_count; i++) {
            const struct cmt_card *card = &catalog->cards[other->members[i].shown];

            if (card->rank == process->rank && card->reason != CMT_REASON_CHECKPOINT &&
                card->has_devices && strcmp(card->command, process->command) == 0)
                return other->members[i].shown;
        }
    }
    return SIZE_MAX;
}

const struct cmt_analysis *cmt_second_run_read(struct cmt_catalog *catalog,
                                               const struct cmt_run *run,
                                               const struct cmt_snapshot *shown,
                                               struct cmt_source_lines *symbols,
                                               struct cmt_arena *arena)
{
    bool has_model = shown->steps.evidence > CMT_EVIDENCE_LOOP && shown->log_part_count;
    size_t index = run && has_model ? find_entry(catalog, run, &shown->process) : SIZE_MAX;

    if (index == SIZE_MAX)
        return NULL;

    struct cmt_snapshot **snapshot = &catalog->entries[index].snapshot;
    struct cmt_analysis *analysis = CMT_ARENA_NEW(arena, struct cmt_analysis, 1);

    if (!*snapshot) {
        if (!cmt_catalog_open(catalog, index, CMT_EXTENT_WHOLE, snapshot, NULL))
            return NULL;
        cmt_source_lines_resolve(symbols, *snapshot);
    }
    cmt_analysis_run(*snapshot, arena, analysis);
    return analysis;
}
