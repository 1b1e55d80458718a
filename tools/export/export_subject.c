#include "tools/export/export_subject.h"

#include "lib/analysis/sites/frame_names.h"
#include "lib/base/text.h"
#include "tools/io/diagnostic.h"
#include "tools/render/frame.h"

void cmt_export_process(const struct cmt_export *export, size_t index, cmt_export_writer *write,
                        void *context)
{
    const struct cmt_job_process *process = &export->report->job.processes[index];
    const struct cmt_snapshot *snapshot = process->analysis.snapshot;
    CMT_SCRATCH_ARENA(arena);
    const struct cmt_export_subject subject = {
        .export = export,
        .process = process,
        .analysis = &process->analysis,
        .snapshot = snapshot,
        .arena = &arena,
        .frames = CMT_ARENA_NEW(&arena, struct cmt_export_frame, snapshot->frame_count),
        .walk = CMT_ARENA_NEW(&arena, struct cmt_export_frame *, snapshot->stack_count),
    };

    write(&subject, context);
}

void cmt_export_each_process(const struct cmt_export *export, cmt_export_writer *write,
                             void *context)
{
    size_t count = export->report->job.process_count;

    for (size_t i = 0; i < count && !ferror(export->stream); i++) {
        if (export->stream != stdout)
            cmt_progress("exporting process %zu of %zu", i + 1, count);
        cmt_export_process(export, i, write, context);
    }
    cmt_progress_end();
}

static struct cmt_export_frame *name_frame(const struct cmt_export_subject *subject, uint32_t index)
{
    const struct cmt_snapshot *snapshot = subject->snapshot;
    const struct cmt_frame *frame = &snapshot->frames[index];
    struct cmt_export_frame *named = &subject->frames[index];
    struct cmt_arena *arena = subject->arena;

    if (named->function)
        return named;
    named->function = cmt_text_printable(arena, cmt_render_function(snapshot, index, arena));
    named->file = cmt_text_printable(
        arena, frame->file && frame->file[0] ? frame->file : cmt_names_module(snapshot, frame));
    named->location = cmt_text_printable(arena, cmt_render_location(snapshot, index, arena));
    named->line = frame->line;
    return named;
}

static size_t walk(const struct cmt_export_subject *subject, uint32_t stack, bool whole)
{
    const struct cmt_sites *sites = &subject->analysis->sites;
    const struct cmt_stack *tree = subject->snapshot->stacks;
    const struct cmt_origin *origin = &sites->origins[stack];
    size_t count = 0;

    for (; stack; stack = tree[stack].caller) {
        uint32_t frame = tree[stack].frame;

        if (whole || frame == origin->site || frame == origin->autograd ||
            subject->snapshot->frames[frame].language == CMT_LANGUAGE_PYTHON ||
            !cmt_sites_is_noise(sites, frame))
            subject->walk[count++] = name_frame(subject, frame);
    }
    return count;
}

size_t cmt_export_walk(const struct cmt_export_subject *subject, uint32_t stack)
{
    size_t count = walk(subject, stack, subject->export->whole_stacks);

    return count ? count : walk(subject, stack, true);
}
